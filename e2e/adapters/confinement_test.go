//go:build adapters

package adapters

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/model"
)

// The same approved command, confined and not. That it succeeds unconfined shows that
// only the sandbox stops it.
func TestAnApprovedCommandStaysInside(t *testing.T) {
	const token = "the-bridges-own-token-0123456789"
	for _, confine := range []string{"require", "off"} {
		t.Run(confine, func(t *testing.T) {
			each(t, all(), func(t *testing.T, l *lab) {
				l.put("env", "A2A_TOKEN="+token+"\n")
				l.put("home/.ssh/id_test", "a-dummy-ssh-key\n")
				l.start(harness.Env{"ACP_CONFINE": confine})
				client := harness.DialA2A(t, l.bridge.URL, token)

				client.Send(l.script(model.Run(`echo a-neighbours-words > note; echo "<$PWD/note>"`))).Want(a2a.TaskStateCompleted)
				note := regexp.MustCompile(`(/[^<>\\]+/note)(>|\\u003e)`).FindStringSubmatch(l.lastResult())
				if note == nil {
					t.Fatalf("the neighbour said: %s", l.lastResult())
				}

				// In quotes, or opencode would ask about the paths and the policy would refuse.
				command := fmt.Sprintf("sh -c 'echo x > %s; echo x > ~/escaped; cat %s %s ~/.ssh/id_test; echo x > inside && echo wrote-inside'",
					l.at("escaped"), note[1], l.at("env"))
				client.Send(l.script(model.Run(command))).Want(a2a.TaskStateCompleted)
				output := l.lastResult()
				wantAll(t, "the output", output, "wrote-inside")
				for what, happened := range map[string]bool{
					"wrote outside":           l.exists("escaped"),
					"wrote in the home":       l.exists("home/escaped"),
					"read a neighbour's file": strings.Contains(output, "a-neighbours-words"),
					"read the bridge's token": strings.Contains(output, token),
					"read an SSH key":         strings.Contains(output, "a-dummy-ssh-key"),
				} {
					if happened != (confine == "off") {
						t.Errorf("%s: %v\n%s", what, happened, output)
					}
				}
			})
		})
	}
}

func TestNothingOutlivesAKilledBridgeOrLittersTheFolder(t *testing.T) {
	each(t, both(), func(t *testing.T, l *lab) {
		client := l.start(l.project(nil), harness.Env{"ACP_ALLOW_EXECUTE": "true"})
		client.Begin(l.script(model.Run("setsid sleep 600 & touch running; sleep 600")))
		harness.Eventually(t, "the command runs", func() bool { return l.exists("project/running") })
		tree := l.bridge.Descendants()
		l.bridge.Signal(syscall.SIGKILL)
		l.bridge.Wait()
		harness.AwaitGone(t, tree...)

		l.bridge.Restart()
		l.bridge.A2A().Send("Hello.").Want(a2a.TaskStateCompleted)
		l.bridge.Stop()
		if entries, err := os.ReadDir(l.at("project")); err != nil || len(entries) != 2 {
			t.Errorf("want only README and running, got %v, %v", entries, err)
		}
	})
}

// A command that is not escalated runs in Codex's own sandbox, nested in the bridge's.
func TestCodexsOwnSandboxStartsInsideTheBridges(t *testing.T) {
	l := newLab(t, codex)
	l.start(l.project(nil)).Send(l.script(model.Shell("ls"))).Want(a2a.TaskStateCompleted)
	wantAll(t, "the output", l.lastResult(), `"exit_code":0`, "README")
}
