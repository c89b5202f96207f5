package policy

import (
	"cmp"
	"slices"
	"sync"

	acp "github.com/coder/acp-go-sdk"
)

const (
	maxOpenCalls = 4096
	maxKeptBytes = 64 << 20
	maxGrants    = 64
)

// Calls remembers the tool calls of a turn that have not ended, because a
// permission request may say less than the messages before it. The zero value is
// ready, and it is safe for concurrent use.
type Calls struct {
	mu   sync.Mutex
	open map[acp.ToolCallId]Request
	kept int
	// overflowed says that some call was not remembered at all. From then on, a
	// request about an unknown call may be about that one.
	overflowed bool
	grants     []grant
}

// Observe takes note of a session update. It ignores all but tool calls.
func (c *Calls) Observe(update acp.SessionUpdate) {
	if u := update.ToolCall; u != nil {
		c.note(acp.ToolCallUpdate{
			ToolCallId: u.ToolCallId, Status: acp.PatchSet(u.Status), Kind: acp.PatchSet(u.Kind),
			Name: acp.PatchFromPtr(u.Name), Title: acp.PatchSet(u.Title),
			Locations: acp.PatchSet(u.Locations), Content: acp.PatchSet(u.Content), RawInput: acp.PatchSet(u.RawInput),
		})
	}
	if u := update.ToolCallUpdate; u != nil {
		c.note(acp.ToolCallUpdate{
			ToolCallId: u.ToolCallId, Status: u.Status, Kind: u.Kind, Name: u.Name, Title: u.Title,
			Locations: u.Locations, Content: u.Content, RawInput: u.RawInput,
		})
	}
}

func (c *Calls) note(message acp.ToolCallUpdate) {
	c.mu.Lock()
	defer c.mu.Unlock()
	id, status := message.ToolCallId, value(message.Status)
	call, known := c.open[id]
	switch {
	case status == acp.ToolCallStatusCompleted || status == acp.ToolCallStatusFailed:
		c.kept -= call.size
		delete(c.open, id)
		return
	case !known && (len(c.open) >= maxOpenCalls || c.kept+len(id) > maxKeptBytes):
		c.overflowed = true
		return
	case !known:
		call = Request{incomplete: c.overflowed, size: len(id)}
		c.kept += call.size
	}
	if size := sizeOf(message); c.kept+size > maxKeptBytes {
		call.incomplete = true
	} else {
		call.size += size
		c.kept += size
		call.merge(message)
	}
	if c.open == nil {
		c.open = map[acp.ToolCallId]Request{}
	}
	c.open[id] = call
}

// Permission describes a session/request_permission, together with all that the
// agent has said about the same call.
func (c *Calls) Permission(params acp.RequestPermissionRequest) Request {
	u := params.ToolCall
	r := c.recall(u.ToolCallId)
	r.Source, r.ToolCallID, r.options = FromPermission, string(u.ToolCallId), params.Options
	r.merge(u)
	// Codex announces a command that looks like cat or rg as a read or a search, and
	// may name no kind when it asks to run it.
	if r.Command != "" && value(u.Kind) == "" && atMostReads(r.Kind) {
		r.Kind = acp.ToolKindExecute
	}
	r.Kind = cmp.Or(r.Kind, acp.ToolKindOther)
	// Gemini sends no input. The title of its shell call is the command.
	if r.Kind == acp.ToolKindExecute && r.Input == nil {
		r.Command = r.Title
	}
	r.Paths, r.Env = distinct(r.Paths), distinct(r.Env)
	return r
}

func (c *Calls) recall(id acp.ToolCallId) Request {
	c.mu.Lock()
	defer c.mu.Unlock()
	r, known := c.open[id]
	if !known {
		return Request{incomplete: c.overflowed}
	}
	r.Paths, r.Env = slices.Clone(r.Paths), slices.Clone(r.Env)
	return r
}

// grant is one command, or one write, that the operator has approved.
type grant struct{ command, path string }

// Grant notes that the operator approved a permission request. An agent may go
// on to carry it out through terminal/create or fs/write_text_file, and the
// operator should not be asked the same thing twice.
func (c *Calls) Grant(request Request) {
	if request.Source != FromPermission {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if request.Command != "" {
		c.grants = append(c.grants, grant{command: innermost(request.Command)})
	} else if request.Kind == acp.ToolKindEdit {
		for _, path := range request.Paths {
			c.grants = append(c.grants, grant{path: path})
		}
	}
	c.grants = slices.Delete(c.grants, 0, max(len(c.grants)-maxGrants, 0))
}

// Redeem reports whether a terminal or a write carries out what Grant noted. A
// grant is good once.
func (c *Calls) Redeem(request Request) bool {
	var wanted grant
	switch {
	case request.Source == FromTerminal && !slices.ContainsFunc(request.Env, func(v string) bool { return !isCosmetic(v) }):
		wanted.command = innermost(request.Command)
	case request.Source == FromFile && request.Kind == acp.ToolKindEdit:
		wanted.path = request.Paths[0]
	default:
		return false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	at := slices.Index(c.grants, wanted)
	if at >= 0 {
		c.grants = slices.Delete(c.grants, at, at+1)
	}
	return at >= 0
}

// innermost takes a shell wrapper off a command.
func innermost(script string) string {
	if commands, err := parseScript(script); err == nil && len(commands) == 1 {
		if inner, wrapped := commands[0].unwrap(); wrapped {
			return inner
		}
	}
	return script
}

// distinct sorts texts in place, and drops blanks and repeats.
func distinct(texts []string) []string {
	slices.Sort(texts)
	return slices.DeleteFunc(slices.Compact(texts), func(text string) bool { return text == "" })
}

func value[T any](patch acp.Patch[T]) T {
	v, _ := patch.Value()
	return v
}
