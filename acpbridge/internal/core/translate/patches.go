package translate

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/acpbridge/internal/workspace"
	"github.com/ambassy/ambassy/acpbridge/internal/workspace/git"
	"github.com/ambassy/ambassy/shared/patches"
	"github.com/ambassy/ambassy/shared/safetext"
	"github.com/ambassy/ambassy/shared/sandbox"
)

// Limits on a data part. The patch and the bundle have the rest.
const (
	maxListedFiles   = 1000
	maxListedCommits = 100
	maxMessageBytes  = 4 << 10
	maxAuthorBytes   = 256
)

// patchArtifacts returns a clone's work. dir is the clone.
func patchArtifacts(changes *workspace.Changes, dir string, tokens []string) (artifacts []*a2a.Artifact, notice string) {
	var notices []string
	if n := len(changes.LeftOut); n > 0 {
		notices = append(notices, fmt.Sprintf("The patch is incomplete: it leaves out %s, listed in its data part.", counted(n, "path")))
	}
	protected := protectedIn(dir)
	add := func(name string, patch *git.Patch) {
		artifact := &a2a.Artifact{ID: a2a.NewArtifactID(), Name: name, Description: cmp.Or(patch.Summary, "no changes")}
		switch {
		case patch.Over > 0:
			withheld := fmt.Sprintf("%s is withheld: it is over %d bytes. The operator can raise ACP_MAX_FILE_BYTES, or take the work from the workspace.", name, patch.Over)
			notices = append(notices, withheld)
			artifact.Description += "; " + withheld
		case len(patch.Text) == 0:
		case utf8.Valid(patch.Text):
			artifact.Parts = append(artifact.Parts, &a2a.Part{Content: a2a.Text(patch.Text), MediaType: patchType})
		default: // JSON would replace the bytes that are not UTF-8
			artifact.Parts = append(artifact.Parts, &a2a.Part{Content: a2a.Raw(patch.Text), MediaType: patchType, Filename: name})
		}
		data := patches.Patch{
			Summary: artifact.Description, BaseCommit: patch.Base, ResultCommit: patch.Result, HeadCommit: changes.Head, Withheld: patch.Over > 0,
			Files: listFiles(patch.Files, protected), FileCount: len(patch.Files), LeftOutCount: len(changes.LeftOut),
		}
		for _, o := range changes.LeftOut[:min(len(changes.LeftOut), maxListedPaths)] {
			data.LeftOut = append(data.LeftOut, patches.Omission(o))
		}
		artifact.Parts = append(artifact.Parts, structPart(data))
		artifacts = append(artifacts, artifact)
	}
	add(patches.Changes, changes.Patch)
	if changes.TurnPatch != nil {
		add(patches.Turn, changes.TurnPatch)
	}
	if history := changes.History; history != nil {
		artifacts = append(artifacts, commitsArtifact(history, changes.Head, tokens))
		if history.Withheld != "" {
			notices = append(notices, "The agent's commits are withheld: "+history.Withheld+".")
		}
	}
	if changes.Bases != nil {
		artifacts = append(artifacts, &a2a.Artifact{
			ID: a2a.NewArtifactID(), Name: patches.Bases, Description: "what the patches start from, for a three-way merge",
			Parts: a2a.ContentParts{{Content: a2a.Raw(changes.Bases), MediaType: "application/x-git-packed-objects", Filename: patches.Bases}},
		})
	}
	return artifacts, strings.Join(notices, " ")
}

// protectedIn returns the test for a protected path of a clone. A protected name may be a symlink to an ordinary one.
func protectedIn(dir string) func(path string) bool {
	var targets []string
	for _, name := range patches.ProtectedNames() {
		if target, err := sandbox.Rel(dir, name); err == nil && target != name {
			targets = append(targets, target+"/")
		}
	}
	return func(path string) bool {
		return patches.Protected(path) || slices.ContainsFunc(targets, func(target string) bool { return strings.HasPrefix(path+"/", target) })
	}
}

// listFiles keeps room for the protected files, so that a flood of others cannot hide them.
func listFiles(differences []git.Difference, protected func(string) bool) (files []patches.File) {
	for i, d := range differences {
		file := patches.File{
			Path: d.New.Path, Status: patches.Modified, Added: d.Added, Deleted: d.Deleted, Binary: d.Binary,
			Protected: protected(d.New.Path) || d.Old.Path != d.New.Path && protected(d.Old.Path),
		}
		switch {
		case d.Old.ID == "":
			file.Status = patches.Added
		case d.New.ID == "":
			file.Status = patches.Deleted
		case d.Old.Path != d.New.Path:
			file.Status, file.OldPath = patches.Renamed, d.Old.Path
		}
		if i < maxListedFiles || file.Protected && len(files) < 2*maxListedFiles {
			files = append(files, file)
		}
	}
	return files
}

func commitsArtifact(history *git.History, head string, tokens []string) *a2a.Artifact {
	count := len(history.Commits)
	artifact := &a2a.Artifact{ID: a2a.NewArtifactID(), Name: patches.Commits, Description: counted(count, "commit")}
	if history.Withheld != "" {
		artifact.Description = "withheld: " + history.Withheld
	} else {
		artifact.Parts = a2a.ContentParts{{Content: a2a.Raw(history.Bundle), MediaType: "application/x-git-bundle", Filename: "commits.bundle"}}
	}
	data := patches.History{HeadCommit: head, TipCommit: history.Tip, Commits: []patches.Commit{}, CommitCount: count, Withheld: history.Withheld}
	// Masked first, since half a token would not be.
	shorten := func(text string, limit int) string { return safetext.Shorten(maskText(text, tokens), limit) }
	for _, c := range history.Commits[max(0, count-maxListedCommits):] {
		data.Commits = append(data.Commits, patches.Commit{ID: c.ID, Author: shorten(c.Author, maxAuthorBytes), Message: shorten(c.Message, maxMessageBytes)})
	}
	artifact.Parts = append(artifact.Parts, structPart(data))
	return artifact
}

// structPart has the form that JSON decodes to, in which every string is valid UTF-8.
func structPart[T patches.Patch | patches.History](value T) *a2a.Part {
	var data map[string]any
	encoded, _ := json.Marshal(value)
	_ = json.Unmarshal(encoded, &data) // neither can fail for these types
	return jsonPart(data)
}
