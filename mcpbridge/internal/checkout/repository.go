package checkout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ambassy/ambassy/mcpbridge/internal/git"
	"github.com/ambassy/ambassy/shared/unpushed"
)

// repository is one work tree of the owner's.
type repository struct {
	top, gitDir, commonDir string
	folder                 string   // leads from top to the one that was opened
	private                []string // paths from top that stay as HEAD has them
	config                 map[string]string
	git                    git.Command
}

func open(ctx context.Context, dir string) (*repository, error) {
	r := &repository{config: map[string]string{}}
	// A partial clone would fetch what it lacks.
	r.git = git.Command{Dir: dir, Env: []string{"GIT_OPTIONAL_LOCKS=0", "GIT_NO_LAZY_FETCH=1", "GIT_ALLOW_PROTOCOL=", "GIT_NO_REPLACE_OBJECTS=1"}}
	for answer, question := range map[*string]string{&r.top: "--show-toplevel", &r.gitDir: "--absolute-git-dir", &r.commonDir: "--git-common-dir", &r.folder: "--show-prefix"} {
		text, err := r.git.Line(ctx, "rev-parse", "--path-format=absolute", question)
		if err != nil {
			return nil, fmt.Errorf("%s is not in the work tree of a git repository: %w", dir, err)
		}
		*answer = filepath.FromSlash(text)
	}
	r.git.Dir, r.folder = r.top, strings.TrimSuffix(filepath.ToSlash(r.folder), "/")
	settings, err := r.git.Fields(ctx, "config", "--list", "-z")
	overrides := []string{"core.hooksPath", os.DevNull, "core.fsmonitor", "false"}
	for _, setting := range settings {
		key, value, hasValue := strings.Cut(setting, "\n")
		if r.config[key] = value; !hasValue {
			r.config[key] = "true"
		}
		if strings.HasPrefix(key, "filter.") {
			overrides = append(overrides, key, "")
		}
	}
	// Unlike -c, these take a key that has an equals sign.
	r.git = r.git.With(fmt.Sprint("GIT_CONFIG_COUNT=", len(overrides)/2))
	for i := range len(overrides) / 2 {
		r.git = r.git.With(fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", i, overrides[2*i]), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", i, overrides[2*i+1]))
	}
	return r, err
}

// head resolves a ref, or HEAD for "". Either result is "" if there is none.
func (r *repository) head(ctx context.Context, ref string) (commit, branch string) {
	if commit, _ = r.git.Line(ctx, "rev-parse", "--quiet", "--verify", "--end-of-options", cmp.Or(ref, "HEAD")+"^{commit}"); strings.HasPrefix(commit, "^") {
		return "", ""
	}
	if ref == "" {
		branch, _ = r.git.Line(ctx, "symbolic-ref", "--quiet", "HEAD")
	} else {
		branch, _ = r.git.Line(ctx, "rev-parse", "--quiet", "--verify", "--symbolic-full-name", "--end-of-options", ref)
	}
	if !strings.HasPrefix(branch, "refs/heads/") {
		branch = ""
	}
	return commit, branch
}

// fill completes a checkout that has its head.
func (r *repository) fill(ctx context.Context, c *unpushed.Checkout, remote remote, uncommitted bool, limit int64) error {
	temp, err := os.MkdirTemp("", "mcpbridge-checkout-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(temp)
	s := &scratch{repository: r, temp: temp}
	s.git = r.git.With("GIT_INDEX_FILE="+filepath.Join(temp, "index"), "GIT_OBJECT_DIRECTORY="+temp)
	s.git.Config = []string{"core.splitIndex=false", "core.sparseCheckout=false", "core.looseCompression=0", "core.fsync=none"}
	alternates := filepath.Join(temp, "info", "alternates")
	if err := errors.Join(os.Mkdir(filepath.Dir(alternates), 0o700), os.WriteFile(alternates, []byte(filepath.Join(r.commonDir, "objects")+"\n"), 0o600)); err != nil {
		return err
	}
	if c.Rules = r.rules(ctx); uncommitted {
		c.Operation = r.operation()
		err = s.storeUncommitted(ctx, c)
	}
	if err == nil {
		err = s.pack(ctx, c, remote.name, limit)
	}
	if errors.Is(err, git.ErrTooMuch) {
		return s.tooLarge(remote.name, limit)
	}
	return err
}

// scratch is git with the owner's objects, and with its own index and new objects in temp.
type scratch struct {
	*repository
	git  git.Command
	temp string

	largest      string // of the uncommitted files
	largestBytes int64
}

func (r *repository) rules(ctx context.Context) unpushed.Rules {
	userFile := func(key, name string) string {
		home, _ := os.UserHomeDir()
		path, _ := r.git.Line(ctx, "config", "--type=path", "--default", filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config")), "git", name), key)
		if !filepath.IsAbs(path) {
			path = filepath.Join(r.top, path)
		}
		return readText(path)
	}
	rules := unpushed.Rules{
		EOL:              strings.ToLower(r.config["core.eol"]),
		Exclude:          userFile("core.excludesFile", "ignore") + "\n" + readText(r.commonDir, "info", "exclude"),
		Attributes:       readText(r.commonDir, "info", "attributes"),
		GlobalAttributes: userFile("core.attributesFile", "attributes"),
	}
	if rules.AutoCRLF = strings.ToLower(r.config["core.autocrlf"]); r.is("core.autocrlf", false) {
		rules.AutoCRLF = "true"
	}
	return rules
}

func (r *repository) is(key string, fallback bool) bool {
	value, set := r.config[key]
	return !set && fallback || slices.Contains([]string{"true", "yes", "on", "1"}, strings.ToLower(value))
}

// operation returns the files that say that a merge or the like is in progress.
func (r *repository) operation() map[string]string {
	files := map[string]string{}
	for _, name := range []string{"MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "MERGE_MODE", "MERGE_MSG"} {
		if text := readText(r.gitDir, name); text != "" {
			files[name] = text
		}
	}
	return files
}

// readText returns "" for a file that git would pass over too.
func readText(path ...string) string {
	if info, err := os.Stat(filepath.Join(path...)); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	content, _ := os.ReadFile(filepath.Join(path...))
	return string(content)
}
