package git

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// maxApplied is how many of the latest patches the owner's files are compared with.
const maxApplied = 20

// Merge is the agent's work on top of the owner's newer work.
type Merge struct {
	Conflicts []string // if there are any, the rest is empty
	// Reworked are files in which the owner has applied a patch and then changed its lines. The owner's lines win.
	Reworked []string

	ForAgent map[string]File // how the result differs from the agent's files
	ForOwner map[string]File // and from the owner's
}

// Merge merges two commits that both grew from start. Reported are the agent's earlier states, oldest first.
func (b Baseline) Merge(ctx context.Context, start, agent, owner string, reported []string) (*Merge, error) {
	m := &Merge{}
	applied, err := b.applied(ctx, start, owner, reported[max(0, len(reported)-maxApplied):])
	if err != nil {
		return nil, err
	}
	var files []File
	for _, name := range slices.Sorted(maps.Keys(applied)) {
		if files = append(files, applied[name].File); applied[name].reworked {
			m.Reworked = append(m.Reworked, name)
		}
	}
	base, err := b.Commit(ctx, start, files)
	if err != nil {
		return nil, err
	}
	tree, conflicts, err := b.objects().merge(ctx, base, agent, owner)
	if err != nil || conflicts != nil {
		return &Merge{Conflicts: conflicts}, err
	}
	if m.ForAgent, err = b.changedFiles(ctx, agent, tree); err != nil {
		return nil, err
	}
	m.ForOwner, err = b.changedFiles(ctx, owner, tree)
	return m, err
}

// appliedFile is a version of the agent's that the owner has taken.
type appliedFile struct {
	File
	distance int // in lines, from the owner's version
	reworked bool
}

// applied finds the files to which the owner has applied a patch. Their merge begins at that version: from the
// starting point, whatever either side has since done to the same lines would be a conflict, or be undone.
func (b Baseline) applied(ctx context.Context, start, owner string, reported []string) (map[string]appliedFile, error) {
	found := map[string]appliedFile{}
	for _, state := range reported {
		changed, err := b.changedFiles(ctx, start, state)
		if err != nil {
			return nil, err
		}
		tree, conflicts, err := b.objects().merge(ctx, start, state, owner)
		if err != nil {
			return nil, err
		}
		lacking, err := b.changedFiles(ctx, owner, tree)
		if err != nil {
			return nil, err
		}
		written, err := b.countLines(ctx, start, state)
		if err != nil {
			return nil, err
		}
		since, err := b.countLines(ctx, state, owner)
		if err != nil {
			return nil, err
		}
		owners, err := b.changedFiles(ctx, state, owner)
		if err != nil {
			return nil, err
		}
		// Where the owner has moved a file, or put a folder in its place, git takes the agent's change to another name.
		moved := slices.ContainsFunc(slices.AppendSeq(slices.Clone(conflicts), maps.Keys(lacking)), func(name string) bool {
			_, agents := changed[name]
			return !agents
		})
		for name, file := range changed {
			if moved && cmp.Or(owners[name], file).ID == "" {
				continue
			}
			_, lacks := lacking[name]
			_, conflict := slices.BinarySearch(conflicts, name)
			// Where the two disagree, the owner must have most of the lines that the agent wrote.
			if conflict && 2*since[name].deleted >= written[name].added || !conflict && lacks {
				continue
			}
			distance := since[name].added + since[name].deleted
			if best, ok := found[name]; !ok || distance <= best.distance {
				found[name] = appliedFile{file, distance, conflict}
			}
		}
	}
	return found, nil
}

// merge returns the merged tree of three commits or trees, and the sorted paths that conflict.
func (g runner) merge(ctx context.Context, base, ours, theirs string) (tree string, conflicts []string, err error) {
	// Before version 2.40 git takes the base only from the history.
	if base, err = g.commit(ctx, base); err != nil {
		return "", nil, err
	}
	if ours, err = g.commit(ctx, ours, "-p", base); err != nil {
		return "", nil, err
	}
	if theirs, err = g.commit(ctx, theirs, "-p", base); err != nil {
		return "", nil, err
	}
	listing, err := g.run(ctx, "merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", ours, theirs)
	fields := slices.Collect(records(listing))
	switch {
	case len(fields) == 0 || ctx.Err() != nil:
		return "", nil, fmt.Errorf("cannot merge, which takes git 2.38 or later: %w", err)
	case len(fields) > 1:
		for _, name := range fields[1:] { // git renames a file that meets a folder
			conflicts = append(conflicts, strings.TrimSuffix(strings.TrimSuffix(name, "~"+ours), "~"+theirs))
		}
		conflicts = slices.Compact(slices.Sorted(slices.Values(conflicts)))
	case err != nil: // git names no file for a folder that was split in two
		conflicts = []string{"."}
	}
	return fields[0], conflicts, nil
}

// commit stores a commit of a tree, or of another commit's tree.
func (g runner) commit(ctx context.Context, tree string, options ...string) (string, error) {
	g.config = append(slices.Clip(g.config), "user.name=Agent", "user.email=agent@localhost")
	return g.run(ctx, append([]string{"commit-tree", "-m", "Starting point", tree + "^{tree}"}, options...)...)
}

// changedFiles returns the files that differ between two trees, as they are in the second.
func (b Baseline) changedFiles(ctx context.Context, from, to string) (map[string]File, error) {
	all, err := b.Differences(ctx, from, to)
	files := map[string]File{}
	for _, d := range all {
		if d.Old.Mode != folderMode && d.New.Mode != folderMode {
			files[d.New.Path] = d.New
		}
	}
	return files, err
}

type lineCount struct{ added, deleted int }

// countLines has one deleted line for a binary file.
func (b Baseline) countLines(ctx context.Context, from, to string) (map[string]lineCount, error) {
	listing, err := b.objects().run(ctx, "diff-tree", "-r", "-z", "--no-renames", "--numstat", from, to)
	counts := map[string]lineCount{}
	for record := range records(listing) {
		if f := strings.SplitN(record, "\t", 3); len(f) == 3 {
			added, _ := strconv.Atoi(f[0])
			deleted, _ := strconv.Atoi(strings.Replace(f[1], "-", "1", 1))
			counts[f[2]] = lineCount{added, deleted}
		}
	}
	return counts, err
}
