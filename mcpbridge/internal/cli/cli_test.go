package cli

import (
	"bufio"
	"bytes"
	"context"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"go.uber.org/goleak"

	fake "github.com/ambassy/ambassy/fakes/a2aagent"
	"github.com/ambassy/ambassy/mcpbridge/internal/clients"
	"github.com/ambassy/ambassy/mcpbridge/internal/result"
	"github.com/ambassy/ambassy/mcpbridge/internal/settings"
	"github.com/ambassy/ambassy/shared/parts"
	"github.com/ambassy/ambassy/shared/service"
)

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("gopkg.in/natefinch/lumberjack%2ev2.(*Logger).millRun"))
}

// A user runs commands with one home folder, and with pipes for a terminal.
type user struct {
	t       *testing.T
	environ []string
	stdin   string

	narration string // of the last command
}

func newUser(t *testing.T, script fake.Script) (*user, *fake.Agent) {
	agent := fake.New(t, script)
	return &user{t: t, environ: []string{"HOME=" + t.TempDir(), "A2A_URL=" + agent.URL}}, agent
}

// run requires an exit code, and that standard error mentions each phrase.
func (u *user) run(code int, args []string, mentions ...string) (stdout string) {
	u.t.Helper()
	var out, narration bytes.Buffer
	got := run(func(def service.Definition[settings.Config]) int {
		return service.Run(u.t.Context(), def, service.Process{
			Args: args, Environ: u.environ, Stdin: strings.NewReader(u.stdin), Stdout: &out, Stderr: &narration,
		})
	})
	u.narration = narration.String()
	for _, mention := range mentions {
		if !strings.Contains(narration.String(), mention) {
			u.t.Errorf("%v does not mention %q:\n%s", args, mention, &narration)
		}
	}
	if got != code {
		u.t.Errorf("%v exits with %d, want %d:\n%s", args, got, code, &narration)
	}
	return out.String()
}

func (u *user) prints(stdout string, code int, line string, mentions ...string) {
	u.t.Helper()
	if got := u.run(code, strings.Fields(line), mentions...); got != stdout {
		u.t.Errorf("%s prints %.200q, want %.200q", line, got, stdout)
	}
}

func play(steps ...fake.Step) fake.Script { return fake.Script{OnSend: fake.Always(steps...)} }

func TestAskTellsTheOutcome(t *testing.T) {
	for name, c := range map[string]struct {
		steps           []fake.Step
		code            int
		stdout, mention string
	}{
		"completed":     {[]fake.Step{fake.Task(), fake.Working("step one"), fake.Artifact("a", "Hel"), fake.Append("a", "lo"), fake.Completed()}, 0, "Hello\n", "· step one"},
		"a message":     {[]fake.Step{fake.Message("Hi")}, 0, "Hi\n", ""},
		"only a status": {[]fake.Step{fake.Task(), fake.Status(a2a.TaskStateCompleted, "42")}, 0, "42\n", "completed"},
		"only data":     {[]fake.Step{fake.Task(), fake.Artifact("a", "", a2a.NewDataPart([]any{1})), fake.Completed()}, 0, "[1]\n", ""},
		"failed":        {[]fake.Step{fake.Task(), fake.Artifact("a", "half"), fake.Status(a2a.TaskStateFailed, "log in\x1b[2J")}, 1, "half\n", `failed: log in\x1b[2J`},
		"refused":       {[]fake.Step{fake.Error(a2a.ErrInvalidParams, "bad part")}, 1, "", "bad part"},
		"a question":    {[]fake.Step{fake.Task(), fake.Status(a2a.TaskStateInputRequired, "Which?")}, 3, "", "Which?\nto reply: mcpbridge ask --task task-1 TEXT"},
		"lost":          {[]fake.Step{fake.End()}, 5, "", "nobody knows whether the work was accepted"},
		"picked up again, with nothing printed twice": {
			[]fake.Step{fake.Task(), fake.Artifact("a", "1"), fake.Artifact("b", "x"), fake.Cut(), fake.Append("b", "y"), fake.Completed()}, 0, "1\nxy\n", "",
		},
		"two artifacts": {[]fake.Step{fake.Task(), fake.Artifact("a", "1"), fake.Artifact("b", "2"), fake.Completed()}, 0, "1\n2\n", "· b:"},
		"replaced":      {[]fake.Step{fake.Task(), fake.Artifact("a", "old"), fake.Artifact("a", "new"), fake.Completed()}, 0, "old\nnew\n", "has replaced a"},
	} {
		t.Run(name, func(t *testing.T) {
			u, _ := newUser(t, play(c.steps...))
			u.prints(c.stdout, c.code, "ask hello", c.mention)
		})
	}
}

