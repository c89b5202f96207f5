package sqlite

import (
	"maps"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/shared/parts"
	"github.com/ambassy/ambassy/shared/taskstore"
)

// The kinds of row in the pieces table. They are bits, so that a read can name those it wants.
const (
	pieceMessage = 1 << iota
	pieceArtifact
	pieceChunk
	pieceMetadata
)

// change is the sum of a task's updates since its last commit: however many chunks, one row for each artifact.
type change struct {
	history   []*a2a.Message
	artifacts parts.Gatherer
	replaced  map[a2a.ArtifactID]bool
	status    *a2a.TaskStatus
	metadata  map[string]any

	receipts      []taskstore.Receipt
	dropReceipts  bool
	notifications []taskstore.Notification

	size             int // of the artifacts, roughly
	notificationSize int
}

func (c *change) add(update taskstore.Update) {
	c.history = append(c.history, update.History...)
	if artifact := update.Artifact; artifact != nil {
		c.artifacts.Add(&a2a.TaskArtifactUpdateEvent{Artifact: artifact, Append: update.Append})
		c.size += parts.Size(artifact.Parts...)
		if !update.Append {
			if c.replaced == nil {
				c.replaced = map[a2a.ArtifactID]bool{}
			}
			c.replaced[artifact.ID] = true
		}
	}
	if update.Status != nil {
		c.status = new(*update.Status)
	}
	if len(update.Metadata) > 0 {
		if c.metadata == nil {
			c.metadata = map[string]any{}
		}
		maps.Copy(c.metadata, update.Metadata)
	}
	if update.Receipt != nil {
		c.receipts = append(c.receipts, *update.Receipt)
	}
	c.dropReceipts = c.dropReceipts || update.DropReceipts
	c.notifications = append(c.notifications, update.Notifications...)
	for _, n := range update.Notifications {
		c.notificationSize += len(n.Body)
	}
}

func (c *change) finishes() bool { return c.status != nil && c.status.State.Terminal() }

func (c *change) write(tx *pool, task int64) error {
	if err := c.writePieces(tx, task); err != nil {
		return err
	}
	if err := c.writeReceipts(tx, task); err != nil {
		return err
	}
	if err := c.writeNotifications(tx, task); err != nil || c.status == nil {
		return err
	}
	_, err := tx.exec("UPDATE tasks SET state = ?, updated = ?, status = ? WHERE seq = ?",
		string(c.status.State), updated(c.status), asJSON{c.status}, task)
	return err
}

func (c *change) writePieces(tx *pool, task int64) error {
	var err error
	insert := func(kind int, value any, size int) {
		var body strings.Builder // a piece may be large, and asJSON would copy it twice more
		body.Grow(size)
		if err == nil {
			err = parts.MarshalTo(&body, value)
		}
		if err == nil {
			_, err = tx.exec("INSERT INTO pieces (task, kind, body) VALUES (?, ?, ?)", task, kind, strings.TrimSuffix(body.String(), "\n"))
		}
	}
	for _, message := range c.history {
		insert(pieceMessage, message, parts.MessageSize(message))
	}
	for _, artifact := range c.artifacts.Artifacts() {
		size := parts.MessageSize(&a2a.Message{Parts: artifact.Parts}) // with room for the other fields
		if c.replaced[artifact.ID] {
			insert(pieceArtifact, artifact, size)
		} else {
			insert(pieceChunk, artifact, size)
		}
	}
	if len(c.metadata) > 0 {
		insert(pieceMetadata, c.metadata, 0)
	}
	return err
}

// read adds a row that writePieces wrote, and returns the memory that it takes.
func (c *change) read(kind int, body []byte) (memory int, err error) {
	var update taskstore.Update
	switch kind {
	case pieceMessage:
		update.History = make([]*a2a.Message, 1)
		err = parts.Unmarshal(body, &update.History[0])
	case pieceArtifact, pieceChunk:
		var artifact a2a.Artifact
		err = parts.Unmarshal(body, &artifact)
		c.artifacts.Add(&a2a.TaskArtifactUpdateEvent{Artifact: &artifact, Append: kind == pieceChunk})
		memory = parts.Memory(artifact.Parts...) + parts.MetadataMemory(artifact.Metadata)
	case pieceMetadata:
		err = parts.Unmarshal(body, &update.Metadata)
	}
	c.add(update)
	return memory + parts.MessageMemory(update.History...) + parts.MetadataMemory(update.Metadata), err
}

func updated(status *a2a.TaskStatus) int64 {
	if status.Timestamp == nil {
		return 0
	}
	return status.Timestamp.UnixMilli()
}
