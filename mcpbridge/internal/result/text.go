package result

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/ambassy/ambassy/shared/safetext"
)

// writer builds the text form: "key: value" lines, then sections. A value is
// kept to its line, so that an agent's id or name cannot pose as another key.
type writer struct{ strings.Builder }

func (w *writer) field(key, value string) {
	if value != "" {
		w.WriteString(key + ": " + safetext.Line(value) + "\n")
	}
}

func (w *writer) section(heading, body string) {
	w.WriteString("\n--- " + safetext.Line(heading) + " ---\n" + body + "\n")
}

func (w *writer) text() string { return strings.TrimSuffix(w.String(), "\n") }

// Text says all that the structured form says, ids first. The content of an
// image or a binary file is left to the MCP content block that carries it.
func (r *Result) Text() string {
	var w writer
	w.field("agent", r.Agent)
	w.field("taskId", string(r.TaskID))
	w.field("contextId", r.ContextID)
	w.field("requestId", r.RequestID)
	w.field("outcome", string(r.Outcome))
	w.field("state", string(r.State))
	w.field("error", r.Error)
	w.field("note", r.Note)
	w.field("next", r.Next)
	w.field("nextCursor", r.NextCursor)
	if r.StatusText != "" {
		w.section("status", r.StatusText)
	}
	for _, value := range r.StatusData {
		w.WriteString("status data: " + string(value) + "\n")
	}
	for _, artifact := range r.Artifacts {
		heading := "artifact " + string(artifact.ID)
		if artifact.Name != "" && artifact.Name != string(artifact.ID) {
			heading = fmt.Sprintf("artifact %s (%s)", artifact.Name, artifact.ID)
		}
		w.section(heading, artifact.Text)
		if artifact.DataText != "" {
			w.WriteString("data, in part: " + artifact.DataText + "\n")
		}
		for _, value := range artifact.Data {
			w.WriteString("data: " + string(value) + "\n")
		}
		for _, file := range artifact.Files {
			w.field("file", file.describe())
			if file.Text != "" {
				w.WriteString(file.Text + "\n")
			}
		}
	}
	return w.text()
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
		for _, pair := range [][2]string{
			{"agent", task.Agent}, {"taskId", string(task.TaskID)}, {"contextId", task.ContextID}, {"requestId", task.RequestID},
			{"state", string(task.State)}, {"updated", task.Updated}, {"asked", task.Asked}, {"note", task.Note},
		} {
			if pair[1] != "" {
				line = append(line, pair[0]+": "+safetext.Line(pair[1]))
			}
		}
		w.WriteString("- " + strings.Join(line, ", ") + "\n")
	}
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
	w.field("error", c.Error)
	w.field("note", c.Note)
	w.field("next", c.Next)
	for _, p := range c.Agents {
		if p.Error != "" {
			w.field(p.Agent, "unavailable: "+p.Error)
		} else {
			w.field(p.Agent, fmt.Sprintf("%s %s (A2A %s, %s): %s", p.Name, p.Version, p.ProtocolVersion, p.Binding, p.Description))
		}
	}
	if c.Card != nil {
		w.section("card", string(c.Card))
	}
	return w.text()
}
