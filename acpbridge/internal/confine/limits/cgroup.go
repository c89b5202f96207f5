package limits

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// delegatedCgroup readies this process's cgroup to hold one for each sandbox, and
// returns its folder. One that holds other processes too, such as a shell, is left alone.
func delegatedCgroup(mount, membership string) (string, error) {
	_, path, _ := strings.Cut("\n"+readText(membership), "\n0::")
	path, _, _ = strings.Cut(path, "\n")
	dir, self := filepath.Join(mount, path), strconv.Itoa(os.Getpid())
	controllers := strings.Fields(readText(filepath.Join(dir, "cgroup.controllers")))
	if !slices.Contains(controllers, "memory") || !slices.Contains(controllers, "pids") {
		return "", errors.New("there is no cgroup v2 with the memory and pids controllers")
	}
	if readText(filepath.Join(dir, "cgroup.procs")) != self {
		return "", errors.New("the bridge shares its cgroup with other programs")
	}
	// A cgroup that passes controllers down may hold no process itself.
	err := enter(filepath.Join(dir, "bridge"), os.Getpid())
	if err == nil {
		err = set(dir, "cgroup.subtree_control", "+memory +pids")
	}
	if err != nil {
		return "", fmt.Errorf("the bridge's cgroup is not delegated to it (%w)", err)
	}
	return dir, nil
}

// cgroup is the folder that holds one sandbox's limits. The processes are one level
// further down, since they can mount the cgroup that they are in and write to it.
type cgroup struct{ dir string }

const inner = "processes"

// newCgroup moves a process into a new cgroup. It returns nil if that fails.
func newCgroup(parent string, pid int, cfg Config) *cgroup {
	dir, err := os.MkdirTemp(parent, "sandbox-")
	if err != nil {
		return nil
	}
	c := &cgroup{dir}
	_ = set(dir, "memory.swap.max", 0) // missing where the kernel does not count swap
	err = errors.Join(set(dir, "memory.max", cfg.MemoryBytes), set(dir, "memory.oom.group", 1),
		set(dir, "pids.max", cfg.Processes), set(dir, "cgroup.max.depth", 1))
	if err != nil || enter(filepath.Join(dir, inner), pid) != nil {
		_ = c.remove()
		return nil
	}
	return c
}

// check returns the limit that the kernel has had to enforce, and whether it still
// holds them: a service manager can take the controllers away.
func (c *cgroup) check(cfg Config) (holds bool, _ error) {
	if c == nil {
		return false, nil
	}
	memory, pids := readNumbers(filepath.Join(c.dir, "memory.events")), readNumbers(filepath.Join(c.dir, "pids.events"))
	switch {
	case memory["oom"] > 0:
		return true, cfg.tooMuchMemory()
	case memory["oom_kill"] > 0:
		return true, fmt.Errorf("the machine ran out of memory before the conversation reached ACP_MAX_MEMORY_BYTES (%s), so its processes were ended", size(cfg.MemoryBytes))
	case pids["max"] > 0:
		return true, cfg.tooManyProcesses()
	}
	return len(memory) > 0 && len(pids) > 0, nil
}

func (c *cgroup) remove() error {
	if c == nil {
		return nil
	}
	return cmp.Or(os.RemoveAll(filepath.Join(c.dir, inner)), os.RemoveAll(c.dir))
}

func enter(dir string, pid int) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return set(dir, "cgroup.procs", pid)
}

func set(dir, name string, value any) error {
	return os.WriteFile(filepath.Join(dir, name), fmt.Append(nil, value), 0o600)
}

// readText returns "" for a file that is gone, as those of a process can be at any moment.
func readText(path string) string {
	text, _ := os.ReadFile(path)
	return strings.TrimSpace(string(text))
}

// readNumbers reads the kernel's lines of "name 1" or "Name: 1 kB". Sizes come in bytes.
func readNumbers(path string) map[string]int64 {
	numbers := map[string]int64{}
	for line := range strings.SplitSeq(readText(path), "\n") {
		line, kilobytes := strings.CutSuffix(line, " kB")
		end := max(0, strings.IndexAny(line, ": "))
		if n, err := strconv.ParseInt(strings.TrimLeft(line[end:], ": \t"), 10, 64); err == nil {
			if kilobytes {
				n <<= 10
			}
			numbers[line[:end]] = n
		}
	}
	return numbers
}
