package git

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// SubmoduleOf returns the innermost of the Submodules that holds a path, or "".
func (t WorkTree) SubmoduleOf(path string) string {
	for {
		slash := strings.LastIndexByte(path, '/')
		if folder := path[:slash+1]; slash < 0 || t.Submodules[folder] {
			return folder
		}
		path = path[:slash]
	}
}

// byRepository sorts files by the submodule that they are in, and names them from there.
// Only a submodule's own attributes count in it.
func (t WorkTree) byRepository(files []File) map[string][]File {
	groups := map[string][]File{}
	for _, file := range files {
		folder := t.SubmoduleOf(file.Path)
		file.Path = file.Path[len(folder):]
		groups[folder] = append(groups[folder], file)
	}
	return groups
}

func (t WorkTree) in(folder string) WorkTree {
	t.Dir = filepath.Join(t.Dir, folder)
	return t
}

func pathsOf(files []File) (names []string) {
	for _, file := range files {
		names = append(names, file.Path)
	}
	return names
}

// InLFS says which of the files .gitattributes gives to Git LFS.
func (t WorkTree) InLFS(ctx context.Context, files []File) (map[string]bool, error) {
	found, index := map[string]bool{}, []string{"GIT_INDEX_FILE=" + t.Baseline.path("no-index")}
	for folder, files := range t.byRepository(files) {
		if !t.in(folder).mayHaveAttributes(files) {
			continue
		}
		listing, err := t.in(folder).Run(ctx, nulSeparated(pathsOf(files)), index, "check-attr", "-z", "--stdin", "filter")
		if err != nil {
			return nil, err
		}
		for fields := strings.Split(listing, "\x00"); len(fields) > 3; fields = fields[3:] { // path, attribute, value
			if fields[2] == "lfs" {
				found[folder+fields[0]] = true
			}
		}
	}
	return found, nil
}

// mayHaveAttributes is false if neither the owner's settings nor a file in a folder above these gives attributes.
func (t WorkTree) mayHaveAttributes(files []File) bool {
	root, err := os.OpenRoot(t.Dir + "/") // the slash makes the open fail on a FIFO, rather than wait
	if err != nil {
		return true
	}
	defer root.Close()
	seen := map[string]bool{}
	for _, file := range files {
		for folder := path.Dir(file.Path); !seen[folder]; folder = path.Dir(folder) {
			seen[folder] = true
			if _, err := root.Lstat(path.Join(folder, attributesFile)); !errors.Is(err, fs.ErrNotExist) {
				return true
			}
		}
	}
	return hasAttributes(string(t.Baseline))
}

// Store puts files into the baseline as `git add` would, given what they were at the start: that decides about
// line endings. It returns what they are now, by path. Those that git cannot read are listed apart, and a name
// that it refuses is in neither.
func (t WorkTree) Store(ctx context.Context, files []File) (stored map[string]File, failed []string, err error) {
	stored = map[string]File{}
	for folder, files := range t.byRepository(files) {
		index, err := t.Baseline.draftIndex(ctx, files)
		if err != nil {
			return nil, nil, err
		}
		unread, err := t.in(folder).add(ctx, index, pathsOf(files))
		if err != nil {
			return nil, nil, err
		}
		listing, err := t.Baseline.git(index...).run(ctx, "ls-files", "-z", "--stage")
		if err != nil {
			return nil, nil, err
		}
		for record := range records(listing) {
			about, path, _ := strings.Cut(record, "\t")
			if f := strings.Fields(about); f[0] != submoduleMode { // a file that has just become a repository
				stored[folder+path] = File{folder + path, f[0], f[1]}
			}
		}
		for _, name := range unread {
			delete(stored, folder+name)
			failed = append(failed, folder+name)
		}
	}
	return stored, failed, nil
}

// add halves a list on which git gives up, so that one bad file does not cost the others.
func (t WorkTree) add(ctx context.Context, index, names []string) (failed []string, err error) {
	_, err = t.Run(ctx, nulSeparated(names), index, "update-index", "--add", "--replace", "-z", "--stdin")
	switch {
	case err == nil || ctx.Err() != nil || diskIsFull(err):
		return nil, err
	case len(names) == 1:
		return names, nil
	}
	for half := range slices.Chunk(names, (len(names)+1)/2) {
		more, err := t.add(ctx, index, half)
		if err != nil {
			return nil, err
		}
		failed = append(failed, more...)
	}
	return failed, nil
}

func diskIsFull(err error) bool {
	return slices.ContainsFunc([]string{"No space left", "Out of diskspace", "quota exceeded", "write new index"}, func(words string) bool {
		return strings.Contains(err.Error(), words)
	})
}

// draftIndex makes an index of those files that have an id, and returns the variable that names it.
func (b Baseline) draftIndex(ctx context.Context, files []File) (env []string, err error) {
	path := b.path("draft-index")
	if err := errors.Join(os.RemoveAll(path), os.RemoveAll(path+".lock")); err != nil {
		return nil, err
	}
	var entries []string
	for _, file := range files {
		if file.ID != "" && file.Mode != submoduleMode {
			entries = append(entries, file.Mode+" "+file.ID+"\t"+file.Path)
		}
	}
	env = []string{"GIT_INDEX_FILE=" + path}
	if entries != nil {
		err = b.git(env...).pipe(ctx, nulSeparated(entries), nil, "update-index", "-z", "--index-info")
	}
	return env, err
}
