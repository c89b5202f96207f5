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
	tooLarge   = "larger than ACP_MAX_FILE_BYTES"
	overTotal  = "over the limit on total size"
	overCount  = "over the limit on the number of files"
	tooDeep    = "nested too deeply"
	unreadable = "unreadable"
)

// maxTotalBytes limits the files of one turn together.
func (w *Workspace) maxTotalBytes() int64 { return 4 * w.MaxFileBytes }

// Changes is the work of one turn.
type Changes struct {
	Files   []File   // of a scratch workspace: made or changed
	Deleted []string // of a scratch workspace

	Patch     *git.Patch // of a clone: since its starting commit
	TurnPatch *git.Patch // of a clone, after its first turn: since the last patch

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
func (w *Workspace) Collect(ctx context.Context, receipt Receipt, lost func(Receipt) (bool, error)) (*Changes, error) {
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
	last := w.lastReported()
	if sent := last.Sent; sent != nil {
		if gone, err := lost(Receipt{sent.Task, sent.Artifact}); err != nil {
			return nil, fmt.Errorf("look up the last task's artifacts: %w", err)
		} else if gone {
			last.Files, last.Tree = sent.Files, sent.Tree
		}
		last.Sent = nil
	}
	changes, err := w.compare(ctx, root, last, receipt)
	if err != nil {
		return nil, fmt.Errorf("collect the agent's work: %w", err)
	}
	return changes, nil
}

// compare returns how the workspace differs from what the caller knows, and records that the caller is told.
func (w *Workspace) compare(ctx context.Context, root *os.Root, last *reported, receipt Receipt) (changes *Changes, err error) {
	s := scanner{Workspace: w, root: root, before: last.Files, found: make(snapshot, len(last.Files))}
	clone := w.Source.Kind == domain.Clone
	if clone {
		if err := w.loadBase(ctx); err != nil {
			return nil, err
		}
		if last.Tree == "" {
			s.before = w.base
		}
		if s.ignorer, err = w.baseline().OpenIgnorer(); err != nil {
			return nil, err
		}
		defer s.ignorer.Close()
	}
	if err := s.folder(ctx, root, "", 0); err != nil {
		return nil, err
	}

	next := &reported{Files: s.found, Sent: &unconfirmed{Task: receipt.Task, Artifact: receipt.Artifact, Files: last.Files, Tree: last.Tree}}
	switch changed, deleted := s.found.since(s.before); {
	case len(changed)+len(deleted) > 0 && clone:
		if changes, next.Tree, err = w.makePatches(ctx, root, s.found, last.Tree); err != nil {
			return nil, err
		}
	case len(changed)+len(deleted) > 0:
		changes = w.readFiles(root, s.found, changed, deleted)
	case clone && last.Tree == "": // the first turn has ended, so the next has a patch of its own
		next.Tree, next.Sent = w.Source.Commit, nil
	default:
		last.Files = s.found // its newer stamps save reading, and are not worth a write
		return nil, nil
	}
	w.report(next)
	return changes, nil
}

// reported is the workspace as the caller knows it. It is stored with encoding/gob, so its fields keep their names.
type reported struct {
	Files snapshot
	Tree  string // of a clone: the git tree that the last patch led to; "" before the first turn has ended

	Sent *unconfirmed // nil once the caller is known to have all this
}

// unconfirmed says which artifact carried the latest changes, and what the caller knew before it.
type unconfirmed struct {
	Task, Artifact string
	Files          snapshot
	Tree           string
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
