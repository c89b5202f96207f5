package workspace

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/acpbridge/internal/workspace/git"
	"github.com/ambassy/ambassy/shared/giturl"
	"github.com/ambassy/ambassy/shared/sandbox"
)

// Resolve checks ACP_CWD and ACP_REPO, and returns the source that they name. Its errors name the setting at fault.
func Resolve(ctx context.Context, cwd, repo string) (domain.Source, error) {
	switch {
	case cwd != "" && repo != "":
		return domain.Source{}, errors.New("ACP_REPO and ACP_CWD are both set: unset one, to work either in a clone or in the folder itself")
	case cwd != "":
		path, err := realPath(cwd)
		if err != nil {
			return domain.Source{}, fmt.Errorf("ACP_CWD: %w", err)
		}
		return domain.Source{Kind: domain.Shared, Path: path}, nil
	case repo != "":
		path, err := realPath(repo)
		if err == nil {
			err = checkTop(ctx, path)
		}
		if err != nil {
			return domain.Source{}, fmt.Errorf("ACP_REPO: %w", err)
		}
		return domain.Source{Kind: domain.Clone, Path: path}, nil
	}
	return domain.Source{Kind: domain.Scratch}, nil
}

func checkTop(ctx context.Context, path string) error {
	r, err := git.Find(path, path)
	if errors.Is(err, git.ErrNoRepository) {
		if outer, err := git.Find(path, "/"); err == nil {
			return fmt.Errorf("%s is inside a repository: name its top folder, %s", path, outer.Top)
		}
		return fmt.Errorf("%s is not a git repository; for a plain folder use ACP_CWD", path)
	}
	if err == nil {
		_, err = r.Head(ctx, "")
	}
	return err
}

// Choose returns the source that a caller's options name. Its errors name the option at fault, and are fit for the caller.
func (m *Manager) Choose(ctx context.Context, repo, ref string) (domain.Source, error) {
	ref = strings.TrimSpace(ref)
	switch {
	case repo == "" && ref == "":
		return m.cfg.Source, nil
	case repo == "" && (m.cfg.Source.Kind != domain.Clone || m.allowedFolder(m.cfg.Source.Path) == ""):
		// ACP_REPO alone offers its HEAD, and no other branch.
		return domain.Source{}, errors.New("ref: it needs a repository that ACP_REPOS allows; name one in repo")
	case repo == "":
		repo = m.cfg.Source.Path
	}
	r, folder, err := m.findAllowed(git.ExpandHome(repo))
	if err == nil {
		_, err = r.Head(ctx, "")
	}
	if err != nil {
		return domain.Source{}, fmt.Errorf("repo: %w", err)
	}
	if ref != "" {
		if _, err := r.Head(ctx, ref); err != nil {
			return domain.Source{}, fmt.Errorf("ref: %w", err)
		}
	}
	return domain.Source{Kind: domain.Clone, Path: r.Top, WorkTree: ref == "", Ref: ref, Folder: folder}, nil
}

// Allows says why a conversation may not go on with a source that its caller once chose.
func (m *Manager) Allows(source domain.Source) error {
	allowed := !source.Named()
	if source.URL != "" {
		_, err := m.allowedURL(source.URL)
		allowed = err == nil
	} else if !allowed {
		allowed = m.allowedFolder(source.Path) != ""
	}
	if !allowed {
		return errors.New("repo: ACP_REPOS no longer allows this conversation's repository")
	}
	return nil
}

// findAllowed returns the repository that holds path, and the folder of path within it.
func (m *Manager) findAllowed(path string) (r *git.Repository, folder string, err error) {
	if !filepath.IsAbs(path) {
		return nil, "", fmt.Errorf("%q is not the full path of a folder on the bridge's machine", path)
	}
	// This comes first, so that a caller does not learn what exists elsewhere.
	if m.allowedFolder(path) == "" {
		return nil, "", fmt.Errorf("%q is not in a folder that ACP_REPOS allows", path)
	}
	resolved, err := filepath.EvalSymlinks(path)
	if err != nil {
		return nil, "", fmt.Errorf("%q does not exist, or the bridge may not read it", path)
	}
	if info, err := os.Stat(resolved); err == nil && !info.IsDir() {
		resolved = filepath.Dir(resolved)
	}
	if r, err = git.Find(resolved, m.allowedFolder(resolved)); errors.Is(err, git.ErrNoRepository) {
		return nil, "", fmt.Errorf("%q is not in a git repository whose top folder ACP_REPOS allows", path)
	} else if err != nil {
		return nil, "", err
	}
	if folder, err = filepath.Rel(r.Top, resolved); folder == "." || strings.HasPrefix(folder+"/", ".git/") {
		folder = ""
	}
	return r, folder, errors.Join(err, m.checkAllowed(r))
}

// allowedFolder returns the outermost folder of ACP_REPOS that holds path, or "". A hidden path is in none.
func (m *Manager) allowedFolder(path string) (outermost string) {
	if slices.ContainsFunc(m.cfg.Hidden, func(hidden string) bool { return sandbox.Contains(hidden, path) }) {
		return ""
	}
	for _, folder := range m.Folders() {
		if sandbox.Contains(folder, path) && (outermost == "" || len(folder) < len(outermost)) {
			outermost = folder
		}
	}
	return outermost
}

// Folders lists those of ACP_REPOS that exist, free of symlinks.
func (m *Manager) Folders() (folders []string) {
	for _, entry := range m.cfg.Repos {
		if folder, err := realPath(entry); err == nil && !giturl.Is(entry) {
			folders = append(folders, folder)
		}
	}
	return folders
}

// checkAllowed refuses a repository that would bring in the data of one that is not allowed.
func (m *Manager) checkAllowed(r *git.Repository) error {
	if slices.ContainsFunc(r.Folders(), func(folder string) bool { return m.allowedFolder(folder) == "" }) {
		return fmt.Errorf("%s keeps its git data in another repository or folder, which ACP_REPOS does not allow", r.Top)
	}
	return nil
}

// repository finds a clone's repository again. What the operator has stopped allowing is no longer read.
// The function that it returns judges the submodules.
func (m *Manager) repository(source domain.Source) (*git.Repository, func(*git.Repository) error, error) {
	if source.Path == m.cfg.Source.Path && !source.WorkTree && source.Ref == "" {
		r, err := git.Find(source.Path, source.Path)
		if err != nil {
			return nil, nil, fmt.Errorf("%s: %w", source.Path, err)
		}
		own := r.Folders()
		return r, func(sub *git.Repository) error {
			if slices.ContainsFunc(sub.Folders(), func(folder string) bool { return !inAny(own, folder) }) {
				return m.checkAllowed(sub)
			}
			return nil
		}, nil
	}
	r, _, err := m.findAllowed(source.Path)
	if err == nil && r.Top != source.Path {
		err = fmt.Errorf("%s is no longer the top of a repository", source.Path)
	}
	return r, m.checkAllowed, err
}

func inAny(folders []string, path string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return sandbox.Contains(folder, path) })
}

// hiddenIn returns a test for the hidden paths that lie in a repository. It takes paths whose folders are no symlinks.
func (m *Manager) hiddenIn(repository string) func(path string) bool {
	var hidden []string
	for _, path := range m.cfg.Hidden {
		if rel, err := sandbox.Rel(repository, path); err == nil && rel != "." {
			hidden = append(hidden, filepath.Join(repository, rel)+"/")
		}
	}
	return func(path string) bool {
		return slices.ContainsFunc(hidden, func(hidden string) bool { return strings.HasPrefix(path+"/", hidden) })
	}
}

func realPath(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}
