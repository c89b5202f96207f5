package domain

// TaskBrief is a task without its content.
type TaskBrief struct {
	ID    string
	State string // as A2A spells it
	// HasChanges says that the task is not at work, and has returned a patch or files.
	HasChanges bool
}

// FilesArtifact names the artifact in which a task returns its work from a [Scratch] workspace.
const FilesArtifact = "files"
