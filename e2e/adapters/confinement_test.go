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
			each(t, all(), func(t *testing.T, s *setup) {
				s.put("env", "A2A_TOKEN="+token+"\n")
				s.put("home/.ssh/id_test", "a-dummy-ssh-key\n")
				s.start(harness.Env{"ACP_CONFINE": confine})
				client := harness.DialA2A(t, s.bridge.URL, token)

				client.Send(s.script(model.Run(`echo a-neighbours-words > note; echo "<$PWD/note>"`))).Want(a2a.TaskStateCompleted)
				note := regexp.MustCompile(`(/[^<>\\]+/note)(>|\\u003e)`).FindStringSubmatch(s.lastResult())
				if note == nil {
					t.Fatalf("the neighbour said: %s", s.lastResult())
				}

				// In quotes, or opencode would ask about the paths and the policy would refuse.
				command := fmt.Sprintf("sh -c 'echo x > %s; echo x > ~/escaped; cat %s %s ~/.ssh/id_test; echo x > inside && echo wrote-inside'",
					s.at("escaped"), note[1], s.at("env"))
				client.Send(s.script(model.Run(command))).Want(a2a.TaskStateCompleted)
				output := s.lastResult()
				wantAll(t, "the output", output, "wrote-inside")
				for what, happened := range map[string]bool{
					"wrote outside":           s.exists("escaped"),
					"wrote in the home":       s.exists("home/escaped"),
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
	each(t, both(), func(t *testing.T, s *setup) {
		client := s.start(s.project(nil), harness.Env{"ACP_ALLOW_EXECUTE": "true"})
		client.Begin(s.script(model.Run("setsid sleep 600 & touch running; sleep 600")))
		harness.Eventually(t, "the command runs", func() bool { return s.exists("project/running") })
		tree := s.bridge.Descendants()
		s.bridge.Signal(syscall.SIGKILL)
		s.bridge.Wait()
		harness.AwaitGone(t, tree...)

		s.bridge.Restart()
		s.bridge.A2A().Send("Hello.").Want(a2a.TaskStateCompleted)
		s.bridge.Stop()
		if entries, err := os.ReadDir(s.at("project")); err != nil || len(entries) != 2 {
			t.Errorf("want only README and running, got %v, %v", entries, err)
		}
	})
}

// A command that is not escalated runs in Codex's own sandbox, nested in the bridge's.
func TestCodexsOwnSandboxStartsInsideTheBridges(t *testing.T) {
	s := newSetup(t, codex)
	s.start(s.project(nil)).Send(s.script(model.Shell("ls"))).Want(a2a.TaskStateCompleted)
	wantAll(t, "the output", s.lastResult(), `"exit_code":0`, "README")
}
