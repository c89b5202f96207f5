package apply

import (
	"bytes"
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/shared/patches"
)

// recordName is a file in a work tree's git folder. It says for each path which task was last applied to it.
// Without it, a line of the agent's that the owner has since reworded would look like a conflict.
const recordName = "mcpbridge-applied"

// applied is stored with encoding/gob, so its fields keep their names.
type applied struct {
	Conversation string
	Task         a2a.TaskID
	Version      version // the agent's
	Head         string  // the owner's commit at the time
}

// history is each state of the agent's files that the owner may have.
type history struct {
	Work
	start   files    // of every path that any patch touches
	patches []*patch // oldest first; the last is to be applied
	record  map[string]applied
	// onBranch says of each commit in the record whether the owner still works on top of it.
	onBranch map[string]bool
}

func (h *history) last() *patch { return h.patches[len(h.patches)-1] }

// at returns what a path held after a turn.
func (h *history) at(p *patch, name string) version {
	if v, changed := p.after[name]; changed {
		return v
	}
	return h.start[name]
}

func (r *Repository) loadHistory(ctx context.Context, work Work) (*history, error) {
	last, err := r.load(ctx, work.Turn)
	if err != nil {
		return nil, err
	}
	h := &history{Work: work, start: files{}, record: map[string]applied{}, onBranch: map[string]bool{"": true}}
	for _, turn := range work.earlierInWorkspace() {
		// An incomplete patch was never applied. One from another starting point came before an update.
		if data, err := describe(turn); err != nil || data.BaseCommit != last.BaseCommit {
			continue
		}
		p, err := r.load(ctx, turn)
		if err != nil {
			return nil, fmt.Errorf("the earlier task %s: %w", turn.Task, err)
		}
		h.patches = append(h.patches, p)
	}
	h.patches = append(h.patches, last)
	for _, p := range h.patches {
		maps.Copy(h.start, p.before)
	}
	if err := r.checkRelated(ctx, last, h.start); err != nil {
		return nil, err
	}

	// A record that is lost or damaged costs at worst a conflict.
	if stored, err := os.ReadFile(filepath.Join(r.gitDir, recordName)); err == nil {
		_ = gob.NewDecoder(bytes.NewReader(stored)).Decode(&h.record)
	}
	for name := range h.start {
		head := h.record[name].Head
		if _, asked := h.onBranch[head]; !asked {
			h.onBranch[head] = r.owner.Succeeds(ctx, "merge-base", "--is-ancestor", "--end-of-options", head, "HEAD")
		}
	}
	return h, nil
}

// earlierInWorkspace leaves out the turns of a workspace that was lost. The agent did not undo their work: it
// began again without it.
func (w Work) earlierInWorkspace() []Turn {
	next := w.Turn
	for i, turn := range slices.Backward(w.Earlier) {
		left, _ := patches.Data[patches.Patch](turn.artifact(patches.Changes))
		whole, _ := patches.Data[patches.Patch](next.artifact(patches.Changes))
		own, _ := patches.Data[patches.Patch](cmp.Or(next.artifact(patches.Turn), next.artifact(patches.Changes)))
		if whole.ResultCommit != "" && own.BaseCommit == whole.BaseCommit && own.BaseCommit != left.ResultCommit {
			return w.Earlier[i+1:]
		}
		next = turn
	}
	return w.Earlier
}

// checkRelated tells the wrong repository where there was no commit to know the right one by: it has none of
// the files that the agent started from or touched.
func (r *Repository) checkRelated(ctx context.Context, p *patch, touched files) error {
	if p.HeadCommit != "" {
		return nil
	}
	start, err := r.scratch.Fields(ctx, "ls-tree", "-r", "-z", "--name-only", p.start)
	if err != nil || len(start) == 0 {
		return err
	}
	for _, name := range append(start, touched.paths()...) {
		if info, _ := r.lstat(name); info != nil {
			return nil
		}
	}
	return fmt.Errorf("%s has none of the files from which the agent started: this is another repository", r.Top)
}

// baseOf returns the version of the agent's from which the owner's file descends. It starts from the one that
// was last applied, and moves to any other whose changes the file has: the owner may have used git apply, or
// thrown the work away.
func (r *Repository) baseOf(ctx context.Context, h *history, name string, ours version) (version, error) {
	base, versions := h.start[name], []version{h.start[name]}
	record := h.record[name]
	recorded := record.Conversation == h.Conversation && h.onBranch[record.Head]
	for _, p := range h.patches {
		versions = append(versions, h.at(p, name))
		if recorded && record.Task == p.task {
			base = h.at(p, name)
		}
	}
	// A file that both sides lack may have been renamed by either, which only the merge can tell.
	if !ours.exists() && !h.at(h.last(), name).exists() {
		return base, nil
	}
	if slices.Contains(versions, ours) {
		return ours, nil
	}
	if recorded && record.Version == ours && slices.Contains(h.Later, record.Task) {
		return base, fmt.Errorf("task %s, which came later in this conversation, has been applied here; undo that first, or add --branch NAME", record.Task)
	}
	for _, v := range slices.Compact(versions) {
		if has, err := r.hasChange(ctx, ours, base, v); err != nil {
			return base, err
		} else if has {
			base = v
		}
	}
	return base, nil
}

// hasChange reports whether merging the change between two versions into a file would leave it as it is.
func (r *Repository) hasChange(ctx context.Context, file, from, to version) (bool, error) {
	if from == to || !file.regular() || !from.regular() || !to.regular() || from.Mode != to.Mode && file.Mode != to.Mode {
		return false, nil
	}
	args := []string{"merge-file", "--stdout"}
	var contents [3]string
	for i, v := range []version{file, from, to} {
		var err error
		if contents[i], err = r.scratch.Run(ctx, "cat-file", "blob", v.Blob); err != nil {
			return false, err
		}
		args = append(args, r.tempPath(fmt.Sprint("side", i)))
		if err := os.WriteFile(args[len(args)-1], []byte(contents[i]), 0o600); err != nil {
			return false, err
		}
	}
	merged, err := r.scratch.Run(ctx, args...)
	if errors.As(err, new(*exec.ExitError)) { // conflicts, or a binary file
		return false, nil
	}
	return merged == contents[0], err
}

func (r *Repository) remember(ctx context.Context, h *history) error {
	if len(h.start) == 0 {
		return nil
	}
	head, _ := r.owner.Line(ctx, "rev-parse", "--quiet", "--verify", "HEAD") // there may be no commit yet
	for name := range h.start {
		h.record[name] = applied{h.Conversation, h.last().task, h.at(h.last(), name), head}
	}
	var encoded bytes.Buffer
	if err := gob.NewEncoder(&encoded).Encode(h.record); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(r.gitDir, recordName), encoded.Bytes(), 0o666)
}
