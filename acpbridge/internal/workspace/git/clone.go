package git

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

const cloneTimeout = 10 * time.Minute

// clone is one repository, the outermost or a submodule, while it is being made.
type clone struct {
	*Origin
	work, gitDir string
	baseline     Baseline
}

// Clone makes a clone in work, and records its starting point in baseline. This is the last time that the bridge
// runs git with the clone's configuration: from here on its .git belongs to the agent.
func (o *Origin) Clone(ctx context.Context, work string, baseline Baseline) error {
	ctx, cancel := context.WithTimeout(ctx, cloneTimeout)
	defer cancel()
	if err := o.checkSize(); err != nil {
		return err
	}
	if err := o.settings.initialize(string(baseline), Head{Branch: "refs/heads/none"}, contentKeys...); err != nil {
		return err
	}
	tree, err := o.clone(ctx, work, baseline, filepath.Join(string(baseline), "index"))
	if err != nil {
		return err
	}
	start := o.head.Commit
	if start == "" || o.Dirty() || len(o.submodules) > 0 {
		if start, err = baseline.objects().commit(ctx, tree); err != nil {
			return err
		}
	}
	return errors.Join(configure(string(baseline), "core.bare", "true"),
		writeFiles(string(baseline), map[string][]byte{"HEAD": []byte(start + "\n"), "known": lineByLine(o.otherHeads())}))
}

// clone returns the tree of all that it has put in work, and leaves the index of that tree in startIndex.
func (o *Origin) clone(ctx context.Context, work string, baseline Baseline, startIndex string) (string, error) {
	c := clone{o, work, filepath.Join(work, ".git"), baseline}
	keys := contentKeys
	// A partial clone has no blobs for the files outside its sparse checkout.
	if o.path == "" && (o.workTree || o.settings.partial()) {
		keys = slices.Concat(keys, sparseKeys)
	}
	if err := o.settings.initialize(c.gitDir, o.head, keys...); err != nil {
		return "", err
	}
	var tree, tags string
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		tags, err = c.copyHistory(ctx) // which only the agent needs
		return err
	})
	group.Go(func() (err error) {
		tree, err = c.copyFiles(ctx, startIndex)
		return err
	})
	if err := group.Wait(); err != nil {
		return "", err
	}
	return tree, c.finish(tags)
}

// copyFiles is all of [Origin.clone] but the history.
func (c clone) copyFiles(ctx context.Context, startIndex string) (tree string, err error) {
	group, together := errgroup.WithContext(ctx)
	group.Go(func() error { return c.checkOut(together) })
	group.Go(func() error { return c.copyCurrentObjects(together) })
	if err := group.Wait(); err != nil {
		return "", err
	}
	for _, step := range []func(context.Context) error{c.fillPointers, c.copyUncommitted} {
		if err := step(ctx); err != nil {
			return "", err
		}
	}
	if err := c.indexWorkTree(ctx, startIndex); err != nil {
		return "", err
	}
	start := c.startGit(startIndex)
	for _, sub := range c.submodules {
		name := strings.TrimPrefix(sub.path, c.path+"/")
		tree, err := c.cloneSubmodule(ctx, sub, name)
		if err != nil {
			return "", fmt.Errorf("the submodule %s: %w", sub.path, err)
		}
		// The starting point has a submodule's files as plain ones, which a patch can carry.
		for _, args := range [][]string{{"update-index", "--force-remove", "--", name}, {"read-tree", "--prefix=" + name + "/", tree}} {
			if _, err := saveIndex(ctx, start, startIndex, nil, args...); err != nil {
				return "", err
			}
		}
	}
	return saveIndex(ctx, start, startIndex, nil, "write-tree", "--missing-ok")
}

func (c clone) cloneSubmodule(ctx context.Context, sub *Origin, name string) (tree string, err error) {
	root, err := os.OpenRoot(c.work)
	if err != nil {
		return "", err
	}
	defer root.Close()
	if err := makeFolder(root, name); err != nil {
		return "", err
	}
	return sub.clone(ctx, filepath.Join(c.work, name), c.baseline, filepath.Join(sub.dir, "start-index"))
}

// git names the common folder, since the sandbox of a spare has already put another there for git that runs outside it.
func (c clone) git(env ...string) runner {
	return isolated(c.work, append(env, "GIT_DIR="+c.gitDir, "GIT_COMMON_DIR="+c.gitDir, "GIT_WORK_TREE="+c.work)...)
}

// startGit hashes files by the clone's rules, and stores them in the baseline.
func (c clone) startGit(index string) runner {
	return c.git("GIT_INDEX_FILE="+index, "GIT_OBJECT_DIRECTORY="+filepath.Join(string(c.baseline), "objects"))
}

// checkOut reads the owner's objects, so it need not wait for the clone's.
// If there is an index of an earlier checkout, the files that are still right stay as they are.
func (c clone) checkOut(ctx context.Context) error {
	if exists(filepath.Join(c.gitDir, "index")) {
		if err := c.removeLFSFiles(ctx); err != nil {
			return err
		}
	}
	args := []string{"read-tree", "--reset", "-u", c.head.Commit}
	if c.head.Commit == "" {
		args = []string{"read-tree", "--empty"}
	}
	g := c.git("GIT_OBJECT_DIRECTORY=" + filepath.Join(c.dir, "objects"))
	// A worker takes about as long to start as a hundred files take to write.
	g.config = []string{"checkout.workers=0", "checkout.thresholdForParallelism=500"}
	_, err := g.run(ctx, args...)
	return c.explain(err)
}

// finish writes what only the agent's git needs.
func (c clone) finish(tags string) error {
	config := []string{"core.logAllRefUpdates", "true", "user.name", "Agent", "user.email", "agent@localhost"}
	for _, sub := range c.submodules {
		config = append(config, "submodule.active", ":(literal)"+strings.TrimPrefix(sub.path, c.path+"/"))
	}
	err := errors.Join(writeFiles(c.gitDir, c.operation), writeFiles(c.gitDir, map[string][]byte{"packed-refs": []byte(tags)}))
	if c.settings.partial() { // so that git takes the missing objects for normal
		config = append(config, "core.repositoryformatversion", "1", "extensions.partialClone", "unreachable")
		packs, _ := os.ReadDir(filepath.Join(c.gitDir, "objects", "pack"))
		for _, pack := range packs {
			if name, ok := strings.CutSuffix(pack.Name(), ".pack"); ok {
				err = errors.Join(err, appendFile(filepath.Join(c.gitDir, "objects", "pack", name+".promisor"), nil))
			}
		}
	}
	return errors.Join(err, configure(c.gitDir, config...))
}

func lineByLine(lines []string) (text []byte) {
	for _, line := range lines {
		text = append(append(text, line...), '\n')
	}
	return text
}
