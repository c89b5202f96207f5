// Package token_test follows the token that acpbridge makes: who finds it, and who never sees it.
package token_test

import (
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/acpagent"
)

func TestMain(m *testing.M) { harness.Main(m) }

func tokenFile(f *harness.Fixture) string { return filepath.Join(f.StateDir, "a2a-token") }

func madeToken(t *testing.T, f *harness.Fixture) string {
	t.Helper()
	content, err := os.ReadFile(tokenFile(f))
	harness.Check(t, err)
	return strings.TrimSpace(string(content))
}

// list reports how many tasks a caller with this token sees, or -1 if it is refused.
func list(t *testing.T, url, token string) int {
	t.Helper()
	page, err := harness.DialA2A(t, url, token).ListTasks(harness.Context(t), &a2a.ListTasksRequest{})
	if err != nil {
		return -1
	}
	return len(page.Tasks)
}

func TestClientsThatStartFirstFindTheTokenAndNothingShowsIt(t *testing.T) {
	f := harness.New(t)
	bridge, _ := f.ACPBridge(acpagent.Script{}, harness.Env{"A2A_TOKEN": "none"})
	bridge.Stop() // it has only chosen a port
	viaLocalhost := func(url string) string { return strings.Replace(url, "127.0.0.1", "localhost", 1) }
	tap := f.Wiretap(viaLocalhost(bridge.URL))
	front := f.MCPBridge(viaLocalhost(tap.URL))
	client := front.MCP()
	client.Call("a2a_card", nil)

	bridge.Restart(bridge.SamePort(), harness.Env{"A2A_TOKEN": "", "LOG_LEVEL": "debug"})
	token := madeToken(t, f)
	if !strings.Contains(bridge.Stderr(), "callers need the token in "+tokenFile(f)) {
		t.Errorf("the start does not say where the token is:\n%s", bridge.Stderr())
	}
	if result := client.Call("a2a_ask", harness.Args{"text": acpagent.Prompt(acpagent.ToolCall(acpagent.Tool{ID: "t", Title: "Repeat " + token}))}); result.State != string(a2a.TaskStateCompleted) {
		t.Errorf("through the tap: %s", result.Text)
	}
	for _, env := range []harness.Env{{"A2A_URL": viaLocalhost(bridge.URL)}, {"A2A_AGENTS": `{"a":"` + bridge.URL + `"}`}} {
		if out := f.Run("mcpbridge", env, "ask", "hello"); out.Code != 0 {
			t.Errorf("%v: %+v", env, out)
		}
	}
	for _, set := range []string{"another-token", "none"} {
		if out := f.Run("mcpbridge", harness.Env{"A2A_URL": bridge.URL, "A2A_TOKEN": set}, "ask", "hello"); out.Code == 0 || !strings.Contains(out.Stderr, "a2a-token under its STATE_DIR") {
			t.Errorf("with A2A_TOKEN=%s, want a 401 that says where the token is: %+v", set, out)
		}
	}
	if without, with := list(t, tap.URL, ""), list(t, tap.URL, token); without != -1 || with != 3 {
		t.Errorf("through the tap, a caller sees %d tasks without the token and %d with it", without, with)
	}
	// With no header to learn it from, the tap must know the token to mask it.
	_, _ = harness.DialA2A(t, tap.URL, "").SendMessage(harness.Context(t), harness.Message("Repeat "+token))

	f.Stop()
	shown := []byte(bridge.Stderr() + front.Stderr() + tap.Stderr() + tap.Stdout())
	for _, service := range []string{"acpbridge", "wiretap"} {
		logs, _ := filepath.Glob(filepath.Join(f.StateDir, "logs", service, "*.jsonl"))
		var logged []byte
		for _, path := range logs {
			content, err := os.ReadFile(path)
			harness.Check(t, err)
			logged = append(logged, content...)
		}
		if shown = append(shown, logged...); !strings.Contains(string(logged), "Repeat ***") {
			t.Errorf("%s did not log the token, masked", service)
		}
	}
	if strings.Contains(string(shown), token) {
		t.Errorf("the token is shown:\n%s", shown)
	}
}

func TestWhatWasStoredWithNoTokenBelongsToTheMadeOne(t *testing.T) {
	f := harness.New(t)
	bridge, _ := f.ACPBridge(acpagent.Script{}, harness.Env{"A2A_TOKEN": "none"})
	before := harness.DialA2A(t, bridge.URL, "").Send(acpagent.Prompt(acpagent.PutFile("a.txt", "kept"))).Want(a2a.TaskStateCompleted)
	bridge.Restart(harness.Env{"A2A_TOKEN": "", "A2A_TOKENS": `{"alice":"her-token"}`})
	if _, err := os.Stat(tokenFile(f)); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("a token was made though none was needed: %v", err)
	}

	bridge.Restart(harness.Env{"A2A_TOKENS": ""})
	token := madeToken(t, f)
	bridge.Restart()
	if without, none, with := list(t, bridge.URL, ""), list(t, bridge.URL, "none"), list(t, bridge.URL, token); without != -1 || none != -1 || with != 1 {
		t.Errorf("a caller sees %d tasks with no token, %d with the word none, and %d with the token", without, none, with)
	}
	after := bridge.A2A().Send(acpagent.Prompt(acpagent.Shell("cat a.txt"), acpagent.SayResult()), harness.InContext(before.ContextID))
	if !strings.Contains(after.Answer(), "kept") {
		t.Errorf("the conversation lost its workspace: %q", after.Answer())
	}
}

