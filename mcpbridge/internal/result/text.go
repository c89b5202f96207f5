package result

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/ambassy/ambassy/shared/safetext"
)

// writer builds the text form: "key: value" lines, then sections. A value is
// kept to its line, so that an agent's id or name cannot pose as another key.
type writer struct {
	strings.Builder
	mark string // starts each line of ours, where the agent's text could pass for one
}

func (w *writer) field(key, value string) {
	if value != "" {
		w.line(key + ": " + safetext.Line(value))
	}
}

func (w *writer) line(text string) { w.WriteString(w.mark + text + "\n") }

// startMarking sets our further lines apart with a mark that no agent can
// foresee. The agent's text stays exact, which escaping it would not allow.
func (w *writer) startMarking() {
	mark := "[" + rand.Text()[:6] + "]"
	w.field("mark", "Below, a line without "+mark+" is the agent's text.")
	w.mark = mark + " "
}

// keys are those of a Result's text form.
var keys = []string{
	"agent", "taskId", "contextId", "requestId", "outcome", "state", "error", "note", "next", "nextCursor", "mark",
	"status data", "data", "data, in part", "file", "omitted", "fetch", "to apply, run in the project",
}

// imitatesOurLines reports whether a line of text looks like a heading or a field.
func imitatesOurLines(text string) bool {
	for line := range strings.FieldsFuncSeq(text, func(r rune) bool { return strings.ContainsRune("\n\r\v\f\u0085\u2028\u2029", r) }) {
		key, _, isField := strings.Cut(line, ":")
		key = strings.TrimFunc(key, func(r rune) bool { return !unicode.IsLetter(r) })
		if isField && slices.ContainsFunc(keys, func(ours string) bool { return strings.EqualFold(ours, key) }) ||
			strings.Contains(line, "--- ") && strings.Contains(line, " ---") {
			return true
		}
	}
	return false
}

func (r *Result) imitatesOurLines() bool {
	return imitatesOurLines(r.StatusText) || slices.ContainsFunc(r.Artifacts, func(artifact *Artifact) bool {
		return imitatesOurLines(artifact.Text) || slices.ContainsFunc(artifact.Files, func(file File) bool { return imitatesOurLines(file.Text) })
	})
}

func (w *writer) section(heading, body string) {
	w.WriteString("\n" + w.mark + "--- " + safetext.Line(heading) + " ---\n" + body + "\n")
}

// ownSection is a section whose lines are ours.
func (w *writer) ownSection(heading string, lines []string) {
	w.WriteString("\n")
	w.line("--- " + heading + " ---")
	for _, line := range lines {
		w.line(line)
	}
}

func (w *writer) text() string { return strings.TrimSuffix(w.String(), "\n") }

// Text says all that the structured form says, ids first. The content of an
// image or a binary file is left to the MCP content block that carries it.
func (r *Result) Text() string {
	var w writer
	for _, id := range r.Fields() {
		w.field(id[0], id[1])
	}
	w.field("outcome", string(r.Outcome))
	w.field("state", string(r.State))
	w.field("error", r.Error)
	w.field("note", r.Note)
	w.field("next", r.Next)
	w.field("nextCursor", r.NextCursor)
	if r.imitatesOurLines() {
		w.startMarking()
	}
	if r.StatusText != "" {
		w.section("status", r.StatusText)
	}
	for _, value := range r.StatusData {
		w.line("status data: " + string(value))
	}
	// The answer leads. Its summary, which the overview puts into words, and the patches come last.
	var summary []json.RawMessage
	for _, artifact := range r.Artifacts {
		shown := *artifact
		shown.Data = r.DataBesideSummary(artifact)
		summary = append(summary, artifact.Data[len(shown.Data):]...)
		if !IsPatch(artifact.Name) {
			shown.write(&w)
		}
	}
	r.write(&w)
	for _, value := range summary {
		w.line("data: " + string(value))
	}
	for _, artifact := range r.Artifacts {
		if IsPatch(artifact.Name) {
			artifact.write(&w)
		}
	}
	return w.text()
}

