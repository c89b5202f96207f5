// Package patches describes the artifacts in which an agent's work on a repository comes back.
//
// A task whose turn changed the files or the commits returns them, and each such task's [Changes] holds all
// the work of its conversation so far. A task that has none left things as the one before it did.
package patches

import (
	"encoding/json"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

// The names of the artifacts.
const (
	Changes = "changes.patch" // since the starting point: a patch, then [Patch]
	Turn    = "turn.patch"    // since the task before: a patch, then [Patch]
	Commits = "commits"       // a git bundle whose HEAD is the agent's, then [History]
	// Bases is a git pack with what a three-way merge needs beyond [Patch.HeadCommit]: each patch's base commit,
	// its trees, and the earlier content of the files that the patch touches.
	Bases = "bases.pack"
)

// Patch is the data part of [Changes] and [Turn].
type Patch struct {
	Summary string `json:"summary"`
	// BaseCommit is the state that the patch applies to, and ResultCommit the one that it leads to. Unless one of
	// them is HeadCommit, it exists only in the bridge.
	BaseCommit   string `json:"baseCommit"`
	ResultCommit string `json:"resultCommit,omitempty"`
	// HeadCommit is the owner's commit under the starting point. It is empty if the repository had none.
	HeadCommit string `json:"headCommit,omitempty"`
	// Withheld says that the patch was too large to send. Otherwise an artifact with no patch changes nothing.
	Withheld bool `json:"withheld,omitempty"`

	Files        []File     `json:"files,omitempty"` // the first 1,000, and as many more that are protected
	FileCount    int        `json:"fileCount,omitempty"`
	LeftOut      []Omission `json:"leftOut,omitempty"` // the first 100
	LeftOutCount int        `json:"leftOutCount,omitempty"`
}

// File is what a patch does to one path.
type File struct {
	Path    string `json:"path"`
	OldPath string `json:"oldPath,omitempty"` // if it is Renamed
	Status  Status `json:"status"`
	Added   int    `json:"added"` // lines
	Deleted int    `json:"deleted"`
	Binary  bool   `json:"binary,omitempty"`
	// Protected marks a file from which git or an agent runs commands, such as a hook or an agent's settings.
	Protected bool `json:"protected,omitempty"`
}

// Status says what became of a file.
type Status string

// The values of [Status].
const (
	Added    Status = "added"
	Modified Status = "modified"
	Deleted  Status = "deleted"
	Renamed  Status = "renamed"
)

// Omission is a path that has changed and does not come back.
type Omission struct {
	Path   string `json:"path"`
	Reason string `json:"reason"`
}

// History is the data part of [Commits].
type History struct {
	HeadCommit  string   `json:"headCommit,omitempty"` // as in [Patch]
	TipCommit   string   `json:"tipCommit"`            // the agent's HEAD
	Commits     []Commit `json:"commits"`              // the last 100, oldest first
	CommitCount int      `json:"commitCount"`
	// Withheld says why there is no bundle.
	Withheld string `json:"withheld,omitempty"`
}

// Commit is one of the agent's commits.
type Commit struct {
	ID      string `json:"id"`
	Author  string `json:"author"` // Name <address>
	Message string `json:"message"`
}

// Data decodes an artifact's data part. It reports false if there is none of that shape.
func Data[T Patch | History](artifact *a2a.Artifact) (data T, ok bool) {
	for _, part := range artifact.Parts {
		if content, isData := part.Content.(a2a.Data); isData {
			encoded, err := json.Marshal(content.Value)
			ok = err == nil && json.Unmarshal(encoded, &data) == nil
			return data, ok
		}
	}
	return data, false
}

// Content returns an artifact's patch, bundle or pack, whether it came as text or as bytes.
func Content(artifact *a2a.Artifact) (content []byte) {
	for _, part := range artifact.Parts {
		switch c := part.Content.(type) {
		case a2a.Text:
			content = append(content, c...)
		case a2a.Raw:
			content = append(content, c...)
		}
	}
	return content
}
