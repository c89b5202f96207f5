package approval

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/acpbridge/internal/policy"
	"github.com/ambassy/ambassy/shared/safetext"
)

const (
	// maxShownBytes bounds each field of a Pending.
	maxShownBytes   = 64 << 10
	maxSummaryBytes = 160
)

// Pending is a waiting request, as `acpbridge approvals --json` prints it. Its
// text is as the agent wrote it: only Summary and Describe are fit for a terminal.
type Pending struct {
	ID        string    `json:"id"`
	Kind      string    `json:"kind"`
	Title     string    `json:"title,omitempty"`
	Command   string    `json:"command,omitempty"`
	Cwd       string    `json:"cwd,omitempty"`
	Env       []string  `json:"env,omitempty"`
	Paths     []string  `json:"paths,omitempty"`
	Diff      string    `json:"diff,omitempty"`
	Input     string    `json:"input,omitempty"`
	Truncated bool      `json:"truncated,omitempty"`
	Reason    string    `json:"reason"`
	Agent     string    `json:"agent,omitempty"`
	Caller    string    `json:"caller,omitempty"`
	ContextID string    `json:"contextId"`
	TaskID    string    `json:"taskId"`
	Workspace string    `json:"workspace"`
	Asked     time.Time `json:"asked"`
	Expires   time.Time `json:"expires"`

	// Whole is the request with nothing cut. It is not printed.
	Whole *policy.Request `json:"-"`
}

func describe(request Request, now time.Time, timeout time.Duration) Pending {
	action := request.Action
	p := Pending{
		Reason: request.Reason, Agent: request.Agent, Caller: request.Caller, TaskID: request.TaskID, Workspace: request.Workspace,
		ContextID: safetext.Shorten(request.ContextID, maxShownBytes), Asked: now, Expires: now.Add(timeout), Whole: &action,
	}
	p.Kind, p.Title = p.cut(string(action.Kind)), p.cut(action.Title)
	p.Command, p.Cwd = p.cut(action.Command), p.cut(action.Cwd)
	p.Env, p.Paths = p.cutList(action.Env), p.cutList(action.Paths)
	p.Diff = p.cut(unified(action.Diffs))
	if p.Diff == "" && (p.Command == "" || !onlyCommand(action.Input)) {
		p.Input = p.cut(string(action.Input))
	}
	return p
}

// onlyCommand reports whether a tool's input would tell the operator no more
// than its command does.
func onlyCommand(input json.RawMessage) bool {
	var fields map[string]json.RawMessage
	_ = json.Unmarshal(input, &fields) // a command comes from an object, or from no input
	for _, key := range []string{"command", "cwd", "description"} {
		delete(fields, key)
	}
	return len(fields) == 0
}

func (p *Pending) cut(text string) string {
	if len(text) <= maxShownBytes {
		return text
	}
	p.Truncated = true
	return strings.Clone(safetext.Shorten(text, maxShownBytes))
}

func (p *Pending) cutList(texts []string) []string {
	room := maxShownBytes
	for i, text := range texts {
		if room -= len(text) + 1; room < 0 {
			p.Truncated = true
			return texts[:i]
		}
	}
	return texts
}

func unified(diffs []policy.Diff) string {
	var all strings.Builder
	for _, d := range diffs {
		if all.Len() > maxShownBytes {
			break
		}
		// A line break in a name would pass for a line of the diff.
		name := safetext.Line(d.Path)
		text := string(diff.Diff(name, []byte(d.Old), name, []byte(d.New)))
		_, text, _ = strings.Cut(text, "\n") // the "diff old new" line says nothing more
		all.WriteString(text)
	}
	return all.String()
}

// Ref names the conversation that asks.
func (p Pending) Ref() domain.Ref {
	return domain.Ref{Agent: p.Agent, Key: domain.Key{Owner: p.Caller, ContextID: p.ContextID}}
}

// Summary names the request in one short line.
func (p Pending) Summary() string {
	what := cmp.Or(p.Command, strings.Join(p.Paths, ", "), p.Title)
	return safetext.Shorten(safetext.Line(strings.TrimSuffix(p.Kind+": "+what, ": ")), maxSummaryBytes)
}

// Describe lays the request out for a person. Control characters are spelled
// out, and every line of the agent's text stands behind a label or a bar, so
// that none can pass for a line of ours.
func (p Pending) Describe(now time.Time) string {
	var out strings.Builder
	field := func(label, text string) {
		if text != "" {
			fmt.Fprintf(&out, "  %-10s %s\n", label, safetext.Line(text))
		}
	}
	block := func(label, text string) {
		for line := range strings.Lines(text) {
			pieces := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
			for i, piece := range pieces {
				pieces[i] = safetext.Line(piece)
			}
			fmt.Fprintf(&out, "  %-10s | %s\n", label, strings.Join(pieces, "\t"))
			label = ""
		}
	}

	left := max(p.Expires.Sub(now), 0).Round(time.Second)
	fmt.Fprintf(&out, "%s  %s  (denied in %s unless you answer)\n", p.ID, safetext.Line(p.Kind), left)
	field("agent", p.Agent)
	field("caller", p.Caller)
	field("context", p.ContextID)
	field("task", p.TaskID)
	field("workspace", p.Workspace)
	field("policy", p.Reason)
	if p.Title != p.Command {
		field("title", p.Title)
	}
	for _, path := range p.Paths {
		field("path", path)
	}
	if p.Cwd != p.Workspace {
		field("cwd", p.Cwd)
	}
	for _, variable := range p.Env {
		field("env", variable)
	}
	block("input", p.Input)
	block("diff", p.Diff)
	block("command", p.Command)
	if p.Truncated {
		field("WARNING", "this request is too long to show in full; approving it approves the rest unseen")
	}
	return out.String()
}
