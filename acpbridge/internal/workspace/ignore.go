package workspace

import (
	"context"
	"os"
	"path"
	"strings"

	"github.com/ambassy/ambassy/acpbridge/internal/workspace/git"
)

const (
	maxIgnoreBytes = 1 << 20
	maxIndexBytes  = 64 << 20
	maxStagedPath  = maxFolderPath + 256 // no scan finds a longer one
)

// cloneFilter lets a scan take in what `git add --all` would.
type cloneFilter struct {
	workspace *Workspace
	root      *os.Root
	ignorer   *git.Ignorer
	staged    pathSet // nil until needed
}

// enter is called for each folder, before ignores is called for what it holds.
func (f *cloneFilter) enter(dir *os.Root, name string) error {
	if rules, leftOut := read(dir, ".gitignore", modeFile, maxIgnoreBytes); leftOut == "" {
		return f.ignorer.AddRules(name, rules)
	}
	return nil
}

func (f *cloneFilter) ignores(ctx context.Context, name string, isDir bool) (bool, error) {
	// Passing over .git at every depth turns a nested repository into plain files, which a patch can carry.
	if strings.EqualFold(path.Base(name), ".git") {
		return true, nil
	}
	if f.workspace.tracked[name] {
		return false, nil
	}
	if ignored, err := f.ignorer.Ignored(ctx, name, isDir); !ignored || err != nil {
		return false, err
	}
	if f.staged == nil {
		f.staged = f.readIndex(ctx)
	}
	return !f.staged[name], nil
}

// readIndex finds the ignored files that the agent added on purpose.
func (f *cloneFilter) readIndex(ctx context.Context) pathSet {
	staged := pathSet{}
	index, leftOut := read(f.root, ".git/index", modeFile, maxIndexBytes)
	if leftOut != "" {
		return staged
	}
	for _, name := range f.workspace.baseline().ListIndex(ctx, index, maxIndexBytes) {
		// The agent chose these names, and each costs an entry for every folder above it.
		if len(name) <= maxStagedPath && len(staged) < maxEntries+2*len(f.workspace.base) {
			staged.add(name)
		}
	}
	return staged
}

// pathSet holds files and the folders above them.
type pathSet map[string]bool

func (s pathSet) add(name string) {
	for ; name != "." && !s[name]; name = path.Dir(name) {
		s[name] = true
	}
}
