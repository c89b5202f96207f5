package service_test

import (
	"strings"
	"testing"

	"github.com/ambassy/ambassy/shared/config"
	"github.com/ambassy/ambassy/shared/service"
)

// launchd restarts after any code but 0, so its agent passes a flag that turns 2 into 0.
func TestLaunchdIsNotAskedToRestartOnBadSettings(t *testing.T) {
	type settings struct{ config.Common }
	run := func(environ string, args ...string) (int, string) {
		var out strings.Builder
		code := service.Run(t.Context(), service.Definition[settings]{Name: "demo"}, service.Process{
			Args: args, Environ: []string{"HOME=" + t.TempDir(), environ}, Stdout: &out, Stderr: &out,
		})
		return code, out.String()
	}
	if code, plist := run("", "service", "print", "--format", "launchd"); code != 0 || !strings.Contains(plist, ">--launchd<") {
		t.Errorf("exit code %d:\n%s", code, plist)
	}
	if code, said := run("LOG_MAX_FILES=many", "--launchd"); code != 0 || !strings.Contains(said, "LOG_MAX_FILES") {
		t.Errorf("exit code %d: %s", code, said)
	}
}
