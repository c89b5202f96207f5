package workspace

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// ledger is a bare repository beside a clone, out of the agent's reach. The bridge reads the agent's files
// itself and hands their bytes to git here, so no configuration, hook or attribute of the agent's is consulted.
type ledger struct {
	dir     string
	git     git
	commit  string
	objects objectFormat
	base    snapshot // the files of commit
	tracked pathSet
}

func openLedger(ctx context.Context, dir, commit string) (*ledger, error) {
	l := &ledger{
		dir: dir, git: isolatedGit(dir, "GIT_DIR="+dir), commit: commit, objects: formatOf(commit),
		base: snapshot{}, tracked: pathSet{},
	}
	listing, err := l.git.run(ctx, "ls-tree", "-r", "-l", "-z", commit)
	if err != nil {
		return nil, err
	}
	for _, record := range records(listing) {
		about, name, _ := strings.Cut(record, "\t")
		var e entry
		var kind string
		// A submodule has no size, so three fields are enough.
		if n, _ := fmt.Sscan(about, &e.Mode, &kind, &e.Sum, &e.Size); n < 3 {
			return nil, fmt.Errorf("git ls-tree: unexpected line %q", record)
		}
		l.base[name] = e
		l.tracked.add(name)
	}
	return l, nil
}

// writeTree stores the workspace as a git tree. A path that is left out stays as it was in the starting commit.
func (l *ledger) writeTree(ctx context.Context, root *os.Root, now snapshot, limits limits) (string, omissions, error) {
	var omitted omissions
	var blobs bytes.Buffer
	tree := make(snapshot, len(now))
	leftOut := map[string]bool{}
	room := limits.total
	for _, name := range slices.Sorted(maps.Keys(now)) {
		var content []byte
		e := now[name]
		switch {
		case e.LeftOut != "":
		case e.Sum == l.base[name].Sum:
			tree[name] = e
			continue
		case e.Size > room:
			e.LeftOut = overTotal
		default:
			content, e.LeftOut = read(root, name, e.Mode, limits.file)
		}
		if e.LeftOut != "" {
			omitted.add(name, e.LeftOut)
			leftOut[name] = true
			continue
		}
		room -= int64(len(content))
		e.Sum = l.objects.sum(content) // it may have changed since the scan
		tree[name] = e
		fmt.Fprintf(&blobs, "blob\ndata %d\n%s\n", len(content), content)
	}
	for name, e := range l.base {
		for above := name; above != "." && len(leftOut) > 0; above = path.Dir(above) {
			if leftOut[above] {
				tree[name] = e
				break
			}
		}
	}

	if _, err := l.git.pipe(ctx, &blobs, nil, "fast-import", "--quiet"); err != nil {
		return "", omitted, err
	}
	if err := l.stage(ctx, tree, &omitted); err != nil {
		return "", omitted, err
	}
	id, err := l.git.run(ctx, "write-tree")
	return id, omitted, err
}

// stage makes the ledger's index hold exactly tree, less the paths that `git apply` would refuse.
func (l *ledger) stage(ctx context.Context, tree snapshot, omitted *omissions) error {
	for _, name := range []string{"index", "index.lock"} { // a crash can leave the lock behind
		if err := os.Remove(filepath.Join(l.dir, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	var index bytes.Buffer
	for _, name := range slices.Sorted(maps.Keys(tree)) { // in any other order, git takes quadratic time
		fmt.Fprintf(&index, "%s %s\t%s\x00", tree[name].Mode, tree[name].Sum, name)
	}
	warnings, err := l.git.pipe(ctx, &index, nil, "update-index", "-z", "--index-info")
	for line := range strings.Lines(warnings) {
		if name, ok := strings.CutPrefix(strings.TrimSuffix(line, "\n"), "Ignoring path "); ok {
			omitted.add(name, "a name that git refuses")
		}
	}
	return err
}

var errPatchTooLarge = errors.New("the patch is too large")

// diff returns the patch between two trees, and git's one-line summary of it. The summary comes even with
// errPatchTooLarge.
func (l *ledger) diff(ctx context.Context, from, to string, limit int64) (patch []byte, summary string, err error) {
	args := []string{"diff-tree", "-r", "--find-renames", "--no-ext-diff", "--no-textconv"}
	if summary, err = l.git.run(ctx, slices.Concat(args, []string{"--shortstat", from, to})...); err != nil {
		return nil, "", err
	}
	summary = strings.TrimSpace(summary)
	out := &boundedBuffer{limit: limit}
	_, err = l.git.pipe(ctx, nil, out, slices.Concat(args, []string{"--patch", "--binary", from, to})...)
	if out.full {
		return nil, summary, errPatchTooLarge
	}
	return out.data, summary, err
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
