package workspace

import (
	"bytes"
	"context"
	"encoding/gob"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

const (
	collectTimeout = 5 * time.Minute
	maxFiles       = 100 // in one files artifact
	maxListed      = 100 // in one list of paths
)

// Reasons for leaving a path out.
const (
	tooLarge   = "larger than ACP_MAX_FILE_BYTES"
	overTotal  = "over the limit on total size"
	overCount  = "over the limit on the number of files"
	tooDeep    = "nested too deeply"
	unreadable = "unreadable"
)

type limits struct {
	file  int64 // one file, in or out
	total int64 // the files of one artifact together
}

func newLimits(maxFileBytes int64) limits {
	return limits{file: maxFileBytes, total: 4 * maxFileBytes}
}

// Output is the work of one turn.
type Output struct {
	Artifacts []*a2a.Artifact
	Notice    string // for the task's status, when a patch is not the whole story; otherwise ""
}

// Lost reports whether a task has ended without an artifact that was collected for it.
type Lost func(context.Context, a2a.TaskID, a2a.ArtifactID) (bool, error)

// Collect returns what has changed since it was last called: "files" from a scratch workspace,
// "changes.patch" and "turn.patch" from a clone, nothing from ACP_CWD. Call it once at the end of each turn.
// What changed between turns, or in a turn that a crash cut short, comes back with the next turn.
// So does work that was collected and then lost, to a full disk or a crash, before its task had stored it.
func (w *Workspace) Collect(ctx context.Context, task a2a.TaskID, lost Lost) (Output, error) {
	if w.record.Kind == Shared {
		return Output{}, nil
	}
	ctx, cancel := context.WithTimeout(ctx, collectTimeout)
	defer cancel()
	w.mu.Lock()
	defer w.mu.Unlock()

	root, err := w.openRoot()
	if err != nil {
		return Output{}, err
	}
	defer root.Close()
	last := w.lastReported()
	if err := last.confirm(ctx, lost); err != nil {
		return Output{}, fmt.Errorf("look up the last task's artifacts: %w", err)
	}
	collect := w.collectFiles
	if w.record.Kind == Clone {
		collect = w.collectPatches
	}
	out, now, err := collect(ctx, root, last)
	if err != nil {
		return Output{}, fmt.Errorf("collect the agent's work: %w", err)
	}
	if n := len(out.Artifacts); n > 0 { // they are stored in order, so the last stands for all
		now.Sent = &handover{Task: task, Artifact: out.Artifacts[n-1].ID, Files: last.Files, Tree: last.Tree}
	}
	if now != nil {
		w.report(now)
	}
	return out, nil
}

// reported is the workspace as the caller knows it.
type reported struct {
	Files snapshot
	Tree  string // of a clone: the git tree that the last patch led to; "" before the first turn has ended

	Sent *handover // nil once the caller is known to have all this
}

// handover says which artifact carried the latest changes, and what the caller knew before it.
type handover struct {
	Task     a2a.TaskID
	Artifact a2a.ArtifactID
	Files    snapshot
	Tree     string
}

// confirm goes back to what the caller knew before, if the latest changes never reached it.
func (r *reported) confirm(ctx context.Context, lost Lost) error {
	if r.Sent == nil {
		return nil
	}
	gone, err := lost(ctx, r.Sent.Task, r.Sent.Artifact)
	if err != nil {
		return err
	}
	if gone {
		r.Files, r.Tree = r.Sent.Files, r.Sent.Tree
	}
	r.Sent = nil
	return nil
}

// lastReported reads the record unless this Workspace has its latest version: the same folder may have been
// opened twice. A missing or damaged record counts as empty, which only means that more is reported.
func (w *Workspace) lastReported() *reported {
	path := filepath.Join(w.home, reportedName)
	if version := versionOf(path); w.reported == nil || version != w.reportedVersion {
		w.reported, w.reportedVersion = &reported{}, version
		data, err := os.ReadFile(path)
		if err != nil || gob.NewDecoder(bytes.NewReader(data)).Decode(w.reported) != nil {
			w.reported = &reported{}
		}
	}
	return w.reported
}

// report records a new state. If it cannot be written, a later process reports the same changes again,
// which is better than holding them back now.
func (w *Workspace) report(state *reported) {
	var data bytes.Buffer
	path := filepath.Join(w.home, reportedName)
	if gob.NewEncoder(&data).Encode(state) == nil && os.WriteFile(path+".new", data.Bytes(), 0o600) == nil {
		_ = os.Rename(path+".new", path)
	}
	w.reported, w.reportedVersion = state, versionOf(path)
}

// fileVersion tells apart the files that have stood under one name. It is zero for none.
type fileVersion struct {
	inode   uint64
	changed int64
}

func versionOf(path string) fileVersion {
	var stat syscall.Stat_t
	if syscall.Lstat(path, &stat) != nil {
		return fileVersion{}
	}
	return fileVersion{inode: stat.Ino, changed: changeTime(&stat)}
}

// omissions lists what an artifact lacks. It is kept in the form that JSON decodes to, so that a data part
// reads the same whether it comes from here or from the database.
type omissions struct {
	listed []any
	count  int
}

func (o *omissions) add(name, reason string) {
	if o.count++; o.count <= maxListed {
		o.listed = append(o.listed, map[string]any{"path": printable(name), "reason": reason})
	}
}

func (o *omissions) addTo(data map[string]any) {
	if o.count > 0 {
		data["leftOut"], data["leftOutCount"] = o.listed, float64(o.count)
	}
}

// printable makes a path valid UTF-8, as gRPC demands of every string.
func printable(name string) string { return strings.ToValidUTF8(name, "\uFFFD") }

func dataPart(data map[string]any) *a2a.Part {
	part := a2a.NewDataPart(data)
	part.MediaType = "application/json"
	return part
}

func plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
