package workspace

import "os"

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
