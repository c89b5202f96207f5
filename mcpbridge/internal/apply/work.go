package apply

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/shared/parts"
	"github.com/ambassy/ambassy/shared/patches"
)

// Turn is a task that returned a patch. The patch holds all the work of its conversation up to then.
type Turn struct {
	Task      a2a.TaskID
	Artifacts []*a2a.Artifact
}

// HasPatch reports whether the task did return one.
func (t Turn) HasPatch() bool { return t.artifact(patches.Changes) != nil }

func (t Turn) artifact(name string) *a2a.Artifact {
	for _, artifact := range slices.Backward(t.Artifacts) {
		if artifact.Name == name {
			return artifact
		}
	}
	return nil
}

// Work is a conversation up to the turn that is to be applied.
type Work struct {
	Conversation string
	Turn         Turn
	Earlier      []Turn       // oldest first; the owner may have applied any of them
	Later        []a2a.TaskID // likewise
}

// patch is a turn's patch, checked and turned into blobs.
type patch struct {
	patches.Patch
	difference
	task a2a.TaskID
	// start is the tree that the agent started from. Some blobs that the patch leaves alone may be missing.
	start string
}

var objectID = regexp.MustCompile(`^([0-9a-f]{40}|[0-9a-f]{64})$`)

// describe reads a turn's data part, and refuses a patch that is not the whole work.
func describe(turn Turn) (patches.Patch, error) {
	artifact := turn.artifact(patches.Changes)
	data, ok := patches.Data[patches.Patch](artifact)
	if !ok && len(parts.DataOf(artifact.Parts)) > 0 {
		return data, errors.New("the patch's data part cannot be read, so nothing shows that the patch is whole")
	}
	for _, id := range []string{data.BaseCommit, data.HeadCommit} {
		if id != "" && !objectID.MatchString(id) {
			return data, fmt.Errorf("the patch starts from %.80q, which is no commit id", id)
		}
	}
	if data.ResultCommit == "" { // the patch names one commit, and that is the owner's
		data.HeadCommit = cmp.Or(data.HeadCommit, data.BaseCommit)
	}
	switch empty := len(patches.Content(artifact)) == 0; {
	case data.Withheld, empty && data.ResultCommit == "" && data.Summary != "no changes":
		return data, fmt.Errorf("the agent did not send the patch: %s", cmp.Or(data.Summary, "it gave no reason"))
	case data.LeftOutCount > 0 || len(data.LeftOut) > 0:
		refusal := &PathsError{Problem: fmt.Sprintf("the patch is incomplete: it leaves out %d of the agent's changes", max(data.LeftOutCount, len(data.LeftOut))),
			Advice: "Ask the agent to remove or ignore them, and apply that task."}
		for _, omission := range data.LeftOut {
			refusal.Paths = append(refusal.Paths, omission.Path+" ("+omission.Reason+")")
		}
		return data, refusal
	}
	return data, nil
}

// load has git apply a turn's patch to its starting point. Git refuses a path that leaves the tree, enters
// .git or passes through a symlink.
func (r *Repository) load(ctx context.Context, turn Turn) (p *patch, err error) {
	p = &patch{task: turn.Task}
	if p.Patch, err = describe(turn); err != nil {
		return nil, err
	}
	if p.HeadCommit != "" && !r.owner.Succeeds(ctx, "cat-file", "-e", p.HeadCommit+"^{commit}") {
		return nil, fmt.Errorf("%s does not have commit %.12s, from which the agent started: this is another repository, or it must fetch that commit first", r.Top, p.HeadCommit)
	}
	if bases := turn.artifact(patches.Bases); bases != nil {
		if err := r.unpack(ctx, patches.Content(bases)); err != nil {
			return nil, err
		}
	}
	if p.start, err = r.scratch.Line(ctx, "rev-parse", "--verify", cmp.Or(p.BaseCommit, "HEAD")+"^{tree}"); err != nil {
		return nil, fmt.Errorf("the patch came without its starting point: %w", err)
	}
	if err := r.index(ctx, p.start, nil); err != nil {
		return nil, err
	}
	if text := patches.Content(turn.artifact(patches.Changes)); len(text) > 0 {
		if _, err := r.scratch.Reading(string(text)).Run(ctx, "apply", "--cached", "--whitespace=nowarn", "--no-ignore-whitespace"); err != nil {
			return nil, fmt.Errorf("git refuses the patch: %w", err)
		}
	}
	if p.difference, err = r.diff(ctx, "diff-index", "--cached", p.start); err != nil {
		return nil, err
	}
	return p, r.pointToLFS(ctx, p.after)
}

// unpack takes a git pack into the temporary folder.
func (r *Repository) unpack(ctx context.Context, pack []byte) error {
	if !bytes.HasPrefix(pack, []byte("PACK")) {
		return errors.New("the agent sent a git pack that is empty or damaged")
	}
	_, err := r.scratch.Reading(string(pack)).Run(ctx, "index-pack", "--stdin", "--fix-thin")
	return err
}

// pointToLFS replaces the content of each Git LFS file with its pointer, which is how git sees the owner's files.
func (r *Repository) pointToLFS(ctx context.Context, changed files) error {
	for _, part := range r.byRepository(changed) {
		g := part.git
		if part.prefix != "" { // the scratch index has the top repository's attributes
			g = g.With("GIT_INDEX_FILE=" + r.tempPath("no-index"))
		}
		answers, err := g.ReadingPaths(part.files.paths()).Run(ctx, "check-attr", "-z", "--stdin", "filter")
		if err != nil {
			return err
		}
		for answer := range slices.Chunk(strings.Split(answers, "\x00"), 3) { // path attribute value
			name := answer[0]
			v := part.files[name]
			if !v.regular() || answer[2] != "lfs" {
				continue
			}
			content, err := g.Run(ctx, "cat-file", "blob", v.Blob)
			if err != nil {
				return err
			}
			pointer, err := g.Reading(content).Line(ctx, "hash-object", "-w", "--stdin", "--path="+name)
			if err != nil {
				return err
			}
			changed[part.prefix+name], r.contents[pointer] = version{v.Mode, pointer}, v.Blob
		}
	}
	return nil
}

// PathsError is a refusal that concerns certain paths.
type PathsError struct {
	Problem string
	Paths   []string
	Advice  string
}

func (e *PathsError) Error() string { return e.Problem + ": " + strings.Join(e.Paths, ", ") }
