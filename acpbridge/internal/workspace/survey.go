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
}

// survey asks git what has changed.
func (w *Workspace) survey(ctx context.Context, root *os.Root) (*survey, error) {
	s := &survey{root: root, tree: w.tree(false), present: map[string]git.File{}, gone: map[string]git.File{}, leftOut: map[string]string{}}
	if err := s.tree.Baseline.Prepare(ctx); err != nil {
		return nil, err
	}
	top, err := root.Open(".")
	if err != nil {
		return nil, err
	}
	defer top.Close()

	var (
		beside   sync.WaitGroup
		links    []git.File
		linksErr error
	)
	swept, ignored := &sweep{leftOut: s.leftOut}, pathSet{}
	beside.Go(func() {
		swept.folder(ctx, int(top.Fd()), ".", "", 0)
		links, linksErr = s.tree.Baseline.Gitlinks(ctx)
	})
	status, err := s.tree.Status(ctx)
	if err == nil {
		ignored = newPathSet(status.Ignored)
		swept.ignored.Store(&ignored)
	}
	beside.Wait()
	if errors.Is(err, git.ErrTooMuch) {
		return nil, errTooMany
	} else if err != nil || linksErr != nil {
		return nil, errors.Join(err, linksErr)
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
	untracked = append(untracked, s.askIndexes(ctx, ignored)...)
	s.checkGitlinks(links)
	included, err := w.readIncluded()
	if err != nil {
		return nil, err
	}
	return s, s.addUntracked(ctx, untracked, included)
}

// askIndexes returns the ignored files that count all the same, because the agent added them or they are a
// submodule's. What a sparse checkout of the agent's has taken away is no longer gone.
func (s *survey) askIndexes(ctx context.Context, ignored pathSet) (wanted []string) {
	concerned := pathSet{} // the folders that hold something ignored or gone
	for _, name := range slices.AppendSeq(slices.Collect(maps.Keys(ignored)), maps.Keys(s.gone)) {
		for concerned[""] = true; strings.Contains(name, "/"); concerned[name+"/"] = true {
			name = name[:strings.LastIndexByte(name, '/')]
		}
	}
	for _, folder := range append(slices.Collect(maps.Keys(s.tree.Submodules)), "") {
		if !concerned[folder] {
			continue
		}
		files, sparse := s.tree.Known(ctx, folder)
		for _, name := range sparse {
			delete(s.gone, name)
		}
		for _, name := range files {
			if fs.ValidPath(strings.ToValidUTF8(name, "?")) && ignored.covers(name) {
				wanted = append(wanted, name)
			}
		}
	}
	return wanted
}

// checkGitlinks looks at the folders of the submodules that are not checked out.
func (s *survey) checkGitlinks(links []git.File) {
	for _, link := range links {
		// A folder that is missing tells nothing: a sparse checkout leaves it out too.
		if info, err := s.root.Lstat(link.Path); err == nil && info.IsDir() && !isEmpty(s.root, link.Path) {
			s.leftOut[link.Path] = "a submodule that was not checked out"
		}
	}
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
