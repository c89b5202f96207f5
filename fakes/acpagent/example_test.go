package acpagent_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"log/slog"

	"github.com/coder/acp-go-sdk"

	"github.com/ambassy/ambassy/fakes/acpagent"
)

// An ACP client meets an agent that gives half an answer and crashes.
func Example() {
	ctx := context.Background()
	agentIn, toAgent := io.Pipe()
	fromAgent, agentOut := io.Pipe()
	exited := make(chan int)
	go func() { exited <- acpagent.Serve(ctx, acpagent.Script{}, agentIn, agentOut, io.Discard) }()

	heard := make(chan string, 1)
	conn := acp.NewConnection(func(_ context.Context, _ string, params json.RawMessage) (any, *acp.RequestError) {
		var n acp.SessionNotification
		if json.Unmarshal(params, &n) == nil && n.Update.AgentMessageChunk != nil {
			heard <- n.Update.AgentMessageChunk.Content.Text.Text
		}
		return nil, nil
	}, toAgent, fromAgent)
	conn.SetLogger(slog.New(slog.DiscardHandler))

	session, err := acp.SendRequest[acp.NewSessionResponse](conn, ctx, "session/new", acp.NewSessionRequest{Cwd: "/project", McpServers: []acp.McpServer{}})
	if err != nil {
		log.Fatal(err)
	}
	prompt := acpagent.Prompt(acpagent.Say("Looking at {{cwd}}"), acpagent.Crash("out of memory"))
	_, err = acp.SendRequest[acp.PromptResponse](conn, ctx, "session/prompt",
		acp.PromptRequest{SessionId: session.SessionId, Prompt: []acp.ContentBlock{acp.TextBlock(prompt)}})
	fmt.Println(<-heard)
	fmt.Println("failed:", err != nil, "exit code:", <-exited)
	// Output:
	// Looking at /project
	// failed: true exit code: 1
}

func ExamplePrompt() {
	fmt.Println(acpagent.Prompt(acpagent.Say("Hello"), acpagent.Stop("max_tokens")))
	// Output: @steps[{"do":"say","text":"Hello"},{"do":"stop","text":"max_tokens"}]
}
