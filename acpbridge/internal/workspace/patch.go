package workspace

import (
	"cmp"
	"context"
	"maps"
	"os"
	"slices"

	"github.com/ambassy/ambassy/acpbridge/internal/workspace/git"
)

// collectPatches compares a clone with what the caller knows. It returns the changes, if any, and what the caller
// then knows, if that is something new.
func (w *Workspace) collectPatches(ctx context.Context, root *os.Root, last *reported, secrets []string) (*Changes, *reported, error) {
	now, err := w.snapshot(ctx)
	if err != nil {
		return nil, nil, err
	}
	next := &reported{Files: now.LeftOut, Tree: now.Commit, Start: now.start, Tip: w.agentsTip(root), Commits: last.Commits}
	base := cmp.Or(last.Tree, now.start)
	if last.Tree != "" && last.Start == "" { // such a record names a tree, and lists every file
		if base, err = w.baseline().AsCommit(ctx, base); err != nil {
			return nil, nil, err
		}
		maps.DeleteFunc(last.Files, func(_ string, e entry) bool { return e.LeftOut == "" })
		if base != now.start {
			next.Commits = []string{base}
		}
	}

	limits := git.Limits{Bytes: 2 * w.maxTotalBytes(), Secrets: secrets} // a patch holds what was removed as well
	turn, err := w.diff(ctx, base, now, limits.Bytes)
	if err != nil {
		return nil, nil, err
	}
	changed, deleted := now.LeftOut.since(last.Files)
	restarted := last.Start != "" && last.Start != now.start
	if len(turn.Files)+len(changed)+len(deleted) == 0 && next.Tip == last.Tip && !restarted {
		if last.Start != "" {
			return nil, nil, nil
		}
		return nil, next, nil // the first turn has ended, so the next has a patch of its own
	}

	changes := &Changes{Patch: turn, Head: w.Source.Commit, History: w.history(ctx, next.Tip, limits)}
	if last.Tree != "" {
		changes.TurnPatch = turn
	}
	if base != now.start {
		if changes.Patch, err = w.diff(ctx, now.start, now, limits.Bytes); err != nil {
			return nil, nil, err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(now.LeftOut)) {
		changes.LeftOut = append(changes.LeftOut, Omission{name, now.LeftOut[name].LeftOut})
	}
	if now.Commit != base {
		next.Commits = append(slices.Clip(next.Commits), now.Commit)
	}
	changes.Bases, err = w.baseline().Bases(ctx, changes.Head, limits, changes.Patch, changes.TurnPatch)
	return changes, next, err
}

func (w *Workspace) diff(ctx context.Context, base string, now *state, limit int64) (*git.Patch, error) {
	target, err := now.withContents(ctx, w.baseline(), base)
	if err != nil {
		return nil, err
	}
	patch, err := w.baseline().Diff(ctx, base, target, limit)
	if err == nil {
		patch.Result = now.Commit
	}
	return patch, err
}

// reportedCommits lists the states that patches have led to since the starting point, oldest first.
func (w *Workspace) reportedCommits() []string { return w.lastReported().Commits }

// restarted notes that the starting point and the clone have taken in the owner's newer work, which is to be in no
// turn's patch. If the caller had not been told all of the state before, the next turn's patch is the whole one.
func (w *Workspace) restarted(ctx context.Context, before *state) error {
	now, err := w.snapshot(ctx)
	if err != nil {
		return err
	}
	last := w.lastReported()
	// Start stays the old one, so that the next task returns its patches even if it changes nothing.
	next := &reported{Files: now.LeftOut, Tree: now.start, Start: before.start, Tip: last.Tip}
	if last.Tree == before.Commit {
		next.Tree, next.Commits = now.Commit, []string{now.Commit}
	}
	if sent := last.Sent; sent != nil {
		next.Sent = &unconfirmed{Task: sent.Task, Artifact: sent.Artifact, Tree: now.start, Start: before.start}
	}
	w.report(next)
	return nil
}
