package workspace

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"slices"

	"github.com/ambassy/ambassy/acpbridge/internal/workspace/git"
)

// state is a clone's files at one moment.
type state struct {
	// Commit holds them in the baseline, as git stores files. It is the starting point, or a child of that.
	Commit string
	// LeftOut is the paths that have changed, and that Commit has as they were at the start.
	LeftOut snapshot

	start    string
	contents map[string]git.File // of the Git LFS files whose pointers are new
	// lasting says that the state stands while the stamp does. That is not so if something was passed over,
	// or if a file has been written: a process may have it mapped, and its later writes move no time.
	lasting bool
	stamp   stamp
}

// tree is the clone as git sees it from a sandbox of its own, which needs no adapter. Git may write in the
// baseline there, and not in the clone.
func (w *Workspace) tree() git.WorkTree {
	t := git.WorkTree{Baseline: w.baseline(), Dir: w.Dir}
	if confine := w.manager.cfg.ConfineGit; confine != nil {
		t.Wrapper = confine([]string{w.Dir}, []string{string(t.Baseline)})
	}
	return t
}

// snapshot returns the clone's state. It runs no git if the last one is lasting, and nothing has been written since.
func (w *Workspace) snapshot(ctx context.Context) (*state, error) {
	now := w.stamp()
	if w.stamped != nil && w.stamped.stamp == now {
		return w.stamped, nil
	}
	w.stamped = nil
	settled := w.settled(now) // before git looks, so that a write is seen either by git or by the next stamp
	st, err := w.storeState(ctx)
	if err == nil && settled && st.lasting {
		w.stamped, st.stamp = st, now
	}
	return st, err
}

// stampStart notes that a clone which has just been made is at its starting point.
func (w *Workspace) stampStart() {
	now := w.stamp()
	w.filled = w.fileClock()
	if start, err := w.baseline().Start(); err == nil && w.settled(now) {
		w.stamped = &state{Commit: start, start: start, stamp: now}
	}
}

// storeState stores the clone's files in the baseline, within the limits.
func (w *Workspace) storeState(ctx context.Context) (*state, error) {
	root, err := w.openRoot()
	if err != nil {
		return nil, err
	}
	defer root.Close()
	s, err := w.survey(ctx, root)
	if err != nil {
		return nil, err
	}
	st := &state{start: s.start, LeftOut: snapshot{}, contents: map[string]git.File{}}
	inLFS, err := s.tree.InLFS(ctx, slices.Collect(maps.Values(s.present)))
	if err != nil {
		return nil, err
	}
	earlier, err := s.earlierContent(ctx, len(inLFS) > 0)
	if err != nil {
		return nil, err
	}
	toStore, known := w.choose(s, earlier, inLFS)
	files, err := s.store(ctx, toStore, earlier)
	if err != nil {
		return nil, err
	}
	pointers, err := st.usePointers(ctx, s.tree.Baseline, files, inLFS, 2*w.maxTotalBytes())
	if err != nil {
		return nil, err
	}

	files = slices.DeleteFunc(append(files, known...), func(file git.File) bool { return file == s.present[file.Path] })
	kept := newPathSet(slices.Collect(maps.Keys(s.leftOut)))
	for name := range s.gone {
		if !kept.covers(name) {
			files = append(files, git.File{Path: name})
		}
	}
	for name, reason := range s.leftOut {
		e := entry{LeftOut: reason}
		if info, err := root.Lstat(name); err == nil {
			e.Changed = describe(info).Changed
		}
		st.LeftOut[name] = e
	}
	st.lasting = len(s.present)+len(st.LeftOut) == 0 && !s.indexFailed
	st.Commit, err = s.tree.Baseline.Commit(ctx, s.start, files, pointers...)
	return st, err
}

// earlier describes what the changed and deleted files held at the start. The owner has that, so a file that
// was only touched, moved or made executable comes back however large it is.
type earlier struct {
	blobs        map[string]int64 // their sizes, by id
	sizes        map[int64]bool
	pointedSizes map[int64]bool
}

func (s *survey) earlierContent(ctx context.Context, lfs bool) (e earlier, err error) {
	files := slices.AppendSeq(slices.Collect(maps.Values(s.present)), maps.Values(s.gone))
	files = slices.DeleteFunc(files, func(file git.File) bool { return file.ID == "" || file.Mode == modeSubmodule })
	var ids []string
	for _, file := range files {
		ids = append(ids, file.ID)
	}
	if e.blobs, err = s.tree.Baseline.Sizes(ctx, ids); err != nil {
		return e, err
	}
	e.sizes = map[int64]bool{}
	for _, file := range files {
		if size, ok := e.blobs[file.ID]; ok {
			e.sizes[size] = true
		} else {
			s.leftOut[file.Path] = "a partial clone lacks its earlier content"
		}
	}
	if lfs {
		e.pointedSizes, err = pointedSizes(ctx, s.tree.Baseline, e.blobs)
	}
	return e, err
}

func (e earlier) has(id string) bool {
	_, ok := e.blobs[id]
	return ok
}

// candidate is a file for git to store.
type candidate struct {
	was git.File
	// unlessMoved is why it is left out if its content turns out to be new.
	unlessMoved string
}

// choose holds the changed files to the limits. It returns those for git to store, and those that need no storing.
func (w *Workspace) choose(s *survey, earlier earlier, inLFS map[string]bool) (toStore []candidate, known []git.File) {
	room, skipped := w.maxTotalBytes(), newPathSet(slices.Collect(maps.Keys(s.leftOut)))
	for _, name := range slices.Sorted(maps.Keys(s.present)) {
		info, err := s.root.Lstat(name)
		if skipped.covers(name) || errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			s.leftOut[name] = unreadable
			continue
		}
		e, reason := describe(info), ""
		if inLFS[name] && info.Mode().IsRegular() && earlier.pointedSizes[e.Size] {
			if id := s.pointerID(name, e.Size); earlier.has(id) {
				known = append(known, git.File{Path: name, Mode: e.Mode, ID: id})
				continue
			}
		}
		switch {
		case e.Mode == "":
			reason = notRegular
		case e.Size > w.MaxFileBytes && e.Mode != modeSymlink:
			reason = tooLarge
		case e.Size > room:
			reason = overTotal
		default:
			room -= e.Size
		}
		if reason == "" || e.Mode != "" && earlier.sizes[e.Size] {
			toStore = append(toStore, candidate{s.present[name], reason})
		} else {
			s.leftOut[name] = reason
		}
	}
	return toStore, known
}

func (s *survey) store(ctx context.Context, candidates []candidate, earlier earlier) (files []git.File, err error) {
	var before []git.File
	for _, c := range candidates {
		before = append(before, c.was)
	}
	stored, failed, err := s.tree.Store(ctx, before)
	for _, name := range failed {
		s.leftOut[name] = unreadable
	}
	for _, c := range candidates {
		switch file, ok := stored[c.was.Path]; {
		case ok && (c.unlessMoved == "" || earlier.has(file.ID)):
			files = append(files, file)
		case ok:
			s.leftOut[file.Path] = c.unlessMoved
		case s.leftOut[c.was.Path] == "":
			s.leftOut[c.was.Path] = refusedName
		}
	}
	return files, err
}
