package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/dustin/go-humanize"
	"golang.org/x/sync/errgroup"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/e2e/internal/probe"
	"github.com/ambassy/ambassy/fakes/acpagent"
)

// Each benchmark here does a job at two sizes, one ten times the other. What one
// step costs should stay the same, and what the whole job costs should grow no faster than the job.
const flat, linear = 1.5, 11

// growth needs Linux, for the peak of a process's memory.
func growth() []benchmark {
	return []benchmark{longConversation(), largeStore(), manySubscribers(), largeAnswer()}
}

func longConversation() benchmark {
	return benchmark{
		name: "history",
		measures: []measure{
			{label: "Ten times the turns in a conversation: the next turn, p50", unit: " ms", atMost: flat},
			{label: "The same: acpbridge's peak memory", unit: " MiB", atMost: flat},
		},
		setUp: func(s *setup) (ours, other side) {
			return s.turnsAfter(s.acpbridge(), s.large/50), s.turnsAfter(s.acpbridge(), s.large/500)
		},
	}
}

func largeStore() benchmark {
	return benchmark{
		name: "crowded",
		measures: []measure{
			{label: "Ten times the stored tasks: a turn, p50", unit: " ms", atMost: flat},
			{label: "The same: acpbridge's peak memory", unit: " MiB", atMost: flat},
		},
		setUp: func(s *setup) (ours, other side) {
			sideOf := func(tasks int) side {
				// The console's list is spared the tasks: taking them in is slow, and no turn touches it.
				bridge, _ := s.bridgeWithTasks(tasks, tasks, slices.Concat(storeRecords, []string{"DELETE FROM unlisted"})...)
				s.tokens.Store(bridge.URL, bridge.Token())
				return s.turnsAfter(bridge, s.large/1000)
			}
			return sideOf(s.large), sideOf(s.large / 10)
		},
	}
}

// turnsAfter gives the side that adds a few turns to a conversation which has had that many.
func (s *setup) turnsAfter(bridge *harness.Service, earlier int) side {
	talk := &load{workers: 1, do: s.echo(bridge.URL)}
	take := func(ctx context.Context, turns int) (timing, error) {
		last := int(talk.sent.Load()) + max(turns, 1)
		return talk.while(ctx, func(n int) bool { return n <= last })
	}
	_, err := take(s.Context(), earlier)
	harness.Check(s, err)
	return func(ctx context.Context) ([]float64, error) {
		t, err := take(ctx, s.large/5000)
		peak, peakErr := peakResident(bridge)
		return []float64{t.p50, peak}, errors.Join(err, peakErr)
	}
}

func manySubscribers() benchmark {
	return benchmark{
		name: "subscribers",
		measures: []measure{
			{label: "Ten times the subscribers of a task: until all have its end", unit: " ms", atMost: linear},
			{label: "The same: memory that acpbridge adds", unit: " MiB", atMost: linear},
		},
		setUp: func(s *setup) (ours, other side) { return s.subscribed(s.large / 100), s.subscribed(s.large / 1000) },
	}
}

// subscribed has the subscribers join a task that waits for an answer, and then lets it go on.
func (s *setup) subscribed(subscribers int) side {
	steps, want := []acpagent.Step{acpagent.Ask("Go on?")}, []string{"The end.", completed}
	for i := range 50 {
		title := fmt.Sprintf("Step %d of the work", i)
		steps, want = append(steps, acpagent.ToolCall(acpagent.Tool{ID: strconv.Itoa(i), Title: title})), append(want, title)
	}
	prompt := acpagent.Prompt(append(steps, acpagent.Say("The end."))...)
	return func(ctx context.Context) ([]float64, error) {
		bridge := s.acpbridge()
		defer bridge.Stop()
		client := bridge.A2A()
		parked, err := harness.Collect(client.SendStreamingMessage(ctx, harness.Message(prompt)))
		if err != nil {
			return nil, err
		}
		return costOf(ctx, bridge, func() error {
			return s.subscribe(ctx, bridge, parked.TaskID, max(subscribers, 1), want, func(ctx context.Context) error {
				turn, err := harness.Collect(client.SendStreamingMessage(ctx, harness.Message("Yes. ", harness.ReplyTo(parked))))
				return errors.Join(err, contains([]byte(turn.Answer()), "The end."))
			})
		})
	}
}

