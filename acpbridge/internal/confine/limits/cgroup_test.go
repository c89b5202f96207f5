package limits

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantCause(t *testing.T, err error, phrase string) {
	t.Helper()
	if (err == nil) != (phrase == "") || err != nil && !strings.Contains(err.Error(), phrase) {
		t.Fatalf("got %v, want %q", err, phrase)
	}
}

func wantFiles(t *testing.T, dir string, files map[string]string) {
	t.Helper()
	for name, want := range files {
		if got := readText(filepath.Join(dir, name)); got != want {
			t.Errorf("%s holds %q, want %q", name, got, want)
		}
	}
}

// Plain folders stand in for the kernel's, in all these tests.
func TestOnlyACgroupOfItsOwnIsTakenOver(t *testing.T) {
	self := strconv.Itoa(os.Getpid())
	for _, c := range []struct{ membership, controllers, procs, blocked, why string }{
		{"0::/service", "cpu memory pids", self, "", ""},
		{"4:memory:/elsewhere\n0::/service\n", "memory pids", self, "", ""},
		{"4:memory:/service", "memory pids", self, "", "no cgroup v2"},
		{"0::/service", "pids", self, "", "no cgroup v2"},
		{"0::/service", "memory pids", "1\n" + self, "", "shares"},
		{"0::/service", "memory pids", self, "cgroup.subtree_control", "not delegated"},
	} {
		mount := t.TempDir()
		service := filepath.Join(mount, "service")
		must(t, os.MkdirAll(filepath.Join(service, c.blocked), 0o700))
		must(t, set(mount, "membership", c.membership))
		must(t, set(service, "cgroup.controllers", c.controllers))
		must(t, set(service, "cgroup.procs", c.procs))
		dir, err := delegatedCgroup(mount, filepath.Join(mount, "membership"))
		wantCause(t, err, c.why)
		if err == nil {
			wantFiles(t, dir, map[string]string{"bridge/cgroup.procs": self, "cgroup.subtree_control": "+memory +pids"})
		} else if c.blocked == "" {
			wantFiles(t, service, map[string]string{"bridge/cgroup.procs": "", "cgroup.subtree_control": ""})
		}
	}
}

func TestACgroupSaysWhichLimitItEnforced(t *testing.T) {
	cfg, parent := Config{MemoryBytes: 1 << 20, Processes: 7}, t.TempDir()
	c := newCgroup(parent, 42, cfg)
	wantFiles(t, c.dir, map[string]string{
		"memory.max": "1048576", "memory.swap.max": "0", "memory.oom.group": "1", "pids.max": "7", "processes/cgroup.procs": "42",
	})
	for _, events := range []struct{ memory, pids, cause string }{
		{"max 31\noom 0\noom_kill 0\n", "max 0\n", ""}, // dropping cached files is no failure
		{"max 31\noom 1\noom_kill 3\n", "max 0\n", "more memory than ACP_MAX_MEMORY_BYTES (1.0 MiB)"},
		{"max 0\noom 0\noom_kill 3\n", "max 0\n", "the machine ran out of memory"},
		{"max 0\noom 0\noom_kill 0\n", "max 2\n", "ACP_MAX_PROCESSES (7)"},
	} {
		must(t, set(c.dir, "memory.events", events.memory))
		must(t, set(c.dir, "pids.events", events.pids))
		holds, err := c.check(cfg)
		wantCause(t, err, events.cause)
		if !holds {
			t.Errorf("%+v: the cgroup is taken for gone", events)
		}
	}
	must(t, c.remove())
	if left, _ := os.ReadDir(parent); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}
