package git

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Baseline is the path of a bare repository beside a clone, out of the agent's reach. The bridge reads the agent's
// files itself and hands their bytes to git here, so no configuration, hook or attribute of the agent's is consulted.
type Baseline string

// File is a path of a tree.
type File struct {
	Path, Mode, ID string
	Size           int64
	Content        []byte // for WriteTree, unless the baseline has it already
}

func (b Baseline) git(env ...string) runner {
	return isolated(string(b), append(env, "GIT_DIR="+string(b))...)
}

// Files lists a commit.
func (b Baseline) Files(ctx context.Context, commit string) (files []File, err error) {
	listing, err := b.git().run(ctx, "ls-tree", "-r", "-l", "-z", commit)
	if err != nil {
		return nil, err
	}
	for record := range records(listing) {
		about, path, _ := strings.Cut(record, "\t")
		file := File{Path: path}
		// A submodule has no size, so three fields are enough.
		if n, _ := fmt.Sscan(about, &file.Mode, new(string), &file.ID, &file.Size); n < 3 {
			return nil, fmt.Errorf("git ls-tree: unexpected line %q", record)
		}
		files = append(files, file)
	}
	return files, nil
}

// WriteTree stores a tree of these files, less the paths that `git apply` would refuse.
func (b Baseline) WriteTree(ctx context.Context, files []File) (tree string, refused []string, err error) {
	// In any other order, git takes quadratic time. Of two files with one path, the later counts.
	slices.SortStableFunc(files, func(a, b File) int { return strings.Compare(a.Path, b.Path) })
	var blobs, index bytes.Buffer
	for _, file := range files {
		if file.Content != nil {
			fmt.Fprintf(&blobs, "blob\ndata %d\n%s\n", len(file.Content), file.Content)
		}
		fmt.Fprintf(&index, "%s %s\t%s\x00", file.Mode, file.ID, file.Path)
	}
	if _, err := b.git().pipe(ctx, &blobs, nil, "fast-import", "--quiet"); err != nil {
		return "", nil, err
	}
	for _, name := range []string{"index", "index.lock"} { // a crash can leave the lock behind
		if err := os.RemoveAll(filepath.Join(string(b), name)); err != nil {
			return "", nil, err
		}
	}
	warnings, err := b.git().pipe(ctx, &index, nil, "update-index", "-z", "--index-info")
	if err != nil {
		return "", nil, err
	}
	for line := range strings.SplitSeq(warnings, "\n") {
		if path, ok := strings.CutPrefix(line, "Ignoring path "); ok {
			refused = append(refused, path)
		}
	}
	tree, err = b.git().run(ctx, "write-tree")
	return tree, refused, err
}

// Patch is the difference between two trees.
type Patch struct {
	Summary string // git's one line; "" for no difference
	Text    []byte
	// Over is the limit that Text would have passed, or 0. Text is then empty: half a patch could apply,
	// and look like the whole.
	Over int64
}

// Diff returns the patch between two trees.
func (b Baseline) Diff(ctx context.Context, from, to string, limit int64) (*Patch, error) {
	args := []string{"diff-tree", "-r", "--find-renames", "--no-ext-diff", "--no-textconv"}
	summary, err := b.git().run(ctx, append(args, "--shortstat", from, to)...)
	if err != nil {
		return nil, err
	}
	summary = strings.TrimSpace(summary)
	out := &boundedBuffer{limit: limit}
	_, err = b.git().pipe(ctx, nil, out, append(args, "--patch", "--binary", from, to)...)
	if out.full {
		return &Patch{Summary: summary, Over: limit}, nil
	}
	return &Patch{Summary: summary, Text: out.data}, err
}

// ListIndex returns the paths in a copy of the agent's index, which is plain data and names nothing to run.
// One that cannot be read, or whose paths pass limit bytes, counts as empty.
func (b Baseline) ListIndex(ctx context.Context, index []byte, limit int64) []string {
	copied, listing := filepath.Join(string(b), "agent-index"), &boundedBuffer{limit: limit}
	if os.WriteFile(copied, index, 0o600) != nil {
		return nil
	}
	if _, err := b.git("GIT_INDEX_FILE="+copied).pipe(ctx, nil, listing, "ls-files", "-z"); err != nil {
		return nil
	}
	return slices.Collect(records(string(listing.data)))
}

type boundedBuffer struct {
	data  []byte
	limit int64
	full  bool
}

func (b *boundedBuffer) Write(p []byte) (int, error) {
	if int64(len(b.data)+len(p)) > b.limit {
		b.full = true
		return 0, io.ErrShortWrite
	}
	b.data = append(b.data, p...)
	return len(p), nil
}
