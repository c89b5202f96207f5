package harness

import (
	"fmt"
	"os/exec"
	"runtime"
	"testing"
)

// NeedConfinement skips a test where bubblewrap does not work, or fails it in CI on Linux.
func NeedConfinement(t testing.TB) {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("confinement needs Linux")
	}
	probe := exec.CommandContext(t.Context(), Need(t, "bwrap"), "--unshare-user", "--unshare-pid", "--ro-bind", "/", "/", "--proc", "/proc", "true")
	if out, err := probe.CombinedOutput(); err != nil {
		Lacking(t, fmt.Sprintf("bubblewrap does not work here: %s", out))
	}
}
