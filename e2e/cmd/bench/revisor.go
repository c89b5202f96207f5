package main

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/google/go-cmp/cmp"

	"github.com/ambassy/ambassy/e2e/internal/probe"
	"github.com/ambassy/ambassy/e2e/internal/rig"
	"github.com/ambassy/ambassy/shared/parts"
)

const connections = 16

// exercise gives a text and its counts. They vary, so one answer does not fit all.
func exercise(n int) (text, counts string) {
	const sentence = "The tide comes in."
	times := 2 + n%7
	text = strings.TrimSpace(strings.Repeat(sentence+" ", times))
	return text, fmt.Sprintf("The text has %d characters, %d words and %d sentences.", len(text), 4*times, times)
}

// countWords is one task of revisor or the peer.
func (l *lab) countWords(url, method string) operation {
	return func(ctx context.Context, _, n int, answer *bytes.Buffer) error {
		text, counts := exercise(n)
		return l.call(ctx, url, method, messageParams(n, "", text), answer, counts, completed)
	}
}

func textMessage(contextID, text string) *a2a.SendMessageRequest {
	message := a2a.NewMessage(a2a.MessageRoleUser, parts.Text(text))
	message.ContextID = contextID
	return &a2a.SendMessageRequest{Message: message}
}

// sameEvents makes sure that the peer sends no more and no less than revisor.
func (l *lab) sameEvents(ctx context.Context, revisor, peer counter) error {
	var told [2][]any
	for i, server := range []counter{revisor, peer} {
		client, err := rig.DialA2A(ctx, server.URL, l.web)
		if err != nil {
			return err
		}
		text, _ := exercise(0)
		turn, err := rig.Collect(client.SendStreamingMessage(ctx, textMessage("", text)))
		if err != nil {
			return err
		}
		told[i] = []any{turn.Course(), len(turn.Events), turn.Artifacts()}
		for _, message := range turn.Progress("") {
			told[i] = append(told[i], message.Parts)
		}
	}
	if diff := cmp.Diff(told[0], told[1]); diff != "" {
		return fmt.Errorf("revisor (-) and the peer (+) send different events:\n%s", diff)
	}
	return nil
}

// peerWarmUps give Node's compiler time to reach its steady speed.
const peerWarmUps = 4

func revisorAgainstPeer(name, method string) benchmark {
	return benchmark{
		name: name, warmUps: peerWarmUps,
		measures: []measure{
			{label: "revisor against the peer: " + method + " tasks", unit: "/s", atLeast: 1.3},
			{label: "The same: p99 latency", unit: " ms", atMost: 1},
		},
		setUp: func(ctx context.Context, l *lab) (ours, other side, err error) {
			revisor, err := l.revisor(ctx)
			if err != nil {
				return nil, nil, err
			}
			peer, err := l.peer(ctx)
			if err != nil {
				return nil, nil, err
			}
			pick := func(t timing) []float64 { return []float64{t.perSecond, t.p99} }
			return l.under(connections, l.countWords(revisor.URL, method), pick),
				l.under(connections, l.countWords(peer.URL, method), pick), l.sameEvents(ctx, revisor, peer)
		},
	}
}

func startUp() benchmark {
	return benchmark{
		name: "start", warmUps: 1,
		measures: []measure{
			{label: "revisor against the peer: start to card", unit: " ms", atMost: 0.1},
			{label: "The same: idle resident memory", unit: " MiB", atMost: 0.35},
		},
		setUp: func(_ context.Context, l *lab) (ours, other side, err error) {
			return l.startAndRest(l.revisor), l.startAndRest(l.peer), nil
		},
	}
}

func (l *lab) startAndRest(start func(context.Context) (counter, error)) side {
	return func(ctx context.Context) ([]float64, error) {
		server, err := start(ctx)
		if err != nil {
			return nil, err
		}
		defer server.Kill()
		time.Sleep(l.spell / 2)
		memory, err := probe.Resident(ctx, server.Process)
		if err == nil { // a card alone does not show that it works
			err = l.countWords(server.URL, streaming)(ctx, 0, 0, new(bytes.Buffer))
		}
		return []float64{milliseconds(server.startUp), float64(memory) / (1 << 20)}, err
	}
}
