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
	// MaxBytes is the memory that their content takes, roughly, 256 MiB by default.
	MaxBytes int
}

// Memory is a [Store] that lasts as long as its process. [AsReliable] gives it receipts.
//
// At a limit it forgets finished tasks, the earliest to finish first. It never
// forgets an unfinished one: when those alone fill it, new content is refused
// with [ErrFull]. A status is always taken, so that a task can always be ended.
type Memory struct {
	limits Limits
	outbox

	mu            sync.Mutex
	tasks         map[a2a.TaskID]*record
	receipts      map[receiptKey]Receipt
	finished      list.List // of *record, earliest first
	bytes         int       // of all tasks
	finishedBytes int
}

type receiptKey struct{ owner, messageID string }

// reliableMemory has what makes a [Memory] reliable. As methods of Memory, these
// would go round those of a store that embeds it.
type reliableMemory struct{ *Memory }

// NewMemory returns an empty store.
func NewMemory(limits Limits) *Memory {
	limits.MaxTasks = cmp.Or(limits.MaxTasks, 10_000)
	limits.MaxBytes = cmp.Or(limits.MaxBytes, 256<<20)
	return &Memory{limits: limits, tasks: map[a2a.TaskID]*record{}, receipts: map[receiptKey]Receipt{}}
}

// Create implements [Store].
func (m *Memory) Create(ctx context.Context, owner string, task *a2a.Task) error {
	return reliableMemory{m}.CreateWith(ctx, owner, task, Opening{})
}

// CreateWith implements [Reliable].
func (m reliableMemory) CreateWith(_ context.Context, owner string, task *a2a.Task, with Opening) error {
	size := len(task.ContextID) + parts.MessageMemory(task.History...) + parts.MetadataMemory(task.Metadata)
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
	if with.PushConfig != nil {
		r.pushConfigs = []PushConfig{*with.PushConfig}
	}
	m.tasks[r.id] = r
	m.addReceipt(r, with.Receipt)
	m.add(r.id, with.Notifications)
	m.grow(r, size)
	m.setStatus(r, task.Status, parts.MessageMemory(task.Status.Message))
	return nil
}

// Apply implements [Store].
func (m *Memory) Apply(_ context.Context, owner string, id a2a.TaskID, update Update) error {
	added, statusSize := artifactSize(update.Artifact), 0
	size := added + parts.MessageMemory(update.History...) + parts.MetadataMemory(update.Metadata)
	if update.Status != nil {
		statusSize = parts.MessageMemory(update.Status.Message)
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
	m.addReceipt(r, update.Receipt)
	if update.DropReceipts {
		m.dropReceipts(r)
	}
	m.add(id, update.Notifications)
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
	m.drop(id, configID)
	return nil
}

// Undelivered implements [Outbox].
func (m reliableMemory) Undelivered(ctx context.Context) ([]Webhook, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	var webhooks []Webhook
	for _, r := range m.tasks {
		for _, config := range r.pushConfigs {
			if _, _, err := m.NextNotification(ctx, r.id, config.ID); err == nil {
				webhooks = append(webhooks, Webhook{r.owner, config})
			}
		}
	}
	return webhooks, nil
}

// Receipts implements [Reliable].
func (m reliableMemory) Receipts(_ context.Context, owner, messageID string) ([]Receipt, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if receipt, ok := m.receipts[receiptKey{owner, messageID}]; ok {
		return []Receipt{receipt}, nil
	}
	return nil, nil
}

func (m *Memory) addReceipt(r *record, receipt *Receipt) {
	if receipt != nil {
		m.receipts[receiptKey{r.owner, receipt.MessageID}] = *receipt
		r.received = append(r.received, receipt.MessageID)
	}
}

func (m *Memory) dropReceipts(r *record) {
	for _, messageID := range r.received {
		delete(m.receipts, receiptKey{r.owner, messageID})
	}
	r.received = nil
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
		m.dropReceipts(oldest)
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
