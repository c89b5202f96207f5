package taskstore

import (
	"cmp"
	"container/list"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/shared/parts"
)

// Limits bound a [Memory] store. A limit left at zero takes its default.
type Limits struct {
	// MaxTasks is the number of tasks, 10,000 by default.
	MaxTasks int
	// MaxBytes is the size of their content, roughly as JSON, 256 MiB by default.
	MaxBytes int
}

// Memory is a [Store] that lasts as long as its process.
//
// At a limit it forgets finished tasks, the earliest to finish first. It never
// forgets an unfinished one: when those alone fill it, new content is refused
// with [ErrFull]. A status is always taken, so that a task can always be ended.
type Memory struct {
	limits Limits

	mu            sync.Mutex
	tasks         map[a2a.TaskID]*record
	finished      list.List // of *record, earliest first
	bytes         int       // of all tasks
	finishedBytes int
}

var _ Store = (*Memory)(nil)

// NewMemory returns an empty store.
func NewMemory(limits Limits) *Memory {
	limits.MaxTasks = cmp.Or(limits.MaxTasks, 10_000)
	limits.MaxBytes = cmp.Or(limits.MaxBytes, 256<<20)
	return &Memory{limits: limits, tasks: map[a2a.TaskID]*record{}}
}

// Create implements [Store].
func (m *Memory) Create(_ context.Context, owner string, task *a2a.Task) error {
	size := len(task.ContextID) + parts.MessageSize(task.History...) + parts.MetadataSize(task.Metadata)
	for _, artifact := range task.Artifacts {
		size += artifactSize(artifact)
	}

	m.mu.Lock()
	defer m.mu.Unlock()
	if m.tasks[task.ID] != nil {
		return ErrExists
	}
	if err := m.makeRoom(1, size); err != nil {
		return err
	}
	r := &record{
		owner: owner, id: task.ID, contextID: task.ContextID,
		history: slices.Clone(task.History), metadata: maps.Clone(task.Metadata),
	}
	for _, artifact := range task.Artifacts {
		r.addArtifact(artifact, false, artifactSize(artifact))
	}
	m.tasks[r.id] = r
	m.grow(r, size)
	m.setStatus(r, task.Status, parts.MessageSize(task.Status.Message))
	return nil
}

// Apply implements [Store].
func (m *Memory) Apply(_ context.Context, owner string, id a2a.TaskID, update Update) error {
	added, statusSize := artifactSize(update.Artifact), 0
	size := added + parts.MessageSize(update.History...) + parts.MetadataSize(update.Metadata)
	if update.Status != nil {
		statusSize = parts.MessageSize(update.Status.Message)
	}

	m.mu.Lock()
	defer m.mu.Unlock()
	r, err := m.find(owner, id)
	if err != nil {
		return err
	}
	if r.status.State.Terminal() {
		return ErrFinished
	}
	if update.Artifact != nil && !update.Append {
		size -= r.artifactSizes[update.Artifact.ID]
	}
	if ends := update.Status != nil && update.Status.State.Terminal(); size > 0 && !ends {
		if err := m.makeRoom(0, size); err != nil {
			return err
		}
	}
	m.grow(r, size)
	r.history = append(r.history, update.History...)
	if update.Artifact != nil {
		r.addArtifact(update.Artifact, update.Append, added)
	}
	if r.metadata == nil {
		r.metadata = maps.Clone(update.Metadata)
	} else {
		maps.Copy(r.metadata, update.Metadata)
	}
	if update.Status != nil {
		m.setStatus(r, *update.Status, statusSize)
	}
	return nil
}

// Get implements [Store].
func (m *Memory) Get(_ context.Context, owner string, id a2a.TaskID, view View) (*a2a.Task, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	r, err := m.find(owner, id)
	if err != nil {
		return nil, err
	}
	return r.snapshot(view), nil
}

// List implements [Store]. It looks at every task, which MaxTasks keeps cheap.
func (m *Memory) List(_ context.Context, owner string, query Query) (Page, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	var (
		page  Page
		first []Cursor // the page and one more, in order
	)
	for _, r := range m.tasks {
		if r.owner != owner || !r.matches(query) {
			continue
		}
		page.Total++
		cursor := Cursor{UnixMilli: r.status.Timestamp.UnixMilli(), ID: r.id}
		if !query.After.IsZero() && cursor.compare(query.After) <= 0 {
			continue
		}
		if i, _ := slices.BinarySearchFunc(first, cursor, Cursor.compare); i <= query.Limit {
			first = slices.Insert(first[:min(len(first), query.Limit)], i, cursor)
		}
	}
	if len(first) > query.Limit {
		first = first[:query.Limit]
		page.Next = first[len(first)-1]
	}
	for _, cursor := range first {
		page.Tasks = append(page.Tasks, m.tasks[cursor.ID].snapshot(query.View))
	}
	return page, nil
}

// Unfinished implements [Store].
func (m *Memory) Unfinished(context.Context) ([]Summary, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	var summaries []Summary
	for _, r := range m.tasks {
		if !r.status.State.Terminal() {
			summaries = append(summaries, Summary{Owner: r.owner, ID: r.id, ContextID: r.contextID, Status: r.status})
		}
	}
	return summaries, nil
}

