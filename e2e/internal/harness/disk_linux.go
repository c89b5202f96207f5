package harness

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

const diskVariable = "AMBASSY_TEST_SMALL_DISK"

// SmallDisk returns a folder on a file system of the test's own. To mount one it runs the test again in
// new user and mount namespaces; in the outer run it returns "" once the inner one has passed.
func SmallDisk(t *testing.T, bytes int) string {
	if dir := os.Getenv(diskVariable); dir != "" {
		Check(t, syscall.Mount("tmpfs", dir, "tmpfs", 0, fmt.Sprintf("size=%d,mode=700", bytes)))
		return dir
	}
	unshare := []string{"--user", "--map-root-user", "--mount"}
	if out, err := exec.CommandContext(t.Context(), Need(t, "unshare"), append(unshare, "true")...).CombinedOutput(); err != nil {
		Lacking(t, "no user namespaces: "+string(out))
	}
	bin := t.TempDir()
	for _, name := range []string{"acpbridge", "fake-acp-agent"} {
		Check(t, os.Symlink(Program(t, name), filepath.Join(bin, name)))
	}
	inner := exec.CommandContext(t.Context(), "unshare", append(unshare, os.Args[0], "-test.v", "-test.timeout=8m", "-test.run=^"+t.Name()+"$")...)
	inner.Env = append(os.Environ(), diskVariable+"="+t.TempDir(), "AMBASSY_BIN="+bin)
	if out, err := inner.CombinedOutput(); err != nil || !strings.Contains(string(out), "--- PASS") {
		t.Fatalf("%v\n%s", err, out)
	}
	return ""
}
