package result

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/ambassy/ambassy/shared/parts"
	"github.com/ambassy/ambassy/shared/patches"
)

// maxInlineFileBytes is the most room that the files of one artifact get unasked.
const maxInlineFileBytes = 8000

// IsPatch reports whether an artifact of this name carries work on a repository,
// which [Changes] sums up.
func IsPatch(name string) bool {
	return slices.Contains([]string{patches.Changes, patches.Turn, patches.Commits, patches.Bases}, name)
}

// Brief lays a report out for a model. Patches and bulky files are only listed,
// with the call that fetches them.
func (r *Report) Brief() *Pages {
	pages, useful := &Pages{Report: r, overview: r.overview()}, *r
	// The pack is for apply alone.
	useful.Artifacts = slices.DeleteFunc(slices.Clone(r.Artifacts), func(artifact *a2a.Artifact) bool { return artifact.Name == patches.Bases })
	pages.pieces = useful.split(func(artifact *a2a.Artifact) (shown []*a2a.Part, omitted string) {
		switch files := plainFiles(artifact.Parts); {
		case r.TaskID == "": // a direct message cannot be fetched
			return artifact.Parts, ""
		case IsPatch(artifact.Name):
			return nil, humanize.Bytes(uint64(bytesOf(artifact.Parts)))
		case bytesOf(files)+len(files)*fileOverhead > maxInlineFileBytes:
			shown, omitted = slices.DeleteFunc(slices.Clone(artifact.Parts), isPlainFile), describeFiles(files)
		default:
			shown = artifact.Parts
		}
		if artifact.Name == answerName && pages.overview.Activity != nil {
			shown = withoutSteps(shown)
		}
		return shown, omitted
	})
	return pages
}

// Only lays out one artifact, whole. The name is as for [Find].
func (r *Report) Only(name string) (*Pages, error) {
	artifact, err := Find(r.Artifacts, name)
	if err != nil {
		return nil, err
	}
	only := *r
	only.Artifacts = []*a2a.Artifact{artifact}
	if r.Outcome == Task && !r.Failed() {
		only.Status = nil // the caller has seen it, and it explains nothing here
	}
	return &Pages{Report: &only, pieces: only.split(everything), artifact: name}, nil
}

// Find finds an artifact by name or id, or else a file by name. Of several with
// one name it takes the last, which is the latest.
func Find(artifacts []*a2a.Artifact, name string) (*a2a.Artifact, error) {
	for _, artifact := range slices.Backward(artifacts) {
		if artifact.Name == name || string(artifact.ID) == name {
			return artifact, nil
		}
	}
	var known []string
	for _, artifact := range slices.Backward(artifacts) {
		files := slices.DeleteFunc(parts.FilesOf(artifact.Parts), func(part *a2a.Part) bool { return part.Filename != name })
		if len(files) > 0 {
			return &a2a.Artifact{ID: artifact.ID, Name: artifact.Name, Parts: files}, nil
		}
		known = append(known, cmp.Or(artifact.Name, string(artifact.ID)))
	}
	slices.Reverse(known)
	return nil, fmt.Errorf("the task has no artifact or file named %q; its artifacts are: %s", name, cmp.Or(strings.Join(known, ", "), "none"))
}

// fetchCall is the call that gives an artifact whole.
func (r *Report) fetchCall(artifact *a2a.Artifact) string {
	name := artifact.Name
	if name == "" || name != label(name) || r.named(name) != artifact {
		name = string(artifact.ID)
	}
	return toolCall{IDs: r.locator(), Artifact: name}.to("a2a_task")
}

// isPlainFile leaves out links, and images, which cost a page nothing.
func isPlainFile(part *a2a.Part) bool {
	if part == nil {
		return false
	}
	_, isRaw := part.Content.(a2a.Raw)
	return isRaw && !isImage(part)
}

func plainFiles(list []*a2a.Part) []*a2a.Part {
	return slices.DeleteFunc(slices.Clone(list), func(part *a2a.Part) bool { return !isPlainFile(part) })
}

func hasBytes(part *a2a.Part) bool { return bytesOf([]*a2a.Part{part}) > 0 }

func bytesOf(list []*a2a.Part) (size int) {
	for _, part := range list {
		if part != nil {
			size += len(part.Text()) + len(part.Raw())
		}
	}
	return size
}

func describeFiles(files []*a2a.Part) string {
	var names []string
	for _, file := range files {
		names = append(names, file.Filename)
	}
	names = slices.Compact(names) // a file may come in chunks
	return oneLine(fmt.Sprintf("%s in %s: %s", humanize.Bytes(uint64(bytesOf(files))), english.Plural(len(names), "file", ""), strings.Join(names, ", ")))
}

// withoutSteps spares the reader a second copy of what [Activity] shows.
func withoutSteps(list []*a2a.Part) []*a2a.Part {
	list = slices.Clone(list)
	for i, part := range slices.Backward(list) {
		if values := parts.DataOf([]*a2a.Part{part}); len(values) > 0 {
			summary, _ := values[0].(map[string]any)
			summary = maps.Clone(summary)
			delete(summary, "steps")
			list[i] = a2a.NewDataPart(summary)
			break
		}
	}
	return list
}