func TestLeaveFindAndCancel(t *testing.T) {
	u, _ := newUser(t, play(fake.Task(), fake.Wait("never")))
	u.prints("", 4, "ask --wait 0 --request-id work hello", "task task-1, context context-1", "mcpbridge task task-1 --wait forever")
	u.prints("", 4, "task --request-id work", "task task-1")
	u.prints("", 4, "task task-1 --artifact a", "may be incomplete")
	if list := u.run(0, []string{"task"}); !strings.Contains(list, "task-1  context-1  submitted") {
		t.Errorf("the list is\n%s", list)
	}
	u.prints("", 0, "cancel task-1", "canceled")
	u.prints("", 1, "task task-1", "canceled")
	u.prints("", 1, "task nope", "cannot read the task")
}

func TestInputBecomesParts(t *testing.T) {
	u, agent := newUser(t, fake.Script{})
	path := filepath.Join(t.TempDir(), "notes.md")
	if err := os.WriteFile(path, []byte("# Notes"), 0o600); err != nil {
		t.Fatal(err)
	}
	u.stdin = "piped\n"
	u.run(0, []string{"ask"})
	u.run(0, []string{"ask", "Review", "this:", "-", "--file", path, "--data", `{"n":1}`, "--context", "c"})
	sends := agent.Requests(fake.Send)
	if sends[0].Text() != "piped\n" || sends[1].Text() != "Review this:\n\npiped\n" || sends[1].Message.ContextID != "c" {
		t.Errorf("the texts are %q and %q", sends[0].Text(), sends[1].Text())
	}
	if file := sends[1].Message.Parts[2]; file.Filename != "notes.md" || string(file.Raw()) != "# Notes" || !strings.Contains(sends[1].Body, `{"n":1}`) {
		t.Errorf("the body is %s", sends[1].Body)
	}

	u.prints("", 2, "ask --data { x", "not JSON")
	u.prints("", 2, "ask --file "+path+".missing x", "no such file")
	u.prints("", 2, "ask --agent nobody x", "known agents are: default")
	u.prints("", 2, "ask --wait -1s x", "want seconds")
	if len(agent.Requests(fake.Send)) != 2 {
		t.Error("bad usage reached the agent")
	}
}

func TestJSONIsWhole(t *testing.T) {
	long := strings.Repeat("x", 100_000)
	u, _ := newUser(t, play(fake.Task(), fake.Artifact("a", long, parts.File("p.png", "image/png", []byte{0x89})), fake.Completed()))
	var got result.Result
	if err := json.Unmarshal([]byte(u.run(0, []string{"ask", "--json", "x"})), &got); err != nil {
		t.Fatal(err)
	}
	if a := got.Artifacts[0]; got.TaskID != "task-1" || a.Text != long || !bytes.Equal(a.Files[0].Bytes, []byte{0x89}) {
		t.Errorf("got %+v", got.IDs)
	}
	if card := u.run(0, []string{"card", "--json"}); !json.Valid([]byte(card)) || !strings.Contains(card, "supportedInterfaces") {
		t.Errorf("the card is %s", card)
	}
}

func TestArtifactIsPrintedByteForByte(t *testing.T) {
	summary := a2a.NewDataPart(map[string]any{"summary": "1 file"})
	u, _ := newUser(t, play(fake.Task(),
		fake.Artifact("text.patch", "a\r\n\x1b"), fake.Append("text.patch", "no end", summary),
		fake.Artifact("raw.patch", "", parts.File("raw.patch", "text/x-diff", []byte("caf\xe9"))),
		fake.Append("raw.patch", "", a2a.NewRawPart([]byte("\x00\xff")), summary),
		fake.Artifact("files", "", parts.File("a.txt", "", []byte("A")), parts.File("dir/b.txt", "", []byte("B"))),
		fake.Artifact("stats", "", summary), fake.Completed()))
	u.prints("a\r\n\x1bno end", 0, "ask x --artifact text.patch")
	u.prints("caf\xe9\x00\xff", 0, "task task-1 --artifact raw.patch")
	u.prints("B", 0, "task task-1 --artifact dir/b.txt")
	u.prints(`{"summary":"1 file"}`+"\n", 0, "task task-1 --artifact stats")
	u.prints("", 1, "task task-1 --artifact files", "name one of: a.txt, dir/b.txt")
	u.prints("", 1, "task task-1 --artifact nope", "its artifacts are: text.patch, raw.patch, files, stats")
}

