package git

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Modes, as git writes them.
const (
	absentMode     = "000000"
	plainMode      = "100644"
	executableMode = "100755"
	linkMode       = "120000"
	submoduleMode  = "160000"
)

// change is a path that `git status` lists.
type change struct {
	path     string
	tracked  bool
	inHead   bool
	staged   []version // what the index has: nothing, one version, or the sides of a conflict
	intended bool      // by `git add --intent-to-add`
	skipped  bool      // outside a sparse checkout
	mode     string    // in the work tree

	size, modified int64
}

// version is an entry of an index.
type version struct {
	mode, id string
	stage    int
}

// status lists the uncommitted work, and apart from it the untracked folders that are repositories of their own.
// It notes the blobs that HEAD has of those paths.
func (o *Origin) status(ctx context.Context, hidden func(path string) bool) (changes []change, nested []string, err error) {
	if !o.hasWorkTree() {
		return nil, nil, nil
	}
	// To look into a submodule, git would run itself there, with that one's configuration.
	lines, err := o.list(ctx, "status", "--porcelain=v2", "-z", "--untracked-files=all", "--no-renames", "--ignore-submodules=dirty")
	if err != nil {
		return nil, nil, err
	}
	o.atHead = map[string]bool{}
	for _, line := range lines {
		c, headID, err := parseChange(line)
		if err != nil {
			return nil, nil, err
		}
		o.atHead[headID] = true
		file := filepath.Join(o.Top, c.path)
		if !isTreePath(c.path) || hidden(file) {
			continue
		}
		switch info, err := os.Lstat(file); {
		case strings.HasSuffix(c.path, "/"):
			nested = append(nested, c.path)
			continue
		case c.mode == absentMode, c.mode == submoduleMode:
		case err != nil || !info.Mode().IsRegular() && info.Mode().Type() != fs.ModeSymlink:
			c.skipped = len(c.staged) == 1 && o.settings.is("core.sparsecheckout", false)
			c.mode = absentMode
		default:
			c.size, c.modified, c.mode = info.Size(), info.ModTime().UnixNano(), o.modeOf(info, c.mode)
		}
		changes = append(changes, c)
	}
	return changes, nested, nil
}

func (v *View) modeOf(info fs.FileInfo, listed string) string {
	switch {
	case info.Mode().Type() == fs.ModeSymlink:
		return linkMode
	case listed == executableMode, info.Mode()&0o100 != 0 && v.settings.is("core.filemode", true):
		return executableMode
	}
	return plainMode
}

// parseChange reads one of these:
//
//	? path
//	1 XY sub modeHead modeIndex modeWorkTree idHead idIndex path
//	u XY sub mode1 mode2 mode3 modeWorkTree id1 id2 id3 path
func parseChange(line string) (c change, headID string, err error) {
	if path, ok := strings.CutPrefix(line, "? "); ok {
		return change{path: path}, "", nil
	}
	if f := strings.SplitN(line, " ", 9); len(f) == 9 && f[0] == "1" {
		c = change{path: f[8], tracked: true, inHead: f[3] != absentMode, intended: strings.HasSuffix(f[1], "A"), mode: f[5]}
		c.staged, headID = []version{{f[4], f[7], 0}}, f[6]
	} else if f := strings.SplitN(line, " ", 11); len(f) == 11 && f[0] == "u" {
		c = change{path: f[10], tracked: true, inHead: f[4] != absentMode, mode: f[6]}
		c.staged = []version{{f[3], f[7], 1}, {f[4], f[8], 2}, {f[5], f[9], 3}}
	} else {
		return c, "", fmt.Errorf("git status: unexpected line %q", line)
	}
	c.staged = slices.DeleteFunc(c.staged, func(v version) bool { return v.mode == absentMode })
	return c, headID, nil
}

// isTreePath is false for what only a forged index or tree holds.
func isTreePath(name string) bool {
	return filepath.IsLocal(name) && !slices.ContainsFunc(strings.Split(name, "/"), func(part string) bool {
		return part == "." || part == ".." || strings.EqualFold(part, ".git")
	})
}
