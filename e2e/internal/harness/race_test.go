//go:build race

package harness_test

import (
	"debug/buildinfo"
	"runtime/debug"
	"slices"
	"testing"

	"github.com/ambassy/ambassy/e2e/internal/harness"
)

// Otherwise go test -race would watch the tests, and not the programs.
func TestProgramsGetTheRaceDetectorToo(t *testing.T) {
	info, err := buildinfo.ReadFile(harness.Program(t, "fakes/cmd/fake-model"))
	harness.Check(t, err)
	if !slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Errorf("it was built with %v", info.Settings)
	}
}
