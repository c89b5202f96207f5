// Package terminals watches terminal/kill from outside the built bridge.
package terminals

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	fake "github.com/ambassy/ambassy/fakes/acpagent"
)

func TestMain(m *testing.M) { harness.Main(m) }

func TestKill(t *testing.T) {
	const stubborn, willing = `trap '' TERM; sleep 600 & echo READY $$ $!; wait`, `echo READY $$; exec sleep 600`
	for _, c := range []killCase{
		{"ignores SIGTERM, default grace", stubborn, "", "SIGKILL", 5 * time.Second, 9 * time.Second},
		{"ignores SIGTERM, grace of 1 s", stubborn, "1s", "SIGKILL", time.Second, 4 * time.Second},
		{"obeys SIGTERM", willing, "", "SIGTERM", 0, 4 * time.Second},
	} {
		for _, confine := range []string{"off", "require"} {
			t.Run(c.name+"/ACP_CONFINE="+confine, func(t *testing.T) {
				t.Parallel()
				if confine == "require" {
					harness.NeedConfinement(t)
				}
				c.run(t, confine)
			})
		}
	}
}

type killCase struct {
	name, command, grace, signal string
	// Each process must live until the first time, counted from the kill, and be gone by the second.
	aliveUntil, goneBy time.Duration
}

func (c killCase) run(t *testing.T, confine string) {
	bridge, agent := harness.New(t).ACPBridge(fake.Script{}, harness.Env{"ACP_CONFINE": confine, "ACP_FORCE_KILL_AFTER_MS": c.grace})
	turn := bridge.A2A().Begin(fake.Prompt(
		fake.ShellTerminal(c.command), fake.AwaitOutput("READY"), fake.Mark("ready"), fake.Wait("kill"),
		fake.KillTerminal(), fake.WaitForTerminal(), fake.TerminalOutput(), fake.ReleaseTerminal()))
	var ready struct{ Output string }
	outputs := agent.AwaitMark("ready").Answers("terminal/output")
	if err := outputs[len(outputs)-1].Decode(&ready); err != nil {
		t.Fatal(err)
	}
	pids := outsidePIDs(t, bridge, strings.Fields(ready.Output)[1:], confine == "require")

	agent.Open("kill")
	// Each death lies between two looks, however far apart a busy machine puts them.
	aliveAt, goneAt := map[int]time.Time{}, map[int]time.Time{}
	harness.Eventually(t, "the command is gone", func() bool {
		for _, pid := range pids {
			if _, gone := goneAt[pid]; gone {
				continue
			}
			if before := time.Now(); harness.Alive(pid) {
				aliveAt[pid] = before
			} else {
				goneAt[pid] = time.Now()
			}
		}
		return len(goneAt) == len(pids)
	})
	turn.Finish().Want(a2a.TaskStateCompleted)

	record := agent.Record()
	killed := record.Sent("terminal/kill")[0].Time
	for _, e := range record.Where(func(e fake.Entry) bool { return strings.HasPrefix(e.Method, "terminal/") }) {
		t.Logf("%+7.3fs %-3s %s %s%s", e.Time.Sub(killed).Seconds(), e.Kind, e.Method, e.Params, e.Result)
	}
	for pid, at := range goneAt {
		after := at.Sub(killed)
		t.Logf("%+7.3fs process %d is gone", after.Seconds(), pid)
		if after < c.aliveUntil || aliveAt[pid].After(killed.Add(c.goneBy)) {
			t.Errorf("want it gone between %v and %v after the kill", c.aliveUntil, c.goneBy)
		}
	}
	outputs = record.Answers("terminal/output")
	status := fmt.Sprintf(`{"signal":%q}`, c.signal)
	for _, answer := range []struct {
		got  fake.Entry
		want string
	}{
		{record.Answers("terminal/kill")[0], "{}"},
		{record.Answers("terminal/wait_for_exit")[0], status},
		{outputs[len(outputs)-1], fmt.Sprintf(`{"exitStatus":%s,"output":%q,"truncated":false}`, status, ready.Output)},
	} {
		if string(answer.got.Result) != answer.want {
			t.Errorf("%s answered %s %v, want %s", answer.got.Method, answer.got.Result, answer.got.Error, answer.want)
		}
	}
}

// outsidePIDs turns the ids that a command printed into those that this test sees.
// The adapter has a PID namespace too, with the same small numbers, so names count as well.
func outsidePIDs(t *testing.T, bridge *harness.Service, printed []string, confined bool) (pids []int) {
	t.Helper()
	if !confined {
		for _, text := range printed {
			pid, err := strconv.Atoi(text)
			if err != nil || !harness.Alive(pid) {
				t.Fatalf("the command printed %q, which is no living process", text)
			}
			pids = append(pids, pid)
		}
		return pids
	}
	harness.Eventually(t, "the command's processes are found", func() bool {
		pids = nil
		for _, pid := range bridge.Descendants() {
			status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
			_, ids, _ := strings.Cut(string(status), "NSpid:")
			ids, _, _ = strings.Cut(ids, "\n")
			isCommand := strings.HasPrefix(string(status), "Name:\tsh\n") || strings.HasPrefix(string(status), "Name:\tsleep\n")
			if isCommand && slices.Contains(printed, ids[strings.LastIndex(ids, "\t")+1:]) {
				pids = append(pids, pid)
			}
		}
		return len(pids) == len(printed)
	})
	return pids
}
