// Package workspace gives each conversation a folder to work in, carries the caller's files in, and brings the
// agent's work back out.
//
// Each conversation has one folder with a random name:
//
//	ws-…/work/      where the agent works; absent with ACP_CWD
//	ws-…/private/   the agent's history, cache and temporary files
//	ws-…/reported   what work/ held when the caller was last told
//	ws-…/included   the ignored files that were copied into a clone
//	ws-…/start      the state of the repository that a clone was made of
//	ws-…/next/      a newer clone during an update; what is left of an earlier one during a filling
//	ws-…/ledger/    a clone's baseline: the git data from which patches are made
//	ws-…/saved      at a replica, the save that the folder held when it was let go
//
// The agent writes the first two, and everything in them is taken to be hostile.
package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/acpbridge/internal/workspace/git"
	"github.com/ambassy/ambassy/shared/sandbox"
)

const (
	parentName   = "workspaces"
	workName     = "work"
	privateName  = "private"
	reportedName = "reported"
	includedName = "included"
	startName    = "start"
	nextName     = "next"
	baselineName = "ledger" // stored workspaces have this name
)

// ErrGone is wrapped when a recorded workspace can no longer be used. The conversation needs a new one.
var ErrGone = errors.New("the conversation's workspace is gone")

// Path is [Manager.Path] for a command that has only the state folder.
func Path(stateDir, name string, source domain.Source) string {
	return workDir(filepath.Join(stateDir, parentName, name), source)
}

func workDir(home string, source domain.Source) string {
	if !source.Made() {
		return source.Path
	}
	return filepath.Join(home, workName)
}

// Config is the part of the settings that concerns workspaces.
type Config struct {
	Dir          string        // the bridge's state folder; workspaces go in Dir/workspaces
	Source       domain.Source // from Resolve: the one folder that may be shared, and that is never removed
	Repos        []string      // ACP_REPOS: the folders and URL prefixes whose repositories a caller may name
	MaxFileBytes int64         // ACP_MAX_FILE_BYTES
	Hidden       []string      // never copied into a clone

	Cache            Cache // for the repositories that are named by URL
	MaxCheckoutBytes int64 // of the pack in a caller's checkout

	// ConfineGit returns the command line that runs git in a sandbox with these folders. With none, git runs as it is.
	ConfineGit func(read, write []string) []string
}

// Manager makes, finds and removes workspaces. It is safe for concurrent use.
type Manager struct {
	cfg    Config
	parent *sandbox.Parent

	trimming sync.Mutex // held while a cached folder is removed

	mu      sync.Mutex
	created map[string]bool // made or taken up by this process, so not a crash's leftover even if nothing records it
}

// New makes the folder that holds the workspaces.
func New(cfg Config) (*Manager, error) {
	parent, err := sandbox.NewParent(filepath.Join(cfg.Dir, parentName))
	if err != nil {
		return nil, fmt.Errorf("make the workspaces folder under STATE_DIR: %w", err)
	}
	return &Manager{cfg: cfg, parent: parent, created: map[string]bool{}}, nil
}

// Workspace is one conversation's files. Its methods are safe for concurrent use.
type Workspace struct {
	Name         string        // with Source, what to save in order to Open it later
	Source       domain.Source // of a clone, with its commit
	Dir          string        // the agent's working directory, absolute and free of symlinks
	Private      string        // for the agent's history, cache and temporary files; outside Dir, and removed with it
	MaxFileBytes int64         // of one file, in or out
	Emptied      bool          // Open found a scratch workspace's files deleted

	manager *Manager
	home    string
	folders map[string]fs.FileInfo // Dir and Private, as they were found

	mu           sync.Mutex
	reported     *reported
	reportedFile fs.FileInfo // the version of the file that reported stands for
	filled       int64       // by the file system's clock, when this Workspace made its clone
	stamped      *state      // a clone's latest, if its stamp will show the next write
	dependencies *[]string   // as the last filling found them, until they are asked for
}

// Create makes a workspace that belongs to no conversation yet. Save its Name and Source, or Remove it.
func (m *Manager) Create(ctx context.Context, source domain.Source) (*Workspace, error) {
	if _, err := os.Stat(source.Path); !source.Made() && err != nil {
		return nil, fmt.Errorf("the folder of ACP_CWD is gone: %w", err)
	}
	name, err := m.makeHome()
	if err != nil {
		return nil, fmt.Errorf("make a workspace: %w", err)
	}

	w := m.workspace(name, source)
	if source.Made() {
		if err = os.Mkdir(w.Dir, 0o700); err == nil && source.Kind == domain.Clone {
			err = w.Fill(ctx, source)
		}
	}
	if err = cmp.Or(err, os.Mkdir(w.Private, 0o700), w.noteFolders()); err != nil {
		return nil, errors.Join(fmt.Errorf("make a workspace: %w", err), w.Remove())
	}
	return w, nil
}

