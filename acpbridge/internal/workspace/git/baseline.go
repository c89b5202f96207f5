package git

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// Baseline is the path of a bare repository beside a clone, out of the agent's reach. Its HEAD and its index are
// the starting point. It takes in the agent's files through a [WorkTree], and makes the patches.
type Baseline string

// File is a path of a tree. With no ID, the path is absent.
type File struct{ Path, Mode, ID string }

// maxListing bounds the names that one command returns.
const maxListing = 256 << 20

func (b Baseline) git(env ...string) runner {
	return isolated(string(b), append(env, "GIT_DIR="+string(b))...)
}

// objects is for commands that have no use for the index, and would read it all the same.
func (b Baseline) objects() runner { return b.git("GIT_INDEX_FILE=" + b.path("no-index")) }

func (b Baseline) path(name string) string { return filepath.Join(string(b), name) }

// Exists reports whether the baseline still has a starting point and objects.
func (b Baseline) Exists() bool { return exists(b.path("HEAD")) && exists(b.path("objects")) }

// Start returns the starting point of a baseline that [Origin.Clone] has just made.
func (b Baseline) Start() (string, error) {
	head, err := os.ReadFile(b.path("HEAD"))
	return strings.TrimSpace(string(head)), err
}

// Prepare sees to it that the index holds the starting point, and that no crash has left it locked.
func (b Baseline) Prepare(ctx context.Context) error {
	stale := []string{"index.lock"}
	if _, err := os.Lstat(b.path("skeleton")); err == nil { // stored baselines with this folder have other files in their index
		stale = append(stale, "index", "agent-index", "skeleton")
	}
	for _, name := range stale {
		if err := os.RemoveAll(b.path(name)); err != nil {
			return err
		}
	}
	_, err := os.Lstat(b.path("index"))
	if errors.Is(err, fs.ErrNotExist) {
		_, err = b.git().run(ctx, "read-tree", "HEAD")
	}
	return err
}

// Gitlinks lists the starting point's submodules that are not checked out.
func (b Baseline) Gitlinks(ctx context.Context) (paths []string, err error) {
	listing, err := b.objects().run(ctx, "ls-tree", "-r", "-d", "-z", "HEAD")
	for record := range records(listing) {
		about, path, _ := strings.Cut(record, "\t")
		if strings.HasPrefix(about, submoduleMode) {
			paths = append(paths, path)
		}
	}
	return paths, err
}

// Sizes returns the size of each of the objects that the baseline has.
func (b Baseline) Sizes(ctx context.Context, ids []string) (map[string]int64, error) {
	sizes := map[string]int64{}
	if len(ids) == 0 {
		return sizes, nil
	}
	listing, err := b.objects().output(ctx, bytes.NewReader(lineByLine(ids)), maxListing, "cat-file", "--batch-check=%(objectname) %(objectsize)")
	for line := range strings.Lines(string(listing)) {
		id, text, _ := strings.Cut(strings.TrimSpace(line), " ")
		if size, err := strconv.ParseInt(text, 10, 64); err == nil { // or else "missing"
			sizes[id] = size
		}
	}
	return sizes, err
}

// Read returns the content of objects, by id.
func (b Baseline) Read(ctx context.Context, ids []string, limit int64) (map[string][]byte, error) {
	return b.objects().read(ctx, ids, limit)
}

func (g runner) read(ctx context.Context, ids []string, limit int64) (map[string][]byte, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	rest, err := g.output(ctx, bytes.NewReader(lineByLine(ids)), limit+32*int64(len(ids)), "cat-file", "--batch=%(objectsize)")
	if err != nil {
		return nil, err
	}
	contents := map[string][]byte{}
	for _, id := range ids {
		header, body, _ := bytes.Cut(rest, []byte("\n"))
		size, err := strconv.Atoi(string(header))
		if err != nil || size < 0 || size >= len(body) {
			return nil, fmt.Errorf("git cat-file: cannot read %s", id)
		}
		contents[id], rest = body[:size], body[size+1:]
	}
	return contents, nil
}

// Commit stores blobs, and then parent with these files changed. The same input gives the same commit. Its cost
// grows with the changes and not with the tree, as that of write-tree would.
func (b Baseline) Commit(ctx context.Context, parent string, files []File, blobs ...string) (string, error) {
	if len(files) == 0 {
		return parent, nil
	}
	var stream, puts bytes.Buffer
	for _, blob := range blobs {
		fmt.Fprintf(&stream, "blob\ndata %d\n%s\n", len(blob), blob)
	}
	fmt.Fprintf(&stream, "commit refs/work\nmark :1\ncommitter Agent <agent@localhost> 0 +0000\ndata 0\nfrom %s\n", parent)
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace
	for _, file := range files {
		if file.ID == "" { // these go first, since a file may take a folder's place
			fmt.Fprintf(&stream, "D \"%s\"\n", quote(file.Path))
		} else {
			fmt.Fprintf(&puts, "M %s %s \"%s\"\n", file.Mode, file.ID, quote(file.Path))
		}
	}
	fmt.Fprintf(&stream, "%s\nget-mark :1\nreset refs/work\n", &puts) // no ref is kept, so none can be left locked
	id, err := b.objects().output(ctx, &stream, maxListing, "fast-import", "--quiet")
	return strings.TrimSpace(string(id)), err
}

// AsCommit returns id if it is a commit. Of a tree it makes one.
func (b Baseline) AsCommit(ctx context.Context, id string) (string, error) {
	if kind, err := b.objects().run(ctx, "cat-file", "-t", id); err != nil || kind == "commit" {
		return id, err
	}
	return b.objects().commit(ctx, id, "-p", "HEAD")
}
