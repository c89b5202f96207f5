package translate

import (
	"fmt"
	"testing"

	"github.com/ambassy/ambassy/shared/patches"
)

func TestAPatchListsItsFilesAndMarksTheProtected(t *testing.T) {
	ws := clone(t, "seq 30 >old; seq 3 >edited; echo x >lefthook.yml; mkdir agents; echo y >agents/settings.json; ln -s agents .claude", 1000)
	artifacts, _ := workOf(t, ws, `mv old 'new	name'; seq 2 5 >edited; rm lefthook.yml; printf '\0' >image; mkdir -p web/.Husky; echo z | tee web/.Husky/pre-push >>agents/settings.json`, "")
	data, _ := patches.Data[patches.Patch](artifacts[0])
	equal(t, "the files", data.Files, []patches.File{
		{Path: "agents/settings.json", Status: patches.Modified, Added: 1, Protected: true},
		{Path: "edited", Status: patches.Modified, Added: 2, Deleted: 1},
		{Path: "image", Status: patches.Added, Binary: true},
		{Path: "lefthook.yml", Status: patches.Deleted, Deleted: 1, Protected: true},
		{Path: "new\tname", OldPath: "old", Status: patches.Renamed},
		{Path: "web/.Husky/pre-push", Status: patches.Added, Added: 1, Protected: true},
	})
}

func TestAFloodOfFilesHidesNoProtectedOne(t *testing.T) {
	artifacts, _ := workOf(t, clone(t, "touch a", 1<<20), fmt.Sprintf("touch $(seq %d) opencode.json", maxListedFiles+5), "")
	data, _ := patches.Data[patches.Patch](artifacts[0])
	equal(t, "counted, listed and the last", []any{data.FileCount, len(data.Files), data.Files[maxListedFiles].Path}, []any{maxListedFiles + 6, maxListedFiles + 1, "opencode.json"})
}

func TestATurnThatOnlyCommitsReturnsTheCommits(t *testing.T) {
	ws := clone(t, "echo a >a", 1000)
	workOf(t, ws, "echo b >a", "")
	artifacts, _ := workOf(t, ws, "git commit -qam 'Change a'", "")
	var said []string
	for _, artifact := range artifacts {
		said = append(said, artifact.Name+": "+artifact.Description)
	}
	equal(t, "the artifacts", said, []string{
		"changes.patch: 1 file changed, 1 insertion(+), 1 deletion(-)", "turn.patch: no changes", "commits: 1 commit",
		"bases.pack: what the patches start from, for a three-way merge", // turn.patch starts from a commit of the bridge's
	})
	data, _ := patches.Data[patches.History](artifacts[2])
	equal(t, "the commits", data.Commits, []patches.Commit{{ID: data.TipCommit, Author: "Agent <agent@localhost>", Message: "Change a"}})

	artifacts, notice := workOf(t, ws, "git commit -q --allow-empty -m 'With the-lent-token'", "")
	equal(t, "with a token", []any{notice, len(patches.Content(artifacts[2]))}, []any{"The agent's commits are withheld: they hold a token of the agent's login.", 0})
}
