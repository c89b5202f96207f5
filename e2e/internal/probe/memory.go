package probe

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"

	"github.com/ambassy/ambassy/e2e/internal/harness"
)

// Resident gives the resident memory of any process, in bytes. It needs no probe.
func Resident(ctx context.Context, p *harness.Service) (int, error) {
	output, err := exec.CommandContext(ctx, "ps", "-o", "rss=", "-p", strconv.Itoa(p.PID())).Output()
	if err != nil {
		return 0, fmt.Errorf("ask ps for the memory of %s: %w", p.Name, err)
	}
	kibibytes, err := strconv.Atoi(strings.TrimSpace(string(output)))
	return kibibytes << 10, err
}

// Peak gives the most resident memory that any process has had, in bytes. Only Linux keeps it.
func Peak(p *harness.Service) (int, error) { return sizeIn(p.PID(), "status", "VmHWM") }

// Share gives a process's proportional set size, in bytes: a page that several
// processes map is divided between them. Only Linux keeps it.
func Share(pid int) (int, error) { return sizeIn(pid, "smaps_rollup", "Pss") }

func sizeIn(pid int, file, name string) (int, error) {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, file))
	var kibibytes int
	if err == nil {
		_, line, _ := strings.Cut(string(text), "\n"+name+":")
		_, err = fmt.Sscan(line, &kibibytes)
	}
	if err != nil {
		return 0, fmt.Errorf("read the %s of process %d: %w", name, pid, err)
	}
	return kibibytes << 10, nil
}
