package git

import (
	"context"
	"path"
	"slices"
	"strings"
)

// IncludeFile names, in the syntax of .gitignore, the ignored files that a clone gets too.
const IncludeFile = ".worktreeinclude"

func (v *View) untracked(ctx context.Context, args ...string) ([]string, error) {
	if !v.hasWorkTree() {
		return nil, nil
	}
	return v.list(ctx, append([]string{"ls-files", "-z", "--others"}, args...)...)
}

// IgnoredFolders lists the folders with one of the names that git ignores whole.
func (v *View) IgnoredFolders(ctx context.Context, names ...string) (folders []string, err error) {
	ignored, err := v.untracked(ctx, "--ignored", "--exclude-standard", "--directory")
	for _, name := range ignored {
		folder, isFolder := strings.CutSuffix(name, "/")
		inner := len(folders) > 0 && strings.HasPrefix(folder, folders[len(folders)-1]+"/")
		if isFolder && !inner && slices.Contains(names, path.Base(folder)) {
			folders = append(folders, folder)
		}
	}
	return folders, err
}

// Included lists the ignored files that [IncludeFile] names.
func (v *View) Included(ctx context.Context) ([]string, error) {
	named, err := v.untracked(ctx, "--ignored", "--exclude-from="+IncludeFile)
	if err != nil {
		return nil, err
	}
	notIgnored, err := v.untracked(ctx, "--exclude-standard")
	slices.Sort(notIgnored)
	return slices.DeleteFunc(named, func(name string) bool {
		_, found := slices.BinarySearch(notIgnored, name)
		return found
	}), err
}
