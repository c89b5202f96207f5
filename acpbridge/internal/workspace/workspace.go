// Package workspace gives each conversation a place to work, carries the caller's files in, and brings the
// agent's work back out.
//
// Each conversation has one folder with a random name:
//
//	ws-…/work/      where the agent works; absent with ACP_CWD
//	ws-…/private/   the agent's history, cache and temporary files
//	ws-…/reported   what work/ held when the caller was last told
//	ws-…/ledger/    with ACP_REPO, the git data from which patches are made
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
	"sync"
	"time"

	"github.com/ambassy/ambassy/shared/sandbox"
)

const (
	parentName   = "workspaces"
	workName     = "work"
	privateName  = "private"
	reportedName = "reported"
	ledgerName   = "ledger"
)

// ErrGone is wrapped when a recorded workspace can no longer be used. The conversation needs a new one.
var ErrGone = errors.New("the conversation's workspace is gone")

// Kind says where a workspace came from.
type Kind string

// The kinds of workspace.
const (
	Scratch Kind = "scratch" // an empty folder; work comes back as files
	Clone   Kind = "clone"   // a clone of ACP_REPO; work comes back as patches
	Shared  Kind = "cwd"     // ACP_CWD; work stays where it is
)

// Record is what the database keeps to find a workspace again.
type Record struct {
	Name   string // the folder under the parent
	Kind   Kind
	Source string // ACP_CWD or ACP_REPO, as it was
	Base   string // the commit at which a clone began
}

// Path is [Manager.Path] for a command that has only the state folder.
func (r Record) Path(stateDir string) string { return r.pathUnder(filepath.Join(stateDir, parentName)) }

func (r Record) pathUnder(parent string) string {
	if r.Kind == Shared {
		return r.Source
	}
	return filepath.Join(parent, r.Name, workName)
}

// Config is the part of the settings that concerns workspaces.
type Config struct {
	Dir          string // the bridge's state folder; workspaces go in Dir/workspaces
	Cwd          string // ACP_CWD
	Repo         string // ACP_REPO
	MaxFileBytes int64  // ACP_MAX_FILE_BYTES
}

// Manager makes, finds and removes workspaces. It is safe for concurrent use.
type Manager struct {
	parent *sandbox.Parent
	cwd    string
	source *source // nil without ACP_REPO
	limits limits

	mu      sync.Mutex
	created map[string]bool // made by this process, so not a crash's leftover even if nothing records it
}

// New checks that the configuration can work. Its errors name the setting at fault.
func New(ctx context.Context, cfg Config) (*Manager, error) {
	if cfg.Cwd != "" && cfg.Repo != "" {
		return nil, errors.New("ACP_REPO and ACP_CWD are both set: unset one, to work either in a clone or in the folder itself")
	}
	parent, err := sandbox.NewParent(filepath.Join(cfg.Dir, parentName))
	if err != nil {
		return nil, fmt.Errorf("make the workspaces folder under STATE_DIR: %w", err)
	}
	m := &Manager{parent: parent, limits: newLimits(cfg.MaxFileBytes), created: map[string]bool{}}
	if cfg.Cwd != "" {
		if m.cwd, err = realPath(cfg.Cwd); err != nil {
			return nil, fmt.Errorf("ACP_CWD: %w", err)
		}
	}
	if cfg.Repo != "" {
		if m.source, err = openSource(ctx, cfg.Repo); err != nil {
			return nil, fmt.Errorf("ACP_REPO: %w", err)
		}
	}
	return m, nil
}

// Workspace is one conversation's place. Its methods are safe for concurrent use.
type Workspace struct {
	Dir     string // the agent's working directory, absolute and free of symlinks
	Private string // for the agent's history, cache and temporary files; outside Dir, and removed with it
	Made    bool   // the bridge made Dir, and may delete it

	manager *Manager
	record  Record
	home    string

	mu              sync.Mutex
	reported        *reported // nil until first needed
	reportedVersion fileVersion
	ledger          *ledger // nil until a clone first needs it
}

// Create makes a workspace that belongs to no conversation yet. Save its Record, or Remove it.
func (m *Manager) Create(ctx context.Context) (*Workspace, error) {
	m.mu.Lock()
	name, home, err := m.parent.Create()
	if err == nil {
		m.created[name] = true
	}
	m.mu.Unlock()
	if err != nil {
		return nil, fmt.Errorf("make a workspace: %w", err)
	}

	record := Record{Name: name}
	if err := m.furnish(ctx, home, &record); err != nil {
		return nil, errors.Join(fmt.Errorf("make a workspace: %w", err), m.Remove(record))
	}
	return m.workspace(record), nil
}

