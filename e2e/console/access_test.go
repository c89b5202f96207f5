package console_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/acpagent"
)

// A guarded is a scene with no browser.
type guarded struct{ *scene }

func startGuarded(t *testing.T, env harness.Env) guarded {
	return guarded{newScene(t, acpagent.Script{}, env)}
}

func (g guarded) command(args ...string) harness.Outcome {
	return g.Run("acpbridge", g.bridge.Env, args...)
}

func (g guarded) consoleURL() string { return g.bridge.AwaitStderr(`console is at (\S+)`)[1] }

func (g guarded) fetch(client *http.Client, target string) (status int, body string) {
	g.t.Helper()
	request, err := http.NewRequestWithContext(harness.Context(g.t), http.MethodGet, target, nil)
	harness.Check(g.t, err)
	response, err := client.Do(request)
	harness.Check(g.t, err)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	harness.Check(g.t, err)
	return response.StatusCode, string(data)
}

func (g guarded) wantStatus(want int, client *http.Client, target string) {
	g.t.Helper()
	if status, body := g.fetch(client, target); status != want {
		g.t.Errorf("%s: status %d, want %d: %s", target, status, want, body)
	}
}

// signIn returns a client with the login's cookie, and the secrets of the link, the cookie and the key.
func (g guarded) signIn(name string) (*http.Client, []string) {
	jar, _ := cookiejar.New(nil)
	client, link := &http.Client{Jar: jar}, g.link("--name", name)
	_, page := g.fetch(client, link)
	parsed, err := url.Parse(link)
	harness.Check(g.t, err)
	return client, []string{parsed.Query().Get("code"), jar.Cookies(parsed)[0].Value, regexp.MustCompile(`data-key="(\w+)"`).FindStringSubmatch(page)[1]}
}

func TestALoginOutlastsARestartUntilItIsRevoked(t *testing.T) {
	t.Parallel()
	g := startGuarded(t, nil)
	phone, secrets := g.signIn("phone")
	g.bridge.Restart()
	g.wantStatus(http.StatusOK, phone, g.consoleURL()+"logins")

	var logins []struct{ ID, Name string }
	harness.Check(t, json.Unmarshal([]byte(g.command("console", "logins", "--json").Stdout), &logins))
	if len(logins) != 1 || logins[0].Name != "phone" {
		t.Fatalf("the logins are %v", logins)
	}
	if out := g.command("console", "revoke", "tablet"); out.Code == 0 || !strings.Contains(out.Stderr, "no login") {
		t.Errorf("revoking another: %+v", out)
	}
	g.command("console", "revoke", "phone")
	g.wantStatus(http.StatusUnauthorized, phone, g.consoleURL()+"logins")

	actor := "console:phone (" + logins[0].ID + ")"
	if in, out := g.bridge.AwaitLog("calls", "console.login", 1)[0], g.bridge.AwaitLog("calls", "console.revoke", 1)[0]; in.Text("actor") != actor ||
		out.Text("actor") != "socket" || out.Text("login") != actor {
		t.Errorf("the log has %v and %v", in, out)
	}
	doctor := g.command("doctor").Stdout
	if !strings.Contains(doctor, g.consoleURL()) {
		t.Errorf("the doctor says %s", doctor)
	}
	written := fmt.Sprint(g.bridge.Log("calls"), g.bridge.Log("work"), g.Services()[0].Stderr(), g.bridge.Stderr(), doctor)
	for _, secret := range secrets {
		if strings.Contains(written, secret) {
			t.Errorf("%s is in %s", secret, written)
		}
	}
}

func TestTheCommandSaysHowToGetThereFromAPhone(t *testing.T) {
	t.Parallel()
	g := startGuarded(t, nil)
	if out := g.command("console"); !strings.Contains(out.Stderr, "ACP_CONSOLE_URL") || strings.Contains(out.Stderr, "█") {
		t.Errorf("on loopback: %+v", out)
	}
	g.bridge.Restart(harness.Env{"ACP_CONSOLE_URL": "Console.Example"})
	if out := g.command("console"); !regexp.MustCompile(`^https://console\.example/login\S+\n$`).MatchString(out.Stdout) || !strings.Contains(out.Stderr, "█") {
		t.Errorf("behind a proxy: %+v", out)
	}
	g.bridge.Restart(harness.Env{"ACP_CONSOLE_PORT": "off"})
	if out := g.command("console"); out.Code == 0 || !strings.Contains(out.Stderr, "ACP_CONSOLE_PORT=off") {
		t.Errorf("with no console: %+v", out)
	}
	g.bridge.Stop()
	if out := g.command("console"); out.Code == 0 || !strings.Contains(out.Stderr, "start it") {
		t.Errorf("with no bridge: %+v", out)
	}
}

