package admin

import (
	"context"
	"fmt"
	"slices"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/shared/parts"
	"github.com/ambassy/ambassy/shared/patches"
	"github.com/ambassy/ambassy/shared/taskstore"
)

// Changes is the work that a task returned.
type Changes struct {
	// Task is "" if there is no work.
	Task a2a.TaskID

	// Patch is all the conversation's work on a repository, and Turn that since the task before. The first task has no Turn.
	Patch, Turn *Patch
	Commits     *patches.History
	// Files is this task's work in a scratch workspace.
	Files *Files

	// Apply is the shell command that takes Patch into a repository, or "" if that would
	// refuse. ApplyNote then says why. Otherwise it says what the command needs, if anything.
	Apply, ApplyNote string
}

// Patch is a patch as git wrote it. Content is empty if it was withheld, or changes nothing.
type Patch struct {
	patches.Patch
	Content []byte
}

// Files is what a task made, changed and deleted in a scratch workspace. The counts may exceed the lists.
type Files struct {
	Files        []File             `json:"-"`
	Deleted      []string           `json:"deleted"`
	DeletedCount int                `json:"deletedCount"`
	LeftOut      []patches.Omission `json:"leftOut"`
	LeftOutCount int                `json:"leftOutCount"`
}

// File is one whole file.
type File struct {
	Name, MediaType string
	Content         []byte
}

// Changes returns a task's work or, for "", a conversation's latest. A task that
// changed nothing stands for the last one before it that did.
func (api *API) Changes(ctx context.Context, ref domain.Ref, id a2a.TaskID) (changes Changes, err error) {
	s, err := api.serving(ref.Agent)
	if err != nil {
		return changes, err
	}
	tasks, err := s.Tasks.TaskBriefs(ctx, ref.Key)
	if err != nil {
		return changes, err
	} else if len(tasks) == 0 {
		return changes, errNoConversation
	}
	asked := len(tasks) - 1
	if id != "" {
		if asked = slices.IndexFunc(tasks, func(task domain.TaskBrief) bool { return task.ID == string(id) }); asked < 0 {
			return changes, errNoTask
		}
	}
	for at := asked; at >= 0; at-- {
		if !tasks[at].HasChanges {
			continue
		}
		task, err := s.task(ctx, ref.Key, a2a.TaskID(tasks[at].ID), taskstore.View{HistoryLength: new(0)})
		if err != nil {
			return changes, err
		}
		if changes.read(task); changes.Patch != nil {
			changes.Apply, changes.ApplyNote = api.applyLine(ref.Owner, changes.Patch, tasks[at:])
		}
		break
	}
	return changes, nil
}

// read takes the last artifact of each name, as mcpbridge does.
func (c *Changes) read(task *a2a.Task) {
	c.Task = task.ID
	named := map[string]*a2a.Artifact{}
	for _, artifact := range task.Artifacts {
		named[artifact.Name] = artifact
	}
	if artifact := named[domain.FilesArtifact]; artifact != nil {
		c.Files = &Files{}
		_ = parts.DecodeData(artifact.Parts, c.Files) // there is no data part unless something was deleted or left out
		for _, part := range parts.FilesOf(artifact.Parts) {
			c.Files.Files = append(c.Files.Files, File{Name: part.Filename, MediaType: part.MediaType, Content: part.Raw()})
		}
	}
	if artifact := named[patches.Commits]; artifact != nil {
		if history, ok := patches.Data[patches.History](artifact); ok {
			c.Commits = &history
		}
	}
	c.Patch, c.Turn = patchIn(named[patches.Changes]), patchIn(named[patches.Turn])
}

func patchIn(artifact *a2a.Artifact) *Patch {
	if artifact == nil {
		return nil
	}
	data, _ := patches.Data[patches.Patch](artifact) // each patch has it
	patch := &Patch{Patch: data, Content: patches.Content(artifact)}
	// Earlier versions said only in the summary that a patch was withheld.
	patch.Withheld = data.Withheld || len(patch.Content) == 0 && data.Summary != "no changes"
	return patch
}

// applyLine follows the rules of "mcpbridge apply". tasks begin with the one that returned
// the patch. If that one did not complete, a later one that did and changed nothing stands for it.
func (api *API) applyLine(owner string, patch *Patch, tasks []domain.TaskBrief) (line, note string) {
	switch {
	case patch.Withheld:
		return "", "The patch was too large to keep. Have the agent remove the large files, or take the work from its workspace."
	case patch.LeftOutCount > 0:
		return "", "The patch is incomplete, so mcpbridge will not apply it. Have the agent remove or ignore what was left out."
	case owner != "":
		note = fmt.Sprintf("Run it with A2A_TOKEN set to the token of %s.", owner)
	}
	for i, task := range tasks {
		if i > 0 && task.HasChanges {
			break
		}
		if task.State == string(a2a.TaskStateCompleted) {
			return api.Mcpbridge + " apply " + task.ID, note // it asks each of its agents for the id
		}
	}
	return "", "The task did not complete, so mcpbridge will not apply its work. Have the agent finish, or download the patch for git apply."
}
