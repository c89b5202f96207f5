package git

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// maxReplayed commits of the agent's are made again after an update. With more, none is.
const maxReplayed = 200

// Successor is a new clone, made beside one that is in use. It takes in the agent's work, and then its files take the place of the old ones.
type Successor struct {
	Start string // its starting point
	// WorkTree is the new folder with the old baseline, whose configuration runs nothing.
	WorkTree

	inUse    string // the old folder
	origin   *Origin
	baseline Baseline // the new one
}

// Succeed clones the origin into tree.Dir and baseline, and gives the new objects to the old baseline too.
func (o *Origin) Succeed(ctx context.Context, tree WorkTree, baseline Baseline, inUse string) (*Successor, error) {
	if err := o.Clone(ctx, tree.Dir, baseline); err != nil {
		return nil, err
	}
	tree.Submodules = map[string]bool{}
	for _, name := range o.Submodules() {
		tree.Submodules[name+"/"] = true
	}
	s := &Successor{WorkTree: tree, inUse: inUse, origin: o, baseline: baseline}
	var err error
	if s.Start, err = baseline.objects().run(ctx, "rev-parse", "HEAD"); err != nil {
		return nil, err
	}
	shallow, _ := os.ReadFile(baseline.path("shallow"))
	if err := appendFile(s.Baseline.path("shallow"), shallow); err != nil {
		return nil, err
	}
	return s, fs.WalkDir(os.DirFS(string(baseline)), "objects", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		} else if entry.IsDir() {
			return os.MkdirAll(s.Baseline.path(name), 0o700)
		}
		return os.Rename(baseline.path(name), s.Baseline.path(name))
	})
}

func (s *Successor) gitDir() string { return filepath.Join(s.Dir, ".git") }

