package git

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
)

// Selection says what to take of a repository.
type Selection struct {
	Ref      string // "" for HEAD
	WorkTree bool   // with the uncommitted work
	Temp     string // a folder for views
	// Hidden reports whether the uncommitted state of a file stays out.
	Hidden func(path string) bool
	// Check says why a submodule's checkout may not be read.
	Check func(*Repository) error
}

// Origin is what a clone is made of: a repository as it is now, with its submodules.
type Origin struct {
	*View
	path       string // in the outermost repository; "" for that one
	workTree   bool
	changes    []change
	atHead     map[string]bool   // blobs that are known to be in HEAD's tree
	operation  map[string][]byte // the files that say that a merge or the like is in progress
	submodules []*Origin
	sent       string // the fingerprint of a caller's checkout, if this is one
	release    func() // lets go of what a fetched repository is read from
	// Earlier is the baseline of a clone that this origin's replaces, or "". [Origin.Clone] takes from it the packs that are still right.
	Earlier Baseline
	// Notes say what the clone lacks. Those of the submodules are with the outermost repository.
	Notes *Notes
}

// Notes lists, by path, what a clone lacks.
type Notes struct {
	Submodules []string // that the owner has not checked out, or that lack the commit
	Nested     []string // untracked repositories
	Pointers   []string // Git LFS files without their content
}

// Read looks at the repository, and copies nothing yet. Close the result.
func (r *Repository) Read(ctx context.Context, s Selection) (*Origin, error) {
	var beside errgroup.Group
	var settings *settings
	beside.Go(func() (err error) {
		settings, err = r.settings(ctx)
		return err
	})
	head, err := r.Head(ctx, s.Ref)
	if err := cmp.Or(err, beside.Wait()); err != nil {
		return nil, err
	}
	view, err := r.view(s.Temp, head, settings)
	if err != nil {
		return nil, err
	}
	return view.read(ctx, s, "", &Notes{})
}

// read hands the view over to the origin, or closes it.
func (v *View) read(ctx context.Context, s Selection, path string, notes *Notes) (*Origin, error) {
	o := &Origin{View: v, path: path, workTree: s.WorkTree, Notes: notes}
	var beside errgroup.Group
	if s.WorkTree {
		beside.Go(func() error { return o.readUncommitted(ctx, s) })
	}
	commits, err := o.gitlinks(ctx)
	if err = cmp.Or(beside.Wait(), err); err == nil {
		err = o.readSubmodules(ctx, s, commits)
	}
	if err != nil {
		o.Close()
		return nil, err
	}
	return o, nil
}

func (o *Origin) readUncommitted(ctx context.Context, s Selection) error {
	changes, nested, err := o.status(ctx, s.Hidden)
	for _, name := range nested {
		o.Notes.Nested = append(o.Notes.Nested, filepath.Join(o.path, name))
	}
	o.changes, o.operation = changes, map[string][]byte{}
	for _, name := range OperationFiles() {
		o.operation[name], _ = readRegular(o.opener(o.gitDir), name)
	}
	return err
}

// otherHeads are the commits that a merge or the like is bringing in.
func (o *Origin) otherHeads() []string {
	named := slices.Concat(o.operation["MERGE_HEAD"], o.operation["CHERRY_PICK_HEAD"], o.operation["REVERT_HEAD"])
	return slices.DeleteFunc(strings.Fields(string(named)), func(id string) bool { return strings.Trim(id, "0123456789abcdef") != "" })
}

// readSubmodules takes each from the owner's checkout of it. Nothing in .gitmodules is followed.
// The commits are those that HEAD names, by path.
func (o *Origin) readSubmodules(ctx context.Context, s Selection, commits map[string]string) error {
	for _, c := range o.changes {
		if delete(commits, c.path); c.mode == submoduleMode {
			commits[c.path] = ""
		}
	}
	for _, name := range slices.Sorted(maps.Keys(commits)) {
		path := filepath.Join(o.path, name)
		r, head := o.checkoutAt(ctx, s, name, commits[name])
		if r == nil {
			o.Notes.Submodules = append(o.Notes.Submodules, path)
			continue
		}
		var sub *Origin
		view, err := r.View(ctx, s.Temp, head)
		if err == nil {
			sub, err = view.read(ctx, s, path, o.Notes)
		}
		if err != nil {
			return fmt.Errorf("the submodule %s: %w", path, err)
		}
		o.submodules = append(o.submodules, sub)
	}
	return ctx.Err()
}

