package workspace

import (
	"bytes"
	"context"
	"encoding/gob"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/acpbridge/internal/workspace/git"
)

const collectTimeout = 5 * time.Minute

// MaxFiles travel in one message, or come back from one turn.
const MaxFiles = 100

// Reasons for leaving a path out.
const (
	tooLarge    = "larger than ACP_MAX_FILE_BYTES"
	overTotal   = "over the limit on total size"
	overCount   = "over the limit on the number of files"
	tooDeep     = "nested too deeply"
	unreadable  = "unreadable"
	notRegular  = "not a regular file"
	refusedName = "a name that git refuses"
)

// maxTotalBytes limits the files of one turn together.
func (w *Workspace) maxTotalBytes() int64 { return 4 * w.MaxFileBytes }

// Changes is the work of one turn.
type Changes struct {
	Files   []File   // of a scratch workspace: made or changed
	Deleted []string // of a scratch workspace

	Patch     *git.Patch   // of a clone: since its starting point
	TurnPatch *git.Patch   // of a clone, after its first turn: since the last patch
	Head      string       // of a clone: the owner's commit under the starting point
	History   *git.History // of a clone in which the agent has made commits
	Bases     []byte       // a pack of what the patches start from and Head lacks

	LeftOut []Omission
}

// File is a file on its way in or out.
type File struct {
	Name    string
	Content []byte
}

// Omission is a path that has changed and does not come back.
type Omission struct{ Path, Reason string }

// Receipt names the task, and the last of its artifacts, in which changes go to the caller.
type Receipt struct{ Task, Artifact string }

// Collect returns what has changed since it was last called, or nil: always nil for a shared folder. Call it once
// at the end of each turn. What changed between turns, or in a turn that a crash cut short, comes back with the
// next turn. So do the last changes if lost says that a full disk or a crash kept their task from storing them.
// Nothing that is compressed, and so cannot be masked, comes back with one of the secrets in it.
func (w *Workspace) Collect(ctx context.Context, receipt Receipt, lost func(Receipt) (bool, error), secrets ...string) (*Changes, error) {
	if w.Source.Kind == domain.Shared {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, collectTimeout)
	defer cancel()
	w.mu.Lock()
	defer w.mu.Unlock()

	root, err := w.openRoot()
	if err != nil {
		return nil, err
	}
	defer root.Close()
	if err := w.mendBaseline(ctx); err != nil {
		return nil, err
	}
	last := w.lastReported()
	if sent := last.Sent; sent != nil {
		if gone, err := lost(Receipt{sent.Task, sent.Artifact}); err != nil {
			return nil, fmt.Errorf("look up the last task's artifacts: %w", err)
		} else if gone {
			last.Files, last.Tree, last.Start, last.Tip = sent.Files, sent.Tree, sent.Start, sent.Tip
		}
		last.Sent = nil
	}
	var changes *Changes
	var next *reported
	if w.Source.Kind == domain.Clone {
		changes, next, err = w.collectPatches(ctx, root, last, secrets)
	} else {
		changes, next, err = w.collectFiles(ctx, root, last)
	}
	if err != nil {
		return nil, fmt.Errorf("collect the agent's work: %w", err)
	}
	if changes != nil {
		next.Sent = &unconfirmed{Task: receipt.Task, Artifact: receipt.Artifact, Files: last.Files, Tree: last.Tree, Start: last.Start, Tip: last.Tip}
	}
	if next != nil {
		w.report(next)
	}
	return changes, nil
}

// reported is the workspace as the caller knows it. It is stored with encoding/gob, so its fields keep their names.
type reported struct {
	Files snapshot // of a clone, only those that were left out

	// Of a clone:
	Tree    string   // the commit that the last patch led to; "" before the first turn has ended
	Start   string   // the starting point
	Tip     string   // the last of the agent's own commits
	Commits []string // each Tree since the starting point

	Sent *unconfirmed // nil once the caller is known to have all this
}

// unconfirmed says which artifact carried the latest changes, and what the caller knew before it.
type unconfirmed struct {
	Task, Artifact   string
	Files            snapshot
	Tree, Start, Tip string
}

// lastReported reads the record unless this Workspace has its latest version: the same folder may have been
// opened twice. A missing or damaged record counts as empty, which only means that more is reported.
func (w *Workspace) lastReported() *reported {
	path := filepath.Join(w.home, reportedName)
	info, err := os.Lstat(path)
	if err != nil || os.SameFile(info, w.reportedFile) && info.ModTime().Equal(w.reportedFile.ModTime()) {
		return w.reported
	}
	w.reported, w.reportedFile = &reported{}, info
	if data, err := os.ReadFile(path); err != nil || gob.NewDecoder(bytes.NewReader(data)).Decode(w.reported) != nil {
		w.reported = &reported{}
	}
	return w.reported
}

// report records a new state. If it cannot be written, a later process reports the same changes again,
// which is better than holding them back. For that reason a turn does not wait for an fsync, as renameio would.
func (w *Workspace) report(state *reported) {
	var data bytes.Buffer
	path := filepath.Join(w.home, reportedName)
	if gob.NewEncoder(&data).Encode(state) == nil && os.WriteFile(path+".new", data.Bytes(), 0o600) == nil {
		_ = os.Rename(path+".new", path)
	}
	w.reported = state
	w.reportedFile, _ = os.Lstat(path)
}
