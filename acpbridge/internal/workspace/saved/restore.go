package saved

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// indexName is the file in which a folder remembers its last save.
const indexName = "saved"

// Remember lets a later [Folder.Current] find out cheaply that the folder is still the last save.
func (f *Folder) Remember() error {
	return os.WriteFile(filepath.Join(f.Dir, indexName), encode(f.last), 0o600)
}

// Current reports whether the folder holds exactly this save, which is then its last. It fetches nothing.
func (f *Folder) Current(ctx context.Context, root string) bool {
	f.last = index{}
	if data, err := os.ReadFile(filepath.Join(f.Dir, indexName)); err == nil && decode(data, &f.last) == nil && f.last.Root == root {
		if now, _, err := f.scan(ctx, f.last.packer(nil)); err == nil && now.Root == root {
			f.last = now
			return true
		}
	}
	f.last = index{}
	return false
}

// Follow makes a save the last one, without fetching its files. The next save then sends only what differs.
func (f *Folder) Follow(ctx context.Context, pointer string) error {
	c, err := parseChunk(pointer)
	if err != nil {
		return err
	}
	top := root{Packs: map[string]int{}}
	if err := f.read(ctx, []chunk{c}, func(_ int, data []byte) error { return decode(data, &top) }); err != nil {
		return err
	} else if top.Version != version {
		return fmt.Errorf("it was saved in format %d, and this acpbridge knows only %d; upgrade acpbridge", top.Version, version)
	}
	x := index{Pages: make([]page, len(top.Pages)), Packs: top.Packs, Stamps: map[string]stamp{}}
	x.setRoot(c)
	err = f.read(ctx, top.Pages, func(i int, data []byte) error {
		x.Pages[i].Chunk = top.Pages[i]
		return decode(data, &x.Pages[i].Entries)
	})
	if err == nil {
		f.last = x
	}
	return err
}

// Restore makes Dir, which must not exist. It works in draft, an empty folder beside it, and renames that once it is whole.
func (f *Folder) Restore(ctx context.Context, pointer, draft string) error {
	if err := f.Follow(ctx, pointer); err != nil {
		return err
	}
	dir, err := os.OpenRoot(draft)
	if err != nil {
		return err
	}
	defer dir.Close()
	entries := slices.Collect(f.last.entries)
	if err := f.fill(ctx, dir, entries); err != nil {
		return err
	}
	// Links come after all content, so nothing is written through one.
	for _, e := range entries {
		if e.Mode == fs.ModeSymlink {
			err = dir.Symlink(e.Target, e.Path)
		} else if e.Target != "" {
			err = dir.Link(e.Target, e.Path)
		}
		if err != nil {
			return err
		}
	}
	// A folder comes after what is in it, which changes its time and may need its rights.
	for _, e := range slices.Backward(entries) {
		if e.Target == "" {
			if err := errors.Join(context.Cause(ctx), f.finish(dir, e)); err != nil {
				return err
			}
		}
	}
	return os.Rename(draft, f.Dir)
}

// fill makes the folders, and writes the files' content.
func (f *Folder) fill(ctx context.Context, dir *os.Root, entries []*entry) error {
	type place struct {
		path string
		at   int64
	}
	var chunks []chunk
	var places []place
	for _, e := range entries {
		var err error
		if e.Mode.IsDir() {
			err = dir.Mkdir(e.Path, 0o700)
		} else if e.Target == "" && len(e.Pieces) == 0 {
			err = dir.WriteFile(e.Path, nil, 0o600)
		}
		if err != nil {
			return err
		}
		for _, piece := range e.Pieces {
			chunks, places = append(chunks, piece.Chunk), append(places, place{e.Path, piece.At})
		}
	}
	return f.read(ctx, chunks, func(i int, data []byte) error {
		file, err := dir.OpenFile(places[i].path, os.O_WRONLY|os.O_CREATE, 0o600)
		if err != nil {
			return err
		}
		_, err = file.WriteAt(data, places[i].at)
		return errors.Join(err, file.Close())
	})
}

// finish gives a file or a folder its size, time and rights.
func (f *Folder) finish(dir *os.Root, e *entry) error {
	flag := os.O_WRONLY
	if e.Mode.IsDir() {
		flag = os.O_RDONLY
	}
	file, err := dir.OpenFile(e.Path, flag, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	if e.Mode.IsRegular() {
		err = file.Truncate(e.Size)
	}
	var stat unix.Stat_t
	err = errors.Join(err, dir.Chtimes(e.Path, time.Time{}, time.Unix(0, e.Modified)), file.Chmod(e.Mode), unix.Fstat(int(file.Fd()), &stat))
	if e.Mode.IsRegular() { // it need not settle, since a write would move its time from the past
		f.last.Stamps[e.Path] = stampOf(&stat)
	}
	return err
}
