package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/gofrs/flock"
)

const fetchTimeout = 30 * time.Minute

// advertisement is what a server says that it has.
type advertisement struct {
	url           string   // as that server spells it
	refs          []string // the branches and tags, sorted, each as id, tab and name
	defaultBranch string
}

// Fetch brings the mirror up to date with its server. If it is so already, that costs one request and no lock.
// The error is a [FetchError] if the fault lies with the server or the way to it.
func (m *Mirror) Fetch(ctx context.Context) error {
	ctx, cancel := context.WithTimeoutCause(ctx, fetchTimeout, FetchError(fmt.Sprintf("it took more than %v", fetchTimeout)))
	defer cancel()
	// Some servers want .git at the end, and some refuse it.
	offered, err := m.ask(ctx, m.url+".git")
	if errors.Is(err, errNotFound) || errors.Is(err, errRedirected) {
		offered, err = m.ask(ctx, m.url)
	}
	if err != nil || m.matches(ctx, offered) {
		return err
	}

	if err := os.MkdirAll(m.dir, 0o700); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(m.dir, "lock"))
	if _, err := lock.TryLockContext(ctx, lockPoll); err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	defer lock.Close()
	if m.matches(ctx, offered) { // whoever had the lock has done the work
		return nil
	}
	if err := m.prepare(offered); err != nil {
		return err
	}
	if _, err := m.contact(ctx, "fetch", "--quiet", "--prune", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head", "--update-shallow",
		"--", offered.url, "+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"); err != nil {
		return err
	}
	if _, err := m.query(ctx, "symbolic-ref", "HEAD", offered.defaultBranch); err != nil || len(offered.refs) == 0 && !m.Fetched() {
		return err // an empty repository has not shown the format of its ids
	}
	return appendFile(filepath.Join(m.dir, "whole"), nil)
}

func (m *Mirror) ask(ctx context.Context, url string) (advertisement, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, queryTimeout, FetchError("the server gave no answer in a minute"))
	defer cancel()
	listing, err := m.contact(ctx, "ls-remote", "--symref", "--", url, "HEAD", "refs/heads/*", "refs/tags/*")
	a := advertisement{url: url, defaultBranch: "refs/heads/main"}
	for line := range strings.SplitSeq(listing, "\n") {
		switch value, name, _ := strings.Cut(line, "\t"); {
		case name == "HEAD" && strings.HasPrefix(value, "ref: refs/heads/"):
			a.defaultBranch = strings.TrimPrefix(value, "ref: ")
		case strings.HasPrefix(value, "ref: "), strings.HasSuffix(name, "^{}"):
		case strings.HasPrefix(name, "refs/heads/"), strings.HasPrefix(name, "refs/tags/"):
			a.refs = append(a.refs, line)
		}
	}
	slices.Sort(a.refs)
	return a, err
}

func (m *Mirror) matches(ctx context.Context, offered advertisement) bool {
	if !m.Fetched() {
		return false
	}
	refs, err := m.query(ctx, "for-each-ref", "--sort=refname", "--sort=objectname", "--format=%(objectname)%09%(refname)")
	branch, _ := m.query(ctx, "symbolic-ref", "HEAD")
	return err == nil && refs == strings.Join(offered.refs, "\n") && branch == offered.defaultBranch
}

// prepare makes the repository, or clears away what a fetch that was killed has left in it.
func (m *Mirror) prepare(offered advertisement) error {
	if !m.Fetched() {
		var s settings
		if len(offered.refs) > 0 && strings.IndexByte(offered.refs[0], '\t') == 64 {
			s.values = map[string]string{"extensions.objectformat": "sha256"}
		}
		return errors.Join(os.RemoveAll(m.gitDir), s.initialize(m.gitDir, Head{Branch: "refs/heads/main"}), configure(m.gitDir, "core.bare", "true"))
	}
	return filepath.WalkDir(m.gitDir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		inObjects := strings.HasPrefix(path, m.gitDir+"/objects/")
		if strings.HasSuffix(path, ".lock") || inObjects && (strings.HasPrefix(entry.Name(), "tmp_") || strings.HasSuffix(path, ".keep")) {
			return os.Remove(path)
		}
		return nil
	})
}

