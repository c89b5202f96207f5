package main

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/google/go-cmp/cmp"

	"github.com/ambassy/ambassy/e2e/internal/probe"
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
func (s *setup) countWords(url, method string) operation {
	return func(ctx context.Context, _, n int, answer *bytes.Buffer) error {
		text, counts := exercise(n)
		return s.call(ctx, url, method, messageParams("", text), answer, counts, completed)
	}
}

// sameEvents makes sure that the peer sends no more and no less than revisor.
func (s *setup) sameEvents(revisor, peer counter) {
	var told [2][]any
	for i, server := range []counter{revisor, peer} {
		text, _ := exercise(0)
		turn := server.A2A().Send(text)
		told[i] = []any{turn.Course(), len(turn.Events), turn.Artifacts()}
		for _, message := range turn.Progress("") {
			told[i] = append(told[i], message.Parts)
		}
	}
	if diff := cmp.Diff(told[0], told[1]); diff != "" {
		s.Fatalf("revisor (-) and the peer (+) send different events:\n%s", diff)
	}
}

// peerWarmUps give Node's compiler time to reach its steady speed.
const peerWarmUps = 4

func revisorAgainstPeer(name, method string, target float64) benchmark {
	return benchmark{
		name: name, warmUps: peerWarmUps,
		measures: []measure{
			{label: "revisor against the peer: " + method + " tasks", unit: "/s", atLeast: target},
			{label: "The same: p99 latency", unit: " ms", atMost: 1},
		},
		setUp: func(s *setup) (ours, other side) {
			revisor, peer := s.revisor(), s.peer()
			s.sameEvents(revisor, peer)
			pick := func(t timing) []float64 { return []float64{t.perSecond, t.p99} }
			return s.under(connections, s.countWords(revisor.URL, method), pick), s.under(connections, s.countWords(peer.URL, method), pick)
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
		setUp: func(s *setup) (ours, other side) {
			return s.startAndRest(s.revisor), s.startAndRest(s.peer)
		},
	}
}

func (s *setup) startAndRest(start func() counter) side {
	return func(ctx context.Context) ([]float64, error) {
		server := start()
		defer server.Kill()
		time.Sleep(s.spell / 2)
		memory, err := probe.Resident(ctx, server.Service)
		if err == nil { // a card alone does not show that it works
			err = s.countWords(server.URL, streaming)(ctx, 0, 0, new(bytes.Buffer))
		}
		return []float64{milliseconds(server.startUp), float64(memory) / humanize.MiByte}, err
	}
}
