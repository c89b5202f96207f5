package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	acp "github.com/coder/acp-go-sdk"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/acpagent"
)

func chunksAgainstDirect() benchmark {
	return benchmark{
		name: "chunks", warmUps: 1,
		measures: []measure{{label: "A turn of many chunks against reading them from the agent", unit: " ms", atMost: 1.5}},
		setUp: func(s *setup) (ours, other side) {
			return s.floodBridge(s.large), s.floodDirect(s.large)
		},
	}
}

func chunksAgainstFewer() benchmark {
	return benchmark{
		name: "linear", warmUps: 1,
		measures: []measure{{label: "That turn against one with a tenth of the chunks", unit: " ms", atMost: 11}},
		setUp: func(s *setup) (ours, other side) {
			return s.floodBridge(s.large), s.floodBridge(s.large / 10)
		},
	}
}

// flood makes a side of a way to get a prompt answered.
func flood(chunks int, answer func(ctx context.Context, prompt string) (a2a.TaskState, string, error)) side {
	var lines strings.Builder
	for i := range chunks {
		fmt.Fprintln(&lines, i)
	}
	prompt, want := acpagent.Prompt(acpagent.Flood(chunks)), lines.String()
	return func(ctx context.Context) ([]float64, error) {
		began := time.Now()
		state, text, err := answer(ctx, prompt)
		if err != nil {
			return nil, err
		}
		return []float64{milliseconds(time.Since(began))}, exact(state, text, want)
	}
}

func (s *setup) floodBridge(chunks int) side {
	client := s.acpbridge().A2A()
	return flood(chunks, func(ctx context.Context, prompt string) (a2a.TaskState, string, error) {
		turn, err := harness.Collect(client.SendStreamingMessage(ctx, harness.Message(prompt, harness.InContext("flood"))))
		return turn.State(), turn.Answer(), err
	})
}

func (s *setup) floodDirect(chunks int) side {
	cmd := harness.New(s).CommandContext(s.Context(), "fake-acp-agent", nil)
	stdin, inErr := cmd.StdinPipe()
	stdout, outErr := cmd.StdoutPipe()
	harness.Check(s, errors.Join(inErr, outErr, cmd.Start()))
	s.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })

	agent := directAgent{stdin: stdin, stdout: bufio.NewReaderSize(stdout, 64<<10)}
	_, err := agent.call(acp.AgentMethodInitialize, acp.InitializeRequest{ProtocolVersion: 1}, new(acp.InitializeResponse))
	harness.Check(s, err)
	var session acp.NewSessionResponse
	_, err = agent.call(acp.AgentMethodSessionNew, acp.NewSessionRequest{Cwd: cmd.Dir, McpServers: []acp.McpServer{}}, &session)
	harness.Check(s, err)
	return flood(chunks, func(_ context.Context, prompt string) (a2a.TaskState, string, error) {
		var response acp.PromptResponse
		text, err := agent.call(acp.AgentMethodSessionPrompt,
			acp.PromptRequest{SessionId: session.SessionId, Prompt: []acp.ContentBlock{acp.TextBlock(prompt)}}, &response)
		if response.StopReason != acp.StopReasonEndTurn {
			return a2a.TaskStateFailed, text, err
		}
		return a2a.TaskStateCompleted, text, err
	})
}

// directAgent reads an agent with the SDK's types but not its connection, which
// closes when a flood outruns it.
type directAgent struct {
	stdin  io.Writer
	stdout *bufio.Reader
	onText func(string) // if set, it is told of each chunk
}

// call gives the text of the chunks that came before the response.
func (a directAgent) call(method string, params, result any) (string, error) {
	if err := json.NewEncoder(a.stdin).Encode(map[string]any{"jsonrpc": "2.0", "id": 1, "method": method, "params": params}); err != nil {
		return "", err
	}
	var text strings.Builder
	for {
		line, err := a.stdout.ReadSlice('\n')
		if err != nil {
			return "", err
		}
		var message struct {
			Method string
			Params acp.SessionNotification
			Result json.RawMessage
		}
		switch err := json.Unmarshal(line, &message); {
		case err != nil, message.Method == "" && message.Result == nil:
			return "", errors.Join(err, fmt.Errorf("%s was answered with %s", method, line))
		case message.Method == "":
			return text.String(), json.Unmarshal(message.Result, result)
		}
		if chunk := message.Params.Update.AgentMessageChunk; chunk != nil && chunk.Content.Text != nil {
			text.WriteString(chunk.Content.Text.Text)
			if a.onText != nil {
				a.onText(chunk.Content.Text.Text)
			}
		}
	}
}
