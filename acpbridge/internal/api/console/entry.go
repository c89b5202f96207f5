package console

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/acpbridge/internal/api/console/diff"
	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/shared/safetext"
)

const (
	maxPreviewBytes = 200
	// A prompt that is longer than twice this is folded after it.
	promptHeadBytes = 800
)

// entryView is the dot of the template "entry".
type entryView struct {
	domain.Entry
	Ref domain.Ref
	// Changes sums up, for an ending, what its task changed.
	Changes string
}

func viewsOf(head heading, entries []domain.Entry) []entryView {
	views := make([]entryView, len(entries))
	for i, entry := range entries {
		views[i] = entryView{Entry: entry, Ref: head.Ref}
		if entry.Kind == domain.EntryEnding {
			views[i].Changes = head.Task(a2a.TaskID(entry.TaskID)).Changes
		}
	}
	return views
}

// URL leads to this entry in its conversation.
func (e entryView) URL() string {
	seq := strconv.FormatInt(e.Seq, 10)
	return refURL("/conversation", e.Ref, "at", seq) + "#entry-" + seq
}

// ContentURL is where its fold is loaded from. It changes when the entry does.
func (e entryView) ContentURL() string {
	return refURL("/conversation/entry", e.Ref, "seq", strconv.FormatInt(e.Seq, 10), "version", strconv.FormatInt(e.Version, 10))
}

// Head and Rest are the parts of a long text before and inside its fold.
func (e entryView) Head() string {
	if len(e.Text) <= 2*promptHeadBytes {
		return e.Text
	}
	head := safetext.Head(e.Text, promptHeadBytes)
	return head[:cmp.Or(max(strings.LastIndexAny(head, " \n"), 0), len(head))]
}

func (e entryView) Rest() string { return e.Text[len(e.Head()):] }

// Preview is the start of the text's first line, without the stars that models put round a thought's title.
func (e entryView) Preview() string {
	first, _, _ := strings.Cut(strings.TrimSpace(e.Text), "\n")
	return preview(strings.Trim(first, "*# \r"))
}

func preview(text string) string {
	return safetext.Shorten(strings.Join(strings.Fields(safetext.Head(text, 4*maxPreviewBytes)), " "), maxPreviewBytes)
}

// Steps is a plan entry's plan.
func (e entryView) Steps() plan { return e.Plan }

type plan []domain.PlanStep

// Done counts the completed steps.
func (p plan) Done() (n int) {
	for _, step := range p {
		if step.Status == "completed" {
			n++
		}
	}
	return n
}

// ToolIcon pictures the kind of a tool call.
func (e entryView) ToolIcon() string {
	icons := map[string]string{"read": "file", "edit": "edit", "delete": "close", "move": "folder", "search": "search", "execute": "terminal", "fetch": "globe"}
	return cmp.Or(icons[e.Tool.Kind], "circle")
}

// ToolState says how a tool call stands. One that never reported its end is not shown as done.
func (e entryView) ToolState() badge {
	switch tool := e.Tool; {
	case tool.ExitCode != nil && *tool.ExitCode != 0:
		return badge{fmt.Sprint("Exit ", *tool.ExitCode), "bad", "alert"}
	case tool.Status == "failed":
		return badge{"Failed", "bad", "alert"}
	case tool.Status == "completed":
		return badge{"Done", "ok", "check"}
	case e.Open && !e.Interrupted:
		return badge{"Running", "info", "working"}
	}
	return badge{"Unfinished", "", "stop"}
}

// ToolTime is how long a tool call took, if that was a second or more.
func (e entryView) ToolTime() string {
	if e.Tool.Seconds < 1 {
		return ""
	}
	return time.Duration(e.Tool.Seconds * float64(time.Second)).Round(time.Second).String()
}

// ToolTitleCut reports whether the title is left to be shown inside the fold: its one row may cut it, and no argument repeats it.
func (e entryView) ToolTitleCut() bool {
	const fitsOnAPhone = 30
	return len(e.Tool.Title) > fitsOnAPhone && !slices.ContainsFunc(e.ToolInput(), func(field inputField) bool { return field.Value == e.Tool.Title })
}

// ToolInput lists the arguments of a tool call.
func (e entryView) ToolInput() []inputField { return inputFields(e.Tool.Input) }

var colours = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\x1b\[[0-9;]*[mK]`) })

// ToolOutput is without a terminal's colours and line endings. Any other control character is left to be named.
func (e entryView) ToolOutput() string {
	return strings.TrimRight(strings.ReplaceAll(colours().ReplaceAllString(e.Tool.Output, ""), "\r\n", "\n"), "\n")
}

// ToolDiffs compares what a tool call changed.
func (e entryView) ToolDiffs() (files []diff.File) {
	for _, d := range e.Tool.Diffs {
		files = append(files, diff.Between(d.Path, d.Old, d.New))
	}
	return files
}

// inputField is one argument of a tool call.
type inputField struct{ Name, Value string }

// inputFields lists the members of a JSON object in order, with strings decoded.
// Any other input is one field with no name.
func inputFields(input string) (fields []inputField) {
	decoder := json.NewDecoder(strings.NewReader(input))
	if first, _ := decoder.Token(); first != json.Delim('{') || !json.Valid([]byte(input)) {
		if input == "" {
			return nil
		}
		return []inputField{{Value: input}}
	}
	for decoder.More() { // nothing can fail in valid JSON
		name, _ := decoder.Token()
		var raw json.RawMessage
		_ = decoder.Decode(&raw)
		value := string(raw)
		if raw[0] == '"' {
			_ = json.Unmarshal(raw, &value)
		}
		fields = append(fields, inputField{fmt.Sprint(name), value})
	}
	return fields
}
