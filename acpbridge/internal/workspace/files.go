package workspace

import (
	"context"
	"os"
	"slices"
)

// collectFiles compares a scratch workspace with what the caller knows. It returns the changes and what the
// caller then knows, or neither.
func (w *Workspace) collectFiles(ctx context.Context, root *os.Root, last *reported) (*Changes, *reported, error) {
	s := scanner{Workspace: w, before: last.Files, found: make(snapshot, len(last.Files))}
	if err := s.folder(ctx, root, "", 0); err != nil {
		return nil, nil, err
	}
	changed, deleted := s.found.since(s.before)
	// A path also drops out of the snapshot when its folder begins or ceases to be left out.
	deleted = slices.DeleteFunc(deleted, func(name string) bool {
		info, err := root.Lstat(name)
		return err == nil && (!info.IsDir() || s.before[name].Mode == "")
	})
	if len(changed)+len(deleted) == 0 {
		last.Files = s.found // its newer stamps save reading, and are not worth a write
		return nil, nil, nil
	}
	return w.readFiles(root, s.found, changed, deleted), &reported{Files: s.found}, nil
}

// readFiles reads what has changed in a scratch workspace, within the limits.
func (w *Workspace) readFiles(root *os.Root, now snapshot, changed, deleted []string) *Changes {
	changes, room := &Changes{Deleted: deleted}, w.maxTotalBytes()
	for _, name := range vendorLast(changed) {
		var content []byte
		e := now[name]
		switch {
		case e.LeftOut != "":
		case e.Mode == modeSymlink:
			e.LeftOut = "a symlink"
		case len(changes.Files) == MaxFiles:
			e.LeftOut = overCount
		case e.Size > room:
			e.LeftOut = overTotal
		default:
			content, e.LeftOut = read(root, name, e.Mode, min(w.MaxFileBytes, room))
		}
		if e.LeftOut != "" {
			changes.LeftOut = append(changes.LeftOut, Omission{name, e.LeftOut})
			continue
		}
		room -= int64(len(content))
		changes.Files = append(changes.Files, File{name, content})
	}
	return changes
}
