package checkout

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ambassy/ambassy/mcpbridge/internal/git"
	"github.com/ambassy/ambassy/shared/unpushed"
)

// maxReadBytes makes the refusal of a forgotten data set quick. It is far above what an agent takes, since a
// small change to a large file packs small.
const maxReadBytes = 256 << 20

// Modes, as git writes them.
const (
	absentMode     = "000000"
	plainMode      = "100644"
	executableMode = "100755"
	linkMode       = "120000"
	submoduleMode  = "160000"
)

// entry is one of an index. With absentMode it removes its path.
type entry struct{ mode, id, path string }

// storeUncommitted makes the checkout's trees of what `git status` lists.
func (s *scratch) storeUncommitted(ctx context.Context, c *unpushed.Checkout) error {
	args := []string{"status", "--porcelain=v2", "-z", "--untracked-files=all", "--no-renames", "--ignore-submodules=dirty", "--"}
	for _, path := range s.private {
		args = append(args, ":(exclude,literal)"+path)
	}
	lines, err := s.repository.git.With("GIT_LITERAL_PATHSPECS=0").Fields(ctx, args...)
	if err != nil {
		return err
	}
	var staged, files, intended []entry
	var conflicts [3][]entry
	for _, line := range lines {
		switch kind, rest, _ := strings.Cut(line, " "); {
		case kind == "?" && strings.HasSuffix(rest, "/"):
			c.Nested = append(c.Nested, rest)
		case kind == "?":
			files = append(files, entry{path: rest})
		case kind == "1":
			f := strings.SplitN(rest, " ", 8) // XY sub modeHead modeIndex modeWorkTree idHead idIndex path
			staged, files = append(staged, entry{f[3], f[6], f[7]}), append(files, entry{f[4], f[6], f[7]})
			if f[0][1] == 'A' {
				intended = append(intended, entry{path: f[7]})
			}
		case kind == "u":
			f := strings.SplitN(rest, " ", 10) // XY sub mode1 mode2 mode3 modeWorkTree id1 id2 id3 path
			staged, files = append(staged, entry{absentMode, f[7], f[9]}), append(files, entry{f[5], f[7], f[9]})
			for i := range conflicts {
				conflicts[i] = append(conflicts[i], entry{f[2+i], f[6+i], f[9]})
			}
		}
	}
	if files, err = s.storeFiles(ctx, files); err != nil {
		return err
	}
	onDisk := map[string]entry{}
	for _, file := range files {
		onDisk[file.path] = file
	}
	for i := range intended {
		intended[i] = onDisk[intended[i].path]
	}

	tree := func(start string, entries []entry) (id string) {
		if err == nil && (start != "" || entries != nil) {
			id, err = s.tree(ctx, start, entries)
		}
		return id
	}
	c.Index = tree(cmp.Or(c.Head, "--empty"), staged)
	c.Files, c.Intended = tree(c.Index, files), tree("", intended)
	for i, entries := range conflicts {
		c.Conflicts[i] = tree("", entries)
	}
	return err
}

// storeFiles gives each entry the mode and the content that its file has on disk.
func (s *scratch) storeFiles(ctx context.Context, listed []entry) (files []entry, err error) {
	var toStore []int
	var paths strings.Builder
	var total int64
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\r", `\r`).Replace
	for _, file := range listed {
		source := filepath.Join(s.top, file.path)
		switch info, err := os.Lstat(source); {
		case file.mode == absentMode, file.mode == submoduleMode && strings.Trim(file.id, "0") != "":
		case err != nil && strings.Trim(file.id, "0") != "": // staged, and outside a sparse checkout
		case err != nil, !info.Mode().IsRegular() && info.Mode().Type() != fs.ModeSymlink:
			if file.mode == "" {
				continue
			}
			file.mode = absentMode
		default:
			if total += info.Size(); info.Size() > s.largestBytes {
				s.largest, s.largestBytes = file.path, info.Size()
			}
			file.mode = cmp.Or(file.mode, s.modeOf(info))
			if target, err := os.Readlink(source); err == nil { // git would read the file that the link leads to
				source = filepath.Join(s.temp, fmt.Sprint("link", len(files)))
				if err := os.WriteFile(source, []byte(filepath.ToSlash(target)), 0o600); err != nil {
					return nil, err
				}
			}
			toStore = append(toStore, len(files))
			paths.WriteString(`"` + quote(source) + "\"\n")
		}
		files = append(files, file)
	}
	if total > maxReadBytes {
		return nil, git.ErrTooMuch
	}
	ids, err := s.git.Reading(paths.String()).Run(ctx, "hash-object", "-w", "--no-filters", "--stdin-paths")
	for i, id := range strings.Fields(ids) {
		files[toStore[i]].id = id
	}
	return files, err
}

func (s *scratch) modeOf(info fs.FileInfo) string {
	switch {
	case info.Mode().Type() == fs.ModeSymlink:
		return linkMode
	case info.Mode()&0o100 != 0 && s.is("core.filemode", true):
		return executableMode
	}
	return plainMode
}

// tree stores a tree, or an empty one for "", with the entries laid over it.
func (s *scratch) tree(ctx context.Context, start string, entries []entry) (string, error) {
	var removed, added []string // in this order, since a file may take a folder's place
	for _, e := range entries {
		if record := e.mode + " " + e.id + "\t" + e.path; e.mode == absentMode {
			removed = append(removed, record)
		} else {
			added = append(added, record)
		}
	}
	if _, err := s.git.Run(ctx, "read-tree", "--no-recurse-submodules", cmp.Or(start, "--empty")); err != nil {
		return "", err
	}
	if _, err := s.git.ReadingPaths(slices.Concat(removed, added)).Run(ctx, "update-index", "-z", "--index-info"); err != nil {
		return "", err
	}
	return s.git.Line(ctx, "write-tree", "--missing-ok")
}
