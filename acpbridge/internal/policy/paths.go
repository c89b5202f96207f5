package policy

import (
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ambassy/ambassy/shared/sandbox"
)

// gitPaths make git run something. The entries under .git are there because each
// may be a symlink into the tree.
var gitPaths = []string{".git", ".git/hooks", ".git/config"}

// HookPaths lists where hook managers keep, in a work tree, what they make git run.
func HookPaths() []string { return sandbox.HookPaths() }

// checkInside fails unless every path of the request is inside the workspace. It
// returns, for each, what resolve does.
func (r Rules) checkInside(request Request) (resolved [][]string, err error) {
	if request.incomplete {
		return nil, errors.New("the agent announced more than the bridge can keep track of, so the paths are not all known")
	}
	if request.Cwd != "" {
		_, err = r.resolve("", request.Cwd)
	}
	resolved = make([][]string, len(request.Paths))
	for i := 0; err == nil && i < len(resolved); i++ {
		resolved[i], err = r.resolve(request.Cwd, request.Paths[i])
	}
	return resolved, err
}

// checkUnprotected fails if a path, by any of the names to which it was resolved, is that
// of a file that configures an agent or git. With recursive, a folder stands for all that is in it.
func (r Rules) checkUnprotected(paths []string, resolved [][]string, recursive bool) error {
	var names, targets [][]string
	for _, entry := range slices.Concat(gitPaths, HookPaths(), r.Protected) {
		names = append(names, segments(entry))
		// A protected name may be a symlink to an ordinary one.
		if target, err := sandbox.Rel(r.Workspace, entry); err == nil {
			targets = append(targets, segments(target))
		}
	}
	for i, path := range paths {
		if slices.ContainsFunc(resolved[i], func(name string) bool { return protected(segments(name), names, targets, recursive) }) {
			return fmt.Errorf("%s configures an agent or git, or holds files that do", quote(path))
		}
	}
	return nil
}

// protected matches names at any depth, since agents and git read them in
// subfolders too, and targets from the top of the workspace.
func protected(path []string, names, targets [][]string, recursive bool) bool {
	touches := func(path, entry []string) bool {
		shared := min(len(path), len(entry))
		return (recursive || shared == len(entry)) && slices.EqualFunc(path[:shared], entry[:shared], sandbox.SameName)
	}
	for _, name := range names {
		for depth := range path {
			if touches(path[depth:], name) {
				return true
			}
		}
	}
	return slices.ContainsFunc(targets, func(target []string) bool { return touches(path, target) })
}

// resolve returns where in the workspace path may lead, and what it is called on
// the way there. Tools differ in how they read a path, and every reading must
// stay inside.
func (r Rules) resolve(cwd, path string) ([]string, error) {
	var names []string
	for _, reading := range readings(path) {
		if strings.HasPrefix(reading, "~") { // a home folder, to the tools that expand it
			return nil, fmt.Errorf("%s is outside the workspace", quote(path))
		}
		if cwd != "" && !filepath.IsAbs(reading) {
			reading = cwd + "/" + reading // Join would fold "link/.." away
		}
		for _, spelling := range slices.Compact([]string{reading, filepath.Clean(reading)}) {
			name, err := sandbox.Rel(r.Workspace, spelling)
			if errors.Is(err, sandbox.ErrOutside) {
				return nil, fmt.Errorf("%s is outside the workspace", quote(path))
			} else if err != nil {
				return nil, fmt.Errorf("%s cannot be resolved to a path in the workspace", quote(path))
			}
			names = append(names, name)
		}
		if !filepath.IsAbs(reading) {
			reading = filepath.Join(r.Workspace, reading)
		}
		if name, err := filepath.Rel(r.Workspace, reading); err == nil && filepath.IsLocal(name) {
			names = append(names, name)
		}
	}
	return names, nil
}

// readings returns path as written, trimmed, and decoded if it is a file URL.
func readings(path string) []string {
	all := slices.Compact([]string{path, strings.TrimSpace(path)})
	if u, err := url.Parse(all[len(all)-1]); err == nil && u.Scheme == "file" && u.Path != "" {
		all = append(all, u.Path)
	}
	return all
}

func segments(path string) []string {
	if path = filepath.Clean(path); path == "." {
		return nil
	}
	return strings.Split(path, "/")
}