// Write puts files of the baseline in the new folder, or removes those with no id.
func (s *Successor) Write(ctx context.Context, files map[string]File) error {
	root, err := os.OpenRoot(s.Dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for name, file := range files {
		if file.ID == "" {
			discard(root, name)
		}
	}
	for folder, files := range s.byRepository(slices.Collect(maps.Values(files))) {
		index, err := s.Baseline.draftIndex(ctx, files)
		if err != nil {
			return err
		}
		if _, err := s.in(folder).Run(ctx, nil, index, "checkout-index", "--force", "--all"); err != nil {
			return err
		}
	}
	return nil
}

// Replay makes the agent's commits again on top of the owner's newer ones, as a rebase would. It returns how many
// did not fit. Owners are the owner's commits in the old clone, its first HEAD first.
func (s *Successor) Replay(ctx context.Context, tip string, owners []string) (dropped int, err error) {
	head, old := s.origin.head, s.inUse
	g := s.git("GIT_OBJECT_DIRECTORY="+s.gitDir()+"/objects", "GIT_ALTERNATE_OBJECT_DIRECTORIES="+strconv.Quote(old+"/.git/objects"),
		"GIT_SHALLOW_FILE="+old+"/.git/shallow", "GIT_INDEX_FILE="+s.gitDir()+"/index")
	moved := tip
	if head.Commit != "" && (len(owners) == 0 || owners[0] != head.Commit) {
		listing, err := g.run(ctx, slices.Concat([]string{"rev-list", "--reverse", "--topo-order", "--no-merges", "--ignore-missing", tip, "--not", head.Commit}, owners, []string{"--"})...)
		commits := strings.Fields(listing)
		if err != nil || len(commits) > maxReplayed {
			return len(commits), err
		}
		moved = head.Commit
		for _, commit := range commits {
			next, err := g.pick(ctx, moved, commit)
			if err != nil {
				return 0, err
			} else if next == "" {
				dropped++
			}
			moved = cmp.Or(next, moved)
		}
	}
	if moved == head.Commit {
		return dropped, nil
	}
	if _, err := g.run(ctx, "read-tree", "--reset", "-i", moved); err != nil {
		return 0, err
	}
	for _, name := range OperationFiles() { // the index is no longer that of the owner's merge
		err = errors.Join(err, os.RemoveAll(filepath.Join(s.gitDir(), name)))
	}
	return dropped, errors.Join(err, writeFiles(s.gitDir(), map[string][]byte{cmp.Or(head.Branch, "HEAD"): []byte(moved + "\n")}))
}

// pick returns the commit that makes the same change on another parent: that parent if it has the change, and "" for a conflict.
func (g runner) pick(ctx context.Context, onto, commit string) (string, error) {
	text, err := g.output(ctx, nil, maxListing, "cat-file", "commit", commit)
	if err != nil {
		return "", err
	}
	header, rest, _ := strings.Cut(string(text), "\nauthor ")
	_, base, hasParent := strings.Cut(header, "\nparent ")
	if !hasParent {
		if base, err = g.run(ctx, "mktree"); err != nil {
			return "", err
		}
	} else if strings.Trim(base, "0123456789abcdef") != "" {
		return "", nil
	}
	tree, conflicts, err := g.merge(ctx, base, onto, commit)
	if err != nil || conflicts != nil {
		return "", err
	}
	if before, err := g.run(ctx, "rev-parse", onto+"^{tree}"); err != nil || before == tree {
		return onto, err
	}
	id, err := g.output(ctx, strings.NewReader("tree "+tree+"\nparent "+onto+"\nauthor "+rest), maxListing, "hash-object", "-w", "-t", "commit", "--stdin")
	return strings.TrimSpace(string(id)), err
}

// Finish readies the new git folders and the new baseline to be laid over the old ones.
func (s *Successor) Finish(ctx context.Context, owners []string) error {
	// An ignored file is here only if the agent added it on purpose, so it must stay in the index.
	env := []string{"GIT_INDEX_FILE=" + s.gitDir() + "/index", "GIT_OBJECT_DIRECTORY=" + s.gitDir() + "/objects"}
	forced, err := s.Run(ctx, nil, env, "ls-files", "-z", "--others", "--ignored", "--exclude-standard")
	if err == nil && forced != "" {
		_, err = s.Run(ctx, strings.NewReader(forced), env, "add", "--intent-to-add", "--force", "--pathspec-file-nul", "--pathspec-from-file=-")
	}
	for _, o := range s.origin.all() {
		err = errors.Join(err, configure(filepath.Join(s.Dir, o.path, ".git"), "core.attributesfile", filepath.Join(s.inUse, o.path, ".git", globalAttributes)))
	}
	return errors.Join(err, s.keepTimes(ctx), appendFile(s.baseline.path("known"), lineByLine(owners)),
		configure(string(s.baseline), "core.attributesfile", s.Baseline.path(globalAttributes)))
}

// keepTimes makes the new baseline's index of the old one, which knows the files that stay and so spares reading them.
func (s *Successor) keepTimes(ctx context.Context) error {
	index := s.baseline.path("index")
	tree := s.WorkTree
	tree.Dir = s.inUse // before git saves an index, it checks the latest files against it
	g := tree.git("GIT_INDEX_FILE=" + index)
	listing, err := g.run(ctx, "ls-files", "-z", "-t")
	var absent []string
	for record := range records(listing) {
		if name, ok := strings.CutPrefix(record, "S "); ok {
			absent = append(absent, name)
		}
	}
	if err = cmp.Or(err, os.Remove(index), copyRegular(os.OpenFile, s.Baseline.path("index"), index)); err != nil {
		return err
	}
	if _, err = g.run(ctx, "read-tree", "--reset", "-i", s.Start); err == nil && absent != nil {
		err = g.pipe(ctx, nulSeparated(absent), nil, "update-index", "--skip-worktree", "-z", "--stdin")
	}
	return err
}

// OperationFiles are those of a git folder that say that a merge or the like is in progress.
func OperationFiles() []string {
	return []string{"MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "MERGE_MODE", "MERGE_MSG"}
}

// SettingFiles are those that a clone's git folder and a baseline have only if the owner has the like.
func SettingFiles() []string { return []string{"info/attributes", globalAttributes, sparsePatterns} }
