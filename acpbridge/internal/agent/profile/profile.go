// Package profile is the one table of what differs between the coding agents: how
// each adapter is started, the mode in which it asks, where it keeps its login, and
// which of its habits would take it out of supervision.
package profile

import (
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/coder/acp-go-sdk"

	"github.com/ambassy/ambassy/shared/sandbox"
)

// Custom names the profile of an agent that the bridge knows nothing about.
const Custom = "custom"

// SessionTitle is given to a session whose agent would otherwise ask a model for a title, which nobody reads.
const SessionTitle = "Ambassy"

// CodeCacheVariable names the folder in which Node.js keeps what it has compiled.
const CodeCacheVariable = "NODE_COMPILE_CACHE"

// Profile describes one agent and its ACP adapter.
type Profile struct {
	Name  string // the value of ACP_AGENT
	Title string // for people

	Package string   // on npm; empty for a custom agent
	Version string   // the version that the tests drive
	Command []string // starts the adapter
	Node    int      // least major version of Node.js, or 0

	// Mode is the mode in which the agent asks, to be set with session/set_mode
	// after every new or restored session. It is empty for an agent that asks in
	// any mode, and for a custom agent, whose mode is ACP_MODE.
	Mode string
	// ModelByOption says that ACP_MODEL must be chosen through the session's
	// "model" option. The other agents are given it when they start.
	ModelByOption bool
	// EffortVariable, if it is set, wins over the effort that a session is given.
	EffortVariable string
	// Files says whether to advertise fs/read_text_file and fs/write_text_file.
	Files bool
	// ListsFiles says that a session shows the model the files that were there when it opened.
	ListsFiles bool
	// InstructedLate says that a session which opened with no instructions still finds them at its first prompt.
	InstructedLate bool
	// NeedsTitle says that a new session is to get [SessionTitle] with session/set_title.
	NeedsTitle bool
	// CachesCode says that the adapter's setup heeds [Host.CodeCache], and that it exits when its input ends.
	CachesCode bool
	// StandsBy says that the adapter is slow to start, and can wait long for its first session.
	StandsBy bool
	// Trail is how long answer chunks may follow the prompt's response.
	Trail time.Duration
	// CancelLeavesCommands says that session/cancel does not stop a running command.
	CancelLeavesCommands bool
	// TiedToFolder says that a session fails every prompt once its workspace has another path.
	TiedToFolder bool
	// OwnSandbox says that the agent may need to make a sandbox inside the bridge's. Codex
	// does: with use_legacy_landlock, which needs no namespace, it refuses every command.
	OwnSandbox bool
	// LoginAdvice tells an operator what to do after a login failure.
	LoginAdvice string

	// AutoLoaded are the paths in a workspace from which the adapter runs commands
	// whatever it is told. They are covered, or else the workspace is refused.
	AutoLoaded []string
	// Chatter are the hosts that the adapter calls for itself, and works without. None may be
	// one that a task could need, since the caller is not told when they are refused.
	Chatter []string
	MCP     MCP
	// SignIn is nil for an agent that the bridge cannot log in.
	SignIn *SignIn

	outage func(acp.SessionUpdate) bool
	setup  func(*Host, *Setup) error
}

// SignIn is how the agent's own login command is run for a folder of the bridge.
type SignIn struct {
	Args    []string          // follow the adapter's program
	Folders map[string]string // by variable, relative to the bridge's folder
	Move    string            // a file that the command makes, and that belongs in [SharedDir]
}

var custom = Profile{
	Name:          Custom,
	Title:         "a custom ACP agent",
	ModelByOption: true,
	OwnSandbox:    true,
	Files:         true,
	LoginAdvice:   "Log the agent in with its own command, or name its key's variable in ACP_PASS_ENV. Name its model's host in ACP_NETWORK.",
}

// Lookup returns the profile with the given name.
func Lookup(name string) (Profile, bool) {
	for _, p := range []Profile{claude, codex, gemini, opencode, custom} {
		if p.Name == name {
			return p, true
		}
	}
	return Profile{}, false
}

func loginAdvice(agent, key string) string {
	return agent + " is not logged in, or its credential was refused. " +
		"On the bridge's machine run `acpbridge login " + strings.ToLower(agent) + "`, or put " + key + " in the env file."
}

// ConfigPaths lists the files and folders, relative to a workspace, that can make
// some agent run a command or stop asking. They are the same for every profile,
// since what one agent writes the operator may later start another in.
func ConfigPaths() []string { return sandbox.AgentPaths() }

// FixesEffort reports whether an adapter's environment, as NAME=value, sets its EffortVariable.
func (p Profile) FixesEffort(env []string) bool {
	return p.EffortVariable != "" && slices.ContainsFunc(env, func(entry string) bool { return strings.HasPrefix(entry, p.EffortVariable+"=") })
}

// Outage reports whether an update says that the model failed, from an adapter
// that then ends the turn as if it had answered.
func (p Profile) Outage(update acp.SessionUpdate) bool {
	return p.outage != nil && p.outage(update)
}

// inertPrefix leads text that an adapter would otherwise take for a command.
const inertPrefix = "Message from the caller:\n"

// Inert returns the prompt with no text that an adapter would run as a command.
// Every text block is looked at, because Gemini and opencode join them first.
// Gemini takes "$" as well as "/".
func (Profile) Inert(prompt []acp.ContentBlock) []acp.ContentBlock {
	prompt = slices.Clone(prompt)
	for i, block := range prompt {
		if block.Text == nil {
			continue
		}
		// JavaScript's trim also drops the byte order mark.
		start := strings.TrimLeftFunc(block.Text.Text, func(r rune) bool { return unicode.IsSpace(r) || r == '\uFEFF' })
		if strings.HasPrefix(start, "/") || strings.HasPrefix(start, "$") {
			text := *block.Text
			text.Text = inertPrefix + text.Text
			prompt[i].Text = &text
		}
	}
	return prompt
}
