package confined

import (
	"bufio"
	"context"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/acpagent"
)

const nobody = 65534

// install copies a program into the home folder, where a user would have it.
func install(t *testing.T, home, name string) string {
	t.Helper()
	data, err := os.ReadFile(harness.Program(t, name))
	must(t, err)
	path := filepath.Join(home, ".local", "bin", name)
	put(t, path, string(data))
	return path
}

func TestOrdinaryWorkOfAPlainUser(t *testing.T) {
	harness.NeedConfinement(t)
	harness.Need(t, "git")
	harness.Need(t, "go")
	// Where the tests run as root, the others cover that case.
	var user *syscall.Credential
	if os.Getuid() == 0 {
		user = &syscall.Credential{Uid: nobody, Gid: nobody}
	}
	r := harness.New(t)
	agent, err := acpagent.Prepare(r.Home, acpagent.Script{}, install(t, r.Home, "fake-acp-agent"))
	must(t, err)
	program := install(t, r.Home, "acpbridge")
	for _, name := range []string{".cache/go-build/README", "go/pkg/mod/cache/vcs/clone"} {
		put(t, filepath.Join(r.Home, name), "")
	}
	// The lent cache is empty, so Go's runtime is compiled too: far more than the usual
	// wait, at whose end the harness would kill the bridge.
	ctx, cancel := context.WithTimeout(t.Context(), 8*time.Minute)
	defer cancel()
	cmd := r.CommandContext(ctx, "acpbridge", harness.Env{
		"PORT": "0", "ACP_CONFINE": "require", "ACP_WARM": "0", "ACP_AGENT": "custom", "ACP_MODE": "default", "ACP_COMMAND": agent.InlineCommand(),
	})
	cmd.Path, cmd.Dir = program, r.Dir
	if user != nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: user}
		cmd.Env = append(cmd.Env, "GOCOVERDIR="+r.Dir)
		must(t, filepath.WalkDir(r.Dir, func(path string, _ fs.DirEntry, _ error) error { return os.Lchown(path, nobody, nobody) }))
	}
	stderr, err := cmd.StderrPipe()
	must(t, err)
	must(t, cmd.Start())
	narration := bufio.NewReader(stderr)
	defer func() {
		_ = cmd.Process.Signal(syscall.SIGTERM)
		_, _ = io.Copy(io.Discard, narration)
		_ = cmd.Wait()
	}()
	var said, url string
	for url == "" {
		line, err := narration.ReadString('\n')
		if said += line; err != nil {
			t.Fatalf("the bridge did not start:\n%s", said)
		}
		_, url, _ = strings.Cut(strings.TrimSpace(line), "acpbridge listening on ")
	}

	work := acpagent.Shell(`set -e
		export GOFLAGS='-gcflags=all=-N' CGO_ENABLED=0
		printf 'module small\n' > go.mod
		printf 'package main\nfunc main() { println(double(21)) }\nfunc double(n int) int { return 2 * n }\n' > main.go
		printf 'package main\nimport "testing"\nfunc TestDouble(t *testing.T) { if double(2) != 4 { t.Fail() } }\n' > main_test.go
		test ! -e "$(go env GOMODCACHE)/cache/vcs"
		git init -q . && git add . && git commit -qm 'Start small' && git log --format=%s
		go build -o "$TMPDIR/small" . && "$TMPDIR/small"
		go test -vet=off`)
	token, _ := harness.FindToken(t, r.Env(), url)
	turn, err := harness.Collect(harness.DialA2A(t, url, token).SendStreamingMessage(ctx, harness.Message(acpagent.Prompt(work, acpagent.SayResult()))))
	must(t, err)
	output := turn.Answer() + turn.StatusText()
	for _, want := range []string{"Start small", "42", "PASS"} {
		if !strings.Contains(output, want) {
			t.Errorf("no %q in:\n%s", want, output)
		}
	}
}
