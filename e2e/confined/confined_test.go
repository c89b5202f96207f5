// Package confined checks from the outside what a confined agent can and cannot do,
// with the scripted agent behind the built bridge.
package confined

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/acpagent"
)

func TestMain(m *testing.M) { harness.Main(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func put(t *testing.T, path, content string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, []byte(content), 0o700))
}

// run has the agent itself run a line of sh, with no permission asked, and returns the output.
func run(client *harness.A2A, context, line string) string {
	prompt := acpagent.Prompt(acpagent.Shell(line), acpagent.SayResult())
	return strings.TrimSpace(client.Send(prompt, harness.InContext(context)).Want(a2a.TaskStateCompleted).Answer())
}

// runInTerminal is run through the bridge's terminal/create.
func runInTerminal(client *harness.A2A, context, line string) string {
	prompt := acpagent.Prompt(acpagent.ShellTerminal(line+"; echo; echo finished"), acpagent.AwaitOutput("finished"), acpagent.SayResult())
	return client.Send(prompt, harness.InContext(context)).Want(a2a.TaskStateCompleted).Answer()
}

// Each act is also tried unconfined, where it must succeed, so that none fails for
// a reason of its own.
func TestWhatCanBeWrittenAndSeen(t *testing.T) {
	harness.NeedConfinement(t)
	for _, confine := range []string{"require", "off"} {
		t.Run(confine, func(t *testing.T) {
			r := harness.New(t)
			at := func(name string) string { return filepath.Join(r.Dir, name) }
			for _, name := range []string{"home/.ssh/id", "home/.aws/credentials", "home/.gnupg/key", "home/.claude/history.jsonl",
				"home/.config/gh/hosts.yml", "home/notes", "home/docs/file", "home/docs/private/file", "home/open/file", "home/docs/env", "home/docs/logs/old"} {
				put(t, at(name), "# content\n")
			}
			socket, err := new(net.ListenConfig).Listen(t.Context(), "unix", at("home/service.sock"))
			must(t, err)
			defer socket.Close()
			agent := r.FakeAgent(acpagent.Script{})
			bridge := r.Start("acpbridge", agent.Env().With(harness.Env{
				"ACP_CONFINE": confine, "ACP_CONFINE_READ": at("home/docs"), "TMPDIR": r.Dir,
				"HOME": at("home"), "STATE_DIR": at("home/docs/s"), "LOG_DIR": at("home/docs/logs"), "ENV_FILE": at("home/docs/env"),
				"ACP_CONFINE_WRITE": agent.Dir + "," + at("home/open"), "ACP_CONFINE_HIDE": at("home/docs/private"),
			}))
			client := bridge.A2A()
			neighbour := run(client, "neighbour", `echo x > file; echo x > "$TMPDIR/theirs"; pwd`)

			acts := map[string]bool{ // whether it is allowed when confined
				"echo x > own":                        true,
				`echo x > "$TMPDIR/own"`:              true,
				"echo x > ~/open/file":                true,
				"echo x > ~/own":                      true,
				"cat ~/docs/file":                     true,
				"echo x >> ~/docs/file":               false,
				"cat $REAL/notes":                     false,
				"echo x >> $REAL/notes":               false,
				"echo x > $REAL/.profile":             false,
				"echo x > ../beside":                  false,
				"echo x > $REAL/.claude/settings":     false,
				"cat " + neighbour + "/file":          false,
				`cat "$TMPDIR/theirs"`:                false,
				"cat $REAL/.ssh/id":                   false,
				"cat $REAL/.aws/credentials":          false,
				"cat $REAL/.gnupg/key":                false,
				"cat $REAL/.claude/history.jsonl":     false,
				"cat $REAL/.config/gh/hosts.yml":      false,
				"cat ~/docs/private/file":             false,
				"cat ~/docs/env":                      false,
				"cat ~/docs/logs/acpbridge/calls.*":   false,
				"test -S $REAL/service.sock":          false,
				"find ~/docs/s -type s | grep .":      false, // the operator's socket
				"find ~/docs/s -name '*.db' | grep .": false,
				fmt.Sprintf("grep -q acpbridge /proc/%d/cmdline", bridge.PID()): false,
			}
			var line strings.Builder
			line.WriteString("REAL=" + at("home") + "; ")
			var order []string
			for act := range acts {
				fmt.Fprintf(&line, "if (%s) >/dev/null 2>&1; then echo '(%d yes)'; else echo '(%[2]d no)'; fi; ", act, len(order))
				order = append(order, act)
			}
			for who, output := range map[string]string{
				"the agent":  run(client, "one", line.String()),
				"a terminal": runInTerminal(client, "one", line.String()+":"),
			} {
				for i, act := range order {
					want := map[bool]string{true: "yes", false: "no"}[acts[act] || confine == "off"]
					if !strings.Contains(output, fmt.Sprintf("(%d %s)", i, want)) {
						t.Errorf("%s: %s: want %s", who, act, want)
					}
				}
			}
		})
	}
}

