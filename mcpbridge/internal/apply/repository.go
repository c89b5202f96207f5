// Package apply brings an agent's work into the owner's repository: into the work tree, or onto a new branch.
//
// The work is untrusted, and no patch is ever run against the owner's files. Git applies it to an index in a
// temporary folder (work.go) and merges the outcome with the owner's files there (merge.go). Only a finished
// merge is moved into the work tree (write.go).
package apply

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/ambassy/ambassy/mcpbridge/internal/git"
)

// Repository is one work tree of the owner's.
type Repository struct {
	Top string

	root           *os.Root
	gitDir, prefix string // prefix leads from Top to the folder that was opened
	temp           string
	// owner is git as the owner runs it. scratch reads their objects and configuration too, but keeps
	// its index and its new objects in temp.
	owner, scratch git.Command
	// contents gives the blob with the content for which a Git LFS pointer stands.
	contents map[string]string
}

// Open finds the work tree around a folder. The caller must close it.
func Open(ctx context.Context, dir string) (*Repository, error) {
	var top, gitDir, objects, prefix string
	for answer, question := range map[*string]string{&top: "--show-toplevel", &gitDir: "--absolute-git-dir", &objects: "--git-common-dir", &prefix: "--show-prefix"} {
		var err error
		if *answer, err = (git.Command{Dir: dir}).Line(ctx, "rev-parse", "--path-format=absolute", question); err != nil {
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
	r.owner = git.Command{Dir: top, Env: []string{"GIT_DIR=" + gitDir, "GIT_WORK_TREE=" + top}}
	r.scratch = git.Command{Dir: top, Config: scratchConfig, Env: r.owner.Env}.With(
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
