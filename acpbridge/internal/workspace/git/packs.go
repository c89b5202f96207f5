package git

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
)

const (
	// ClonePacks is where an [Origin]'s Earlier baseline has the folder objects/pack of its clone.
	ClonePacks = "clone-packs"
	// packList is a file of a baseline. Each line has a digest of what a pack was made of, and the pack's name.
	packList   = "packs"
	packFolder = "objects/pack"
)

// copyCurrentObjects gives the baseline and the clone a copy each of the files at HEAD and in the index.
func (c clone) copyCurrentObjects(ctx context.Context) error {
	wanted := strings.Fields(c.head.Commit)
	if err := appendFile(c.baseline.path("shallow"), lineByLine(wanted)); err != nil {
		return err
	}
	for _, change := range c.changes {
		for _, version := range change.staged {
			if version.mode != submoduleMode && !c.atHead[version.id] {
				wanted = append(wanted, version.id)
			}
		}
	}
	pack, err := c.pack(ctx, string(c.baseline), packFolder, wanted, "--no-walk")
	for _, name := range packFiles(pack) {
		if err == nil && pack != "" {
			err = copyRegular(os.OpenFile, filepath.Join(string(c.baseline), packFolder, name), filepath.Join(c.gitDir, packFolder, name))
		}
	}
	return err
}

// copyHistory gives the clone the rest of what HEAD reaches, and the tags on the way. No other branch or stash comes along.
// It returns the tags as lines of packed-refs.
func (c clone) copyHistory(ctx context.Context) (tags string, err error) {
	if c.head.Commit == "" {
		return "", nil
	}
	tags, err = c.query(ctx, "for-each-ref", "--merged="+c.head.Commit, "--format=%(objectname) %(refname)", "refs/tags")
	if err != nil {
		return "", err
	}
	wanted := append(c.otherHeads(), c.head.Commit, "^"+c.head.Commit+"^{tree}")
	for line := range strings.Lines(tags) {
		wanted = append(wanted, line[:len(c.head.Commit)])
	}
	_, err = c.pack(ctx, c.gitDir, ClonePacks, wanted)
	return strings.TrimPrefix(tags+"\n", "\n"), err
}

// pack puts the objects that the revisions reach into a git folder, and returns the name of their pack.
// It first looks for that pack in a folder of the earlier baseline.
func (c clone) pack(ctx context.Context, gitDir, earlier string, revisions []string, options ...string) (name string, err error) {
	if len(revisions) == 0 {
		return "", nil
	}
	digest := fmt.Sprintf("%x", sha256.Sum256(fmt.Appendln(nil, options, revisions, c.settings.files["shallow"])))
	folder := filepath.Join(gitDir, packFolder)
	if name = c.takeEarlierPack(digest, earlier, folder); name == "" {
		name, err = c.writePack(ctx, folder, revisions, options)
	}
	if err != nil {
		return "", err
	}
	return name, appendFile(c.baseline.path(packList), fmt.Appendln(nil, digest, name))
}

// takeEarlierPack moves the pack with a digest into a folder, and returns its name, or "" if there is none.
func (c clone) takeEarlierPack(digest, earlier, folder string) string {
	if c.Earlier == "" || c.settings.partial() { // a partial clone may have fetched more since
		return ""
	}
	list, _ := os.ReadFile(c.Earlier.path(packList))
	_, rest, _ := strings.Cut(string(list), digest+" ")
	name, _, _ := strings.Cut(rest, "\n")
	for _, file := range packFiles(name) {
		// Git takes no notice of a pack until its index is there.
		if os.Rename(filepath.Join(c.Earlier.path(earlier), file), filepath.Join(folder, file)) != nil {
			return ""
		}
	}
	return name
}

func (c clone) writePack(ctx context.Context, folder string, revisions, options []string) (name string, err error) {
	if c.settings.partial() {
		options = append(options, "--missing=allow-any", "--ignore-missing")
	}
	owner := c.View.git()
	objects, listed := io.Pipe()
	var group errgroup.Group
	group.Go(func() error {
		defer listed.Close()
		return owner.pipe(ctx, bytes.NewReader(lineByLine(revisions)), listed, slices.Concat([]string{"rev-list", "--objects"}, options, []string{"--stdin"})...)
	})
	var id strings.Builder
	// With no window git keeps the deltas that it has, and looks for no more.
	err = owner.pipe(ctx, objects, &id, "pack-objects", "--quiet", "--window=0", "--compression=1", "--delta-base-offset", filepath.Join(folder, "pack"))
	objects.Close()
	return "pack-" + strings.TrimSpace(id.String()), errors.Join(err, group.Wait())
}

func packFiles(name string) []string { return []string{name + ".pack", name + ".idx"} }