// subscribe calls goOn once all the streams have begun. Each must have the phrases after its first event.
func (s *setup) subscribe(ctx context.Context, bridge *harness.Service, id a2a.TaskID, streams int, want []string, goOn func(context.Context) error) error {
	body, token := fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"SubscribeToTask","params":{"id":%q}}`, id), bridge.Token()
	group, ctx := errgroup.WithContext(ctx)
	var joining sync.WaitGroup
	for range streams {
		joining.Add(1)
		joined := sync.OnceFunc(joining.Done)
		group.Go(func() error {
			defer joined()
			request, err := http.NewRequestWithContext(ctx, http.MethodPost, bridge.URL, strings.NewReader(body))
			if err != nil {
				return err
			}
			request.Header = http.Header{"Content-Type": {"application/json"}, "A2a-Version": {"1.0"}, "Authorization": {"Bearer " + token}}
			response, err := s.web.Do(request)
			if err != nil {
				return err
			}
			defer response.Body.Close()
			events := bufio.NewReader(response.Body)
			// The first event has the phrases too, in the prompt.
			for line := ""; !strings.Contains(line, "TASK_STATE_INPUT_REQUIRED"); {
				if line, err = events.ReadString('\n'); err != nil {
					return fmt.Errorf("a stream ended with %.200q: %w", line, err)
				}
			}
			joined()
			rest, err := io.ReadAll(events)
			return errors.Join(err, contains(rest, want...))
		})
	}
	joining.Wait()
	group.Go(func() error { return goOn(ctx) })
	return group.Wait()
}

func largeAnswer() benchmark {
	return benchmark{
		name: "answer",
		measures: []measure{
			{label: "An answer of ten times the size, streamed", unit: " ms", atMost: linear},
			{label: "The same: memory that acpbridge adds", unit: " MiB", atMost: linear},
			{label: "The same through a2a_ask, to its last page", unit: " ms", atMost: linear},
			{label: "The same: memory that mcpbridge adds", unit: " MiB", atMost: linear},
		},
		setUp: func(s *setup) (ours, other side) { return s.answerOf(s.large / 10), s.answerOf(s.large / 100) },
	}
}

// answerOf gives the side on which the agent says that many chunks of 1,000 bytes.
func (s *setup) answerOf(chunks int) side {
	chunk := strings.Repeat("The tide. ", 100)
	prompt, want := acpagent.Prompt(acpagent.Repeat(chunks, acpagent.Say(chunk))), strings.Repeat(chunk, chunks)
	return func(ctx context.Context) ([]float64, error) {
		bridge := s.acpbridge()
		defer bridge.Stop()
		mcp := s.ready(harness.New(s).MCPBridge(bridge.URL, harness.Env{"A2A_TOKEN": bridge.Token()}))
		defer mcp.Stop()
		client, tools := bridge.A2A(), mcp.MCP()
		defer tools.Close()
		if err := s.echo(bridge.URL)(ctx, 0, 0, new(bytes.Buffer)); err != nil { // so that the adapter runs
			return nil, err
		}
		direct, err := costOf(ctx, bridge, func() error {
			turn, err := harness.Collect(client.SendStreamingMessage(ctx, harness.Message(prompt, harness.InContext("talk-0"))))
			return errors.Join(err, exact(turn.State(), turn.Answer(), want))
		})
		if err != nil {
			return nil, err
		}
		asked, err := costOf(ctx, mcp, func() error { return askForAll(ctx, tools, harness.Args{"text": prompt, "contextId": "talk-0"}, want) })
		return append(direct, asked...), err
	}
}

// askForAll calls a2a_ask, and reads every page of its result.
func askForAll(ctx context.Context, tools *harness.MCP, args harness.Args, want string) error {
	var answer strings.Builder
	for tool := "a2a_ask"; ; tool = "a2a_task" {
		page, err := tools.Try(ctx, tool, args, nil)
		if err != nil {
			return err
		}
		answer.WriteString(page.Artifact("acp-answer").Text)
		if page.NextCursor == "" {
			return exact(a2a.TaskState(page.State), answer.String(), want)
		}
		args = harness.Args{"taskId": page.TaskID, "cursor": page.NextCursor}
	}
}

// costOf gives a job's time, and how far it takes the peak of a new service above its memory before the job.
func costOf(ctx context.Context, service *harness.Service, job func() error) ([]float64, error) {
	before, err := probe.Resident(ctx, service)
	if err != nil {
		return nil, err
	}
	began := time.Now()
	if err := job(); err != nil {
		return nil, err
	}
	took := time.Since(began)
	peak, err := probe.Peak(service)
	const least = 1 << 20 // the kernel's counts are not exact, and a ratio needs more than 0
	return []float64{milliseconds(took), float64(max(peak-before, least)) / humanize.MiByte}, err
}
