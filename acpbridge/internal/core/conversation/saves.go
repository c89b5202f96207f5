package conversation

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	acp "github.com/coder/acp-go-sdk"
	"github.com/dustin/go-humanize/english"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/acpbridge/internal/telemetry"
	"github.com/ambassy/ambassy/acpbridge/internal/workspace"
	"github.com/ambassy/ambassy/acpbridge/internal/workspace/saved"
)

// This file carries a conversation's files and the agent's history from one replica to the next.

// transferTimeout bounds one save or restore.
const transferTimeout = 10 * time.Minute

// SaveStore keeps the pointer to each conversation's last save. Only the conversation's holder can write it.
type SaveStore interface {
	// Save is zero for a conversation that has none.
	Save(context.Context, domain.Key) (domain.Save, error)
	// RecordSave returns when the save is durable.
	RecordSave(key domain.Key, save domain.Save, dropped []string) error
	// MarkSaveBehind does not wait. The mark is durable no later than the next checkpoint.
	MarkSaveBehind(domain.Key) error
}

// Saves says where a replica saves its conversations.
type Saves struct {
	Store SaveStore
	Blobs workspace.Blobs
	// TiedToFolder says that the agent cannot go on with a session at another path.
	TiedToFolder bool
}

// heldFiles is the workspace of a conversation that this replica holds, from its first task here until it is let go.
type heldFiles struct {
	wanted  context.Context // ends when nothing can be saved any more
	abandon context.CancelFunc

	mu     sync.Mutex
	folder *saved.Folder
	next   domain.Save // what the next save is to record, but for its content
	// wentBack says that work was lost before the conversation came here. It lasts until a prompt is sent, and the caller told.
	wentBack bool
}

func (m *Manager) filesOf(key domain.Key) *heldFiles {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.files[key]
}

// setFiles leaves the folder that the conversation had so far to the cache. files may be nil.
func (m *Manager) setFiles(key domain.Key, files *heldFiles) {
	m.mu.Lock()
	before := m.files[key]
	if delete(m.files, key); files != nil {
		files.wanted, files.abandon = context.WithCancel(context.Background())
		m.files[key] = files
	}
	m.mu.Unlock()
	if before != nil {
		m.cfg.Workspaces.Release(before.folder.Name)
	}
}

// holdNew is for a workspace that this replica has just made.
func (t *Task) holdNew(ws *workspace.Workspace) {
	if m := t.manager; m.cfg.Saves != nil {
		m.setFiles(t.key, &heldFiles{folder: m.cfg.Workspaces.Saver(m.cfg.Saves.Blobs, ws.Name), next: domain.Save{Workspace: ws.Name}})
	}
}

// takeUp brings a stored conversation's folder and session to its last save, unless they
// are at work here already. If it has no save, its workspace is gone afterwards.
func (t *Task) takeUp(ctx context.Context, record *domain.Conversation) error {
	m := t.manager
	if m.cfg.Saves == nil {
		return nil
	}
	if err := t.forgetDeletedFolder(ctx); err != nil || m.filesOf(t.key) != nil {
		return err
	}
	last, err := m.cfg.Saves.Store.Save(ctx, t.key)
	if err != nil {
		return fmt.Errorf("the conversation could not be read: %w", err)
	}
	if t.startsAgain && record.Budget.Turns == 0 {
		record.SessionID = "" // it has nothing to remember
	}
	if last.Root == "" {
		if _, found := m.cfg.Workspaces.Removable(record.Workspace); found {
			return m.cfg.Workspaces.Remove(record.Workspace)
		}
		return nil
	}

	ctx, cancel := context.WithTimeoutCause(ctx, transferTimeout, fmt.Errorf("it took longer than %v", transferTimeout))
	defer cancel()
	over := t.report.Waiting(m.cfg.Turns.Heartbeat, func() string { return "Fetching this conversation's files." })
	end := t.events.Begin(telemetry.Restoring)
	folder, err := m.cfg.Workspaces.TakeUp(ctx, m.cfg.Saves.Blobs, last)
	end(err)
	over()
	if err != nil {
		if ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		// A replica that lacks the blobs by its own fault must not cost the conversation its work.
		return fmt.Errorf("this conversation's saved files could not be fetched; try again, or start a new conversation: %w", err)
	}
	if last.SessionID != "" && last.SessionID != record.SessionID { // the later one has no history here
		record.SessionID = last.SessionID
		if err := t.save(ctx, *record); err != nil {
			m.cfg.Workspaces.Release(last.Workspace)
			return err
		}
	}
	m.setFiles(t.key, &heldFiles{folder: folder, next: last, wentBack: last.Behind})
	return nil
}

