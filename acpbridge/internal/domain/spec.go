package domain

import (
	"reflect"

	"github.com/ambassy/ambassy/shared/unpushed"
)

// Spec is what a conversation runs. It is stored with the conversation, and the
// layers below take these facts from it and never from the settings.
type Spec struct {
	Agent  string `json:"agent"`
	Model  string `json:"model"` // the operator's; "" for the agent's own choice
	Source Source `json:"source"`
	Rights Rights `json:"rights,omitzero"` // zero until the first turn of a conversation from schema 1
	// Hosts, as name:port, are those that the operator has allowed for this conversation alone.
	Hosts   []string `json:"hosts,omitempty"`
	Choices Choices  `json:"choices,omitzero"`
}

// Choices are the caller's options that any turn may change. Each stays until one does.
type Choices struct {
	Model      string  `json:"model,omitempty"` // in place of the spec's
	Effort     string  `json:"effort,omitempty"`
	ReadOnly   bool    `json:"readOnly,omitempty"`
	MaxCostUSD float64 `json:"maxCostUsd,omitempty"` // for each task; 0 for the operator's cap alone
}

// Under returns the spec with which a stored conversation goes on, given the one
// that the settings give a new conversation. Its history ties it to its agent and
// its source. The model and the rights are the operator's to change, so a right
// that was taken away is gone for old conversations too.
func (s Spec) Under(current Spec) Spec {
	s.Model, s.Rights = current.Model, current.Rights
	if !s.Rights.Ask {
		s.Hosts = nil
	}
	return s
}

// Equal reports whether the two would start the same adapter in the same way.
func (s Spec) Equal(other Spec) bool { return reflect.DeepEqual(s, other) }

// Source is where a workspace's files come from.
type Source struct {
	Kind SourceKind `json:"kind"`
	// Path is the repository of a Clone or the folder that is Shared, free of symlinks.
	Path string `json:"path,omitempty"`
	// URL is in place of Path for a Clone of a repository that the bridge fetches. It has the operator's form.
	URL string `json:"url,omitempty"`
	// Sent says that such a Clone is of the caller's own checkout, which is in Checkout until the clone is made.
	Sent     bool               `json:"sent,omitempty"`
	Checkout *unpushed.Checkout `json:"-"`
	// WorkTree says that a Clone has the uncommitted work too. Without it, it is of Ref, or else of HEAD.
	WorkTree bool   `json:"workTree,omitempty"`
	Ref      string `json:"ref,omitempty"`
	// Folder is the one in the repository that the caller named; "" for the top.
	Folder string `json:"folder,omitempty"`
	// Commit is where a Clone began. It is empty until the clone is made, and in a repository with no commit.
	Commit string `json:"commit,omitempty"`
}

// Named reports whether a caller chose the source.
func (s Source) Named() bool { return s.WorkTree || s.Ref != "" || s.URL != "" }

// SourceKind says how a workspace is made, and how its work comes back.
type SourceKind string

// The kinds of source.
const (
	Scratch SourceKind = "scratch" // an empty folder; work comes back as files
	Clone   SourceKind = "clone"   // a clone of a repository; work comes back as patches
	Shared  SourceKind = "cwd"     // the operator's own folder; work stays where it is
)

// Made reports whether the bridge makes the agent's folder, and so may delete it.
func (s Source) Made() bool { return s.Kind != Shared }

// Rights is what the agent may do besides reading and editing in its workspace.
type Rights struct {
	Execute Execute `json:"execute"`
	// Commands are allowed in any case. Each entry is the first words of a command.
	Commands [][]string `json:"commands,omitempty"`
	// Ask says that the operator is asked about what policy would refuse.
	Ask bool `json:"ask"`
}

// Execute says whether the agent may run commands and fetch.
type Execute string

// The values of ACP_ALLOW_EXECUTE.
const (
	ExecuteAuto   Execute = "auto"
	ExecuteAlways Execute = "true"
	ExecuteNever  Execute = "false"
)
