package git

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// WorkTree is the agent's folder as the work tree of a [Baseline]. Git reads the agent's files, its .gitignore and
// its .gitattributes, but takes all configuration from the baseline. That defines no filter and has no hook, so
// nothing that the agent wrote can run, with a sandbox or without.
type WorkTree struct {
	Baseline Baseline
	Dir      string
	// Wrapper is the command line that runs git in a sandbox. It is nil for an agent that is not confined.
	Wrapper []string
	// Submodules are the folders, each with a slash, that have rules of their own.
	Submodules map[string]bool
}

func (t WorkTree) git(env ...string) runner {
	g := isolated(t.Dir, append([]string{
		"GIT_DIR=" + string(t.Baseline), "GIT_WORK_TREE=" + t.Dir, "GIT_LITERAL_PATHSPECS=1",
		"GIT_ALLOC_LIMIT=1g", // git reads a .gitignore whole, and an empty one of any size costs no disk
	}, env...)...)
	g.wrapper, g.config = t.Wrapper, []string{"core.safecrlf=false", "core.commitGraph=false", "submodule.recurse=false"}
	return g
}

// Run runs git there, with further variables, and returns its output less the last newline.
func (t WorkTree) Run(ctx context.Context, stdin io.Reader, env []string, args ...string) (string, error) {
	out, err := t.git(env...).output(ctx, stdin, maxListing, args...)
	return strings.TrimSuffix(string(out), "\n"), err
}

// Status is how a work tree differs from the starting point.
type Status struct {
	Start         string // the commit
	Changed, Gone []File // as they were at the start
	// A folder ends in a slash. One that is untracked is a repository, which git does not look into.
	Untracked, Ignored []string
}

// Status looks at every file. It keeps the index's times current, so that no unchanged file is read twice.
func (t WorkTree) Status(ctx context.Context) (*Status, error) {
	g := t.git("GIT_OPTIONAL_LOCKS=1")
	g.config = append(g.config, "core.sparseCheckout=true") // a file that was absent counts once it is there
	// To look into a submodule, git would start another git with the agent's configuration.
	listing, err := g.output(ctx, nil, maxListing, "status", "--porcelain=v2", "-z", "--branch", "--no-renames",
		"--untracked-files=all", "--ignored=matching", "--ignore-submodules=all")
	if err != nil {
		return nil, err
	}
	var s Status
	for record := range records(string(listing)) {
		switch kind, rest, _ := strings.Cut(record, " "); kind {
		case "#":
			if id, ok := strings.CutPrefix(rest, "branch.oid "); ok {
				s.Start = id
			}
		case "?":
			s.Untracked = append(s.Untracked, rest)
		case "!":
			s.Ignored = append(s.Ignored, rest)
		default:
			f := strings.SplitN(rest, " ", 8) // status, submodule, three modes, two ids, path
			if kind != "1" || len(f) != 8 {
				return nil, fmt.Errorf("git status: unexpected line %q", record)
			}
			if file := fileOf(f[7], f[2], f[5]); f[4] == absentMode {
				s.Gone = append(s.Gone, file)
			} else {
				s.Changed = append(s.Changed, file)
			}
		}
	}
	return &s, nil
}

// Inside lists what is not ignored in folders that are repositories, as Status would if they were not.
// The id is that of any object.
func (t WorkTree) Inside(ctx context.Context, folders []string, id string) (names []string, err error) {
	for folders := range slices.Chunk(folders, 100) {
		var made []File // git looks into any folder of which the index has a file
		for _, folder := range folders {
			made = append(made, File{folder + rand.Text(), plainMode, id})
		}
		index, err := t.Baseline.draftIndex(ctx, made)
		if err != nil {
			return nil, err
		}
		listing, err := t.Run(ctx, nil, index, append([]string{"ls-files", "-z", "--others", "--exclude-standard", "--"}, folders...)...)
		if err != nil {
			return nil, err
		}
		names = slices.AppendSeq(names, records(listing))
	}
	return names, nil
}

// Known is what one of the agent's repositories says of its files.
type Known struct {
	Files  []string // those that it tracks; of a submodule, also those that its own rules do not ignore
	Sparse []string // those that a sparse checkout keeps absent
	Failed bool     // git could not read the index
}

// Known reads the agent's index in a folder, "" for the top. That is plain data, and names nothing to run.
// A damaged one counts as empty.
func (t WorkTree) Known(ctx context.Context, folder string) (known Known) {
	t = t.in(folder)
	index, args := filepath.Join(t.Dir, ".git", "index"), []string{"ls-files", "-z", "-t", "--cached"}
	if info, err := os.Lstat(index); err != nil || !info.Mode().IsRegular() {
		return known
	}
	if folder != "" {
		args = append(args, "--others", "--exclude-standard")
	}
	listing, err := t.Run(ctx, nil, []string{"GIT_INDEX_FILE=" + index}, args...)
	known.Files, known.Failed = make([]string, 0, strings.Count(listing, "\x00")), err != nil
	for record := range records(listing) {
		if tag, name, _ := strings.Cut(record, " "); tag == "S" {
			known.Sparse = append(known.Sparse, folder+name)
		} else {
			known.Files = append(known.Files, folder+name)
		}
	}
	return known
}