// gitUntilInputCloses runs git, and kills it with all its children if standard input closes first, as it does when the bridge is
// killed. Otherwise a fetch could go on without the lock.
const gitUntilInputCloses = `exec 3<&0 </dev/null
(read -r _ <&3; kill -9 0) >/dev/null 2>&1 &
git "$@" 3<&-; status=$?
kill $!; wait; exit $status`

// contact runs a command that talks to the server, with the operator's configuration and credentials.
func (m *Mirror) contact(ctx context.Context, args ...string) (string, error) {
	g := runner{dir: filepath.Dir(m.dir), wrapper: []string{"sh", "-c", gitUntilInputCloses, "git"}}
	g.config = []string{"http.followRedirects=false", "credential.interactive=false", "http.lowSpeedLimit=1", "http.lowSpeedTime=120",
		"gc.auto=6700", "gc.autoDetach=false", "maintenance.autoDetach=false"}
	g.env = append(slices.DeleteFunc(slices.Clone(m.environ), redirectsGit), "GIT_DIR="+m.gitDir, "LC_ALL=C", "GIT_ALLOW_PROTOCOL=https:http:ssh",
		"GIT_TERMINAL_PROMPT=0", "GIT_ASKPASS=", "SSH_ASKPASS_REQUIRE=never", "GCM_INTERACTIVE=never")
	cmd := g.command(ctx, args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // ssh then has no terminal to ask on
	stdout, stderr := &boundedBuffer{limit: maxListing}, &warnings{}
	cmd.Stdout, cmd.Stderr = stdout, stderr
	if _, err := cmd.StdinPipe(); err != nil {
		return "", err
	}
	if err := cmd.Run(); err != nil && (cmd.ProcessState == nil || !cmd.ProcessState.Success()) {
		return "", cmp.Or(context.Cause(ctx), causeOf(string(*stderr)))
	}
	return string(stdout.data), nil
}

// redirectsGit is true of a variable that would have git write in another repository.
func redirectsGit(variable string) bool {
	name, _, _ := strings.Cut(variable, "=")
	return slices.Contains([]string{"GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_SHALLOW_FILE", "GIT_NAMESPACE"}, name)
}

// FetchError says why a fetch failed. It never has git's own words, since those may quote a credential.
type FetchError string

func (e FetchError) Error() string { return string(e) }

const (
	errNotFound   FetchError = "the server has no such repository, or hides it from the bridge"
	errRedirected FetchError = "the server redirects it, which the bridge does not follow; if the repository has moved, use its new URL"
)

func causeOf(stderr string) error {
	stderr = strings.ToLower(stderr)
	for _, row := range []struct {
		signs string
		cause FetchError
	}{
		{"git: not found|git: command not found", "git is not on the bridge's PATH"},
		{"no space left|quota exceeded", "the bridge's disk is full"},
		{"returned error: 30", errRedirected},
		{"could not read username|could not read password", "the server wants a login, and the bridge's git has no credential for it"},
		{"authentication failed|permission denied (|returned error: 403", "the server refuses the bridge's credential"},
		{"host key", "the bridge's ssh does not know the server's host key"},
		{"certificate", "the bridge does not trust the server's certificate"},
		{"not found|could not be found|does not exist|does not appear to be|is this a git repository", errNotFound},
		{"could not resolve|connect|timed out|too slow", "the bridge cannot reach the server"},
	} {
		if slices.ContainsFunc(strings.Split(row.signs, "|"), func(sign string) bool { return strings.Contains(stderr, sign) }) {
			return row.cause
		}
	}
	return FetchError("git failed; the operator can see why with `git ls-remote` of that URL, as the bridge's user")
}
