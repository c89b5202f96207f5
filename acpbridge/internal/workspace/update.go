package workspace

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/acpbridge/internal/workspace/git"
	"github.com/ambassy/ambassy/shared/unpushed"
)

const updateTimeout = 15 * time.Minute

// ErrNotUpdated is wrapped when the fault lies with what the caller asked for, rather than with the bridge.
var ErrNotUpdated = errors.New("nothing was changed")

// Updated is what to say of an update.
type Updated struct {
	Notice   string // to the caller
	Briefing string // to the agent; "" if nothing has changed
}

// Update merges the owner's newer work into a clone, and makes that work the starting point. It changes all or nothing.
// checkout is the one that came with the message, or nil.
func (w *Workspace) Update(ctx context.Context, checkout *unpushed.Checkout) (_ Updated, err error) {
	if w.Source.Kind != domain.Clone {
		return Updated{}, fmt.Errorf("this conversation has no clone of a repository, so %w", ErrNotUpdated)
	}
	ctx, cancel := context.WithTimeout(ctx, updateTimeout)
	defer cancel()
	w.mu.Lock()
	defer w.mu.Unlock()
	if err := undoMoves(w.home); err != nil {
		return Updated{}, err
	}
	origin, err := w.readNewer(ctx, checkout)
	if err != nil {
		return Updated{}, err
	}
	defer origin.Close()
	if !w.movedOn(origin) {
		return Updated{Notice: "This conversation is up to date with the repository."}, nil
	}

	u := &update{Workspace: w, origin: origin}
	defer func() { err = errors.Join(err, undoMoves(w.home)) }()
	if err := u.merge(ctx); err != nil {
		return Updated{}, err
	}
	if err := u.prepare(ctx); err != nil {
		return Updated{}, err
	}
	if err := u.install(ctx); err != nil {
		return Updated{}, err
	}
	return u.describe(), nil
}

// update builds the result in the folder next, and then moves what differs into place.
type update struct {
	*Workspace
	origin *git.Origin

	before    *state
	successor *git.Successor
	merged    *git.Merge
	tip       string // of the agent's commits
	dropped   int    // how many of those could not be made again
}

// merge clones the repository anew, and works out the merge with the agent's files.
func (u *update) merge(ctx context.Context) (err error) {
	next := filepath.Join(u.home, nextName)
	tree := git.WorkTree{Baseline: u.baseline(), Dir: filepath.Join(next, workName)}
	if err := os.MkdirAll(tree.Dir, 0o700); err != nil {
		return err
	}
	if confine := u.manager.cfg.ConfineGit; confine != nil {
		tree.Wrapper = confine([]string{u.Dir}, []string{next, string(tree.Baseline)})
	}
	if u.before, err = u.snapshot(ctx); err != nil {
		return err
	}
	if u.successor, err = u.origin.Succeed(ctx, tree, git.Baseline(filepath.Join(next, baselineName)), u.Dir); err != nil {
		return err
	}
	if u.merged, err = u.baseline().Merge(ctx, u.before.start, u.before.Commit, u.successor.Start, u.reportedCommits()); err != nil {
		return err
	}

	// The merge has seen neither what was left out of the agent's files, nor the content of a Git LFS file that it moves.
	conflicts, unseen := u.merged.Conflicts, newPathSet(slices.Collect(maps.Keys(u.before.LeftOut)))
	holding := map[string]bool{}
	for name := range u.before.LeftOut {
		for ; name != "."; name = filepath.Dir(name) {
			holding[name] = true
		}
	}
	var blended []git.File
	for name, file := range u.merged.ForAgent {
		if unseen.covers(name) || holding[name] {
			conflicts = append(conflicts, name)
		} else if _, agents := u.merged.ForOwner[name]; agents {
			blended = append(blended, file)
		}
	}
	inLFS, err := u.successor.InLFS(ctx, blended)
	if conflicts = slices.AppendSeq(conflicts, maps.Keys(inLFS)); len(conflicts) > 0 {
		return fmt.Errorf("the repository's newer work conflicts with the agent's in %s, so %w. "+
			"Have the agent undo its changes there, or undo your own, and update again; or begin a new conversation", some(conflicts), ErrNotUpdated)
	}
	return err
}

// prepare puts the agent's files and commits in the new clone.
func (u *update) prepare(ctx context.Context) error {
	root, err := u.openRoot()
	if err != nil {
		return err
	}
	defer root.Close()
	if err := u.successor.Write(ctx, u.merged.ForOwner); err != nil {
		return err
	}
	owners := u.baseline().Owners(u.Source.Commit)
	if u.tip = u.agentsTip(root); u.tip != "" {
		if u.dropped, err = u.successor.Replay(ctx, u.tip, owners); err != nil {
			return fmt.Errorf("move the agent's commits: %w", err)
		}
	}
	return errors.Join(u.successor.Finish(ctx, owners), writeStart(filepath.Join(u.home, nextName), startOf(u.origin)))
}

func (u *update) describe() Updated {
	var result Updated
	count := len(u.merged.ForAgent)
	result.Notice = fmt.Sprintf("This conversation has taken in the repository's newer work, which changed %d file(s) for the agent. From now on changes.patch is relative to that.", count)
	result.Briefing = "The user's newer work has been merged into this repository, and your own changes are kept."
	if count > 0 {
		result.Briefing += " These files have changed, so read them again before you edit them: " + some(slices.Collect(maps.Keys(u.merged.ForAgent))) + "."
	}
	if len(u.merged.Reworked) > 0 {
		result.Notice += " You have changed the agent's lines in " + some(u.merged.Reworked) + ", so it now has your version of those lines."
	}
	if u.tip != "" {
		result.Briefing += " Your commits may have been rebased."
	}
	if u.dropped > 0 {
		text := fmt.Sprintf(" %d of the agent's commits could not be rebased; what the repository lacks of their changes is now uncommitted.", u.dropped)
		result.Notice, result.Briefing = result.Notice+text, result.Briefing+text
	}
	result.Notice += u.lacks()
	return result
}
