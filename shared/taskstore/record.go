package taskstore

import (
	"maps"
	"slices"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/shared/parts"
)

// A record is one task of a [Memory] store.
type record struct {
	owner       string
	id          a2a.TaskID
	contextID   string
	status      a2a.TaskStatus
	history     []*a2a.Message
	metadata    map[string]any
	pushConfigs []PushConfig
	received    []string // the message ids that have receipts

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
	return len(artifact.Name) + len(artifact.Description) + parts.Memory(artifact.Parts...) + parts.MetadataMemory(artifact.Metadata)
}
