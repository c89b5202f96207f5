package apply

import (
	"bufio"
	"fmt"
	"io"
	"maps"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/creack/pty"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/a2aagent"
)

type data = map[string]any

// offered makes a small repository, and an agent whose task "t" has this patch. Unless the data says
// otherwise, it has the two keys that the first release sent.
func offered(t *testing.T, patch string, more data) *project {
	t.Parallel()
	p := newMachine(t).project(t, small)
	about := data{"summary": "some changes", "baseCommit": p.sh(`git rev-parse HEAD`)}
	maps.Copy(about, more)
	p.url = a2aagent.New(t, a2aagent.Script{Tasks: []*a2a.Task{{
		ID: "t", ContextID: "c", Status: a2a.TaskStatus{State: a2a.TaskStateCompleted},
		Artifacts: []*a2a.Artifact{{ID: "1", Name: "changes.patch", Parts: []*a2a.Part{a2a.NewTextPart(patch), a2a.NewDataPart(about)}}},
	}}}).URL
	return p
}

// adds is a patch that makes a file of one line, with no line feed. The name is in git's quoting.
func adds(mode, name, content string) string {
	return fmt.Sprintf("diff --git \"a/%[2]s\" \"b/%[2]s\"\nnew file mode %[1]s\n--- /dev/null\n+++ \"b/%[2]s\"\n@@ -0,0 +1 @@\n+%[3]s\n\\ No newline at end of file\n", mode, name, content)
}

func TestAPatchOfTheFirstReleaseIsMerged(t *testing.T) {
	p := offered(t, "diff --git a/a b/a\nindex 0719398..1234567 100644\n--- a/a\n+++ b/a\n@@ -1,3 +1,3 @@\n-1\n+agent \n 2\n 3\n"+
		"diff --git a/d/b b/c\nsimilarity index 100%\nrename from d/b\nrename to c\n", nil)
	p.sh(`sed -i s/3/owner/ a; git config apply.whitespace error`)
	p.apply(0, "t", "--branch", "old")
	p.apply(0, "c")
	p.shows(`ls; head -3 a; git show old:a | head -3`, "a c agent 2 owner agent 2 3")
}

func TestABadPatchChangesNothing(t *testing.T) {
	fine := adds("100644", "fine", "x")
	for name, c := range map[string]struct {
		patch string
		data  data
		want  string
	}{
		"outside":            {patch: fine + adds("100644", "../escaped", "x"), want: "git refuses"},
		"in .git":            {patch: fine + adds("100755", ".git/hooks/pre-commit", "x"), want: "git refuses"},
		"in .GIT":            {patch: fine + adds("100755", "d/.GIT/config", "x"), want: "git refuses"},
		"through a symlink":  {patch: adds("120000", "up", "..") + adds("100644", "up/escaped", "x"), want: "git refuses"},
		"the staging folder": {patch: adds("100644", ".mcpbridge-apply/old/a", "x"), want: "in its way"},
		"cut short":          {patch: strings.Split(fine, "+x")[0], want: "git refuses"},
		"a flag as the base": {patch: fine, data: data{"baseCommit": "--output=../escaped"}, want: "no commit id"},
		"withheld":           {data: data{"summary": "changes.patch is withheld\x1b[2J"}, want: `withheld\x1b[2J`},
		"malformed data":     {patch: fine, data: data{"leftOutCount": "3"}, want: "data part"},
	} {
		t.Run(name, func(t *testing.T) {
			p := offered(t, c.patch, c.data)
			p.apply(1, "t").says(c.want)
			p.shows(`ls ..; ls .git/hooks | grep -v sample || :`, "my app")
		})
	}
}

func TestNamesStayText(t *testing.T) {
	p := offered(t, adds("100644", "--force", "x")+adds("100644", `\033[2J\nApplied`, "x"), nil)
	p.apply(0, "t").says("added     --force\n", `added     \x1b[2J\nApplied`)
}

func TestProtectedFilesNeedConsent(t *testing.T) {
	settings := adds("100644", "d/.Claude/settings.json", "{}")
	t.Run("by name", func(t *testing.T) {
		p := offered(t, settings+adds("100644", "fine", "x")+adds("100644", "listed", "x"), data{"files": []any{data{"path": "listed", "protected": true}}})
		p.apply(3, "t").says("protected", "add --allow d/.Claude/settings.json --allow listed\n")
		p.apply(3, "t", "--branch", "new")
		p.apply(3, "t", "--allow", "listed")
		if said := p.apply(0, "t", "--allow", "listed", "--allow", "d/.Claude/settings.json").text; !strings.HasPrefix(said, "This work changes protected files") {
			t.Errorf("the warning does not come first:\n%s", said)
		}
		p.apply(0, "t").says("Already applied")
	})
	for name, setUp := range map[string]string{
		"hooks in the tree":  `git config core.hooksPath tools`,
		"a linked hook":      `mkdir -p .git/hooks; ln -s ../../tools/pre-commit .git/hooks/pre-commit`,
		"linked settings":    `mkdir tools; ln -s tools .claude`,
		"included by config": `git config include.path ../tools/pre-commit`,
	} {
		t.Run(name, func(t *testing.T) {
			p := offered(t, adds("100755", "tools/pre-commit", "x"), nil)
			p.sh(setUp)
			p.apply(3, "t").says("--allow tools/pre-commit")
		})
	}
	for name, c := range map[string]struct{ meanwhile, keys, want, files string }{
		"yes":                {keys: "y\n", want: "Applied", files: "b .Claude"},
		"no by default":      {keys: "\n", want: "did not agree", files: "b"},
		"a file saved since": {meanwhile: `echo mine > fine`, keys: "y\n", want: "Nothing was changed", files: "b"},
	} {
		t.Run("on a terminal: "+name, func(t *testing.T) {
			p := offered(t, settings+adds("100644", "fine", "x"), nil)
			cmd := p.command("t")
			tty, err := pty.Start(cmd)
			if err != nil {
				harness.Lacking(t, "no pseudo-terminal: "+err.Error())
			}
			defer tty.Close()
			screen := bufio.NewReader(tty)
			question, _ := screen.ReadString('?')
			p.sh(c.meanwhile)
			_, _ = tty.WriteString(c.keys)
			rest, _ := io.ReadAll(screen)
			if err := cmd.Wait(); (err == nil) != (c.want == "Applied") {
				t.Errorf("the command ended with %v", err)
			}
			outcome{t, question}.says("d/.Claude/settings.json")
			outcome{t, string(rest)}.says(c.want)
			p.shows(`LC_ALL=C ls -Ar d`, c.files)
		})
	}
}
