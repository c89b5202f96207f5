package apply

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ambassy/ambassy/shared/patches"
)

// ValidBranch reports whether git takes a name for that of a new branch.
func (r *Repository) ValidBranch(ctx context.Context, name string) bool {
	return name != "HEAD" && !strings.HasPrefix(name, "-") && r.owner.Succeeds(ctx, "check-ref-format", "refs/heads/"+name)
}

// PlanBranch puts the agent's commits on a new branch, and after them what it left uncommitted.
func (r *Repository) PlanBranch(ctx context.Context, turn Turn, name string) (*Plan, error) {
	p, err := r.load(ctx, turn)
	if err != nil {
		return nil, err
	}
	if err := r.checkRelated(ctx, p, p.after); err != nil {
		return nil, err
	}
	head := p.HeadCommit
	if p.BaseCommit == "" { // the patch names no commit, and was applied to HEAD
		if head, err = r.owner.Line(ctx, "rev-parse", "--verify", "HEAD"); err != nil {
			return nil, err
		}
	}
	agents, err := r.loadCommits(ctx, turn)
	if err != nil {
		return nil, err
	}
	plan := &Plan{Write: func(context.Context) error { return nil }}
	tip, err := r.commitTheRest(ctx, p, head, cmp.Or(agents, head), plan)
	if err != nil {
		return nil, err
	}
	if plan.Empty = tip == head; plan.Empty {
		return plan, nil
	}
	if existing, err := r.owner.Line(ctx, "rev-parse", "--quiet", "--verify", "refs/heads/"+name); err == nil {
		if r.scratch.Succeeds(ctx, "diff-tree", "--quiet", existing, tip) &&
			(agents == "" || r.scratch.Succeeds(ctx, "merge-base", "--is-ancestor", agents, existing)) {
			return plan, nil
		}
		return nil, fmt.Errorf("the branch %s exists and holds other work; choose another name", name)
	}

	revisions := tip + "\n"
	if head != "" {
		revisions += "^" + head + "\n"
	}
	if err := r.describeBranch(ctx, p, head, tip, revisions, plan); err != nil {
		return nil, err
	}
	plan.Write = func(ctx context.Context) error {
		pack, err := r.scratch.Reading(revisions).Run(ctx, "pack-objects", "--revs", "--local", "--stdout", "--quiet")
		if err != nil {
			return err
		}
		if _, err := r.owner.Reading(pack).Run(ctx, "index-pack", "--stdin", "--fsck-objects"); err != nil {
			return fmt.Errorf("git refuses the agent's commits: %w", err)
		}
		_, err = r.owner.Run(ctx, "update-ref", "-m", "mcpbridge apply", "refs/heads/"+name, tip, "")
		return err
	}
	return plan, nil
}

// loadCommits unpacks the agent's commits and returns the last, or "" if it made none.
func (r *Repository) loadCommits(ctx context.Context, turn Turn) (string, error) {
	artifact := turn.artifact(patches.Commits)
	if artifact == nil {
		return "", nil
	}
	history, _ := patches.Data[patches.History](artifact)
	if history.Withheld != "" {
		return "", fmt.Errorf("the agent did not send its commits: %s; without --branch its files can still be applied", history.Withheld)
	}
	_, pack, _ := bytes.Cut(patches.Content(artifact), []byte("\n\n")) // a bundle is a header and a pack
	if err := r.unpack(ctx, pack); err != nil {
		return "", err
	}
	if !objectID.MatchString(history.TipCommit) {
		return "", errors.New("the agent did not name its last commit")
	}
	return r.scratch.Line(ctx, "rev-parse", "--verify", history.TipCommit+"^{commit}")
}

// commitTheRest adds what the agent's commits lack, and returns the new tip. Where the agent changed a file in
// which the owner had uncommitted work, that work gets a commit of its own first.
func (r *Repository) commitTheRest(ctx context.Context, p *patch, head, tip string, plan *Plan) (string, error) {
	uncommitted, err := r.diffFrom(ctx, head, p.start)
	if err != nil {
		return "", err
	}
	committed, err := r.diffFrom(ctx, head, tip)
	if err != nil {
		return "", err
	}
	owners, rest := files{}, maps.Clone(p.after)
	var inSubmodules []string
	for _, name := range p.after.paths() {
		_, isCommitted := committed.after[name]
		if v, dirty := uncommitted.after[name]; dirty && !isCommitted {
			owners[name] = v
		}
		if slices.ContainsFunc(slices.Collect(folders(name)), func(dir string) bool { return uncommitted.before[dir].Mode == modeSubmodule }) {
			inSubmodules = append(inSubmodules, name)
		}
	}
	if inSubmodules != nil {
		return "", &PathsError{"a branch of this repository cannot hold the changes in its submodules", inSubmodules, "Apply the work without --branch."}
	}
	for name, v := range committed.before {
		_, dirty := uncommitted.after[name]
		_, changed := p.after[name]
		if !dirty && !changed && v.Mode != modeSubmodule { // the agent committed a change, then took it back
			rest[name] = v
		}
		if dirty && v.Mode != modeSubmodule {
			plan.Carried = append(plan.Carried, name)
		}
	}
	plan.Carried = append(plan.Carried, owners.paths()...)
	slices.Sort(plan.Carried)

	author := r.scratch
	if !r.owner.Succeeds(ctx, "var", "GIT_COMMITTER_IDENT") {
		author = author.With(nobody...)
	}
	for _, step := range []struct {
		files   files
		message string
	}{{owners, "Uncommitted work that the agent started from"}, {rest, fmt.Sprintf("Work that the agent left uncommitted\n\nTask %.100q", p.task)}} {
		tree, err := r.tree(ctx, tip, step.files)
		if err != nil {
			return "", err
		}
		if change, err := r.diffFrom(ctx, tip, tree); err != nil {
			return "", err
		} else if len(change.after) == 0 {
			continue
		}
		if tip, err = commit(ctx, author, tree, tip, step.message); err != nil {
			return "", err
		}
	}
	return tip, nil
}

// diffFrom compares two commits or trees. "" is the empty tree.
func (r *Repository) diffFrom(ctx context.Context, from, to string) (difference, error) {
	empty, err := r.scratch.Line(ctx, "hash-object", "-t", "tree", "--stdin")
	if err != nil {
		return difference{}, err
	}
	return r.diff(ctx, "diff-tree", cmp.Or(from, empty), cmp.Or(to, empty))
}

// describeBranch fills in a plan. A protected file counts even if a later commit takes it back, since a rebase
// or a bisection checks out each commit.
func (r *Repository) describeBranch(ctx context.Context, p *patch, head, tip, revisions string, plan *Plan) error {
	change, err := r.diffFrom(ctx, head, tip)
	if err != nil {
		return err
	}
	commits, err := r.scratch.Reading(revisions).Run(ctx, "rev-list", "--stdin")
	if err != nil {
		return err
	}
	touched, err := r.scratch.Reading(commits).Fields(ctx, "diff-tree", "--stdin", "-r", "-z", "-c", "--root", "--no-commit-id", "--name-only")
	if err != nil {
		return err
	}
	plan.Changes, plan.Commits = change.changes(), strings.Count(commits, "\n")
	all := slices.Clone(plan.Changes)
	slices.Sort(touched)
	for _, name := range slices.Compact(touched) {
		if _, listed := change.after[name]; !listed {
			all = append(all, Change{Path: name, Status: patches.Modified})
		}
	}
	plan.Protected, err = r.protected(ctx, all, p.Files)
	return err
}
