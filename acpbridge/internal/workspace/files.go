package workspace

import (
	"context"
	"os"
	"path"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

// scratchFilter leaves out the folders that tools fill, which nobody wants back.
type scratchFilter struct{}

func (scratchFilter) enter(*os.Root, string) error { return nil }

func (scratchFilter) judge(_ context.Context, name string, isDir bool) (bool, string, error) {
	if !isDir {
		return false, "", nil
	}
	switch path.Base(name) {
	case "node_modules", "bower_components", "vendor", ".venv", "venv", "site-packages", ".tox", ".gradle", ".terraform":
		return false, "a dependency folder", nil
	case "__pycache__", ".mypy_cache", ".pytest_cache", ".ruff_cache", ".cache":
		return false, "a cache folder", nil
	case ".git", ".hg", ".svn":
		return false, "version control data", nil
	}
	return false, "", nil
}

// collectFiles also returns the state to record, or nil if last still holds.
func (w *Workspace) collectFiles(ctx context.Context, root *os.Root, last *reported) (Output, *reported, error) {
	s := scanner{filter: scratchFilter{}, objects: formatOf(""), maxFileBytes: w.manager.limits.file, before: last.Files}
	now, err := s.scan(ctx, root)
	if err != nil {
		return Output{}, nil, err
	}
	changed, deleted := now.since(last.Files)
	if len(changed)+len(deleted) == 0 {
		last.Files = now
		return Output{}, nil, nil
	}
	artifact := filesArtifact(root, now, changed, deleted, w.manager.limits)
	return Output{Artifacts: []*a2a.Artifact{artifact}}, &reported{Files: now}, nil
}

// filesArtifact has one part for each file, then a data part if anything was deleted or left out.
func filesArtifact(root *os.Root, now snapshot, changed, deleted []string, limits limits) *a2a.Artifact {
	artifact := &a2a.Artifact{ID: a2a.NewArtifactID(), Name: "files"}
	var omitted omissions
	room := limits.total
	for _, name := range changed {
		var content []byte
		e := now[name]
		switch {
		case e.LeftOut != "":
		case e.Mode == modeSymlink:
			e.LeftOut = "a symlink"
		case len(artifact.Parts) == maxFiles:
			e.LeftOut = overCount
		case e.Size > room:
			e.LeftOut = overTotal
		default:
			content, e.LeftOut = read(root, name, e.Mode, min(limits.file, room))
		}
		if e.LeftOut != "" {
			omitted.add(name, e.LeftOut)
			continue
		}
		room -= int64(len(content))
		artifact.Parts = append(artifact.Parts, &a2a.Part{
			Content: a2a.Raw(content), Filename: printable(name), MediaType: mediaType(name, content),
		})
	}

	artifact.Description = plural(len(artifact.Parts), "file") + " made or changed"
	notes := map[string]any{}
	omitted.addTo(notes)
	if omitted.count > 0 {
		artifact.Description += ", " + plural(omitted.count, "path") + " left out"
	}
	if len(deleted) > 0 {
		var names []any
		for _, name := range deleted[:min(len(deleted), maxListed)] {
			names = append(names, printable(name))
		}
		notes["deleted"], notes["deletedCount"] = names, float64(len(deleted))
		artifact.Description += ", " + plural(len(deleted), "path") + " deleted"
	}
	if len(notes) > 0 {
		artifact.Parts = append(artifact.Parts, dataPart(notes))
	}
	return artifact
}
