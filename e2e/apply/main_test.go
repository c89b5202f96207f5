package apply

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/acpagent"
	"github.com/ambassy/ambassy/shared/options"
)

func TestMain(m *testing.M) { harness.Main(m) }

// machine is a home folder with a git identity, and the agent that mcpbridge finds from it.
type machine struct {
	*harness.Fixture
	url    string
	bridge *harness.Service
	agent  *harness.Agent
}

func newMachine(t *testing.T) *machine {
	harness.Need(t, "git")
	m := &machine{Fixture: harness.New(t)}
	harness.Check(t, os.Mkdir(filepath.Join(m.Dir, "src"), 0o755))
	harness.Check(t, os.WriteFile(filepath.Join(m.Home, ".gitconfig"),
		[]byte("[user]\nname = Owner\nemail = owner@a.test\n[init]\ndefaultBranch = main\n"), 0o600))
	return m
}

func (m *machine) serve(env ...harness.Env) *machine {
	m.bridge, m.agent = m.ACPBridge(acpagent.Script{}, harness.Env{"ACP_REPOS": filepath.Join(m.Dir, "src")}.With(env...))
	m.url = m.bridge.URL
	return m
}

// project is a repository of the owner's, and one conversation about it.
type project struct {
	*machine
	t       *testing.T
	dir     string
	context string
	clone   string // the agent's
	printed string // by the last script that ask ran
	update  bool   // the next turns take in the owner's newer work
}

// project runs a script in a new folder.
func (m *machine) project(t *testing.T, script string) *project {
	t.Helper()
	parent, err := os.MkdirTemp(filepath.Join(m.Dir, "src"), "")
	harness.Check(t, err)
	p := &project{machine: m, t: t, dir: filepath.Join(parent, "my app")}
	harness.Check(t, os.Mkdir(p.dir, 0o755))
	p.sh(script)
	return p
}

// sh runs a script as the owner.
func (p *project) sh(script string) string {
	p.t.Helper()
	cmd := exec.CommandContext(harness.Context(p.t), "sh", "-ec", script)
	var stderr strings.Builder
	cmd.Dir, cmd.Env, cmd.Stderr = p.dir, p.Env().List(), &stderr
	output, err := cmd.Output()
	if err != nil {
		p.t.Fatalf("%v\n%s\n%s%s", err, script, output, &stderr)
	}
	return strings.TrimSpace(string(output))
}

// begin starts a turn in which the agent runs a script, and then any further steps.
func (p *project) begin(script string, steps ...acpagent.Step) *harness.Turn {
	p.t.Helper()
	file, err := os.CreateTemp(p.agent.Dir, "script") // a prompt could not hold a name that is not UTF-8
	harness.Check(p.t, err)
	_, err = file.WriteString("export GIT_AUTHOR_NAME=Agent GIT_AUTHOR_EMAIL=agent@a.test GIT_COMMITTER_NAME=Agent GIT_COMMITTER_EMAIL=agent@a.test\n" +
		script + "\necho \"done in $PWD\"\n")
	harness.Check(p.t, errors.Join(err, file.Close()))
	prompt := acpagent.Prompt(append([]acpagent.Step{acpagent.Run("sh", "-e", file.Name()), acpagent.Say("{{result}}")}, steps...)...)
	return p.bridge.A2A().Begin(prompt, harness.InContext(p.context), options.Options{Repo: p.dir, Update: p.update}.Attach)
}

// turn has the agent run a script, and returns the task's id.
func (p *project) turn(script string) string {
	p.t.Helper()
	turn := p.begin(script).Finish().Want(a2a.TaskStateCompleted)
	_, clone, done := strings.Cut(turn.Answer(), "done in ")
	if !done {
		p.t.Fatalf("the agent's script failed:\n%s\n%s", script, turn.Answer())
	}
	p.context, p.clone = turn.ContextID, strings.TrimSpace(clone)
	return string(turn.TaskID)
}

func (p *project) command(args ...string) *exec.Cmd {
	cmd := p.Command("mcpbridge", harness.Env{"A2A_URL": p.url}, append([]string{"apply"}, args...)...)
	cmd.Dir = p.dir
	return cmd
}

// outcome is what a run of apply printed.
type outcome struct {
	t    *testing.T
	text string
}

func (o outcome) says(phrases ...string) outcome {
	o.t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(o.text, phrase) {
			o.t.Errorf("no %q in:\n%s", phrase, o.text)
		}
	}
	return o
}

// apply runs the command and wants an exit code. It may never touch the index, the stash or HEAD, and
// unless it succeeds, nothing at all.
func (p *project) apply(code int, args ...string) outcome {
	p.t.Helper()
	const gitState = `cd "$(git rev-parse --absolute-git-dir)"; cksum index HEAD logs/HEAD logs/refs/stash MERGE_HEAD modules/*/index 2>&1 || :`
	before, gitBefore := readTree(p.t, p.dir), p.sh(gitState)
	cmd := p.command(args...)
	output, _ := cmd.CombinedOutput()
	if got := cmd.ProcessState.ExitCode(); got != code {
		p.t.Fatalf("apply %q: exit code %d, want %d:\n%s", args, got, code, output)
	}
	if after := p.sh(gitState); after != gitBefore {
		p.t.Errorf("git's state was\n%s\nand is\n%s", gitBefore, after)
	}
	if code != 0 || slices.Contains(args, "--branch") || strings.Contains(string(output), "Nothing") {
		sameTree(p.t, readTree(p.t, p.dir), before)
	}
	return outcome{p.t, string(output)}
}

// shows wants a script's output.
func (p *project) shows(script, want string) {
	p.t.Helper()
	if got := strings.Join(strings.Fields(p.sh(script)), " "); got != want {
		p.t.Errorf("%s\n got: %s\nwant: %s", script, got, want)
	}
}

// tree has each file's kind and content.
type tree map[string]string

func readTree(t *testing.T, top string) tree {
	t.Helper()
	files := tree{}
	harness.Check(t, filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
		name := strings.TrimPrefix(path, top+"/")
		switch {
		case err != nil:
		case entry.Name() == ".git" && entry.IsDir():
			return fs.SkipDir
		case entry.Name() == ".git":
		case entry.Type()&fs.ModeSymlink != 0:
			target, err := os.Readlink(path)
			files[name] = "link " + target
			return err
		case entry.Type().IsRegular():
			content, readErr := os.ReadFile(path)
			info, err := entry.Info()
			if err = errors.Join(readErr, err); err == nil {
				files[name] = fmt.Sprintf("%o %s", info.Mode()&0o100, content)
			}
			return err
		}
		return err
	}))
	return files
}

func sameTree(t *testing.T, got, want tree) {
	t.Helper()
	all := maps.Clone(got)
	maps.Copy(all, want)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if got[name] != want[name] {
			t.Errorf("%q\n got: %.150q\nwant: %.150q", name, got[name], want[name])
		}
	}
}
