package traces

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/acpagent"
)

func TestWithNoCollectorATraceIsStillPassedOn(t *testing.T) {
	t.Parallel()
	f := harness.New(t)
	bridge, agent := f.ACPBridge(acpagent.Script{})
	for _, parent := range []string{traceID(1).parent(), ""} {
		if outcome := f.Run("mcpbridge", harness.Env{"A2A_URL": bridge.URL, "TRACEPARENT": parent}, "ask", "hello"); outcome.Code != 0 {
			t.Fatalf("%+v", outcome)
		}
	}
	if meta := promptMeta(t, agent); meta[0]["traceparent"] != traceID(1).parent() || meta[1] != nil {
		t.Errorf("the agent got %v", meta)
	}
	if ended := bridge.Log("calls", "task.finish"); ended[0].Text("traceId") != traceID(1).String() || ended[1]["traceId"] != nil {
		t.Errorf("logged %v", ended)
	}
}

// The exporter would wait for ten minutes, which is longer than the harness does.
func TestAStalledCollectorHoldsUpNeitherATaskNorAnExit(t *testing.T) {
	t.Parallel()
	asked := make(chan struct{}, 1)
	stalled := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		asked <- struct{}{}
		<-r.Context().Done()
	}))
	t.Cleanup(stalled.Close)
	bridge, _ := harness.New(t).ACPBridge(acpagent.Script{}, harness.Env{
		"OTEL_EXPORTER_OTLP_ENDPOINT": stalled.URL, "OTEL_EXPORTER_OTLP_TIMEOUT": "600000", "OTEL_BSP_EXPORT_TIMEOUT": "600000",
		"OTEL_BSP_SCHEDULE_DELAY": "1", "OTEL_BSP_MAX_QUEUE_SIZE": "2", "OTEL_BSP_MAX_EXPORT_BATCH_SIZE": "1",
	})
	client := bridge.A2A()
	client.Send("one", harness.InContext("c")).Want(a2a.TaskStateCompleted)
	<-asked
	client.Send("two", harness.InContext("c")).Want(a2a.TaskStateCompleted)
	bridge.Stop()
	if strings.Count(bridge.Stderr(), "traces are being lost") != 1 {
		t.Errorf("narrated\n%s", bridge.Stderr())
	}
}

func TestADeadCollectorLeavesStdioToMCP(t *testing.T) {
	t.Parallel()
	dead := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(dead.Close)
	cmd := harness.New(t).Command("mcpbridge", harness.Env{"OTEL_EXPORTER_OTLP_ENDPOINT": dead.URL}, "stdio")
	var stderr strings.Builder
	cmd.Stderr = &stderr
	in, err := cmd.StdinPipe()
	harness.Check(t, err)
	out, err := cmd.StdoutPipe()
	harness.Check(t, err)
	harness.Check(t, cmd.Start())
	_, _ = io.WriteString(in, `{"jsonrpc":"2.0","id":1,"method":"ping"}`+"\n")
	lines := json.NewDecoder(out)
	harness.Check(t, lines.Decode(new(any)))
	_ = in.Close()
	more := lines.More()
	if err := cmd.Wait(); err != nil || more || strings.Count(stderr.String(), "traces are being lost") != 1 {
		t.Errorf("it ended with %v, more output: %v, and narrated\n%s", err, more, &stderr)
	}
}

func TestConfigShowsTheVariablesButNotTheKey(t *testing.T) {
	t.Parallel()
	f := harness.New(t)
	harness.Check(t, os.WriteFile(f.Env()["ENV_FILE"], []byte("OTEL_TRACES_SAMPLER=always_on\nOTEL_EXPORTER_OTLP_HEADERS=x-key="+collectorKey), 0o600))
	shown := f.Run("acpbridge", nil, "config").Stdout
	if !strings.Contains(shown, "always_on") || !strings.Contains(shown, "OTEL_EXPORTER_OTLP_HEADERS") || strings.Contains(shown, collectorKey) || strings.Contains(shown, "no setting of") {
		t.Errorf("it showed\n%s", shown)
	}
}
