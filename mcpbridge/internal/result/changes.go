package result

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/dustin/go-humanize/english"

	"github.com/ambassy/ambassy/shared/patches"
	"github.com/ambassy/ambassy/shared/safetext"
)

// maxChangedFiles is how many files a result names.
const maxChangedFiles = 50

// Changes sums up a task's patch. Its texts are single lines, safe to show.
type Changes struct {
	Summary        string         `json:"summary" jsonschema:"All the work of the conversation so far."`
	ThisTask       string         `json:"thisTask,omitempty" jsonschema:"This task's share of it, if earlier tasks changed something too."`
	Files          []patches.File `json:"files,omitempty" jsonschema:"The lines added and deleted in each file, protected files first."`
	FileCount      int            `json:"fileCount,omitempty" jsonschema:"How many files changed. The list may be shorter."`
	ProtectedCount int            `json:"protectedCount,omitempty" jsonschema:"How many are files from which git or an agent runs commands. Show the user these before applying."`
	LeftOutCount   int            `json:"leftOutCount,omitempty" jsonschema:"How many changed paths the patch lacks."`
	CommitCount    int            `json:"commitCount,omitempty" jsonschema:"How many commits the agent made. apply --branch NAME keeps them."`
	Apply          string         `json:"apply,omitempty" jsonschema:"The shell command, run in the project, that brings the changes in. Until then the project is untouched."`
}

// harmlessID is a task id that a shell reads as one word, and a command not as a flag.
var harmlessID = regexp.MustCompile(`^\w[\w.:-]*$`)

// Changes returns nil unless the task has brought back a whole patch.
func (r *Report) Changes() *Changes {
	artifact := r.named(patches.Changes)
	if artifact == nil || r.Outcome == Running || r.Outcome == Truncated {
		return nil
	}
	patch, ok := patches.Data[patches.Patch](artifact)
	if !ok || patch.Summary == "" {
		return nil
	}
	changes := &Changes{Summary: oneLine(patch.Summary), FileCount: max(patch.FileCount, len(patch.Files)), LeftOutCount: patch.LeftOutCount}
	protected := slices.DeleteFunc(slices.Clone(patch.Files), func(file patches.File) bool { return !file.Protected })
	files := slices.Concat(protected, slices.DeleteFunc(patch.Files, func(file patches.File) bool { return file.Protected }))
	changes.ProtectedCount = len(protected)
	for _, file := range files[:min(len(files), maxChangedFiles)] {
		file.Path, file.OldPath, file.Status = oneLine(file.Path), oneLine(file.OldPath), patches.Status(oneLine(string(file.Status)))
		changes.Files = append(changes.Files, file)
	}
	if turn := r.named(patches.Turn); turn != nil {
		data, _ := patches.Data[patches.Patch](turn)
		changes.ThisTask = oneLine(data.Summary)
	}
	if commits := r.named(patches.Commits); commits != nil {
		data, _ := patches.Data[patches.History](commits)
		changes.CommitCount = data.CommitCount
	}
	// apply takes no unfinished work.
	if r.State == a2a.TaskStateCompleted && slices.ContainsFunc(artifact.Parts, hasBytes) && harmlessID.MatchString(string(r.TaskID)) {
		changes.Apply = "mcpbridge apply " + string(r.TaskID)
	}
	return changes
}

// Lines says the same in words.
func (c *Changes) Lines() []string {
	lines := []string{c.Summary}
	if c.ThisTask != "" {
		lines[0] += " in this conversation; this task: " + c.ThisTask
	}
	for _, file := range c.Files {
		lines = append(lines, "  "+describeChange(file))
	}
	if more := c.FileCount - len(c.Files); more > 0 {
		lines = append(lines, "  and "+english.Plural(more, "more file", ""))
	}
	if c.ProtectedCount > 0 {
		lines = append(lines, fmt.Sprintf("protected: %s from which git or an agent runs commands; read before you apply", english.Plural(c.ProtectedCount, "file", "")))
	}
	if c.LeftOutCount > 0 {
		lines = append(lines, "left out of the patch: "+english.Plural(c.LeftOutCount, "changed path", ""))
	}
	if c.CommitCount > 0 {
		lines = append(lines, fmt.Sprintf("commits: %d, which apply keeps with --branch NAME", c.CommitCount))
	}
	if c.Apply != "" {
		lines = append(lines, "to apply, run in the project: "+c.Apply)
	}
	return lines
}

// describeChange puts the path last, where it cannot pass for a count or hide a warning.
func describeChange(file patches.File) string {
	size := fmt.Sprintf("+%d -%d", file.Added, file.Deleted)
	if file.Binary {
		size = "binary"
	}
	words := []string{fmt.Sprintf("%-8s %-10s", file.Status, size)}
	if file.Protected {
		words = append(words, "PROTECTED")
	}
	if file.OldPath != "" {
		words = append(words, file.OldPath, "->")
	}
	return strings.Join(append(words, file.Path), " ")
}

// named returns the last artifact of a name, which is the latest, or nil.
func (r *Report) named(name string) *a2a.Artifact {
	for _, artifact := range slices.Backward(r.Artifacts) {
		if artifact.Name == name {
			return artifact
		}
	}
	return nil
}

func oneLine(text string) string { return label(safetext.Line(label(text))) }