// forgetDeletedFolder is for a cache that was cleared under a held conversation. A new workspace would cost it its save.
func (t *Task) forgetDeletedFolder(ctx context.Context) error {
	m := t.manager
	files := m.filesOf(t.key)
	if files == nil {
		return nil
	}
	if !workspace.Cleared(files.folder) {
		return nil
	}
	if instance := m.instanceOf(t.entry.conversation); instance != nil {
		instance.Evict("stale")
		if err := instance.Wait(ctx); err != nil {
			return err
		}
	}
	m.setFiles(t.key, nil)
	return nil
}

// formerDir returns the working folder that the agent's history names, if that is not this one.
func (t *Task) formerDir(ws *workspace.Workspace) string {
	files := t.manager.filesOf(t.key)
	if files == nil {
		return ""
	}
	files.mu.Lock()
	defer files.mu.Unlock()
	if files.next.Dir == ws.Dir {
		return ""
	}
	return files.next.Dir
}

func (t *Task) briefMove(ws *workspace.Workspace, prompt []acp.ContentBlock) []acp.ContentBlock {
	former := t.formerDir(ws)
	if former == "" {
		return prompt
	}
	text := fmt.Sprintf("[Your working folder has moved, with its files, from %s to %s.]\n\n", former, ws.Dir)
	return append([]acp.ContentBlock{acp.TextBlock(text)}, prompt...)
}

// markWorking notes that the folder is about to get ahead of its save, and tells the caller of work that was lost.
func (t *Task) markWorking(ws *workspace.Workspace, session acp.SessionId) error {
	files := t.manager.filesOf(t.key)
	if files == nil {
		return nil
	}
	files.mu.Lock()
	defer files.mu.Unlock()
	if files.wentBack && !t.wentBack {
		t.report.Notice("The last work in this conversation was not saved, so its files and the agent's memory went back to the last saved point.")
	}
	files.wentBack, files.next.SessionID, files.next.Dir = false, string(session), ws.Dir
	return t.manager.cfg.Saves.Store.MarkSaveBehind(t.key)
}

// saveFiles is for a task that is first in its queue. inTurn says that the agent may work on afterwards.
func (t *Task) saveFiles(ctx context.Context, inTurn bool) error {
	files := t.manager.filesOf(t.key)
	if files == nil {
		return nil
	}
	end := t.events.Begin(telemetry.Saving)
	leftOut, err := t.manager.saveFiles(ctx, t.key, files, inTurn)
	end(err)
	if err != nil {
		t.events.Emit(telemetry.Trouble{Kind: telemetry.SaveFailed, Err: err})
		return fmt.Errorf("the workspace and the agent's memory could not be saved, so a later task may not find this work: %w", err)
	}
	if n := len(leftOut); n > 0 {
		t.report.Notice(fmt.Sprintf("%s could not be read or lay too deep, such as %.200q. Another replica will go on without them.", english.Plural(n, "path", ""), leftOut[0]))
	}
	return nil
}

func (m *Manager) saveFiles(ctx context.Context, key domain.Key, files *heldFiles, inTurn bool) (leftOut []string, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, transferTimeout, fmt.Errorf("it took longer than %v", transferTimeout))
	defer cancel()
	defer context.AfterFunc(files.wanted, cancel)()
	files.mu.Lock()
	defer files.mu.Unlock()
	err = files.folder.Save(ctx, func(result saved.Result) error {
		if workspace.Cleared(files.folder) {
			return errors.New("its folder was deleted")
		}
		save := files.next
		save.Root, save.Bytes, save.Behind, leftOut = result.Root, result.Bytes, inTurn || files.wentBack, result.LeftOut
		return m.cfg.Saves.Store.RecordSave(key, save, result.Dropped)
	})
	return leftOut, err
}

// releaseFiles comes when nothing of a conversation runs here any more. It saves what the adapter
// wrote as it stopped, or a turn that was cut short. lease ends when the lease is lost.
func (m *Manager) releaseFiles(lease context.Context, key domain.Key) {
	files := m.filesOf(key)
	if files == nil {
		return
	}
	defer m.setFiles(key, nil)
	if lease.Err() == nil {
		if _, err := m.saveFiles(lease, key, files, false); err != nil { // the save stays marked if a turn is missing from it
			m.cfg.Events.For(telemetry.IDs{Caller: key.Owner, ContextID: key.ContextID}).Emit(telemetry.Trouble{Kind: telemetry.SaveFailed, Err: err})
		}
	}
	_ = files.folder.Remember() // or else the folder is fetched again
}
