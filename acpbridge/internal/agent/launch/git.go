package launch

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ambassy/ambassy/acpbridge/internal/agent/profile"
	"github.com/ambassy/ambassy/acpbridge/internal/policy"
	"github.com/ambassy/ambassy/shared/sandbox"
)

const (
	// commonDir would send git to another folder for its configuration and hooks.
	commonDir = "commondir"
	// worktreeConfig is read only by a repository that says so, as a sparse checkout does.
	worktreeConfig = "config.worktree"

	maxGitConfigs = 64
)

// gitSetting matches the settings that lead git to further files. It ignores sections
// and conditions, since a path too many only gets protected.
var gitSetting = lazyRegexp(`(?im)(?:^|\])[ \t]*(hooksPath|path|worktreeConfig)\b[ \t]*=?[ \t]*(?:"([^"\r\n]*)|([^#;\r\n]*))`)

// gitPaths lists the paths in dir from which the operator's git would take hooks or
// settings. Git itself is not asked: an agent can make it disown the repository.
func gitPaths(dir, home string, globalConfigs []string) []string {
	top := dir
	for !present(filepath.Join(top, ".git")) {
		if top == filepath.Dir(top) {
			return nil
		}
		top = filepath.Dir(top)
	}
	git := filepath.Join(top, ".git")
	own, common := gitFolders(git)
	configs, hookFolders, perWorktree := readGitConfigs(top, home, append([]string{filepath.Join(common, "config"), filepath.Join(own, worktreeConfig)}, globalConfigs...))

	var always []string
	hookFolders = append(hookFolders, filepath.Join(common, "hooks"))
	ifPresent := slices.Concat(configs, hookFolders)
	if info, err := os.Lstat(git); err == nil && info.IsDir() && top == dir {
		always = []string{filepath.Join(git, "hooks"), filepath.Join(git, commonDir)}
		if perWorktree {
			always = append(always, filepath.Join(git, worktreeConfig))
		}
		ifPresent = append(ifPresent, filepath.Join(git, "modules"), filepath.Join(git, "worktrees"))
	} else if top == dir {
		always = []string{git}
	}
	for _, name := range policy.HookPaths() {
		ifPresent = append(ifPresent, filepath.Join(dir, name))
	}
	// A hook is often a link to a script in the work tree.
	for _, hooks := range hookFolders {
		entries, _ := os.ReadDir(hooks)
		for _, entry := range entries {
			if entry.Type() == os.ModeSymlink {
				ifPresent = append(ifPresent, filepath.Join(hooks, entry.Name()))
			}
		}
	}
	return append(always, slices.DeleteFunc(ifPresent, func(path string) bool {
		rel, err := sandbox.Rel(dir, path)
		return err != nil || rel == "." || !present(path)
	})...)
}

// gitFolders follows a .git that is a file, as in a linked worktree or a submodule, to
// the work tree's own git folder and the one that all work trees share.
func gitFolders(git string) (own, common string) {
	own = git
	if name, ok := strings.CutPrefix(readText(git), "gitdir: "); ok {
		own = joinUnlessAbsolute(filepath.Dir(git), name)
	}
	return own, joinUnlessAbsolute(own, readText(filepath.Join(own, commonDir)))
}

// readGitConfigs adds to files those that they include. It also returns each
// core.hooksPath, and whether work trees have settings of their own.
func readGitConfigs(top, home string, files []string) (_, hooks []string, perWorktree bool) {
	for i := 0; i < len(files) && i < maxGitConfigs; i++ {
		file := files[i]
		for _, match := range gitSetting().FindAllStringSubmatch(readText(file), maxGitConfigs) {
			value := match[2] + strings.TrimSpace(match[3])
			if rest, ok := strings.CutPrefix(value, "~/"); ok {
				value = filepath.Join(home, rest)
			}
			switch strings.ToLower(match[1]) {
			case "worktreeconfig":
				perWorktree = true
			case "hookspath":
				hooks = append(hooks, joinUnlessAbsolute(top, value))
			default:
				if included := joinUnlessAbsolute(filepath.Dir(file), value); value != "" && !slices.Contains(files, included) {
					files = append(files, included)
				}
			}
		}
	}
	return files, hooks, perWorktree
}

// readText returns the start of a regular file, trimmed, or nothing.
func readText(file string) string {
	data, _ := profile.ReadStart(os.OpenFile, file, 96<<10)
	return strings.TrimSpace(string(data))
}

func joinUnlessAbsolute(dir, name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(dir, name)
}

func present(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
