package parts

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

// A Gatherer assembles the artifacts of one task from its updates. An update
// costs its own size, however much has been gathered before it.
//
// Adjacent text parts become one part, unless their file name, media type or
// metadata differ. Raw parts stay apart, even under one name, except for the
// pieces that [Split] made of one file.
//
// The zero value is ready for use. A Gatherer never changes what it is given
// or what it has returned, but shares content with both, so treat them as
// read-only. It is not safe for concurrent use.
type Gatherer struct {
	order []*gathered
	byID  map[a2a.ArtifactID]*gathered
}

type gathered struct {
	header a2a.Artifact // all but the parts
	runs   []*run
}

// A run is one part with the chunks that continue it. Its buffers only grow,
// so a snapshot can share them.
type run struct {
	first a2a.Part
	text  strings.Builder
	raw   []byte
}

// Add applies an update: it extends the artifact of that id if the update says
// append, and replaces it if not. An append to an unknown id starts the
// artifact, since dropping it would lose output.
func (g *Gatherer) Add(update *a2a.TaskArtifactUpdateEvent) {
	if update != nil {
		g.apply(update.Artifact, update.Append)
	}
}

// Put sets whole artifacts, such as those of a task snapshot. One that is
// already known is replaced and keeps its place.
func (g *Gatherer) Put(artifacts ...*a2a.Artifact) {
	for _, artifact := range artifacts {
		g.apply(artifact, false)
	}
}

// Artifact returns a snapshot of one artifact, or nil if the id is unknown.
func (g *Gatherer) Artifact(id a2a.ArtifactID) *a2a.Artifact {
	if known := g.byID[id]; known != nil {
		return known.snapshot()
	}
	return nil
}

// Artifacts returns a snapshot of each artifact, in order of first appearance.
// It copies no text or bytes.
func (g *Gatherer) Artifacts() []*a2a.Artifact {
	var all []*a2a.Artifact
	for _, known := range g.order {
		all = append(all, known.snapshot())
	}
	return all
}

func (g *Gatherer) apply(artifact *a2a.Artifact, extend bool) {
	if artifact == nil {
		return
	}
	known := g.byID[artifact.ID]
	if known == nil {
		if g.byID == nil {
			g.byID = map[a2a.ArtifactID]*gathered{}
		}
		known = &gathered{}
		g.byID[artifact.ID] = known
		g.order = append(g.order, known)
	}
	if !extend {
		*known = gathered{}
	}
	known.describe(artifact)
	for _, part := range artifact.Parts {
		if part == nil {
			continue
		}
		if n := len(known.runs); n == 0 || !known.runs[n-1].absorb(part) {
			known.runs = append(known.runs, &run{first: *part})
		}
	}
}

// describe takes over whatever a chunk says about its artifact.
func (a *gathered) describe(from *a2a.Artifact) {
	a.header.ID = from.ID
	if from.Name != "" {
		a.header.Name = from.Name
	}
	if from.Description != "" {
		a.header.Description = from.Description
	}
	if len(from.Extensions) > 0 {
		a.header.Extensions = from.Extensions
	}
	if len(from.Metadata) > 0 {
		if a.header.Metadata == nil {
			a.header.Metadata = map[string]any{}
		}
		maps.Copy(a.header.Metadata, from.Metadata)
	}
}

func (a *gathered) snapshot() *a2a.Artifact {
	artifact := a.header
	artifact.Metadata = maps.Clone(a.header.Metadata)
	artifact.Parts = make(a2a.ContentParts, len(a.runs))
	for i, r := range a.runs {
		part := r.first
		switch {
		case r.text.Len() > 0:
			part.Content = a2a.Text(r.text.String())
		case r.raw != nil:
			part.Content = a2a.Raw(slices.Clip(r.raw))
		}
		artifact.Parts[i] = &part
	}
	return &artifact
}

// absorb adds next to the run if it continues it.
func (r *run) absorb(next *a2a.Part) bool {
	if next.Filename != r.first.Filename || mediaTypeOf(next) != mediaTypeOf(&r.first) {
		return false
	}
	switch start := r.first.Content.(type) {
	case a2a.Text:
		more, ok := next.Content.(a2a.Text)
		if !ok || len(next.Metadata)+len(r.first.Metadata) > 0 && !reflect.DeepEqual(next.Metadata, r.first.Metadata) {
			return false
		}
		if r.text.Len() == 0 {
			r.text.WriteString(string(start))
		}
		r.text.WriteString(string(more))
		return true
	case a2a.Raw:
		more, ok := next.Content.(a2a.Raw)
		offset := offsetOf(next)
		// A run may itself begin inside a file, if earlier pieces went elsewhere.
		if !ok || offset == 0 || offset != offsetOf(&r.first)+max(len(start), len(r.raw)) {
			return false
		}
		if r.raw == nil {
			r.raw = slices.Clone(start)
		}
		r.raw = append(r.raw, more...)
		return true
	}
	return false
}

func mediaTypeOf(part *a2a.Part) string {
	if _, isText := part.Content.(a2a.Text); isText && part.MediaType == "" {
		return MediaText
	}
	return part.MediaType
}
