package workspace

import (
	"context"
	"os"
	"path"
	"strings"
)

const (
	maxIgnoreBytes = 1 << 20
	maxIndexBytes  = 64 << 20
	maxStagedPath  = maxFolderPath + 256 // no scan finds a longer one
)

// addRules is called for each folder, before ignores is called for what it holds.
func (s *scanner) addRules(dir *os.Root, name string) error {
	if s.ignorer == nil {
		return nil
	}
	if rules, leftOut := read(dir, ".gitignore", modeFile, maxIgnoreBytes); leftOut == "" {
		return s.ignorer.AddRules(name, rules)
	}
	return nil
}

// ignores lets the scan of a clone take in what `git add --all` would.
func (s *scanner) ignores(ctx context.Context, name string, isDir bool) (bool, error) {
	if s.ignorer == nil || s.tracked[name] {
		return false, nil
	}
	if s.included[name] && !isDir {
		return true, nil
	}
	// Passing over .git at every depth turns a nested repository into plain files, which a patch can carry.
	if strings.EqualFold(path.Base(name), ".git") {
		return true, nil
	}
	if ignored, err := s.ignorer.Ignored(ctx, name, isDir); !ignored || err != nil {
		return false, err
	}
	if s.staged == nil {
		s.staged = s.readIndex(ctx)
	}
	return !s.staged[name], nil
}

// readIndex finds the ignored files that the agent added on purpose.
func (s *scanner) readIndex(ctx context.Context) pathSet {
	staged := pathSet{}
	index, leftOut := read(s.root, ".git/index", modeFile, maxIndexBytes)
	if leftOut != "" {
		return staged
	}
	for _, name := range s.baseline().ListIndex(ctx, index, maxIndexBytes) {
		// The agent chose these names, and each costs an entry for every folder above it.
		if len(name) <= maxStagedPath && len(staged) < maxEntries+2*len(s.base) {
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
