package workspace

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/ambassy/ambassy/acpbridge/internal/workspace/git"
)

var errTooMany = fmt.Errorf("the workspace holds more than %d files: ask the agent to delete those that it does not need", maxEntries)

// survey is the paths of a clone that may differ from its starting point.
type survey struct {
	root *os.Root
	tree git.WorkTree

	start         string
	present, gone map[string]git.File // as they were at the start
	leftOut       map[string]string   // the reasons
	indexFailed   bool                // one of the agent's could not be read
}

// survey asks git what has changed.
func (w *Workspace) survey(ctx context.Context, root *os.Root) (*survey, error) {
	s := &survey{root: root, tree: w.tree(), present: map[string]git.File{}, gone: map[string]git.File{}, leftOut: map[string]string{}}
	if err := s.tree.Baseline.Prepare(ctx); err != nil {
		return nil, err
	}
	top, err := root.Open(".")
	if err != nil {
		return nil, err
	}
	defer top.Close()

	var beside sync.WaitGroup
	var known git.Known
	swept, ignored := &sweep{filled: w.filled, leftOut: s.leftOut}, pathSet{}
	beside.Go(func() {
		swept.folder(ctx, int(top.Fd()), ".", "", 0)
		known = s.tree.Known(ctx, "")
	})
	status, err := s.tree.Status(ctx)
	if err == nil {
		ignored = newPathSet(status.Ignored)
		swept.ignored.Store(&ignored)
	}
	beside.Wait()
	if errors.Is(err, git.ErrTooMuch) {
		return nil, errTooMany
	} else if err != nil {
		return nil, err
	}
	maps.DeleteFunc(s.leftOut, func(name, _ string) bool { return ignored.covers(name) })

	s.start = status.Start
	untracked := status.Untracked
	for _, file := range status.Gone {
		s.gone[file.Path] = file
	}
	for _, file := range status.Changed {
		if info, err := root.Lstat(file.Path); err == nil && info.IsDir() { // a repository has taken its place
			s.gone[file.Path], untracked = file, append(untracked, file.Path+"/")
		} else {
			s.present[file.Path] = file
		}
	}
	// A repository is a submodule unless the agent has made it, or a folder above it.
	made := newPathSet(untracked)
	s.tree.Submodules = map[string]bool{}
	for _, folder := range swept.repositories {
		if name := strings.TrimSuffix(folder, "/"); !made.covers(name) && !ignored.covers(name) {
			s.tree.Submodules[folder] = true
		}
	}
	untracked = append(untracked, s.askIndexes(ctx, known, ignored)...)
	if err := w.checkEmptySubmodules(ctx, s); err != nil {
		return nil, err
	}
	included, err := w.readIncluded()
	if err != nil {
		return nil, err
	}
	return s, s.addUntracked(ctx, untracked, included)
}

// askIndexes returns the ignored files that count all the same, because the agent added them or they are a
// submodule's. What a sparse checkout of the agent's has taken away is no longer gone.
func (s *survey) askIndexes(ctx context.Context, top git.Known, ignored pathSet) (wanted []string) {
	indexes, asked := []git.Known{top}, pathSet{}
	for _, name := range slices.AppendSeq(slices.Collect(maps.Keys(ignored)), maps.Keys(s.gone)) {
		if folder := s.tree.SubmoduleOf(name); folder != "" && !asked[folder] {
			indexes, asked[folder] = append(indexes, s.tree.Known(ctx, folder)), true
		}
	}
	for _, index := range indexes {
		s.indexFailed = s.indexFailed || index.Failed
		for _, name := range index.Sparse {
			delete(s.gone, name)
		}
		for _, name := range index.Files {
			if ignored.covers(name) && fs.ValidPath(strings.ToValidUTF8(name, "?")) {
				wanted = append(wanted, name)
			}
		}
	}
	return wanted
}

// checkEmptySubmodules looks at the folders of those that were not checked out, which git passes over.
func (w *Workspace) checkEmptySubmodules(ctx context.Context, s *survey) (err error) {
	made, recorded := w.readStart()
	folders := made.Lacks.Submodules
	if !recorded {
		folders, err = s.tree.Baseline.Gitlinks(ctx)
	}
	for _, name := range folders {
		if info, err := s.root.Lstat(name); err == nil && info.IsDir() && !isEmpty(s.root, name) {
			s.leftOut[name] = "a submodule that was not checked out"
		}
	}
	return err
}

// addUntracked adds new files. A repository among them counts as plain files, which a patch can carry.
func (s *survey) addUntracked(ctx context.Context, names []string, included map[string]bool) (err error) {
	entered := pathSet{}
	for len(names) > 0 {
		var repositories []string
		for _, name := range names {
			switch {
			case entered[name]:
				s.leftOut[strings.TrimSuffix(name, "/")] = refusedName
			case strings.HasSuffix(name, "/"):
				repositories = append(repositories, name)
			case !included[name]:
				s.present[name] = git.File{Path: name, Mode: s.gone[name].Mode, ID: s.gone[name].ID}
				delete(s.gone, name)
			}
		}
		if len(entered)+len(s.present) > maxEntries {
			return errTooMany
		}
		for _, name := range repositories {
			entered[name] = true
		}
		if names, err = s.tree.Inside(ctx, repositories, s.start); err != nil {
			return err
		}
	}
	return nil
}
