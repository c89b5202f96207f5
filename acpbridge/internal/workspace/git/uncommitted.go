package git

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// maxUncommittedBytes keeps a forgotten data set from being copied, twice, for each conversation.
const maxUncommittedBytes = 1 << 30

func (o *Origin) checkSize() error {
	var total, most int64
	var largest string
	for _, o := range o.all() {
		for _, c := range o.changes {
			if total += c.size; c.size > most {
				most, largest = c.size, filepath.Join(o.path, c.path)
			}
		}
	}
	if total > maxUncommittedBytes {
		return fmt.Errorf("the uncommitted files hold %s, and the limit is %s: have git ignore the large ones, such as %q, or start from a ref",
			humanize.IBytes(uint64(total)), humanize.IBytes(maxUncommittedBytes), largest)
	}
	return nil
}

// copyUncommitted turns a checkout of HEAD into the owner's work tree and index.
func (c clone) copyUncommitted(ctx context.Context) error {
	if len(c.changes) == 0 {
		return nil
	}
	if err := c.copyChangedFiles(ctx); err != nil {
		return fmt.Errorf("copy the uncommitted work: %w", err)
	}
	var removed, entries, skipped, intended []string
	for _, change := range c.changes {
		if change.tracked {
			removed = append(removed, "0 "+c.noObject()+"\t"+change.path)
		}
		for _, v := range change.staged {
			entries = append(entries, fmt.Sprintf("%s %s %d\t%s", v.mode, v.id, v.stage, change.path))
		}
		if change.skipped {
			skipped = append(skipped, change.path)
		}
		if change.intended && change.mode != absentMode {
			intended = append(intended, change.path)
		}
	}
	g := c.git("GIT_LITERAL_PATHSPECS=1")
	index := filepath.Join(c.gitDir, "index")
	return errors.Join(
		editIndex(ctx, g, index, append(removed, entries...), "update-index", "-z", "--index-info"),
		editIndex(ctx, g, index, skipped, "update-index", "--skip-worktree", "-z", "--stdin"),
		editIndex(ctx, g, index, intended, "add", "--intent-to-add", "--force", "--sparse", "--pathspec-file-nul", "--pathspec-from-file=-"))
}

func (c clone) copyChangedFiles(ctx context.Context) error {
	from, err := os.OpenRoot(c.Top)
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := os.OpenRoot(c.work)
	if err != nil {
		return err
	}
	defer to.Close()
	for _, change := range c.changes {
		if change.inHead {
			discard(to, change.path)
		}
	}
	for _, change := range c.changes {
		switch change.mode {
		case absentMode:
		case submoduleMode:
			err = makeFolder(to, change.path)
		default:
			err = carry(from, to, change.path, change.mode)
		}
		if err := errors.Join(err, ctx.Err()); err != nil {
			return err
		}
	}
	return nil
}

// indexWorkTree makes an index in which all the uncommitted work is staged.
func (c clone) indexWorkTree(ctx context.Context, index string) error {
	if err := copyRegular(os.OpenFile, filepath.Join(c.gitDir, "index"), index); err != nil {
		return err
	}
	var removed, added []string
	for _, change := range c.changes {
		switch {
		case change.mode != absentMode && change.mode != submoduleMode:
			added = append(added, change.path)
		case change.skipped:
		case change.mode == absentMode, len(change.staged) > 1:
			removed = append(removed, change.path)
		}
	}
	g := c.startGit(index)
	return errors.Join(
		editIndex(ctx, g, index, removed, "update-index", "--force-remove", "-z", "--stdin"),
		editIndex(ctx, g, index, added, "update-index", "--add", "--replace", "-z", "--stdin"))
}

// editIndex runs a command on the records, if there are any.
func editIndex(ctx context.Context, g runner, index string, records []string, args ...string) (err error) {
	if len(records) > 0 {
		_, err = saveIndex(ctx, g, index, nulSeparated(records), args...)
	}
	return err
}

// saveIndex runs a command that saves the index, and returns its output.
//
// Before git saves an index, it reads again each file that was written in the same second as the last one.
// The bridge alone has written here and names each file that it changed, so it dates the index ahead.
func saveIndex(ctx context.Context, g runner, index string, stdin io.Reader, args ...string) (string, error) {
	ahead := time.Now().Add(time.Second)
	if err := os.Chtimes(index, ahead, ahead); err != nil {
		return "", err
	}
	out, err := g.output(ctx, stdin, maxListing, args...)
	return strings.TrimSpace(string(out)), errors.Join(err, os.Chtimes(index, time.Now(), time.Now()))
}
