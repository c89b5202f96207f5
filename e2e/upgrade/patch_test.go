package upgrade_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/acpagent"
	"github.com/ambassy/ambassy/shared/patches"
)

// The released program left its last state in the baseline's index, and recorded that as a tree and not a commit.
func TestAReleasedCloneGivesRightPatchesFromItsVeryNextTurn(t *testing.T) {
	harness.Need(t, "git")
	in := newInstallation(t)
	in.unpack()
	client := in.dial(in.Start("acpbridge", in.env("clone")))
	next := client.Send(acpagent.Prompt(acpagent.Shell(
		`printf 'two\r\n' >a.txt; rm b.txt; echo c.bin >.gitignore; echo '* text' >.gitattributes; git commit -qm 'Change a' a.txt`,
	)), harness.InContext("clone")).Want(a2a.TaskStateCompleted)

	equal(t, "the whole patch", next.Artifact(patches.Changes).Description, "3 files changed, 3 insertions(+), 1 deletion(-)")
	turn, _ := patches.Data[patches.Patch](next.Artifact(patches.Turn))
	for _, name := range []string{patches.Turn, patches.Bases, patches.Commits} {
		must(t, os.WriteFile(filepath.Join(in.root, name), patches.Content(next.Artifact(name)), 0o600))
	}
	equal(t, "the turn's base, its result and the commits", shell(t, in.root+"/repo", `git unpack-objects <../bases.pack; git read-tree `+turn.BaseCommit+`
		git ls-files; git apply --cached --whitespace=nowarn ../turn.patch; git ls-files; git show :a.txt
		git fetch -q ../commits HEAD; git log --format=%s FETCH_HEAD`),
		"a.txt\nb.txt\nc.bin\n"+".gitattributes\n.gitignore\na.txt\n"+"two\r\n"+"Change a\nfirst\n")
}
