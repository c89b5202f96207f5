package workspace

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/ambassy/ambassy/acpbridge/internal/workspace/git"
)

// In a repository with Git LFS, a commit holds a pointer and the work tree the content. A patch goes from the
// pointer, which is what `git apply` sees of the owner's file, to the content, which the owner does not have yet.
// Pointers are worked out here, so that git runs no filter.
const (
	pointerStart    = "version https://git-lfs.github.com/spec/v1\n"
	maxPointerBytes = 1024
)

func pointerTo(content io.Reader) (string, error) {
	sum := sha256.New()
	size, err := io.Copy(sum, content)
	return fmt.Sprintf("%soid sha256:%x\nsize %d\n", pointerStart, sum.Sum(nil), size), err
}

// pointedSizes returns the sizes of the contents for which some of these blobs stand.
func pointedSizes(ctx context.Context, baseline git.Baseline, blobs map[string]int64) (map[int64]bool, error) {
	small := slices.DeleteFunc(slices.Collect(maps.Keys(blobs)), func(id string) bool { return blobs[id] > maxPointerBytes })
	contents, err := baseline.Read(ctx, small, int64(len(small))*maxPointerBytes)
	sizes := map[int64]bool{}
	for _, content := range contents {
		var size int64
		if _, err := fmt.Sscanf(string(content), pointerStart+"oid %s\nsize %d", new(string), &size); err == nil {
			sizes[size] = true
		}
	}
	return sizes, err
}

// pointerID returns the id that a file's pointer has as a blob, or "".
func (s *survey) pointerID(name string, size int64) string {
	file, err := open(s.root, name, modeFile)
	if err != nil {
		return ""
	}
	defer file.Close()
	pointer, err := pointerTo(io.LimitReader(file, size))
	if err != nil {
		return ""
	}
	return formatOf(s.start).sum([]byte(pointer))
}

// usePointers puts pointers in the place of the stored files that belong to Git LFS, and returns them.
func (st *state) usePointers(ctx context.Context, baseline git.Baseline, files []git.File, inLFS map[string]bool, limit int64) (pointers []string, err error) {
	belongs := func(file git.File) bool { return inLFS[file.Path] && file.Mode != modeSymlink }
	var ids []string
	for _, file := range files {
		if belongs(file) {
			ids = append(ids, file.ID)
		}
	}
	contents, err := baseline.Read(ctx, ids, limit)
	if err != nil {
		return nil, err
	}
	for i, file := range files {
		content := contents[file.ID]
		if !belongs(file) || len(content) == 0 || len(content) <= maxPointerBytes && bytes.HasPrefix(content, []byte(pointerStart)) {
			continue
		}
		pointer, _ := pointerTo(bytes.NewReader(content))
		st.contents[file.Path], pointers = file, append(pointers, pointer)
		files[i].ID = formatOf(st.start).sum([]byte(pointer))
	}
	return pointers, nil
}

// withContents returns the state as the target of a patch from base: each pointer that base lacks gives way to its content.
func (st *state) withContents(ctx context.Context, baseline git.Baseline, base string) (string, error) {
	if len(st.contents) == 0 {
		return st.Commit, nil
	}
	differences, err := baseline.Differences(ctx, base, st.Commit)
	if err != nil {
		return "", err
	}
	var files []git.File
	for _, d := range differences {
		if file, ok := st.contents[d.New.Path]; ok && d.New.ID != d.Old.ID {
			files = append(files, file)
		}
	}
	return baseline.Commit(ctx, st.Commit, files)
}