func (m *Manager) furnish(ctx context.Context, home string, record *Record) (err error) {
	if err := os.Mkdir(filepath.Join(home, privateName), 0o700); err != nil {
		return err
	}
	switch {
	case m.cwd != "":
		record.Kind, record.Source = Shared, m.cwd
		return nil
	case m.source != nil:
		record.Kind, record.Source = Clone, m.source.dir
		record.Base, err = m.source.clone(ctx, home)
		return err
	default:
		record.Kind = Scratch
		return os.Mkdir(filepath.Join(home, workName), 0o700)
	}
}

// Open finds a recorded workspace again, and checks that it still is where it was made.
func (m *Manager) Open(record Record) (*Workspace, error) {
	// An operator who changes ACP_CWD has taken the old folder away from the agent.
	if record.Kind == Shared && record.Source != m.cwd {
		return nil, fmt.Errorf("%w: ACP_CWD has changed since the conversation began", ErrGone)
	}
	w := m.workspace(record)
	_, err := m.parent.Find(record.Name)
	if err == nil {
		err = cmp.Or(checkFolder(w.Dir), checkFolder(w.Private))
	}
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, sandbox.ErrOutside) {
		return nil, fmt.Errorf("%w: %w", ErrGone, err)
	}
	if err != nil {
		return nil, err
	}
	return w, nil
}

func (m *Manager) workspace(record Record) *Workspace {
	home := filepath.Join(m.parent.Dir(), record.Name)
	return &Workspace{
		Dir:     m.Path(record),
		Private: filepath.Join(home, privateName),
		Made:    record.Kind != Shared,
		manager: m,
		record:  record,
		home:    home,
	}
}

// Path returns the working directory of a recorded workspace, without looking at it.
func (m *Manager) Path(record Record) string { return record.pathUnder(m.parent.Dir()) }

// Remove deletes what the bridge made for a workspace. It follows no symlink, and ACP_CWD is never touched.
func (m *Manager) Remove(record Record) error {
	if m.adopted(record.Name) {
		return fmt.Errorf("the workspace %s is kept, since ACP_CWD or ACP_REPO lies in it", record.Name)
	}
	if err := m.parent.Remove(record.Name); err != nil {
		return fmt.Errorf("remove a workspace: %w", err)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.created, record.Name)
	return nil
}

// adopted reports whether the operator has pointed ACP_CWD or ACP_REPO at an old workspace, to carry on there.
func (m *Manager) adopted(name string) bool {
	home := filepath.Join(m.parent.Dir(), name)
	return m.cwd != "" && within(home, m.cwd) || m.source != nil && within(home, m.source.dir)
}

// Strays returns the folders that an earlier process made and that are not among recorded: a crash leaves
// its warm spares behind. One that holds work reported after cutoff is spared, since restoring an old
// backup of the database makes strays of real conversations.
func (m *Manager) Strays(recorded []Record, cutoff time.Time) ([]Record, error) {
	known := make(map[string]bool, len(recorded))
	for _, record := range recorded {
		known[record.Name] = true
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	names, err := m.parent.Names()
	if err != nil {
		return nil, err
	}
	var strays []Record
	for _, name := range names {
		if known[name] || m.created[name] || m.adopted(name) {
			continue
		}
		info, err := os.Lstat(filepath.Join(m.parent.Dir(), name, reportedName))
		if err != nil || info.ModTime().Before(cutoff) {
			strays = append(strays, Record{Name: name})
		}
	}
	return strays, nil
}

// Record returns what to save in order to Open the workspace later.
func (w *Workspace) Record() Record { return w.record }

// Remove deletes the workspace. Stop the agent first.
func (w *Workspace) Remove() error { return w.manager.Remove(w.record) }

// Stale reports whether ACP_REPO has moved on since the clone was made, or cannot be asked.
func (w *Workspace) Stale(ctx context.Context) bool {
	if w.record.Kind != Clone || w.manager.source == nil {
		return false
	}
	head, err := w.manager.source.head(ctx)
	return err != nil || head != w.record.Base
}

// Notice returns what the caller should be told when a conversation begins here, or "".
// It looks at the operator's checkout now, since a warm spare may have been cloned long ago.
func (w *Workspace) Notice(ctx context.Context) string {
	if w.record.Kind != Clone || w.manager.source == nil {
		return ""
	}
	switch dirty, err := w.manager.source.dirty(ctx); {
	case err != nil:
		return fmt.Sprintf("The agent works on a clone of commit %.12s. The bridge could not tell whether the repository has uncommitted changes: %v.", w.record.Base, err)
	case dirty:
		return fmt.Sprintf("The repository has uncommitted changes that the agent does not see: it works on a clone of commit %.12s.", w.record.Base)
	}
	return ""
}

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

// within compares two paths as written, so that a symlink in the place of dir counts for nothing.
func within(dir, path string) bool {
	rel, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(rel)
}

func realPath(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}