func TestTheCommandStartsABridgeThatStartsOnDemand(t *testing.T) {
	t.Parallel()
	f := harness.New(t)
	harness.Program(t, "mcpbridge")
	env := f.FakeAgent(acpagent.Script{}).Env().With(harness.Env{"PORT": harness.FreePort(t, map[string]bool{}), "ACP_CONSOLE_PORT": "0"})
	path := filepath.Join(f.Dir, "other.env")
	env["MCP_START_COMMAND"] = fmt.Sprintf("exec '%s' --env-file '%s'", harness.Program(t, "acpbridge"), path)
	var file strings.Builder
	for name, value := range env {
		fmt.Fprintf(&file, "%s=%q\n", name, value)
	}
	harness.Check(t, os.WriteFile(path, []byte(file.String()), 0o600))
	t.Cleanup(func() { f.Run("acpbridge", nil, "stop", "--env-file", path) })
	if out := f.Run("acpbridge", nil, "console", "--env-file", path); !strings.Contains(out.Stdout, "/login?code=") {
		t.Errorf("%+v", out)
	}
}

func TestAConsolePortThatWasSetAndIsTakenStopsTheStart(t *testing.T) {
	t.Parallel()
	other, err := net.Listen("tcp4", "127.0.0.1:0")
	harness.Check(t, err)
	defer other.Close()
	_, port, _ := net.SplitHostPort(other.Addr().String())
	f := harness.New(t)
	env := f.FakeAgent(acpagent.Script{}).Env().With(harness.Env{"PORT": "0", "ACP_CONSOLE_PORT": port})
	for _, args := range [][]string{nil, {"doctor"}} {
		if out := f.Run("acpbridge", env, args...); out.Code == 0 || !strings.Contains(out.Stdout+out.Stderr, "set ACP_CONSOLE_PORT") {
			t.Errorf("%v: %+v", args, out)
		}
	}
}

func TestNoCallerGetsIntoTheConsole(t *testing.T) {
	t.Parallel()
	g := startGuarded(t, harness.Env{"A2A_PUSH_HOSTS": "127.0.0.1,localhost"})
	g.wantStatus(http.StatusUnauthorized, harness.HTTPClient(g.bridge.Token()), g.consoleURL())
	g.wantStatus(http.StatusUnauthorized, http.DefaultClient, g.consoleURL()+"login?code="+g.bridge.Token())

	operator, secrets := g.signIn("laptop")
	g.wantStatus(http.StatusUnauthorized, operator, g.bridge.At("/metrics"))
	for _, secret := range secrets {
		g.wantStatus(http.StatusUnauthorized, harness.HTTPClient(secret), g.bridge.At("/metrics"))
	}

	caller := g.bridge.A2A()
	for _, webhook := range []string{g.consoleURL(), strings.Replace(g.consoleURL(), "127.0.0.1", "LOCALHOST", 1)} {
		_, err := caller.SendMessage(harness.Context(t), &a2a.SendMessageRequest{
			Message: a2a.NewMessage(a2a.MessageRoleUser, a2a.NewTextPart("hello")), Config: &a2a.SendMessageConfig{PushConfig: &a2a.PushConfig{URL: webhook}},
		})
		if !strings.Contains(fmt.Sprint(err), "keeps for itself") {
			t.Errorf("a webhook at %s: %v", webhook, err)
		}
	}
}

func TestNoSandboxGetsIntoTheConsole(t *testing.T) {
	t.Parallel()
	harness.NeedConfinement(t)
	harness.Need(t, "curl")
	port := harness.FreePort(t, map[string]bool{})
	// The operator's own proxy stands in for every other host.
	outside := httptest.NewServer(http.NotFoundHandler())
	defer outside.Close()
	g := startGuarded(t, harness.Env{
		"ACP_CONFINE": "", "ACP_APPROVAL": "ask", "ACP_CONSOLE_PORT": port, "ACP_CONSOLE_URL": "http://console.example", "HTTP_PROXY": outside.URL,
		"ACP_NETWORK": fmt.Sprintf("localhost:%s,127.0.0.1:%[1]s,0.0.0.0:%[1]s,console.example", port),
	})
	run := func(script string) string {
		return g.bridge.A2A().Send(acpagent.Prompt(acpagent.Shell(script+"; true"), acpagent.SayResult())).Want(a2a.TaskStateCompleted).Answer()
	}
	direct := "curl -s --noproxy '*' -o /dev/null -w 'direct %{http_code};' http://127.0.0.1:" + port + "/"
	socket := "test -e " + filepath.Join(g.StateDir, "acpbridge", "custom", "operator") + " || echo no socket"

	answer := run(direct + "; for host in localhost:" + port + " 127.0.0.1:" + port + " 0.0.0.0:" + port + " CONSOLE.example.; do curl -s --noproxy '' http://$host/; done")
	if refused := g.bridge.Log("calls", "console.refused"); !strings.Contains(answer, "direct 000;") || strings.Count(answer, "the operator's console") != 4 || refused != nil {
		t.Errorf("the agent says %q, and the console saw %v", answer, refused)
	}

	g.bridge.Restart(harness.Env{"ACP_NETWORK": "open"})
	if answer := run(direct + "; " + socket); !strings.Contains(answer, "direct 401;no socket") || !strings.Contains(g.bridge.Stderr(), "only the login keeps it out") {
		t.Errorf("with an open network the agent says %q, and the bridge %s", answer, g.bridge.Stderr())
	}
}
