package apply

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ambassy/ambassy/shared/patches"
)

// Plan is a finished merge, of which nothing has been written yet.
type Plan struct {
	Changes []Change // none if the repository has the work already
	// Empty says that the agent's files and commits are those of its starting point.
	Empty bool
	// Edited lists the files that had this work applied, and that the owner has changed since.
	Edited []string
	// Protected lists the changes to files from which git or an agent runs commands.
	Protected []Change
	// Commits is the number of commits that a new branch gets, and Carried lists the files in which it also
	// gets the owner's uncommitted work.
	Commits int
	Carried []string

	// Write carries out all of the plan, or none of it.
	Write func(context.Context) error
	// Remember notes in the repository that the plan was written. It is nil for a branch.
	Remember func(context.Context) error
}

// Change is what happens to one path.
type Change struct {
	Path   string
	Status patches.Status
	// Untracked marks a file of the owner's that git could not bring back.
	Untracked bool
}

func (d difference) changes() (list []Change) {
	for _, name := range d.after.paths() {
		change := Change{Path: name, Status: patches.Modified}
		if !d.before[name].exists() {
			change.Status = patches.Added
		} else if !d.after[name].exists() {
			change.Status = patches.Deleted
		}
		list = append(list, change)
	}
	return list
}

// PlanMerge merges the work with the owner's files as they are now.
func (r *Repository) PlanMerge(ctx context.Context, work Work) (*Plan, error) {
	h, err := r.loadHistory(ctx, work)
	if err != nil {
		return nil, err
	}
	last := h.last()
	if err := r.checkCase(h.start.paths()); err != nil {
		return nil, err
	}
	ours, err := r.read(ctx, h.likely())
	if err != nil {
		return nil, err
	}
	// A file that a sparse checkout leaves out has not been deleted.
	sparse, err := entries(ctx, r.owner, "S")
	if err != nil {
		return nil, err
	}
	maps.DeleteFunc(sparse, func(name string, _ version) bool {
		_, touched := h.start[name]
		return !touched || ours[name].exists()
	})
	maps.Copy(ours, sparse)

	plan := &Plan{Empty: len(last.after) == 0, Remember: func(ctx context.Context) error { return r.remember(ctx, h) }}
	base, theirs := files{}, files{}
	for _, name := range h.start.paths() {
		from, err := r.baseOf(ctx, h, name, ours[name])
		if err != nil {
			return nil, err
		}
		switch to := h.at(last, name); {
		case from != to:
			base[name], theirs[name] = from, to
		case ours[name] != to && to != h.start[name]:
			plan.Edited = append(plan.Edited, name)
		case to.exists() && !h.start[name].exists(): // new on both sides, perhaps by the same rename
			theirs[name] = to
		}
	}
	change, err := r.merge(ctx, last.start, base, ours, theirs)
	if err != nil {
		return nil, err
	}
	if err := r.checkWritable(change, sparse); err != nil {
		return nil, err
	}
	for name := range sparse {
		delete(change.before, name)
	}
	tracked, err := r.owner.Fields(ctx, "ls-files", "-z", "--recurse-submodules")
	if err != nil {
		return nil, err
	}
	slices.Sort(tracked)
	plan.Changes = change.changes()
	for i, c := range plan.Changes {
		_, isTracked := slices.BinarySearch(tracked, c.Path)
		plan.Changes[i].Untracked = !isTracked && c.Status != patches.Added
	}
	plan.Write = func(ctx context.Context) error { return r.write(ctx, change) }
	plan.Protected, err = r.protected(ctx, plan.Changes, last.Files)
	return plan, err
}

// merge returns how the owner's files change. The three sides hold only the paths in question, so a file in a
// submodule is like any other.
func (r *Repository) merge(ctx context.Context, start string, base, ours, theirs files) (difference, error) {
	if len(base) == 0 {
		return difference{}, nil
	}
	if slices.ContainsFunc(base.paths(), func(name string) bool { return base[name].exists() && !ours[name].exists() }) {
		renamed, err := r.readNew(ctx, start) // git follows a file that the owner has moved
		if err != nil {
			return difference{}, err
		}
		maps.Copy(renamed, ours)
		ours = renamed
	}
	var commits [3]string
	for i, side := range []files{base, ours, theirs} {
		tree, err := r.tree(ctx, "", side)
		if err != nil {
			return difference{}, err
		}
		if commits[i], err = commit(ctx, r.scratch.With(nobody...), tree, commits[0], fmt.Sprint(i)); err != nil {
			return difference{}, err
		}
	}
	merged, err := r.scratch.Fields(ctx, "merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", commits[1], commits[2])
	if err != nil && len(merged) > 0 { // the tree, then the conflicts
		conflicts := merged[1:]
		for i, name := range conflicts { // git renames a file that meets a folder
			conflicts[i] = strings.TrimSuffix(strings.TrimSuffix(name, "~"+commits[1]), "~"+commits[2])
		}
		return difference{}, &PathsError{"the agent's work conflicts with yours", slices.Compact(conflicts),
			"To merge it yourself, add --branch NAME."}
	} else if err != nil {
		return difference{}, fmt.Errorf("cannot merge, which takes git 2.38 or later: %w", err)
	}
	return r.diff(ctx, "diff-tree", commits[1], merged[0])
}

// checkWritable refuses a change that the work tree alone cannot express, or that has no room there.
func (r *Repository) checkWritable(change difference, sparse files) error {
	var submodules, hidden []string
	for _, name := range change.after.paths() {
		if after := change.after[name]; after.Mode == modeSubmodule {
			submodules = append(submodules, name)
		} else if !after.exists() && sparse[name].exists() {
			hidden = append(hidden, name)
		}
	}
	if submodules != nil {
		return &PathsError{"the patch sets the commit of a submodule, which only the index can hold", submodules, "Add --branch NAME."}
	}
	if hidden != nil {
		return &PathsError{"the agent deleted files that your sparse checkout leaves out", hidden, "Add their folders with git sparse-checkout add."}
	}
	obstacles, err := r.inTheWay(change)
	if obstacles != nil {
		return &PathsError{"the agent's work conflicts with files of yours that are in its way", obstacles, "Move them, or add --branch NAME."}
	}
	return err
}

// likely gives each path the version that it first had.
func (h *history) likely() files {
	first := maps.Clone(h.start)
	for _, p := range h.patches {
		for name, v := range p.after {
			first[name] = cmp.Or(first[name], v)
		}
	}
	return first
}