// gitlinks returns the commit of each submodule at HEAD, by its path.
func (o *Origin) gitlinks(ctx context.Context) (map[string]string, error) {
	commits := map[string]string{}
	if o.head.Commit != "" {
		folders, err := o.list(ctx, "ls-tree", "-r", "-d", "-z", o.head.Commit)
		if err != nil {
			return nil, o.explain(err)
		}
		for _, line := range folders {
			if rest, ok := strings.CutPrefix(line, submoduleMode+" commit "); ok {
				id, name, _ := strings.Cut(rest, "\t")
				commits[name] = id
			}
		}
	}
	return commits, nil
}

// checkoutAt returns the submodule at a path, or nil if the owner has none there that will do.
func (o *Origin) checkoutAt(ctx context.Context, s Selection, name, commit string) (*Repository, Head) {
	dir := filepath.Join(o.Top, name)
	if resolved, _ := filepath.EvalSymlinks(dir); resolved != dir || !isTreePath(name) || s.Hidden(dir) {
		return nil, Head{}
	}
	r, err := Find(dir, dir)
	if err != nil || r.bare || s.Check(r) != nil {
		return nil, Head{}
	}
	head := Head{Commit: commit}
	if s.WorkTree {
		head, _ = r.Head(ctx, "")
	}
	// One baseline holds the objects of all, so they must have one format.
	if _, err := r.query(ctx, "cat-file", "-e", head.Commit+"^{tree}"); err != nil || len(head.Commit) != len(o.noObject()) {
		return nil, Head{}
	}
	return r, head
}

// noObject is the id that stands for none.
func (o *Origin) noObject() string {
	if o.settings.format() == "sha256" {
		return strings.Repeat("0", 64)
	}
	return strings.Repeat("0", 40)
}

// explain adds the likely cause to a failure to read objects.
func (o *Origin) explain(err error) error {
	if err != nil && o.settings.partial() {
		return fmt.Errorf("%s is a partial clone, and the bridge fetches nothing: check out commit %.12s there once (%.300w)", o.Top, o.head.Commit, err)
	}
	return err
}

// all lists the origin and its submodules, each before those in it.
func (o *Origin) all() []*Origin {
	all := []*Origin{o}
	for _, sub := range o.submodules {
		all = append(all, sub.all()...)
	}
	return all
}

// Commit is the one that a clone has at HEAD, or "".
func (o *Origin) Commit() string { return o.head.Commit }

// Submodules lists the paths of those that a clone has, at any depth.
func (o *Origin) Submodules() (paths []string) {
	for _, sub := range o.all()[1:] {
		paths = append(paths, sub.path)
	}
	return paths
}

// Fingerprint differs whenever a clone would.
func (o *Origin) Fingerprint() string {
	if o.sent != "" {
		return o.sent
	}
	sum := sha256.New()
	for _, o := range o.all() {
		fmt.Fprintln(sum, o.path, o.head, o.changes, o.otherHeads(), string(o.settings.files[sparsePatterns]))
	}
	return fmt.Sprintf("%x", sum.Sum(nil))
}

// CheckoutFingerprint differs whenever the files of the commit would, before any uncommitted work is laid over them.
func (o *Origin) CheckoutFingerprint() string {
	sum := sha256.New()
	fmt.Fprintln(sum, o.Top, o.head.Commit, o.workTree, o.settings.values, o.settings.files)
	return fmt.Sprintf("%x", sum.Sum(nil))
}

// Dirty reports whether an origin that was read with its work tree has uncommitted work.
func (o *Origin) Dirty() bool {
	return slices.ContainsFunc(o.all(), func(o *Origin) bool { return len(o.changes) > 0 })
}

// Close removes the views.
func (o *Origin) Close() {
	for _, o := range o.all() {
		o.View.Close()
	}
	if o.release != nil {
		o.release()
	}
}
