// Package staged holds a task's updates on their way to a database, for any back end.
package staged

import (
	"iter"
	"maps"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/shared/parts"
	"github.com/ambassy/ambassy/shared/taskstore"
)

// Kind says what a piece holds. Kinds are bits, so that a read can name those it wants. Databases keep the numbers.
type Kind int

// The kinds of piece.
const (
	Message Kind = 1 << iota
	Artifact
	Chunk
	Metadata
)

// KindsOf returns the pieces that a view needs.
func KindsOf(view taskstore.View) Kind {
	kinds := Metadata
	if view.HistoryLength == nil || *view.HistoryLength > 0 {
		kinds |= Message
	}
	if !view.OmitArtifacts {
		kinds |= Artifact | Chunk
	}
	return kinds
}

// A Piece is a row of a task's content. Rows are only added, so an event costs the same however long the task has run.
type Piece struct {
	Kind     Kind
	Artifact a2a.ArtifactID // if it is of one
	JSON     string
}

// A Change is the sum of a task's updates since its last commit: however many chunks, one piece for each artifact.
type Change struct {
	Status        *a2a.TaskStatus
	Receipts      []taskstore.Receipt
	DropReceipts  bool
	Notifications []taskstore.Notification
	Events        [][]byte

	history   []*a2a.Message
	artifacts parts.Gatherer
	replaced  map[a2a.ArtifactID]bool
	metadata  map[string]any

	artifactBytes, copiedBytes int // roughly
}

// Opening returns the content of a new task.
func Opening(task *a2a.Task, with taskstore.Opening) *Change {
	c := &Change{}
	c.Add(taskstore.Update{History: task.History, Metadata: task.Metadata, Receipt: with.Receipt, Notifications: with.Notifications})
	for _, artifact := range task.Artifacts {
		c.Add(taskstore.Update{Artifact: artifact})
	}
	return c
}

// Add takes the next update.
func (c *Change) Add(update taskstore.Update) {
	c.history = append(c.history, update.History...)
	if artifact := update.Artifact; artifact != nil {
		c.artifacts.Add(&a2a.TaskArtifactUpdateEvent{Artifact: artifact, Append: update.Append})
		c.artifactBytes += parts.Size(artifact.Parts...)
		if !update.Append {
			if c.replaced == nil {
				c.replaced = map[a2a.ArtifactID]bool{}
			}
			c.replaced[artifact.ID] = true
		}
	}
	if update.Status != nil {
		c.Status = new(*update.Status)
	}
	if len(update.Metadata) > 0 {
		if c.metadata == nil {
			c.metadata = map[string]any{}
		}
		maps.Copy(c.metadata, update.Metadata)
	}
	if update.Receipt != nil {
		c.Receipts = append(c.Receipts, *update.Receipt)
	}
	c.DropReceipts = c.DropReceipts || update.DropReceipts
	c.Notifications, c.Events = append(c.Notifications, update.Notifications...), append(c.Events, update.Events...)
	for _, n := range update.Notifications {
		c.copiedBytes += len(n.Body)
	}
	for _, event := range update.Events {
		c.copiedBytes += len(event)
	}
}

// Finishes reports whether the change ends its task.
func (c *Change) Finishes() bool { return c.Status != nil && c.Status.State.Terminal() }

// Pieces encodes the content, one row at a time.
func (c *Change) Pieces() iter.Seq2[Piece, error] {
	return func(yield func(Piece, error) bool) {
		more := true
		encode := func(kind Kind, id a2a.ArtifactID, value any, size int) {
			if !more {
				return
			}
			var body strings.Builder // a piece may be large, and Marshal would copy it twice more
			body.Grow(size)
			err := parts.MarshalTo(&body, value)
			more = yield(Piece{kind, id, strings.TrimSuffix(body.String(), "\n")}, err)
		}
		for _, message := range c.history {
			encode(Message, "", message, parts.MessageSize(message))
		}
		for _, artifact := range c.artifacts.Artifacts() {
			kind := Chunk
			if c.replaced[artifact.ID] {
				kind = Artifact
			}
			encode(kind, artifact.ID, artifact, parts.MessageSize(&a2a.Message{Parts: artifact.Parts})) // with room for the other fields
		}
		if len(c.metadata) > 0 {
			encode(Metadata, "", c.metadata, 0)
		}
	}
}

// Read adds a stored piece, and returns the memory that it takes.
func (c *Change) Read(kind Kind, body []byte) (memory int, err error) {
	var update taskstore.Update
	switch kind {
	case Message:
		update.History = make([]*a2a.Message, 1)
		err = parts.Unmarshal(body, &update.History[0])
	case Artifact, Chunk:
		var artifact a2a.Artifact
		err = parts.Unmarshal(body, &artifact)
		c.artifacts.Add(&a2a.TaskArtifactUpdateEvent{Artifact: &artifact, Append: kind == Chunk})
		memory = parts.Memory(artifact.Parts...) + parts.MetadataMemory(artifact.Metadata)
	case Metadata:
		err = parts.Unmarshal(body, &update.Metadata)
	}
	c.Add(update)
	return memory + parts.MessageMemory(update.History...) + parts.MetadataMemory(update.Metadata), err
}

// Fill gives a task the content that has been read.
func (c *Change) Fill(task *a2a.Task, view taskstore.View) {
	task.History, task.Artifacts, task.Metadata = c.history, c.artifacts.Artifacts(), c.metadata
	if view.HistoryLength != nil {
		task.History = task.History[max(0, len(task.History)-*view.HistoryLength):]
	}
}

// Updated returns a status's timestamp as the databases keep it.
func Updated(status *a2a.TaskStatus) int64 {
	if status.Timestamp == nil {
		return 0
	}
	return status.Timestamp.UnixMilli()
}