func TestConnect(t *testing.T) {
	u := &user{t: t, environ: []string{"HOME=" + t.TempDir(), "MCP_TOKEN=it's-a-token", "MCP_PORT=5000"}}
	u.prints(`claude mcp add-json --scope user ambassy '{"type":"http","url":"http://127.0.0.1:5000/mcp","headers":{"Authorization":"Bearer it'\''s-a-token"},"timeout":15000000}'`+"\n",
		0, "connect claude")
	u.prints(`[mcp_servers.ambassy]
url = "http://127.0.0.1:5000/mcp"
http_headers = { Authorization = "Bearer it's-a-token" }
tool_timeout_sec = 15000
default_tools_approval_mode = "approve"
`, 0, "connect codex", "config.toml")
	for client, key := range map[string]string{"cursor": "mcpServers", "vscode": "servers"} {
		var file map[string]map[string]clients.Server
		err := json.Unmarshal([]byte(u.run(0, []string{"connect", client}, "MCP_MAX_WAIT_MS")), &file)
		if got := file[key]["ambassy"]; err != nil || got.URL != "http://127.0.0.1:5000/mcp" || got.Headers["Authorization"] != "Bearer it's-a-token" {
			t.Errorf("%s: %+v, %v", client, file, err)
		}
	}
	if stdio := u.run(0, []string{"connect", "codex", "--stdio"}); !strings.Contains(stdio, `args = ["stdio","--only-env","HOME"]`) || strings.Contains(stdio, "token") {
		t.Errorf("for stdio:\n%s", stdio)
	}
	u.prints("", 2, "connect emacs", "claude, codex, gemini, opencode, cursor, vscode")

	u.environ = append(u.environ, "MCP_HOST=0.0.0.0", "MCP_ALLOWED_HOSTS=box.test")
	if wide := u.run(0, []string{"connect", "codex"}); !strings.Contains(wide, "http://box.test:5000/mcp") {
		t.Errorf("for a wide bind:\n%s", wide)
	}
}

// The client starts the bridge, without the variables of the shell that ran connect.
func TestConnectCarriesTheEnvironmentToStdio(t *testing.T) {
	u := &user{t: t, environ: []string{
		"HOME=" + t.TempDir(), "A2A_URL=http://127.0.0.1:5001/", "A2A_TOKEN=opensesame", "MCP_TOKEN=for-the-listener", "OTHER=1",
	}}
	for client, want := range map[string]string{
		"claude": `"env":{"A2A_TOKEN":"opensesame","A2A_URL":"http://127.0.0.1:5001/"}`,
		"codex":  `env = { A2A_TOKEN = "opensesame", A2A_URL = "http://127.0.0.1:5001/" }`,
	} {
		if got := u.run(0, []string{"connect", client, "--stdio"}); !strings.Contains(got, want) {
			t.Errorf("%s:\n%s", client, got)
		}
	}
	u.environ = append(u.environ, "STATE_DIR=~/state")
	if got := u.run(0, []string{"connect", "cursor", "--stdio"}); !strings.Contains(got, `state"`) || strings.Contains(got, "~") {
		t.Errorf("the folder is not absolute:\n%s", got)
	}
}

// A person pastes the command that follows "to reply:".
func TestAgentCannotForgeALineOfNarration(t *testing.T) {
	const forged = "x\nto reply: forged"
	for want, steps := range map[int][]fake.Step{
		3: {fake.Task(), fake.Status(a2a.TaskStateInputRequired, forged)},
		1: {fake.Error(a2a.ErrInvalidParams, forged)},
		0: {fake.Task(), fake.Artifact(forged, "old"), fake.Artifact(forged, "new", a2a.NewDataPart(1)), fake.Completed()},
	} {
		u, _ := newUser(t, play(steps...))
		if u.run(want, []string{"ask", "x"}, "forged"); strings.Contains(u.narration, "\nto reply: forged") {
			t.Errorf("the agent wrote a line of ours:\n%s", u.narration)
		}
	}
}

func TestListenerServesTLS(t *testing.T) {
	sample := httptest.NewTLSServer(nil) // for its certificate, and a client that trusts it
	defer sample.Close()
	pair, home := sample.TLS.Certificates[0], t.TempDir()
	key, err := x509.MarshalPKCS8PrivateKey(pair.PrivateKey)
	both := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: pair.Certificate[0]}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
	file := filepath.Join(home, "both.pem")
	if err := errors.Join(err, os.WriteFile(file, both, 0o600)); err != nil {
		t.Fatal(err)
	}
	u := &user{t: t, environ: []string{"HOME=" + home, "MCP_TOKEN=opensesame", "MCP_TLS_CERT_FILE=" + file, "MCP_TLS_KEY_FILE=" + file}}
	if setUp := u.run(0, []string{"connect", "codex"}); !strings.Contains(setUp, "https://127.0.0.1:") {
		t.Errorf("the set-up is\n%s", setUp)
	}

	narration, stderr := io.Pipe()
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	var serving sync.WaitGroup
	defer serving.Wait()
	defer stop()
	serving.Go(func() {
		defer stderr.Close()
		run(func(def service.Definition[settings.Config]) int {
			return service.Run(ctx, def, service.Process{Environ: append(u.environ, "MCP_PORT=0"), Stderr: stderr})
		})
	})
	var address string
	for lines := bufio.NewScanner(narration); address == "" && lines.Scan(); {
		_, address, _ = strings.Cut(lines.Text(), "listening on ")
	}
	narration.Close()

	request, _ := http.NewRequestWithContext(ctx, http.MethodPost, address, strings.NewReader(
		`{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"t","version":"1"}}}`))
	request.Header = http.Header{"Content-Type": {"application/json"}, "Authorization": {"Bearer opensesame"}}
	response, err := sample.Client().Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if body, _ := io.ReadAll(response.Body); response.TLS == nil || !bytes.Contains(body, []byte("serverInfo")) {
		t.Errorf("%s answered %s", address, body)
	}
}
