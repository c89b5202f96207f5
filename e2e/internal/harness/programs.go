package harness

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
)

// programs is shared by the tests of a package, so that each is built once.
var programs struct {
	sync.Mutex
	dir   string
	flags []string
	built map[string]bool
}

// Build makes the folder for the programs, which goes when t ends, and builds those
// that it names at once. [Program] builds others on demand. With any further flags
// for go build, $AMBASSY_BIN is not used.
func Build(t T, flags []string, names ...string) {
	dir := tempDir(t, "ambassy-bin-")
	t.Cleanup(func() { Check(t, os.RemoveAll(dir)) })
	programs.dir, programs.flags, programs.built = dir, flags, map[string]bool{}
	build(t, names...)
}

// Program gives the path of a service ("acpbridge"), of a fake ("fake-model"), or of
// a command in the checkout ("e2e/cmd/smoke"). An absolute path stands for itself.
func Program(t T, name string) string {
	t.Helper()
	if filepath.IsAbs(name) {
		return name
	}
	if !prebuilt(name) {
		build(t, name)
		return filepath.Join(programs.dir, filepath.Base(name))
	}
	path, err := filepath.Abs(filepath.Join(os.Getenv("AMBASSY_BIN"), name))
	Check(t, err)
	if _, err := os.Stat(path); err != nil {
		t.Fatalf("AMBASSY_BIN has no %s; build it there, or unset the variable: %v", name, err)
	}
	return path
}

func prebuilt(name string) bool {
	return os.Getenv("AMBASSY_BIN") != "" && len(programs.flags) == 0 && !strings.Contains(name, "/")
}

// build gives the programs the race detector if this process has it, and coverage
// if $AMBASSY_COVERDIR is set.
func build(t T, names ...string) {
	t.Helper()
	programs.Lock()
	defer programs.Unlock()
	if programs.dir == "" {
		t.Fatalf("this package needs: func TestMain(m *testing.M) { harness.Main(m) }")
	}
	var packages []string
	for _, name := range names {
		if prebuilt(name) || programs.built[name] {
			continue
		}
		if strings.HasPrefix(name, "fake-") {
			name = "fakes/cmd/" + name
		}
		packages = append(packages, "./"+name)
	}
	if len(packages) == 0 {
		return
	}
	// Leaving out the debug information halves the time that linking takes.
	args := []string{"build", "-buildvcs=false", "-ldflags=-w", "-o", programs.dir + string(filepath.Separator)}
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		// The flags of the Makefile's RACE, so that the two share the build cache.
		args = append(args, "-race", "-gcflags=modernc.org/...=-d=checkptr=0", "-gcflags=modernc.org/sqlite/lib=-race=false")
	}
	if os.Getenv("AMBASSY_COVERDIR") != "" {
		args = append(args, "-covermode=atomic", "-coverpkg=github.com/ambassy/ambassy/...")
	}
	// No deadline: a cold build can outlast any.
	cmd := exec.CommandContext(t.Context(), "go", slices.Concat(args, programs.flags, packages)...)
	cmd.Dir, cmd.Env = Root(t), append(os.Environ(), "GOWORK="+filepath.Join(Root(t), "go.work"))
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("build %s: %v\n%s", strings.Join(packages, " "), err, output)
	}
	for _, name := range names {
		programs.built[name] = true
	}
}

// Root gives the checkout that the working directory is in.
func Root(t T) string {
	t.Helper()
	dir, err := os.Getwd()
	Check(t, err)
	for ; ; dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.work")); err == nil {
			return dir
		}
		if dir == filepath.Dir(dir) {
			t.Fatalf("no go.work above the working directory: run this inside the Ambassy checkout")
		}
	}
}

// tempDir resolves symlinks, so that its paths equal those that programs report.
func tempDir(t T, prefix string) string {
	dir, err := os.MkdirTemp("", prefix)
	Check(t, err)
	dir, err = filepath.EvalSymlinks(dir)
	Check(t, err)
	return dir
}