// SetPushConfig implements [Store]. Configs do not count toward MaxBytes: the
// server limits their number and size.
func (m *Memory) SetPushConfig(_ context.Context, owner string, config PushConfig) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	r, err := m.find(owner, config.TaskID)
	if err != nil {
		return err
	}
	if i := slices.IndexFunc(r.pushConfigs, func(c PushConfig) bool { return c.ID == config.ID }); i >= 0 {
		r.pushConfigs[i] = config
	} else {
		r.pushConfigs = append(r.pushConfigs, config)
	}
	return nil
}

// PushConfigs implements [Store].
func (m *Memory) PushConfigs(_ context.Context, owner string, id a2a.TaskID) ([]PushConfig, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	r, err := m.find(owner, id)
	if err != nil {
		return nil, err
	}
	return slices.Clone(r.pushConfigs), nil
}

// DeletePushConfig implements [Store].
func (m *Memory) DeletePushConfig(_ context.Context, owner string, id a2a.TaskID, configID string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	r, err := m.find(owner, id)
	if err != nil {
		return err
	}
	r.pushConfigs = slices.DeleteFunc(r.pushConfigs, func(c PushConfig) bool { return c.ID == configID })
	return nil
}

func (m *Memory) find(owner string, id a2a.TaskID) (*record, error) {
	if r := m.tasks[id]; r != nil && r.owner == owner {
		return r, nil
	}
	return nil, ErrNotFound
}

// makeRoom forgets finished tasks until the additions fit. It forgets none if
// they never would.
func (m *Memory) makeRoom(tasks, bytes int) error {
	if len(m.tasks)-m.finished.Len()+tasks > m.limits.MaxTasks {
		return fmt.Errorf("%w: it holds %d unfinished tasks", ErrFull, m.limits.MaxTasks)
	}
	if m.bytes-m.finishedBytes+bytes > m.limits.MaxBytes {
		return fmt.Errorf("%w: unfinished tasks may hold %d bytes", ErrFull, m.limits.MaxBytes)
	}
	for len(m.tasks)+tasks > m.limits.MaxTasks || m.bytes+bytes > m.limits.MaxBytes {
		oldest, _ := m.finished.Remove(m.finished.Front()).(*record)
		delete(m.tasks, oldest.id)
		m.bytes -= oldest.size
		m.finishedBytes -= oldest.size
	}
	return nil
}

func (m *Memory) grow(r *record, bytes int) {
	r.size += bytes
	m.bytes += bytes
}

func (m *Memory) setStatus(r *record, status a2a.TaskStatus, size int) {
	m.grow(r, size-r.statusSize)
	r.status, r.statusSize = status, size
	if status.State.Terminal() {
		r.freeze()
		m.finished.PushBack(r)
		m.finishedBytes += r.size
	}
}

// A record is one task.
type record struct {
	owner       string
	id          a2a.TaskID
	contextID   string
	status      a2a.TaskStatus
	history     []*a2a.Message
	metadata    map[string]any
	pushConfigs []PushConfig

	// The artifacts are in growing until the task finishes, and then in frozen,
	// which is less for the garbage collector to walk.
	growing parts.Gatherer
	frozen  []*a2a.Artifact

	size, statusSize int
	artifactSizes    map[a2a.ArtifactID]int
}

func (r *record) addArtifact(artifact *a2a.Artifact, appended bool, size int) {
	r.growing.Add(&a2a.TaskArtifactUpdateEvent{Artifact: artifact, Append: appended})
	if r.artifactSizes == nil {
		r.artifactSizes = map[a2a.ArtifactID]int{}
	}
	if appended {
		size += r.artifactSizes[artifact.ID]
	}
	r.artifactSizes[artifact.ID] = size
}

func (r *record) freeze() {
	r.frozen = r.growing.Artifacts()
	r.growing, r.artifactSizes = parts.Gatherer{}, nil
}

func (r *record) matches(query Query) bool {
	return (query.ContextID == "" || query.ContextID == r.contextID) &&
		(query.State == a2a.TaskStateUnspecified || query.State == r.status.State) &&
		!r.status.Timestamp.Before(query.Since)
}

func (r *record) snapshot(view View) *a2a.Task {
	history := r.history
	if n := view.HistoryLength; n != nil && *n < len(history) {
		history = history[len(history)-*n:]
	}
	task := &a2a.Task{
		ID: r.id, ContextID: r.contextID, Status: r.status,
		History: slices.Clone(history), Metadata: maps.Clone(r.metadata),
	}
	switch {
	case view.OmitArtifacts:
	case r.status.State.Terminal():
		task.Artifacts = slices.Clone(r.frozen)
	default:
		task.Artifacts = r.growing.Artifacts()
	}
	return task
}

func artifactSize(artifact *a2a.Artifact) int {
	if artifact == nil {
		return 0
	}
	return len(artifact.Name) + len(artifact.Description) + parts.Size(artifact.Parts...) + parts.MetadataSize(artifact.Metadata)
}
