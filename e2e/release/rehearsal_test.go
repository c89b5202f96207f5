//go:build release

package release_test

import (
	"crypto/sha256"
	"debug/buildinfo"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/acpagent"
)

const (
	module = "github.com/ambassy/ambassy"
	// No go.mod mentions this version, so it can only come from the release.
	version = "0.77.1-rehearsal"
)

// rehearsal is a clone of the last commit, and an environment in which Go and
// git reach nothing but that clone and the modules already on this machine.
type rehearsal struct {
	dir, clone string
	env        []string
}

func newRehearsal(t *testing.T) *rehearsal {
	t.Helper()
	for _, tool := range []string{"git", "make", "bash", "tar"} {
		harness.Need(t, tool)
	}
	h := &rehearsal{dir: t.TempDir(), env: os.Environ()}
	h.clone = filepath.Join(h.dir, "the clone")
	h.run(t, h.dir, "git", "clone", "-q", "--no-tags", harness.Root(t), h.clone)

	goEnv := strings.Split(h.run(t, h.dir, "go", "env", "GOMODCACHE", "GOCACHE", "GOROOT"), "\n")
	proxy := url.URL{Scheme: "file", Path: filepath.Join(goEnv[0], "cache/download")}
	h.env = []string{
		"PATH=" + filepath.Join(goEnv[2], "bin") + string(filepath.ListSeparator) + os.Getenv("PATH"),
		"HOME=" + h.dir, "TMPDIR=" + t.TempDir(),
		"GOPROXY=" + proxy.String(), "GOSUMDB=off", "GOTOOLCHAIN=local", "GOMODCACHE=" + filepath.Join(h.dir, "modules"),
		// With -trimpath, what was compiled for the checkout serves here too.
		"GOCACHE=" + goEnv[1], "GOFLAGS=-trimpath -modcacherw", "CGO_ENABLED=0",
		"GIT_CONFIG_NOSYSTEM=1", "GIT_ALLOW_PROTOCOL=file",
	}
	h.run(t, h.dir, "go", "telemetry", "off") // or a child of go may still write to HOME as it is removed
	h.run(t, h.clone, "git", "config", "user.name", "Rehearsal")
	h.run(t, h.clone, "git", "config", "user.email", "rehearsal@localhost")
	return h
}

func (h *rehearsal) try(t *testing.T, dir string, argv ...string) (string, error) {
	cmd := exec.CommandContext(t.Context(), argv[0], argv[1:]...)
	cmd.Dir, cmd.Env = dir, h.env
	out, err := cmd.CombinedOutput()
	return strings.TrimSpace(string(out)), err
}

func (h *rehearsal) run(t *testing.T, dir string, argv ...string) string {
	t.Helper()
	out, err := h.try(t, dir, argv...)
	if err != nil {
		t.Fatalf("%s: %v\n%s", strings.Join(argv, " "), err, out)
	}
	return out
}

// refuse requires that "make release" fails with a reason, and tags nothing.
func (h *rehearsal) refuse(t *testing.T, version, reason string) {
	t.Helper()
	before := h.run(t, h.clone, "git", "tag")
	out, err := h.try(t, h.clone, "make", "release", "VERSION="+version)
	if err == nil || !strings.Contains(out, reason) || h.run(t, h.clone, "git", "tag") != before {
		t.Errorf("VERSION=%s should fail with %q and leave the tags alone: %v\n%s", version, reason, err, out)
	}
}

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestReleaseThatCannotSucceedLeavesNoTag(t *testing.T) {
	h := newRehearsal(t)
	h.refuse(t, "", "say which version")
	h.refuse(t, "1.2", "must look like 1.2.3")
	h.refuse(t, "2.0.0", "needs v2 at the end")

	// By the time that fakes fails to build, shared has its tag in the script's clone.
	write(t, filepath.Join(h.clone, "fakes/broken.go"), "package fakes\n\nvar _ = missing\n")
	h.run(t, h.clone, "git", "add", ".")
	h.refuse(t, version, "uncommitted changes")
	h.run(t, h.clone, "git", "commit", "-qm", "Break the build")
	h.refuse(t, version, "undefined: missing")
}

