package workspace

import (
	"context"
	"os"
)

// toolFolder says why a scratch workspace leaves out a folder of this name, which tools fill and nobody wants back.
func toolFolder(name string) string {
	switch name {
	case "node_modules", "bower_components", "vendor", ".venv", "venv", "site-packages", ".tox", ".gradle", ".terraform":
		return "a dependency folder"
	case "__pycache__", ".mypy_cache", ".pytest_cache", ".ruff_cache", ".cache":
		return "a cache folder"
	case ".git", ".hg", ".svn":
		return "version control data"
	}
	return ""
}

// collectFiles compares a scratch workspace with what the caller knows. It returns the changes and what the
// caller then knows, or neither.
func (w *Workspace) collectFiles(ctx context.Context, root *os.Root, last *reported) (*Changes, *reported, error) {
	s := scanner{Workspace: w, before: last.Files, found: make(snapshot, len(last.Files))}
	if err := s.folder(ctx, root, "", 0); err != nil {
		return nil, nil, err
	}
	changed, deleted := s.found.since(s.before)
	if len(changed)+len(deleted) == 0 {
		last.Files = s.found // its newer stamps save reading, and are not worth a write
		return nil, nil, nil
	}
	return w.readFiles(root, s.found, changed, deleted), &reported{Files: s.found}, nil
}

// readFiles reads what has changed in a scratch workspace, within the limits.
func (w *Workspace) readFiles(root *os.Root, now snapshot, changed, deleted []string) *Changes {
	changes, room := &Changes{Deleted: deleted}, w.maxTotalBytes()
	for _, name := range changed {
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
