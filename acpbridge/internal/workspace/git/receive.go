package git

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/ambassy/ambassy/shared/unpushed"
)

// A small pack can stand for billions of names or bytes.
const (
	maxReceivedListing = 32 << 20
	maxUnpackedBytes   = 4 << 30
)

// received is a caller's checkout, while it is made into a repository that borrows the objects of a [Mirror].
// That repository's work tree has only the files that differ from HEAD.
type received struct {
	*unpushed.Checkout
	work  string   // its work tree
	store Baseline // its git folder
	empty string   // the tree with no files
}

// Receive makes an origin of a caller's checkout, in the folder temp. The mirror must have the checkout's bases.
// Closing the result closes the mirror.
//
// The checkout is untrusted. Every path in it comes from a tree that git has checked, so none leads into .git,
// out of the work tree or through a symlink.
func (m *Mirror) Receive(ctx context.Context, temp string, c *unpushed.Checkout) (o *Origin, err error) {
	ctx, cancel := context.WithTimeout(ctx, cloneTimeout)
	defer cancel()
	dir, err := os.MkdirTemp(temp, "received-")
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			_ = os.RemoveAll(dir)
		}
	}()
	gitDir := filepath.Join(dir, "git")
	r := &received{Checkout: c, store: Baseline(gitDir), work: filepath.Join(dir, "files")}
	if err := r.borrow(ctx, m); err != nil {
		return nil, err
	}
	if err := r.unpack(ctx); err != nil {
		return nil, cmp.Or(context.Cause(ctx), error(CheckoutError{err}))
	}
	changes, err := r.uncommitted(ctx)
	if err == nil {
		err = r.adoptRules()
	}
	if err != nil {
		return nil, err
	}
	view, err := (&Repository{Top: r.work, own: true, gitDir: gitDir, commonDir: gitDir}).View(ctx, dir, Head{c.Head, c.Branch})
	if err != nil {
		return nil, err
	}
	o = &Origin{View: view, changes: changes, operation: r.operation(), sent: c.Fingerprint(), Notes: &Notes{Nested: c.Nested}}
	o.release = func() {
		_ = os.RemoveAll(dir)
		m.Close()
	}
	commits, err := o.gitlinks(ctx)
	if err != nil {
		return o, err
	}
	return o, o.readSubmodules(ctx, withoutSubmodules(Selection{}), commits)
}

// CheckoutError says what is wrong with a caller's checkout.
type CheckoutError struct{ error }

// borrow makes a git folder that sees the mirror's objects and tags.
func (r *received) borrow(ctx context.Context, m *Mirror) error {
	mirrored, err := m.settings(ctx)
	if err != nil {
		return err
	}
	tags, err := m.query(ctx, "for-each-ref", "--format=%(objectname) %(refname)", "refs/tags")
	if err != nil {
		return err
	}
	s := settings{values: mirrored.values, files: map[string][]byte{
		"shallow":                 mirrored.files["shallow"],
		"packed-refs":             []byte(strings.TrimPrefix(tags+"\n", "\n")),
		"objects/info/alternates": []byte(filepath.Join(m.gitDir, "objects") + "\n"),
		// The files come as they are on the caller's disk, so nothing converts them.
		"info/attributes": []byte("* -text -eol -ident -filter -working-tree-encoding\n"),
	}}
	if err := errors.Join(os.Mkdir(r.work, 0o700), s.initialize(string(r.store), Head{Branch: "refs/heads/none"})); err != nil {
		return err
	}
	r.empty, err = r.store.objects().run(ctx, "hash-object", "-t", "tree", "--stdin")
	return err
}

// unpack takes the pack in, and checks all that the checkout names.
func (r *received) unpack(ctx context.Context) error {
	g := r.store.git("GIT_ALLOC_LIMIT=512m")
	g.config = []string{"core.protectHFS=true"}
	pack := r.store.path("objects/pack/pack-received")
	if err := g.pipe(ctx, bytes.NewReader(r.Pack), nil, "index-pack", "--stdin", "--fix-thin", "--strict", pack+".pack"); err != nil {
		return err
	}
	if err := r.checkPack(ctx, pack+".idx"); err != nil {
		return err
	}
	if r.Branch != "" {
		if _, err := g.run(ctx, "check-ref-format", r.Branch); err != nil {
			return fmt.Errorf("%.200q is no name of a branch", r.Branch)
		}
	}
	commits := append((&Origin{operation: r.operation()}).otherHeads(), strings.Fields(r.Head)...)
	for kind, ids := range map[string][]string{"commit": commits, "tree": r.Trees()} {
		for _, id := range ids {
			if is, _ := g.run(ctx, "cat-file", "-t", id); is != kind {
				return fmt.Errorf("it lacks the %s %.12s", kind, id)
			}
		}
	}
	return r.checkTrees(ctx)
}