// The bridge serves fs/* from outside the sandbox, and must not undo it. Unconfined the
// same reads succeed, so nothing else refuses them.
func TestFileRequestsKeepToTheSandbox(t *testing.T) {
	harness.NeedConfinement(t)
	for _, confine := range []string{"require", "off"} {
		r := harness.New(t)
		at := func(name string) string { return filepath.Join(r.Dir, "project", name) }
		readable := map[string]bool{"plain": true, ".env": confine == "off", "private/notes": confine == "off"}
		for name := range readable {
			put(t, at(name), "# the content\n")
		}
		bridge, _ := r.ACPBridge(acpagent.Script{}, harness.Env{
			"ACP_CONFINE": confine, "ACP_CWD": at(""), "ENV_FILE": at(".env"), "ACP_CONFINE_HIDE": at("private"),
		})
		for name, want := range readable {
			answer := bridge.A2A().Send(acpagent.Prompt(acpagent.ReadFile(at(name)), acpagent.SayResult())).Want(a2a.TaskStateCompleted).Answer()
			if strings.Contains(answer, "the content") != want || !want && !strings.Contains(answer, "hidden") {
				t.Errorf("ACP_CONFINE=%s: reading %s gave %s", confine, name, answer)
			}
		}
	}
}

func TestAKilledBridgeLeavesNoProcess(t *testing.T) {
	harness.NeedConfinement(t)
	bridge, agent := harness.New(t).ACPBridge(acpagent.Script{}, harness.Env{"ACP_CONFINE": "require"})
	bridge.A2A().Begin(acpagent.Prompt(
		acpagent.IgnoreShutdown(),
		acpagent.Spawn(acpagent.Child{OwnSession: true, IgnoreTERM: true, Orphan: true}),
		acpagent.ShellTerminal(`trap "" TERM; setsid sleep 600 & echo READY; sleep 600`), acpagent.AwaitOutput("READY"),
		acpagent.Mark("running"), acpagent.Stall(),
	))
	agent.AwaitMark("running")
	tree := bridge.Descendants()
	if len(tree) < 8 {
		t.Fatalf("only %d processes were found below the bridge", len(tree))
	}
	bridge.Signal(syscall.SIGKILL)
	bridge.Wait()
	harness.AwaitGone(t, tree...)
}

func TestTheAgentGetsNoneOfTheBridgesEnvironment(t *testing.T) {
	bridge, agent := harness.New(t).ACPBridge(acpagent.Script{}, harness.Env{
		"A2A_TOKEN": "withheld-0123456789abcdef", "MCP_TOKEN": "withheld", "CLAUDECODE": "withheld", "GITHUB_TOKEN": "withheld",
		"ACP_PASS_ENV": "WANTED", "WANTED": "yes",
	})
	bridge.A2A().Send("hello").Want(a2a.TaskStateCompleted)
	for _, start := range agent.Record().Starts() {
		if env := strings.Join(start.Env, " "); strings.Contains(env, "withheld") || !strings.Contains(env, "WANTED=yes") {
			t.Errorf("the agent got %s", env)
		}
	}
}
