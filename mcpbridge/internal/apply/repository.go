// Package apply brings an agent's work into the owner's repository: into the work tree, or onto a new branch.
//
// The work is untrusted, and no patch is ever run against the owner's files. Git applies it to an index in a
// temporary folder (work.go) and merges the outcome with the owner's files there (merge.go). Only a finished
// merge is moved into the work tree (write.go).
package apply

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// gitTimeout bounds one run of git, which may wait for a filter or a promisor remote.
const gitTimeout = 10 * time.Minute

// Repository is one work tree of the owner's.
type Repository struct {
	Top string

	root           *os.Root
	gitDir, prefix string // prefix leads from Top to the folder that was opened
	temp           string
	// owner is git as the owner runs it. scratch reads their objects and configuration too, but keeps
	// its index and its new objects in temp.
	owner, scratch git
	// contents gives the blob with the content for which a Git LFS pointer stands.
	contents map[string]string
}

// Open finds the work tree around a folder. The caller must close it.
func Open(ctx context.Context, dir string) (*Repository, error) {
	var top, gitDir, objects, prefix string
	for answer, question := range map[*string]string{&top: "--show-toplevel", &gitDir: "--absolute-git-dir", &objects: "--git-common-dir", &prefix: "--show-prefix"} {
		var err error
		if *answer, err = (git{dir: dir}).line(ctx, "rev-parse", "--path-format=absolute", question); err != nil {
			return nil, fmt.Errorf("run this in the work tree of the repository that the agent worked on: %w", err)
		}
	}
	root, err := os.OpenRoot(top)
	if err != nil {
		return nil, err
	}
	temp, err := os.MkdirTemp("", "mcpbridge-apply-")
	if err != nil {
		return nil, errors.Join(err, root.Close())
	}
	r := &Repository{Top: top, root: root, gitDir: gitDir, prefix: prefix, temp: temp, contents: map[string]string{}}
	r.owner = git{dir: top, env: []string{"GIT_DIR=" + gitDir, "GIT_WORK_TREE=" + top}}
	r.scratch = git{dir: top, config: scratchConfig, env: r.owner.env}.with(
		"GIT_INDEX_FILE="+r.tempPath("index"), "GIT_OBJECT_DIRECTORY="+r.tempPath("objects"))
	err = os.MkdirAll(r.tempPath("objects/info"), 0o700)
	if err == nil {
		err = os.WriteFile(r.tempPath("objects/info/alternates"), []byte(filepath.Join(objects, "objects")+"\n"), 0o600)
	}
	if err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

// Close removes the temporary folder.
func (r *Repository) Close() error { return errors.Join(r.root.Close(), os.RemoveAll(r.temp)) }

func (r *Repository) tempPath(name string) string { return filepath.Join(r.temp, name) }

// scratchConfig overrides the settings that suit only the owner's own index.
var scratchConfig = []string{
	"core.hooksPath=" + os.DevNull, "core.fsmonitor=false", "core.splitIndex=false", "core.sparseCheckout=false",
	"core.ignoreStat=false", "core.safecrlf=false", "core.protectHFS=true", "core.protectNTFS=true",
	"merge.renames=true", "merge.directoryRenames=false",
}

// git runs git in one folder. Paths go in through standard input, so that none is read as a flag or a pattern.
type git struct {
	dir         string
	config, env []string
	stdin       io.Reader
}

func (g git) with(env ...string) git {
	g.env = slices.Concat(g.env, env)
	return g
}

func (g git) reading(input string) git {
	g.stdin = strings.NewReader(input)
	return g
}

func (g git) readingPaths(paths []string) git {
	var input strings.Builder
	for _, path := range paths {
		input.WriteString(path + "\x00")
	}
	return g.reading(input.String())
}

// run returns git's output, also when git fails.
func (g git) run(ctx context.Context, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, gitTimeout)
	defer cancel()
	var config []string
	for _, setting := range g.config {
		config = append(config, "-c", setting)
	}
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, "git", append(config, args...)...)
	cmd.Dir, cmd.Env = g.dir, slices.Concat(os.Environ(), g.env)
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = g.stdin, &stdout, &stderr, time.Second
	err := cmd.Run()
	if ctx.Err() != nil {
		return "", context.Cause(ctx)
	} else if err != nil {
		err = fmt.Errorf("git %s: %s (%w)", args[0], strings.Join(strings.Fields(stderr.String()), " "), err)
	}
	return stdout.String(), err
}

func (g git) line(ctx context.Context, args ...string) (string, error) {
	output, err := g.run(ctx, args...)
	return strings.TrimSuffix(output, "\n"), err
}

// fields splits the output of a command that was given -z.
func (g git) fields(ctx context.Context, args ...string) ([]string, error) {
	output, err := g.run(ctx, args...)
	return strings.FieldsFunc(output, func(r rune) bool { return r == 0 }), err
}

// succeeds asks a question that git answers with its exit code.
func (g git) succeeds(ctx context.Context, args ...string) bool {
	_, err := g.run(ctx, args...)
	return err == nil
}