// checkPack bounds the history that a clone would copy.
func (r *received) checkPack(ctx context.Context, index string) error {
	file, err := os.Open(index)
	if err != nil {
		return err
	}
	defer file.Close()
	listing, err := r.store.objects().output(ctx, file, maxListing, "show-index")
	var ids []string
	for line := range strings.Lines(string(listing)) {
		ids = append(ids, strings.Fields(line)[1]) // offset, id, checksum
	}
	return cmp.Or(err, r.checkTotal(ctx, ids, maxUnpackedBytes))
}

func (r *received) checkTotal(ctx context.Context, ids []string, limit int64) error {
	sizes, err := r.store.Sizes(ctx, ids)
	room := limit
	for _, id := range ids {
		if room -= sizes[id]; room < 0 {
			return fmt.Errorf("it unpacks to more than %s; push it", humanize.IBytes(uint64(limit)))
		}
	}
	return err
}

// checkTrees bounds what a clone would write beyond the files that the server has.
func (r *received) checkTrees(ctx context.Context) error {
	base := append(slices.Clip(r.Bases), r.empty)[0]
	for _, tree := range slices.Compact(append(strings.Fields(r.Head), r.Trees()...)) {
		listing, err := r.store.objects().output(ctx, nil, maxReceivedListing, "diff-tree", "-r", "-t", "-z", "--raw", "--diff-filter=d", base, tree)
		if errors.Is(err, ErrTooMuch) {
			return errors.New("it has too many files that the server lacks; push them")
		} else if err != nil {
			return err
		}
		files, _ := parseRaw(string(listing))
		var ids []string
		for _, file := range files {
			ids = append(ids, file.New.ID)
		}
		if err := r.checkTotal(ctx, ids, maxUncommittedBytes); err != nil {
			return err
		}
	}
	return nil
}

func (r *received) operation() map[string][]byte {
	files := map[string][]byte{}
	for _, name := range OperationFiles() {
		files[name] = []byte(r.Operation[name])
	}
	return files
}

// uncommitted works out what `git status` lists on the caller's machine, and writes those files.
func (r *received) uncommitted(ctx context.Context) ([]change, error) {
	if r.Index == "" {
		return nil, nil
	}
	// A path has the same version in HEAD, the index and the work tree, except where one of the comparisons lists it.
	type versions struct {
		head, index, file File
		conflict          []version
		intended          bool
	}
	paths := map[string]*versions{}
	var err error
	compare := func(from, to string, note func(*versions, Difference)) {
		if to == "" || err != nil {
			return
		}
		var differences []Difference
		differences, err = r.store.Differences(ctx, from, to)
		for _, d := range differences {
			if name := d.New.Path; d.Old.Mode != folderMode && d.New.Mode != folderMode && isTreePath(name) {
				paths[name] = cmp.Or(paths[name], &versions{head: d.Old, index: d.Old})
				note(paths[name], d)
			}
		}
	}
	compare(cmp.Or(r.Head, r.empty), r.Index, func(v *versions, d Difference) { v.index, v.file = d.New, d.New })
	compare(r.Index, r.Files, func(v *versions, d Difference) { v.file = d.New })
	compare(r.empty, r.Intended, func(v *versions, _ Difference) { v.intended = true })
	for i, tree := range r.Conflicts {
		compare(r.empty, tree, func(v *versions, d Difference) { v.conflict = append(v.conflict, version{d.New.Mode, d.New.ID, i + 1}) })
	}
	if err != nil {
		return nil, err
	}

	var changes []change
	var files []File
	for _, name := range slices.Sorted(maps.Keys(paths)) {
		v := paths[name]
		c := change{path: name, inHead: v.head.ID != "", staged: v.conflict, intended: v.intended, mode: cmp.Or(v.file.Mode, absentMode)}
		if c.staged == nil && v.index.ID != "" {
			c.staged = []version{{v.index.Mode, v.index.ID, 0}}
		}
		c.tracked = c.inHead || c.staged != nil
		changes, files = append(changes, c), append(files, v.file)
	}
	index, err := r.store.draftIndex(ctx, files)
	if err == nil {
		_, err = WorkTree{Baseline: r.store, Dir: r.work}.Run(ctx, nil, index, "checkout-index", "--all")
	}
	return changes, err
}

// adoptRules gives the repository the caller's rules for files, in place of the operator's.
func (r *received) adoptRules() error {
	oneOf := func(value string, choices ...string) string { return choices[max(0, slices.Index(choices, value))] }
	return errors.Join(os.Remove(r.store.path("info/attributes")),
		writeFiles(string(r.store), map[string][]byte{
			"info/exclude": []byte(r.Rules.Exclude), "info/attributes": []byte(r.Rules.Attributes), globalAttributes: []byte(r.Rules.GlobalAttributes),
		}),
		configure(string(r.store), "core.autocrlf", oneOf(r.Rules.AutoCRLF, "false", "true", "input"), "core.eol", oneOf(r.Rules.EOL, "native", "lf", "crlf"),
			"core.excludesfile", os.DevNull, "core.attributesfile", r.store.path(globalAttributes)))
}