func (m *Manager) makeHome() (name string, err error) {
	_ = os.Mkdir(m.parent.Dir(), 0o700) // it may have been deleted to make room
	m.mu.Lock()
	defer m.mu.Unlock()
	if name, _, err = m.parent.Create(); err == nil {
		m.created[name] = true
	}
	return name, err
}

// Open finds a workspace again, and checks that it still is where it was made.
func (m *Manager) Open(name string, source domain.Source) (*Workspace, error) {
	// An operator who changes ACP_CWD has taken the old folder away from the agent.
	if source.Kind == domain.Shared && source != m.cfg.Source {
		return nil, fmt.Errorf("%w: ACP_CWD has changed since the conversation began", ErrGone)
	}
	w := m.workspace(name, source)
	_, err := m.parent.Find(name)
	if err == nil {
		w.remakeFolders()
		err = cmp.Or(checkFolder(w.Dir), checkFolder(w.Private), w.noteFolders())
	}
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, sandbox.ErrOutside) {
		return nil, fmt.Errorf("%w: %w", ErrGone, err)
	}
	if err != nil {
		return nil, err
	}
	if err := undoMoves(w.home); err != nil {
		return nil, err
	}
	if made, found := w.readStart(); found { // an update may have moved it
		w.Source.Commit = made.Commit
	}
	return w, nil
}

func (m *Manager) workspace(name string, source domain.Source) *Workspace {
	home := m.home(name)
	return &Workspace{
		Name: name, Source: source, Dir: workDir(home, source), Private: filepath.Join(home, privateName),
		MaxFileBytes: m.cfg.MaxFileBytes, manager: m, home: home, reported: &reported{},
	}
}

func (m *Manager) home(name string) string { return filepath.Join(m.parent.Dir(), name) }

// Path returns a workspace's working directory, without looking at it.
func (m *Manager) Path(name string, source domain.Source) string {
	return workDir(m.home(name), source)
}

// Remove deletes what the bridge made for a workspace. It follows no symlink, and ACP_CWD is never touched.
func (m *Manager) Remove(name string) error {
	if m.holdsSource(name) {
		return fmt.Errorf("the workspace %s is kept, since ACP_CWD or ACP_REPO lies in it", name)
	}
	if err := m.parent.Remove(name); err != nil {
		return fmt.Errorf("remove a workspace: %w", err)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.created, name)
	return nil
}

// holdsSource reports whether the operator has pointed ACP_CWD or ACP_REPO at an old workspace, to carry on there.
// It compares the paths as written, so that a symlink put where the workspace was counts for nothing.
func (m *Manager) holdsSource(name string) bool {
	return strings.HasPrefix(m.cfg.Source.Path+"/", m.home(name)+"/")
}

// KeepStrays has [Manager.Strays] find none, in any process, until release is called. It is for
// a manager that works beside a running bridge, which would take its workspaces for a crash's leftovers.
func (m *Manager) KeepStrays(ctx context.Context) (release func()) {
	lock := m.straysLock()
	_, _ = lock.TryRLockContext(ctx, 20*time.Millisecond) // Strays holds it only while it lists a folder
	return func() { _ = lock.Close() }
}

// straysLock is on the folder itself. A file system that cannot lock one does without.
func (m *Manager) straysLock() *flock.Flock {
	return flock.New(m.parent.Dir(), flock.SetFlag(os.O_RDONLY))
}

// Strays returns the folders that an earlier process made and that are not among known: a crash leaves
// those of its spares behind. One that holds work reported after cutoff is kept, since restoring an old
// backup of the database makes strays of real conversations.
func (m *Manager) Strays(known []string, cutoff time.Time) ([]string, error) {
	known = slices.Clone(known)
	slices.Sort(known)
	m.mu.Lock()
	defer m.mu.Unlock()
	lock := m.straysLock()
	defer lock.Close()
	if alone, err := lock.TryLock(); !alone && err == nil {
		return nil, nil
	}
	names, err := m.parent.Names()
	return slices.DeleteFunc(names, func(name string) bool {
		if _, found := slices.BinarySearch(known, name); found || m.created[name] || m.holdsSource(name) {
			return true
		}
		info, err := os.Lstat(filepath.Join(m.home(name), reportedName))
		return err == nil && !info.ModTime().Before(cutoff)
	}), err
}

// Remove deletes the workspace. Stop the adapter first.
func (w *Workspace) Remove() error { return w.manager.Remove(w.Name) }

func (w *Workspace) baseline() git.Baseline { return git.Baseline(filepath.Join(w.home, baselineName)) }

// openRoot opens Dir in such a way that nothing reached through it lies elsewhere.
func (w *Workspace) openRoot() (*os.Root, error) {
	if err := cmp.Or(checkFolder(w.home), checkFolder(w.Dir)); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrGone, err)
	}
	return os.OpenRoot(w.Dir + "/") // the slash makes the open fail on a FIFO, rather than wait
}

func checkFolder(path string) error {
	info, err := os.Lstat(path)
	if err == nil && !info.IsDir() {
		return fmt.Errorf("%s was replaced by a file or a symlink, which is %w", path, sandbox.ErrOutside)
	}
	return err
}