func TestRehearsal(t *testing.T) {
	h := newRehearsal(t)
	state := func() string { return h.run(t, h.clone, "git", "status", "--porcelain=v2", "--branch") }
	before := state()
	h.run(t, h.clone, "make", "release", "VERSION="+version)
	if after := state(); after != before {
		t.Errorf("the release changed the checkout from\n%s\nto\n%s", before, after)
	}
	h.refuse(t, "v"+version, "exists")

	goBin := filepath.Join(h.dir, "go bin")
	h.env = append(h.env, "GOBIN="+goBin, "GOPRIVATE="+module,
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://"+h.clone+".insteadOf", "GIT_CONFIG_VALUE_0=https://"+module)
	for _, name := range append(slices.Clone(services), "fakes/cmd/fake-acp-agent") {
		h.run(t, h.dir, "go", "install", module+"/"+name+"@v"+version)
	}
	chainFrom := func(t *testing.T, bin string) {
		t.Helper()
		r := harness.New(t)
		t.Setenv("AMBASSY_BIN", goBin)
		agent := r.FakeAgent(acpagent.Script{})
		t.Setenv("AMBASSY_BIN", bin)
		runChain(t, r, agent, version)
	}

	t.Run("go install", func(t *testing.T) { chainFrom(t, goBin) })
	t.Run("outside module", h.importLibraries)

	// On the tag, no VERSION is needed.
	h.run(t, h.clone, "git", "checkout", "-q", "acpbridge/v"+version)
	t.Run("make install", func(t *testing.T) {
		prefix := filepath.Join(h.dir, "my prefix")
		h.run(t, h.clone, "make", "install", "PREFIX=~/my prefix")
		chainFrom(t, filepath.Join(prefix, "bin"))
		h.wantCompletion(t, prefix)
		wantManual(t, h.clone, filepath.Join(prefix, manualFolder))

		h.run(t, h.clone, "make", "uninstall", "PREFIX="+prefix)
		if left := h.run(t, prefix, "find", ".", "-type", "f"); left != "" {
			t.Errorf("uninstall left\n%s", left)
		}
	})
	t.Run("make dist", func(t *testing.T) {
		h.run(t, h.clone, "make", "dist")
		for _, goos := range []string{"linux", "darwin"} {
			for _, goarch := range []string{"amd64", "arm64"} {
				unpacked := h.unpack(t, goos, goarch)
				wantManual(t, h.clone, filepath.Join(unpacked, manualFolder))
				if goos == runtime.GOOS && goarch == runtime.GOARCH {
					chainFrom(t, filepath.Join(unpacked, "bin"))
					h.wantCompletion(t, unpacked)
				}
			}
		}
	})
}

func (h *rehearsal) importLibraries(t *testing.T) {
	dir := t.TempDir()
	write(t, filepath.Join(dir, "main.go"), `package main

import (
	"fmt"

	"`+module+`/fakes/acpagent"
	"`+module+`/shared/listen"
)

func main() {
	script, err := acpagent.ParseScript([]byte("{\"name\": \"outsider\"}"))
	fmt.Println(script.Name, err, listen.Loopback("::1"))
}
`)
	h.run(t, dir, "go", "mod", "init", "outsider")
	h.run(t, dir, "go", "get", module+"/shared/listen@v"+version, module+"/fakes/acpagent@v"+version)
	if out := h.run(t, dir, "go", "run", "."); out != "outsider <nil> true" {
		t.Errorf("it printed %q", out)
	}
}

func (h *rehearsal) wantCompletion(t *testing.T, prefix string) {
	t.Helper()
	for _, name := range services {
		h.run(t, prefix, "bash", "-ec", `. share/bash-completion/completions/$0; complete -p $0
			test -s share/zsh/site-functions/_$0; test -s share/fish/vendor_completions.d/$0.fish`, name)
	}
}

// unpack checks one archive's checksum and what its programs were built for.
func (h *rehearsal) unpack(t *testing.T, goos, goarch string) (dir string) {
	t.Helper()
	name := "ambassy_" + version + "_" + goos + "_" + goarch
	archive := filepath.Join(h.clone, "dist", name+".tar.gz")
	data, err := os.ReadFile(archive)
	if err != nil {
		t.Fatal(err)
	}
	sums, err := os.ReadFile(filepath.Join(h.clone, "dist/SHA256SUMS"))
	if line := fmt.Sprintf("%x  %s.tar.gz\n", sha256.Sum256(data), name); err != nil || !strings.Contains(string(sums), line) {
		t.Errorf("SHA256SUMS lacks %q: %v", line, err)
	}

	dir = t.TempDir()
	h.run(t, dir, "tar", "-xzf", archive)
	for _, service := range services {
		info, err := buildinfo.ReadFile(filepath.Join(dir, name, "bin", service))
		if err != nil {
			t.Fatal(err)
		}
		for _, setting := range []string{"GOOS=" + goos, "GOARCH=" + goarch, "CGO_ENABLED=0"} {
			if !strings.Contains(info.String(), setting+"\n") {
				t.Errorf("%s in %s was not built with %s", service, name, setting)
			}
		}
	}
	return filepath.Join(dir, name)
}
