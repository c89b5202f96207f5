package workspace

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// The search for repositories is bounded, since ACP_REPOS may be a whole home folder.
const (
	maxSearchDepth   = 3
	maxSearchEntries = 5000
	maxNames         = 100
)

// Names lists the repositories in ACP_REPOS by the names of their folders. It prefers those near the top.
func (m *Manager) Names() []string {
	var names []string
	for _, path := range m.search() {
		if name := filepath.Base(path); len(names) < maxNames && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// Paths lists the repositories in ACP_REPOS for the operator, who may know where they are.
func (m *Manager) Paths() []string { return slices.Sorted(slices.Values(m.search())) }

// Locate returns the path for a caller's repo: a path already, or one of [Manager.Names], perhaps with a
// folder after it. Its errors are fit for the caller.
func (m *Manager) Locate(repo string) (string, error) {
	switch {
	case len(m.cfg.Repos) == 0:
		return "", errors.New("this bridge lets no repository be named; its operator can allow some with ACP_REPOS")
	case filepath.IsAbs(repo) || repo == "~" || strings.HasPrefix(repo, "~/"):
		return repo, nil
	}
	name, folder, _ := strings.Cut(filepath.Clean(repo), "/")
	found := slices.DeleteFunc(m.search(), func(path string) bool { return filepath.Base(path) != name })
	switch len(found) {
	case 0:
		return "", fmt.Errorf("%.200q is neither a full path nor the name of a repository that the card lists", repo)
	case 1:
		return filepath.Join(found[0], folder), nil
	}
	return "", fmt.Errorf("%d repositories are named %q; give the full path of one", len(found), name)
}

// search goes level by level. It follows no link, and enters no repository below a folder of ACP_REPOS.
func (m *Manager) search() (repositories []string) {
	level := m.Folders()
	seen, budget := map[string]bool{}, maxSearchEntries
	for depth := 0; len(level) > 0; depth++ {
		var next []string
		for _, folder := range level {
			if seen[folder] {
				continue
			}
			seen[folder] = true
			_, err := os.Lstat(filepath.Join(folder, ".git"))
			if err == nil && m.allowedFolder(folder) != "" {
				repositories = append(repositories, folder)
			}
			if depth == 0 || err != nil && depth < maxSearchDepth {
				next = append(next, subfolders(folder, &budget)...)
			}
		}
		level = next
	}
	return repositories
}

// subfolders takes what it reads from the budget, and at most half of that, so that one large folder leaves some for the rest.
func subfolders(folder string, budget *int) (paths []string) {
	if *budget < 2 {
		return nil
	}
	dir, err := os.OpenFile(folder, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil
	}
	defer dir.Close()
	entries, _ := dir.ReadDir(*budget / 2) // what cannot be read is not listed
	*budget -= len(entries)
	for _, entry := range entries {
		if name := entry.Name(); entry.IsDir() && !strings.HasPrefix(name, ".") && name != "node_modules" {
			paths = append(paths, filepath.Join(folder, name))
		}
	}
	slices.Sort(paths)
	return paths
}
