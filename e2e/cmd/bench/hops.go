package main

import (
	"bytes"
	"context"
	"fmt"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/shared/parts"
)

// askAgainstDirect makes one call at a time to revisor, with the stock client of each protocol.
func askAgainstDirect() benchmark {
	return benchmark{
		name: "ask", warmUps: 1,
		measures: []measure{{label: "a2a_ask against the direct streaming call: p50", unit: " ms", atMost: 2}},
		setUp: func(s *setup) (ours, other side) {
			revisor := s.revisor()
			tools, client := s.ready(harness.New(s).MCPBridge(revisor.URL)).MCP(), revisor.A2A()

			ask := func(ctx context.Context, _, n int, _ *bytes.Buffer) error {
				text, counts := exercise(n)
				// Not tools.Call, which would add a second decoding to the time.
				got, err := tools.CallTool(ctx, mcp.CallToolRequest{Params: mcp.CallToolParams{Name: "a2a_ask", Arguments: harness.Args{"text": text}}})
				if err != nil {
					return err
				}
				result, _ := got.StructuredContent.(map[string]any)
				artifacts, _ := result["artifacts"].([]any)
				if len(artifacts) != 1 {
					return fmt.Errorf("a2a_ask gave %v", got.Content)
				}
				artifact, _ := artifacts[0].(map[string]any)
				return exact(a2a.TaskState(fmt.Sprint(result["state"])), fmt.Sprint(artifact["text"]), counts)
			}
			direct := func(ctx context.Context, _, n int, _ *bytes.Buffer) error {
				text, counts := exercise(n)
				turn, err := harness.Collect(client.SendStreamingMessage(ctx, harness.Message(text)))
				if err != nil {
					return err
				}
				var answer string
				if artifact := turn.Artifact("text-stats"); artifact != nil {
					answer = parts.TextOf(artifact.Parts)
				}
				return exact(turn.State(), answer, counts)
			}
			p50 := func(t timing) []float64 { return []float64{t.p50} }
			return s.under(1, ask, p50), s.under(1, direct, p50)
		},
	}
}

func exact(state a2a.TaskState, answer, want string) error {
	if state != a2a.TaskStateCompleted || answer != want {
		return fmt.Errorf("the task is %s with the answer %.200q (%d bytes); want %.200q (%d bytes)", state, answer, len(answer), want, len(want))
	}
	return nil
}

func tapAgainstDirect(name, method string) benchmark {
	return benchmark{
		name: name, warmUps: 2,
		measures: []measure{{label: "wiretap against direct: " + method + " requests", unit: "/s", atLeast: 0.75}},
		setUp: func(s *setup) (ours, other side) {
			revisor := s.revisor()
			tap := s.ready(harness.New(s).Wiretap(revisor.URL))
			return s.under(connections, s.countWords(tap.URL, method), rate), s.under(connections, s.countWords(revisor.URL, method), rate)
		},
	}
}
