package git

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"
)

// Patch is the difference between two commits.
type Patch struct {
	Base, Result string
	Summary      string // git's one line; "" for no difference
	Files        []Difference
	Text         []byte
	// Over is the limit that Text would have passed, or 0. Text is then empty: half a patch could apply,
	// and look like the whole.
	Over int64
}

// Difference is what a patch does to one file. Old has no ID if the file is added, and New none if it is deleted.
type Difference struct {
	Old, New       File
	Added, Deleted int // lines
	Binary         bool
}

// Diff returns the patch between two commits.
func (b Baseline) Diff(ctx context.Context, from, to string, limit int64) (*Patch, error) {
	patch := &Patch{Base: from, Result: to}
	if from == to {
		return patch, nil
	}
	args := []string{"diff-tree", "-r", "--find-renames", "--no-ext-diff", "--no-textconv", from, to}
	var beside errgroup.Group
	beside.Go(func() (err error) {
		patch.Text, err = b.objects().output(ctx, nil, limit, slices.Concat(args, []string{"--patch", "--binary", "--full-index"})...)
		if errors.Is(err, ErrTooMuch) {
			patch.Over, err = limit, nil
		}
		return err
	})
	listing, err := b.objects().run(ctx, slices.Concat(args, []string{"-z", "--raw", "--numstat", "--shortstat"})...)
	if err := cmp.Or(err, beside.Wait()); err != nil {
		return nil, err
	}
	var rest []string
	patch.Files, rest = parseRaw(listing)
	for i := range patch.Files {
		file, counts := &patch.Files[i], strings.SplitN(rest[0], "\t", 3)
		if len(counts) != 3 {
			return nil, fmt.Errorf("git diff-tree: unexpected line %q", rest[0])
		}
		file.Added, _ = strconv.Atoi(counts[0])
		file.Deleted, _ = strconv.Atoi(counts[1])
		file.Binary = counts[0] == "-"
		if rest = rest[1:]; counts[2] == "" { // a rename's two paths follow
			rest = rest[2:]
		}
	}
	patch.Summary = strings.TrimSpace(rest[0])
	patch.Text = clarifyHeaders(patch.Text, patch.Files)
	return patch, nil
}

// Differences lists the files and folders that differ between two commits, with no renames or counts of lines.
func (b Baseline) Differences(ctx context.Context, from, to string) ([]Difference, error) {
	listing, err := b.objects().run(ctx, "diff-tree", "-r", "-t", "-z", "--raw", from, to)
	files, _ := parseRaw(listing)
	return files, err
}

// parseRaw reads the output of --raw -z, and returns the records after it.
func parseRaw(listing string) (files []Difference, rest []string) {
	for rest = strings.Split(listing, "\x00"); strings.HasPrefix(rest[0], ":") && len(rest) > 2; rest = rest[2:] {
		about := strings.Fields(rest[0][1:]) // two modes, two ids, a status
		file := Difference{Old: fileOf(rest[1], about[0], about[2])}
		if about[4][0] == 'R' {
			rest = rest[1:]
		}
		file.New = fileOf(rest[1], about[1], about[3])
		files = append(files, file)
	}
	return files, rest
}

const folderMode = "040000"

func fileOf(path, mode, id string) File {
	if mode == absentMode {
		return File{Path: path}
	}
	return File{path, mode, id}
}

// Bases returns a pack with what a three-way merge of the patches needs beyond the owner's commit head, which
// may be "". It returns nil if they need nothing, and if the pack would break the limits.
func (b Baseline) Bases(ctx context.Context, head string, limits Limits, patches ...*Patch) (pack []byte, err error) {
	var ids []string
	for _, patch := range patches {
		if patch == nil || patch.Over > 0 || patch.Base == head {
			continue
		}
		if head == "" {
			if head, err = b.objects().run(ctx, "hash-object", "-t", "tree", "--stdin"); err != nil {
				return nil, err
			}
		}
		top, err := b.objects().run(ctx, "rev-parse", patch.Base+"^{tree}")
		if err != nil {
			return nil, err
		}
		beyond, err := b.Differences(ctx, head, patch.Base)
		if err != nil {
			return nil, err
		}
		touched := map[string]bool{}
		for _, file := range patch.Files {
			touched[file.Old.ID] = file.Old.ID != "" && file.Old.Mode != submoduleMode
		}
		ids = append(ids, patch.Base, top)
		for _, file := range beyond {
			if file.New.Mode == folderMode || touched[file.New.ID] {
				ids = append(ids, file.New.ID)
			}
		}
	}
	if ids == nil {
		return nil, nil
	}
	pack, err = b.objects().pack(ctx, ids, limits)
	if errors.Is(err, ErrTooMuch) || errors.Is(err, errSecret) {
		return nil, nil
	}
	return pack, err
}

// Limits say what may leave in a pack.
type Limits struct {
	Bytes int64
	// Secrets must be in none of its objects. They are masked in all else that leaves, but a pack is compressed.
	Secrets []string
}

var errSecret = errors.New("they hold a token of the agent's login")

// maxCompression is how much larger than their pack the objects that are searched for secrets may be.
const maxCompression = 4

func (g runner) pack(ctx context.Context, ids []string, limits Limits) ([]byte, error) {
	if len(limits.Secrets) > 0 {
		contents, err := g.read(ctx, ids, maxCompression*limits.Bytes)
		if err != nil {
			return nil, err
		}
		for _, content := range contents {
			if slices.ContainsFunc(limits.Secrets, func(secret string) bool { return bytes.Contains(content, []byte(secret)) }) {
				return nil, errSecret
			}
		}
	}
	// Stored bytes are not passed on, since those of the agent's need not be what their id says.
	return g.output(ctx, bytes.NewReader(lineByLine(ids)), limits.Bytes, "pack-objects", "--quiet", "--stdout", "--no-reuse-object")
}
