package launch

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ambassy/ambassy/acpbridge/internal/confine/bwrap"
)

// A cache is a folder in which one of the operator's tools keeps downloads or build
// results. It is never the tool's whole folder, which holds credentials too.
type cache struct {
	path string
	// The tool finds it by a variable, or else by a name in the home folder.
	variable, name string
}

func (e environment) caches() []cache {
	home := e["HOME"]
	cacheHome := cmp.Or(e["XDG_CACHE_HOME"], home+"/.cache")
	goPath, _, _ := strings.Cut(cmp.Or(e.goSetting("GOPATH"), home+"/go"), ":")
	cargo := cmp.Or(e["CARGO_HOME"], home+"/.cargo")
	return []cache{
		// Go's build cache is warm only for modules that are at the same path as before.
		{path: cmp.Or(e.goSetting("GOMODCACHE"), goPath+"/pkg/mod"), variable: "GOMODCACHE"},
		{path: cmp.Or(e.goSetting("GOCACHE"), cacheHome+"/go-build"), variable: "GOCACHE"},
		{path: cmp.Or(e["npm_config_cache"], e["NPM_CONFIG_CACHE"], home+"/.npm") + "/_cacache", name: ".npm/_cacache"},
		{path: cargo + "/registry", name: ".cargo/registry"},
		{path: cargo + "/git", name: ".cargo/git"},
		{path: home + "/.m2/repository", name: ".m2/repository"},
		{path: cmp.Or(e["PIP_CACHE_DIR"], cacheHome+"/pip"), name: ".cache/pip"},
	}
}

// goSetting also knows what `go env -w` has set.
func (e environment) goSetting(name string) string {
	_, rest, _ := strings.Cut("\n"+readText(cmp.Or(e["GOENV"], e.configHome()+"/go/env")), "\n"+name+"=")
	value, _, _ := strings.Cut(rest, "\n")
	return cmp.Or(e[name], value)
}

// loan is copy-on-write where that works.
func (s *Sandbox) loan(ctx context.Context, path, source string) bwrap.Loan {
	l, loan := s.launcher, bwrap.Loan{Path: path, Source: source}
	l.overlayTried.Do(func() {
		l.overlay = !l.seatbelt && bwrap.HasOverlay(context.WithoutCancel(ctx), l.bwrap, s.private)
	})
	if l.overlay {
		loan.Changes = filepath.Join(s.private, changesFolder, fmt.Sprintf("%.8x", sha256.Sum256([]byte(path))))
	}
	return loan
}

// lendCaches lets builds work with no network. The plan's other paths are complete.
func (s *Sandbox) lendCaches(ctx context.Context, plan *bwrap.Plan) (err error) {
	for _, c := range s.launcher.env.caches() {
		found, _ := bwrap.Follow(c.path)
		if found == "" || len(without([]string{found}, s.launcher.cfg.Hide)) == 0 {
			continue
		}
		if len(without([]string{found}, plan.Write)) == 0 { // the operator shares it outright
			err = errors.Join(err, s.useCache(c))
			continue
		}
		// Nothing is mounted in an overlay, whose folders are the agent's to rearrange.
		if others := slices.Concat(plan.Write, plan.Protect); len(without(slices.Clone(others), []string{found})) < len(others) {
			continue
		}
		loan := s.loan(ctx, c.path, c.path)
		if loan.Changes == "" {
			err = errors.Join(err, s.lendReadOnly(plan, c))
			continue
		}
		plan.Lend = append(plan.Lend, loan)
		if c.variable == "GOMODCACHE" {
			plan.Hide = append(plan.Hide, c.path+"/cache/vcs") // whole repositories, with their history
		}
		err = errors.Join(err, s.useCache(c))
	}
	return err
}

func (s *Sandbox) useCache(c cache) error {
	if c.variable == "" {
		return s.linkInHome(c.name, c.path)
	}
	s.env[c.variable] = filepath.Clean(c.path)
	return nil
}

// lendReadOnly lends what a tool can use of a cache that it cannot write.
func (s *Sandbox) lendReadOnly(plan *bwrap.Plan, c cache) error {
	switch {
	case c.variable == "GOMODCACHE":
		proxy := url.URL{Scheme: "file", Path: filepath.Join(c.path, "cache", "download")}
		plan.Read = append(plan.Read, proxy.Path)
		s.env["GOPROXY"] = proxy.String() + "," + cmp.Or(s.env["GOPROXY"], "https://proxy.golang.org,direct")
		return nil
	case c.variable == "GOCACHE":
		return nil
	case c.name == ".m2/repository":
		plan.Read = append(plan.Read, c.path)
		s.env["MAVEN_OPTS"] = strings.TrimSpace(s.env["MAVEN_OPTS"] + " -Dmaven.repo.local.tail=" + c.path)
		return nil
	case s.launcher.cfg.Network.String() != "":
		return nil // the others could not store what they download
	}
	// Each of these tools also writes in folders beside these.
	for _, part := range glob(c.path, "content-v* index-v* cache index db http http-v* wheels") {
		plan.Read = append(plan.Read, part)
		if err := s.linkInHome(filepath.Join(c.name, filepath.Base(part)), part); err != nil {
			return err
		}
	}
	return nil
}

// lendDependencies shows folders of the operator's repository at the same places in its
// clone. From outside they look empty, so no patch can hold them. It returns the
// interpreters that they need.
func (s *Sandbox) lendDependencies(ctx context.Context, plan *bwrap.Plan, repository string, names []string) (programs []string, err error) {
	if len(names) == 0 || s.launcher.seatbelt {
		return nil, nil
	}
	root, err := os.OpenRoot(s.dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	for _, name := range names {
		path, source := filepath.Join(s.dir, name), filepath.Join(repository, name)
		_ = root.Mkdir(name, 0o700) // it is there already, or has no place in this clone
		if !isPlainFolder(path) || !isPlainFolder(source) || hiddenIn(repository, s.launcher.cfg.Hidden(), source) {
			continue
		}
		plan.Lend = append(plan.Lend, s.loan(ctx, path, source))
		// Bundlers cache code with the values of .env in it, and pip.conf may hold a password.
		plan.Hide = append(plan.Hide, glob(source, ".cache .vite pip.conf")...)
		// These links' targets, and not their names in the repository, where nothing is to be shown.
		for _, link := range glob(source, "bin/python*") {
			target, _ := os.Readlink(link)
			programs = append(programs, target)
		}
	}
	// A virtual environment's scripts and editable packages name the repository by its full path.
	plan.Links = map[string]string{repository: s.dir}
	return programs, nil
}

// hiddenIn reports whether path lies in one of those hidden paths that are in the folder.
func hiddenIn(folder string, hidden []string, path string) bool {
	return slices.ContainsFunc(hidden, func(name string) bool {
		found, _ := bwrap.Follow(name)
		return found != "" && bwrap.Within(folder, found) && found != folder && bwrap.Within(found, path)
	})
}

// isPlainFolder reports whether path is a folder that no link leads to.
func isPlainFolder(path string) bool {
	found, _ := bwrap.Follow(path + "/.")
	info, err := os.Lstat(path)
	return err == nil && found == path && info.IsDir()
}
