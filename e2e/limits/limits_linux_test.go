package limits

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/acpagent"
)

// start runs a bridge whose agent can run this program as $helper.
func start(t *testing.T, env harness.Env) (bridge *harness.Service, run func(context, line string, then ...acpagent.Step) *harness.Turn) {
	harness.NeedConfinement(t)
	f := harness.New(t)
	agent := f.FakeAgent(acpagent.Script{})
	self, err := os.Executable()
	harness.Check(t, err)
	program, err := os.ReadFile(self)
	harness.Check(t, err)
	helper := filepath.Join(agent.Dir, helperName)
	harness.Check(t, os.WriteFile(helper, program, 0o700))
	bridge = f.Start("acpbridge", agent.Env().With(harness.Env{"ACP_CONFINE": "require", "PATH": os.Getenv("PATH")}).With(env))
	client := bridge.A2A()
	return bridge, func(context, line string, then ...acpagent.Step) *harness.Turn {
		prompt := acpagent.Prompt(acpagent.Shell("helper="+helper+"; "+line), acpagent.SayResult(), acpagent.Steps(then...))
		return client.Send(prompt, harness.InContext(context))
	}
}

// hogs keep what they have taken when their line ends, which the agent reports as a success.
var hogs = map[string]struct{ line, setting string }{
	"forks":              {`for i in $(seq 170); do sleep 600 >/dev/null 2>&1 & done`, "ACP_MAX_PROCESSES"},
	"heap":               {hold("heap"), "ACP_MAX_MEMORY_BYTES"},
	"memfd":              {hold("memfd"), "ACP_MAX_MEMORY_BYTES"},
	"shared mapping":     {hold("mapping"), "ACP_MAX_MEMORY_BYTES"},
	"/dev/shm":           {`head -c 250M /dev/zero > /dev/shm/hog`, "ACP_MAX_MEMORY_BYTES"},
	"a tmpfs of its own": {`(bwrap --unshare-user --dev-bind / / --tmpfs /tmp sh -c 'head -c 250M /dev/zero > /tmp/hog && echo held && exec sleep 600' 2>&1 &) | grep -m1 held`, "ACP_MAX_MEMORY_BYTES"},
	"workspace":          {`head -c 12M /dev/urandom > hog`, "ACP_MAX_DISK_BYTES"},
	"/tmp":               {`head -c 12M /dev/urandom > /tmp/hog`, "ACP_MAX_DISK_BYTES"},
	"deleted file":       {`exec 3>hog; rm hog; head -c 12M /dev/urandom >&3; sleep 600 >/dev/null 2>&1 &`, "ACP_MAX_DISK_BYTES"},
}

func hold(kind string) string { return "($helper " + kind + " 2>&1 &) | grep -m1 held" }

var small = harness.Env{"ACP_MAX_MEMORY_BYTES": "200MiB", "ACP_MAX_PROCESSES": "150", "ACP_MAX_DISK_BYTES": "8MiB"}

func TestAHogFailsItsTaskAndNoOther(t *testing.T) {
	for setting, limit := range small {
		t.Run(setting, func(t *testing.T) {
			bridge, run := start(t, harness.Env{setting: limit})
			bridge.AwaitStderr(`each conversation may use .* of disk, .* of memory and \d+ processes`)
			works := func(context, line string) {
				t.Helper()
				if answer := run(context, line+" && echo fine").Want(a2a.TaskStateCompleted).Answer(); !strings.Contains(answer, "fine") {
					t.Errorf("%s: %s gave %q", context, line, answer)
				}
			}
			works("neighbour", "sleep 600 >/dev/null 2>&1 & echo $! > pid")
			var last string
			for name, hog := range hogs {
				if hog.setting != setting {
					continue
				}
				t.Log(name)
				files := run(name, "echo kept > a.txt; "+hog.line).Want(a2a.TaskStateFailed, setting).Artifact("files")
				if files == nil || files.Parts[0].Filename != "a.txt" {
					t.Errorf("%s: the work was not handed over", name)
				}
				works(name, "test -f a.txt && rm -f hog /tmp/hog")
				last = hog.line
			}
			// Nor does the watch wait for the end of the turn.
			run("endless", last, acpagent.Stall()).Want(a2a.TaskStateFailed, setting)
			works("neighbour", "kill -0 $(cat pid)")
			works("new", "head -c 4M /dev/urandom > file")
		})
	}
}

func TestTheSameHogsPassTheDefaults(t *testing.T) {
	_, run := start(t, harness.Env{"ACP_MAX_ADAPTERS": "1"}) // so that one hog lives at a time
	for name, hog := range hogs {
		if answer := run(name, "{ "+hog.line+"\n} && echo fine").Want(a2a.TaskStateCompleted).Answer(); !strings.Contains(answer, "fine") {
			t.Errorf("%s: %q", name, answer)
		}
	}
}

func TestADiskThatIsSmallerThanTheLimitKeepsRoomForOthers(t *testing.T) {
	disk := harness.SmallDisk(t, 48<<20)
	if disk == "" {
		return
	}
	_, run := start(t, harness.Env{"STATE_DIR": disk, "ACP_MAX_DISK_BYTES": "64MiB"})
	run("hog", "head -c 50M /dev/zero > hog").Want(a2a.TaskStateFailed, "the disk is nearly full", "ACP_MAX_DISK_BYTES")
	if answer := run("next", "head -c 100K /dev/zero > /tmp/file && echo fine").Want(a2a.TaskStateCompleted).Answer(); !strings.Contains(answer, "fine") {
		t.Errorf("the next conversation got %q", answer)
	}
	run("hog", "rm hog").Want(a2a.TaskStateCompleted)
}

func TestSharedPagesCountOnce(t *testing.T) {
	_, run := start(t, harness.Env{"ACP_MAX_MEMORY_BYTES": small["ACP_MAX_MEMORY_BYTES"]})
	// Each subshell has the shell's 20 MB, and none has a copy.
	run("one", `big=$(head -c 20M /dev/zero | tr '\0' x); for i in $(seq 12); do (sleep 600; :) >/dev/null 2>&1 & done`).Want(a2a.TaskStateCompleted)
}

func TestAnAdapterThatIsTooLargeToStartSaysSo(t *testing.T) {
	_, run := start(t, harness.Env{"ACP_MAX_MEMORY_BYTES": "64KiB"})
	run("one", "true").Want(a2a.TaskStateFailed, "ACP_MAX_MEMORY_BYTES")
}

func TestTheSystemCallFilter(t *testing.T) {
	for _, confine := range []string{"require", "off"} {
		_, run := start(t, harness.Env{"ACP_CONFINE": confine})
		answer := run("one", "$helper calls").Want(a2a.TaskStateCompleted).Answer()
		for name, c := range calls {
			want := name + ": reached the kernel\n"
			if c.refusal != 0 && confine != "off" {
				want = name + ": refused\n"
			}
			// A kernel that was built without a call answers as the filter does.
			if !strings.Contains(answer+"\n", want) && (confine != "off" || c.make() != c.refusal) {
				t.Errorf("ACP_CONFINE=%s: want %q in\n%s", confine, want, answer)
			}
		}
	}
}
