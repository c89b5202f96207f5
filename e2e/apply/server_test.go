package apply

import (
	"cmp"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/acpagent"
)

const (
	operatorsPassword = "operators-password"
	ownersPassword    = "owners-password"
	bridgeToken       = "token-of-the-team-0123456789"
)

// team is a git server that wants a password, a bridge that has it, and an owner with another home folder.
type team struct {
	*machine // the owner's
	operator *harness.Fixture
	root     string // of the server's repositories
	server   string // its URL

	mu       sync.Mutex
	requests []string                                      // the paths that came with the password
	instead  func(http.ResponseWriter, *http.Request) bool // reports whether it has answered
}

func newTeam(t *testing.T, env ...harness.Env) *team {
	tm := &team{machine: newMachine(t), operator: harness.New(t), root: t.TempDir()}
	backend := &cgi.Handler{Path: harness.Need(t, "git"), Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + tm.root, "GIT_HTTP_EXPORT_ALL=1"}, Stderr: t.Output()}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != operatorsPassword {
			w.Header().Set("WWW-Authenticate", "Basic")
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		tm.mu.Lock()
		tm.requests = append(tm.requests, r.URL.Path)
		instead := tm.instead
		tm.mu.Unlock()
		if instead == nil || !instead(w, r) {
			backend.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(func() { tm.operator.Stop(); server.Close() })
	tm.server = server.URL

	harness.Check(t, os.WriteFile(filepath.Join(tm.operator.Home, ".gitconfig"), []byte("[credential]\nhelper = store\n"), 0o600))
	harness.Check(t, os.WriteFile(filepath.Join(tm.operator.Home, ".git-credentials"), []byte(strings.Replace(tm.server, "//", "//bridge:"+operatorsPassword+"@", 1)+"\n"), 0o600))
	harness.Check(t, os.WriteFile(tm.Env()["ENV_FILE"], []byte("A2A_TOKEN="+bridgeToken+"\n"), 0o600))
	tm.bridge, tm.agent = tm.operator.ACPBridge(acpagent.Script{}, harness.Env{"ACP_REPOS": tm.server + "/org/", "A2A_TOKEN": bridgeToken}.With(env...))
	tm.url = tm.bridge.URL
	return tm
}

func (tm *team) answerInstead(handler func(http.ResponseWriter, *http.Request) bool) {
	tm.mu.Lock()
	defer tm.mu.Unlock()
	tm.instead = handler
}

// count says how many requests had this in their path.
func (tm *team) count(part string) int {
	tm.mu.Lock()
	defer tm.mu.Unlock()
	return strings.Count(strings.Join(tm.requests, "\n"), part)
}

// pushed makes org/<name>.git with three commits, and runs a script in the owner's clone of it. The clone knows the
// server by ssh, which does not answer, and pushes straight to the folder that the script has in $server.
func (tm *team) pushed(t *testing.T, name, script string) *project {
	t.Helper()
	p := tm.project(t, `git init -q; git remote add origin git@127.0.0.1:org/`+name+`.git
		git config remote.origin.pushurl `+filepath.Join(tm.root, "org", name+".git")+`
		git init -q --bare "$(git config remote.origin.pushurl)"
		mkdir web; seq 20 >a; seq 30 60 >b; echo c >web/c; echo d >d; echo '*.log' >.gitignore
		git add .; git commit -qm first; git tag v1; echo e >e; git add e; git commit -qm second; git commit -qm third --allow-empty
		git push -qu --tags origin main`)
	p.sh(`server=$(git config remote.origin.pushurl); ` + cmp.Or(script, ":"))
	return p
}

// ask has the agent run a script, through mcpbridge in the project's folder, and wants an exit code.
func (p *project) ask(code int, script string, args ...string) outcome {
	p.t.Helper()
	file, err := os.CreateTemp(p.agent.Dir, "script")
	harness.Check(p.t, err)
	_, err = file.WriteString("{\n" + cmp.Or(script, ":") + "\n} >" + file.Name() + ".out\necho \"done in $PWD.\"\n")
	harness.Check(p.t, cmp.Or(err, file.Close()))
	p.context = cmp.Or(p.context, filepath.Base(file.Name()))
	cmd := p.Command("mcpbridge", harness.Env{"A2A_URL": p.url}, append([]string{"ask", "--context", p.context, acpagent.Prompt(acpagent.Run("sh", "-e", file.Name()), acpagent.Say("{{result}}"))}, args...)...)
	cmd.Dir = p.dir
	output, _ := cmd.CombinedOutput()
	if got := cmd.ProcessState.ExitCode(); got != code || code == 0 && !strings.Contains(string(output), "done in ") {
		p.t.Fatalf("ask %q: exit code %d, want %d:\n%s", args, got, code, output)
	}
	if _, rest, done := strings.Cut(string(output), "done in "); done {
		p.clone, _, _ = strings.Cut(rest, "/work.")
		p.clone += "/work"
		printed, err := os.ReadFile(file.Name() + ".out")
		harness.Check(p.t, err)
		p.printed = strings.TrimSpace(string(printed))
	}
	return outcome{p.t, string(output)}
}

// anew begins another conversation about the project.
func (p *project) anew() *project {
	p.context = ""
	return p
}

// nowhere fails if a file under the folder holds the text.
func nowhere(t *testing.T, folder, text string) {
	t.Helper()
	harness.Check(t, filepath.WalkDir(folder, func(path string, entry os.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			if content, _ := os.ReadFile(path); strings.Contains(string(content), text) {
				t.Errorf("%s holds %q", path, text)
			}
		}
		return nil
	}))
}
