package chain_test

import (
	"context"
	"encoding/json"
	"iter"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	fake "github.com/ambassy/ambassy/fakes/acpagent"
	"github.com/ambassy/ambassy/shared/a2aserver"
)

// A mirror answers with the parts of the message. acpbridge's answers are text, so it stands for an agent that answers with data.
type mirror struct{ a2asrv.AgentExecutor }

func (mirror) Execute(_ context.Context, call *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		_ = yield(a2a.NewArtifactEvent(call, call.Message.Parts...), nil) && yield(a2a.NewStatusUpdateEvent(call, a2a.TaskStateCompleted, nil), nil)
	}
}

func TestALargeIntegerStaysExactAlongTheChain(t *testing.T) {
	t.Parallel()
	const digits = "9007199254740993"
	ask := harness.Args{"text": "Look it up.", "data": json.RawMessage(`{"order":` + digits + `}`)}
	r := harness.New(t)

	bridge, _ := r.ACPBridge(fake.Script{}) // its agent echoes the prompt
	client, _ := front(r, bridge)
	echoed := want(t, client.Call("a2a_ask", ask), "task", "COMPLETED", false)
	contains(t, "the echo of the prompt", echoed.Artifact("acp-answer").Text, `{"order":`+digits+`}`)
	_, stored := bridge.Get("/tasks/" + echoed.TaskID + "?A2A-Version=1.0")
	contains(t, "the stored task", stored, `"data":{"order":`+digits+`}`)

	agent, err := a2aserver.New(t.Context(), a2aserver.Options{Card: &a2a.AgentCard{Name: "mirror"}, Executor: mirror{}})
	harness.Check(t, err)
	go func() { _ = agent.Serve() }()
	t.Cleanup(func() { harness.Check(t, agent.Shutdown(context.Background())) })
	streamed := want(t, harness.New(t).MCPBridge(harness.New(t).Wiretap(agent.URL()).URL).MCP().Call("a2a_ask", ask), "task", "COMPLETED", false)
	contains(t, "the streamed answer", streamed.Text, digits)
	read := harness.New(t).MCPBridge(agent.URL()).MCP().Call("a2a_task", harness.Args{"taskId": streamed.TaskID})
	contains(t, "a later read", want(t, read, "task", "COMPLETED", false).Text, digits)
}
