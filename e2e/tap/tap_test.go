// Package tap_test drives the built wiretap: with SDK clients, with a gigabyte,
// with signals, and with a browser.
package tap_test

import (
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	"github.com/a2aproject/a2a-go/v2/a2aclient/agentcard"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"

	"github.com/ambassy/ambassy/e2e/internal/browser"
	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/a2aagent"
)

func TestMain(m *testing.M) {
	defer browser.Close()
	harness.Main(m)
}

const streamRequest = `{"jsonrpc":"2.0","id":1,"method":"SendStreamingMessage","params":{"message":{"messageId":"m","role":"ROLE_USER","parts":[{"text":"go"}]}}}`

func post(t *testing.T, url string, body io.Reader, headers ...string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, url, body)
	if err != nil {
		return nil, err
	}
	request.Header = http.Header{"Content-Type": {"application/json"}, "A2a-Version": {"1.0"}}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Set(name, value)
	}
	return http.DefaultClient.Do(request)
}

// A client that knows only the tap's URL, and follows the card, stays on the tap.
func TestTheCycleThroughTheTap(t *testing.T) {
	r := harness.New(t)
	agent := r.Revisor()
	web := &http.Client{}
	for name, transport := range map[string]a2aclient.FactoryOption{
		"1.0 JSON-RPC": a2aclient.WithJSONRPCTransport(web),
		"1.0 REST":     a2aclient.WithRESTTransport(web),
		"0.3 JSON-RPC": a2aclient.WithCompatTransport(a2av0.Version, a2a.TransportProtocolJSONRPC, a2av0.NewJSONRPCTransportFactory(a2av0.JSONRPCTransportConfig{Client: web})),
	} {
		t.Run(name, func(t *testing.T) {
			ctx, tap := harness.Context(t), harness.New(t).Wiretap(agent.URL)
			card, err := agentcard.DefaultResolver.Resolve(ctx, strings.TrimSuffix(tap.URL, "/"))
			if err != nil {
				t.Fatal(err)
			}
			client, err := a2aclient.NewFromCard(ctx, card, a2aclient.WithDefaultsDisabled(), transport)
			if err != nil {
				t.Fatal(err)
			}
			parked, err := harness.Collect(client.SendStreamingMessage(ctx, harness.Message(" ")))
			if err != nil {
				t.Fatal(err)
			}
			done, err := harness.Collect(client.SendStreamingMessage(ctx, harness.Message("Count these words.", harness.ReplyTo(parked))))
			if err != nil || done.State() != a2a.TaskStateCompleted {
				t.Fatalf("%v after %s", err, done.Course())
			}
			tap.Stop()

			shown, task := tap.Stdout(), " task="+string(done.TaskID)
			for _, want := range []string{
				" v" + name[:3] + task + ` "Count these words."`, "task SUBMITTED" + task, "status INPUT_REQUIRED" + task,
				"status WORKING" + task, "artifact text-stats", "status COMPLETED" + task,
			} {
				if !strings.Contains(shown, want) {
					t.Errorf("no %q in\n%s", want, shown)
				}
			}
			if frames, faults := tap.Log("wire", "frame"), tap.Log("wire", "fault"); len(frames) != len(parked.Events)+len(done.Events) || len(faults) > 0 {
				t.Errorf("%d frames for %d events, and the faults %v", len(frames), len(parked.Events)+len(done.Events), faults)
			}
		})
	}
}

// deadURL is one at which nothing answers for as long as the test runs.
func deadURL(t *testing.T) string {
	t.Helper()
	peer, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = peer.Close() })
	// Nothing listens on the port of an outgoing connection, and nothing else is given it.
	holder, err := net.Dial("tcp", peer.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = holder.Close() })
	return "http://" + holder.LocalAddr().String() + "/"
}

func TestAgentThatIsNotRunningIsNamed(t *testing.T) {
	nobody := deadURL(t)
	tap := harness.New(t).Wiretap(nobody)
	if status, body := tap.Get("/.well-known/agent-card.json"); status != http.StatusBadGateway || !strings.Contains(body, nobody) {
		t.Errorf("got %d %s", status, body)
	}
}

func TestWiderBindWithNoTokenIsRefused(t *testing.T) {
	if got := harness.New(t).Run("wiretap", harness.Env{"TAP_HOST": "0.0.0.0", "TAP_PORT": "0"}); got.Code != 2 || !strings.Contains(got.Stderr, "A2A_TOKEN") {
		t.Errorf("got %+v", got)
	}
}

func TestSIGTERMEndsWhatIsOpenWithTheReason(t *testing.T) {
	for name, timeout := range map[string]string{"at the deadline": "12s", "at a second signal": "1h"} {
		t.Run(name, func(t *testing.T) {
			agent := a2aagent.New(t, a2aagent.Script{OnSend: [][]a2aagent.Step{{a2aagent.Task(), a2aagent.Stall()}, {a2aagent.Stall()}}})
			tap := harness.New(t).Wiretap(agent.URL, harness.Env{"SHUTDOWN_TIMEOUT_MS": timeout})
			stream, err := post(t, tap.URL, strings.NewReader(streamRequest))
			if err != nil {
				t.Fatal(err)
			}
			defer stream.Body.Close()
			tap.AwaitLog("wire", "frame", 1)
			unanswered := make(chan int, 1)
			go func() {
				defer close(unanswered)
				if response, err := post(t, tap.URL, strings.NewReader(strings.Replace(streamRequest, "Streaming", "", 1))); err == nil {
					unanswered <- response.StatusCode
					_ = response.Body.Close()
				}
			}()
			if _, err := agent.Await(harness.Context(t), a2aagent.Send, 2); err != nil {
				t.Fatal(err)
			}

			tap.Signal(syscall.SIGTERM)
			if tap.AwaitStderr("stopping"); timeout == "1h" {
				tap.Signal(syscall.SIGTERM)
			}
			if code := tap.Wait(); code != 0 {
				t.Errorf("exit code %d", code)
			}
			got, err := io.ReadAll(stream.Body)
			if !errors.Is(err, io.ErrUnexpectedEOF) {
				t.Errorf("the stream ended with %v", err)
			}
			// After a second signal the tap gives its last words only a moment, which a loaded machine may miss.
			if status := <-unanswered; timeout != "1h" && (status != http.StatusServiceUnavailable || !strings.Contains(string(got), "\n: wiretap is shutting down")) {
				t.Errorf("the blocking call got %d, the stream %q", status, got)
			}
			if ends := tap.Log("wire", "end"); len(ends) != 1 || ends[0].Text("outcome") != "shutdown" {
				t.Errorf("logged %v", ends)
			}
		})
	}
}
