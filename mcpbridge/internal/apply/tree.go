package apply

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/ambassy/ambassy/mcpbridge/internal/git"
)

// The modes of a git tree, besides those of regular files.
const (
	modeAbsent    = "000000"
	modeSubmodule = "160000"
)

// version is what a path holds. The zero value is no file.
type version struct{ Mode, Blob string }

func (v version) exists() bool  { return v != version{} }
func (v version) regular() bool { return strings.HasPrefix(v.Mode, "100") }

// files is a part of a tree. A path that is known to hold nothing may be in it.
type files map[string]version

func (f files) paths() []string { return slices.Sorted(maps.Keys(f)) }

// difference has the same paths on both sides.
type difference struct{ before, after files }

// diff runs diff-tree or diff-index.
func (r *Repository) diff(ctx context.Context, command string, args ...string) (difference, error) {
	fields, err := r.scratch.Fields(ctx, append([]string{command, "-r", "-z", "--raw", "--no-renames", "--ignore-submodules=none"}, args...)...)
	if err != nil {
		return difference{}, err
	}
	d := difference{files{}, files{}}
	for pair := range slices.Chunk(fields, 2) {
		about, name := strings.Fields(pair[0][1:]), pair[1] // :mode mode blob blob status
		for i, side := range []files{d.before, d.after} {
			if side[name] = (version{}); about[i] != modeAbsent {
				side[name] = version{about[i], about[i+2]}
			}
		}
	}
	return d, nil
}

// index makes the scratch index hold a tree, or nothing for "", with some files laid over it.
func (r *Repository) index(ctx context.Context, tree string, over files) error {
	if err := os.RemoveAll(r.tempPath("index")); err != nil {
		return err
	}
	if tree != "" {
		if _, err := r.scratch.Run(ctx, "read-tree", tree); err != nil {
			return err
		}
	}
	if len(over) == 0 {
		return nil
	}
	var removed, added strings.Builder
	for _, name := range over.paths() {
		if v := over[name]; v.exists() {
			fmt.Fprintf(&added, "%s %s\t%s\x00", v.Mode, v.Blob, name)
		} else if tree != "" {
			fmt.Fprintf(&removed, "0 %s\t%s\x00", tree, name) // mode 0 removes, whatever the id
		}
	}
	_, err := r.scratch.Reading(removed.String()+added.String()).Run(ctx, "update-index", "-z", "--index-info")
	return err
}

// entries lists the index entries that have a tag of `git ls-files -t`, or all of them for "".
func entries(ctx context.Context, g git.Command, tag string) (files, error) {
	lines, err := g.Fields(ctx, "ls-files", "-z", "-t", "--stage")
	found := files{}
	for _, line := range lines {
		if about, name, _ := strings.Cut(line, "\t"); strings.HasPrefix(about, tag) {
			fields := strings.Fields(about) // tag mode blob stage
			found[name] = version{fields[1], fields[2]}
		}
	}
	return found, err
}

// tree stores what index would hold. A partial clone lacks blobs, and need not fetch them for this.
func (r *Repository) tree(ctx context.Context, tree string, over files) (string, error) {
	if err := r.index(ctx, tree, over); err != nil {
		return "", err
	}
	return r.scratch.Line(ctx, "write-tree", "--missing-ok")
}

// nobody signs the commits that exist only for a merge, and those of an owner whom git does not know.
var nobody = []string{
	"GIT_AUTHOR_NAME=mcpbridge", "GIT_AUTHOR_EMAIL=mcpbridge@localhost",
	"GIT_COMMITTER_NAME=mcpbridge", "GIT_COMMITTER_EMAIL=mcpbridge@localhost",
}

// commit stores a commit. Its parent may be "".
func commit(ctx context.Context, g git.Command, tree, parent, message string) (string, error) {
	args := []string{"commit-tree", tree}
	if parent != "" {
		args = append(args, "-p", parent)
	}
	return g.Reading(message+"\n").Line(ctx, args...)
}

// folders yields the folders above a path, innermost first, without the top.
func folders(name string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for dir := path.Dir(name); dir != "." && yield(dir); {
			dir = path.Dir(dir)
		}
	}
}
