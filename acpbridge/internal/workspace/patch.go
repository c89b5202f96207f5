package workspace

import (
	"context"
	"maps"
	"os"
	"path"
	"slices"

	"github.com/ambassy/ambassy/acpbridge/internal/workspace/git"
)

// makePatches stores a clone as a tree, and compares that with its starting commit and with lastTree, if any.
func (w *Workspace) makePatches(ctx context.Context, root *os.Root, now snapshot, lastTree string) (*Changes, string, error) {
	files, leftOut := w.readTree(root, now)
	tree, refused, err := w.baseline().WriteTree(ctx, files)
	if err != nil {
		return nil, "", err
	}
	for _, name := range refused {
		leftOut = append(leftOut, Omission{name, "a name that git refuses"})
	}
	changes, limit := &Changes{LeftOut: leftOut}, 2*w.maxTotalBytes() // a patch holds what was removed as well
	if changes.Patch, err = w.baseline().Diff(ctx, w.Source.Commit, tree, limit); err == nil && lastTree != "" {
		changes.TurnPatch, err = w.baseline().Diff(ctx, lastTree, tree, limit)
	}
	return changes, tree, err
}

func (w *Workspace) loadBase(ctx context.Context) error {
	if w.base != nil {
		return nil
	}
	files, err := w.baseline().Files(ctx, w.Source.Commit)
	if err != nil {
		return err
	}
	if w.included, err = w.readIncluded(); err != nil {
		return err
	}
	w.base, w.tracked = snapshot{}, pathSet{}
	for _, file := range files {
		w.base[file.Path] = entry{Mode: file.Mode, Sum: file.ID, Size: file.Size}
		w.tracked.add(file.Path)
	}
	return nil
}

// readTree reads what differs from the starting commit. A path that is left out stays as it was there.
func (w *Workspace) readTree(root *os.Root, now snapshot) (files []git.File, omitted []Omission) {
	leftOut, room := map[string]bool{}, w.maxTotalBytes()
	for _, name := range slices.Sorted(maps.Keys(now)) {
		var content []byte
		e := now[name]
		switch {
		case e.LeftOut != "", e.Sum == w.base[name].Sum:
		case e.Size > room:
			e.LeftOut = overTotal
		default:
			content, e.LeftOut = read(root, name, e.Mode, w.MaxFileBytes)
			e.Sum = formatOf(w.Source.Commit).sum(content) // it may have changed since the scan
		}
		if e.LeftOut != "" {
			omitted, leftOut[name] = append(omitted, Omission{name, e.LeftOut}), true
			continue
		}
		room -= int64(len(content))
		files = append(files, git.File{Path: name, Mode: e.Mode, ID: e.Sum, Content: content})
	}
	for name, e := range w.base {
		for above := name; above != "." && len(leftOut) > 0; above = path.Dir(above) {
			if leftOut[above] {
				files = append(files, git.File{Path: name, Mode: e.Mode, ID: e.Sum})
				break
			}
		}
	}
	return files, omitted
}