func (a *Artifact) write(w *writer) {
	heading := "artifact " + string(a.ID)
	if a.Name != "" && a.Name != string(a.ID) {
		heading = fmt.Sprintf("artifact %s (%s)", a.Name, a.ID)
	}
	if a.Text == "" {
		w.ownSection(safetext.Line(heading), nil)
	} else {
		w.section(heading, a.Text)
	}
	if a.DataText != "" {
		w.line("data, in part: " + a.DataText)
	}
	for _, value := range a.Data {
		w.line("data: " + string(value))
	}
	w.field("omitted", a.Omitted)
	w.field("fetch", a.Fetch)
	for _, file := range a.Files {
		w.field("file", file.describe())
		if file.Text != "" {
			w.WriteString(file.Text + "\n")
		}
	}
}

func (f File) describe() string {
	line := cmp.Or(f.Name, "(no name)")
	if f.MediaType != "" {
		line += ", " + f.MediaType
	}
	if f.URL != "" {
		return line + ", at " + f.URL
	}
	line += fmt.Sprintf(", %d bytes", f.Size)
	if piece := len(f.Text) + len(f.Bytes); piece > 0 && piece < f.Size {
		line += fmt.Sprintf(" (here %d, from offset %d)", piece, f.Offset)
	}
	switch {
	case f.Attached:
		line += ", attached as an image"
	case f.Bytes != nil:
		line += ", attached as a resource"
	}
	return line
}

// Text gives a line to each task, newest first.
func (l *Listing) Text() string {
	var w writer
	w.field("error", l.Error)
	w.field("note", l.Note)
	if len(l.Tasks) == 0 && l.Error == "" {
		w.WriteString("There are no recent tasks.\n")
	}
	for _, task := range l.Tasks {
		var line []string
		for _, pair := range append(task.Fields(), [][2]string{
			{"state", string(task.State)}, {"updated", task.Updated}, {"asked", task.Asked}, {"note", task.Note},
		}...) {
			if strings.Contains(pair[1], ":") && strings.ContainsAny(pair[1], `,"`) {
				line = append(line, pair[0]+": "+strconv.Quote(pair[1])) // or it could pose as further fields
			} else if pair[1] != "" {
				line = append(line, pair[0]+": "+safetext.Line(pair[1]))
			}
		}
		w.WriteString("- " + strings.Join(line, ", ") + "\n")
	}
	if l.More {
		w.field("more", "There are older tasks. The next call lists them.")
	}
	w.field("next", l.Next)
	w.field("nextCursor", l.NextCursor)
	return w.text()
}

// Text shows the one card, or a line for each agent.
func (c *Cards) Text() string {
	var w writer
	w.field("agent", c.Agent)
	w.field("name", c.Name)
	w.field("description", c.Description)
	w.field("version", c.Version)
	w.field("protocolVersion", c.ProtocolVersion)
	w.field("binding", c.Binding)
	w.field("options", c.describeOptions())
	w.field("error", c.Error)
	w.field("note", c.Note)
	w.field("next", c.Next)
	for _, p := range c.Agents {
		if p.Error != "" {
			w.field(p.Agent, "unavailable: "+p.Error)
		} else {
			w.field(p.Agent, fmt.Sprintf("%s %s (A2A %s, %s): %s Options: %s",
				p.Name, p.Version, p.ProtocolVersion, p.Binding, p.Description, p.describeOptions()))
		}
	}
	if c.Card != nil {
		w.section("card", string(c.Card))
	}
	return w.text()
}

func (a AgentInfo) describeOptions() string {
	list := func(names []string) string { return cmp.Or(strings.Join(names, ", "), "none listed") }
	switch {
	case a.Error != "" || a.Agent == "":
		return ""
	case a.Options == nil:
		return "it takes none"
	default:
		repos := "a path, or a name: " + list(a.Options.Repos)
		if len(a.Options.URLs) > 0 {
			repos += "; or a URL under: " + list(a.Options.URLs)
		}
		return fmt.Sprintf("model (%s); effort (%s); repo (%s); ref; readOnly; maxCostUsd; update", list(a.Options.Models), list(a.Options.Efforts), repos)
	}
}