func TestNoneIsForLoopbackAlone(t *testing.T) {
	f := harness.New(t)
	for _, name := range []string{"acpbridge", "revisor", "wiretap"} {
		env := harness.Env{"A2A_TOKEN": "none", "HOST": "0.0.0.0", "TAP_HOST": "0.0.0.0"}
		if out := f.Run(name, env, "config"); out.Code != 2 || !strings.Contains(out.Stderr, "A2A_TOKEN") {
			t.Errorf("%s: %+v", name, out)
		}
	}
	if got := list(t, f.Revisor(harness.Env{"A2A_TOKEN": "none"}).URL, ""); got != 0 {
		t.Errorf("revisor takes none for a token")
	}
}

func TestAnotherServerOnTheBridgesPortGetsNoToken(t *testing.T) {
	harness.Need(t, "curl")
	f := harness.New(t)
	bridge, _ := f.ACPBridge(acpagent.Script{})
	tap := f.Wiretap(bridge.URL)
	clients := map[string][]string{"mcpbridge": {"ask", "hello"}, "e2e/cmd/smoke": nil, filepath.Join(harness.Root(t), "e2e", "raw.sh"): nil}
	runAll := func(env harness.Env, check func(what string, out harness.Outcome)) {
		for name, args := range clients {
			for _, url := range []string{bridge.URL, tap.URL} {
				check(name+" at "+url, f.Run(name, env.With(harness.Env{"A2A_URL": url, "AGENT_URL": url}), args...))
			}
		}
	}
	runAll(nil, func(what string, out harness.Outcome) {
		if out.Code != 0 {
			t.Errorf("%s did not find the token: %+v", what, out)
		}
	})

	_, card := bridge.Get("/.well-known/agent-card.json")
	// An agent whose card leads to the bridge gets no use of the token either.
	pointer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte(card)) }))
	defer pointer.Close()
	if out := f.Run("mcpbridge", harness.Env{"A2A_URL": pointer.URL}, "ask", "hello"); !strings.Contains(out.Stderr, "401") {
		t.Errorf("led by another agent's card: %+v", out)
	}

	bridge.Kill() // which leaves its announcement behind
	var requests, withToken atomic.Int32
	other := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1); r.Header.Get("Authorization") != "" {
			withToken.Add(1)
		}
		if r.Method != http.MethodGet {
			w.WriteHeader(http.StatusUnauthorized)
		}
		_, _ = w.Write([]byte(card))
	}))
	harness.Check(t, other.Listener.Close())
	var err error
	other.Listener, err = new(net.ListenConfig).Listen(t.Context(), "tcp", strings.TrimPrefix(bridge.At(""), "http://"))
	harness.Check(t, err)
	other.Start()
	defer other.Close()

	for set, want := range map[string]bool{"": false, "a-token-that-is-set": true} {
		runAll(harness.Env{"A2A_TOKEN": set}, func(what string, _ harness.Outcome) {
			if got, sent := requests.Swap(0), withToken.Swap(0); got == 0 || (sent > 0) != want {
				t.Errorf("%s with A2A_TOKEN=%q: %d of %d requests had a token", what, set, sent, got)
			}
		})
	}
}

func TestOnlyAnUnconfinedAgentCanReadTheToken(t *testing.T) {
	harness.Need(t, "bwrap")
	for confine, want := range map[string]bool{"require": false, "off": true} {
		f := harness.New(t)
		// Even a folder that the agent is given does not show the STATE_DIR inside it.
		bridge, _ := f.ACPBridge(acpagent.Script{}, harness.Env{"ACP_CONFINE": confine, "ACP_CONFINE_WRITE": f.Dir})
		search := acpagent.Shell("{ env; cat '" + tokenFile(f) + "'; echo SEARCHED; } 2>&1 | tr A-Z a-z")
		got := bridge.A2A().Send(acpagent.Prompt(search, acpagent.SayResult())).Answer()
		if !strings.Contains(got, "searched") || strings.Contains(got, strings.ToLower(madeToken(t, f))) != want {
			t.Errorf("with ACP_CONFINE=%s the agent saw:\n%s", confine, got)
		}
	}
}
