package cli

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/rogpeppe/go-internal/diff"
	"golang.org/x/term"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/shared/safetext"
)

// textTranscript prints for a person. A line that starts at the margin is ours. All that
// a caller or an agent wrote stands behind a bar, with its control characters spelled out.
type textTranscript struct {
	out     *bufio.Writer
	width   int // of the terminal, or 0
	colours *regexp.Regexp

	task, day string // of the last entry
}

func newTextTranscript(out *bufio.Writer, width int) *textTranscript {
	return &textTranscript{out: out, width: width, colours: regexp.MustCompile(`\x1b\[[0-9;]*[mK]`)}
}

func terminalWidth(out io.Writer) (width int) {
	if file, ok := out.(*os.File); ok {
		width, _, _ = term.GetSize(int(file.Fd())) // 0 for what is no terminal
	}
	return width
}

func (t *textTranscript) begin(ref domain.Ref, whole domain.Transcript) {
	fmt.Fprintf(t.out, "Conversation with %s\n", ref.Agent)
	t.line("context", ref.ContextID)
	t.line("caller", ref.Owner)
	if whole.Dropped > 0 {
		fmt.Fprintf(t.out, "\n%d older entries were dropped to keep the transcript under %d MiB, tool calls and thoughts first.\n", whole.Dropped, domain.MaxTranscriptBytes>>20)
	}
}

func (t *textTranscript) end(whole domain.Transcript) {
	fmt.Fprintf(t.out, "\nIn all: %d turn(s), %s\n", whole.Cost.Turns, costText(whole.Cost))
}

func (t *textTranscript) entry(e domain.Entry) error {
	at := e.Time.Local()
	if day := at.Format(time.DateOnly); e.TaskID != t.task || day != t.day {
		t.task, t.day = e.TaskID, day
		fmt.Fprintf(t.out, "\n== %s  %s\n", day, cmp.Or(after("task ", safetext.Line(e.TaskID)), "between tasks"))
	}
	_, err := fmt.Fprintf(t.out, "\n%s  %s\n", at.Format(time.TimeOnly), heading(e))
	t.line("by", e.Actor)
	t.block("", e.Text)
	for _, name := range e.Attachments {
		t.line("attached", name)
	}
	for _, step := range e.Plan {
		t.line("", fmt.Sprintf("[%1s] %s", map[string]string{"completed": "x", "in_progress": ">"}[step.Status], step.Text))
	}
	if e.Tool != nil {
		t.tool(e.Tool)
	}
	if p := e.Permission; p != nil {
		if p.Title != p.Command {
			t.line("", p.Title)
		}
		t.block("command", p.Command)
		t.paths(p.Paths)
		t.line("reason", p.Reason)
	}
	return err
}

// heading has only words of ours.
func heading(e domain.Entry) string {
	switch {
	case e.Tool != nil:
		return toolHeading(e)
	case e.Permission != nil:
		return permissionHeading(e)
	case e.Cost != nil:
		return "End of turn: " + costText(*e.Cost)
	case e.Kind == domain.EntryEnding:
		return "Task " + string(e.Ending)
	}
	heading := map[domain.EntryKind]string{
		domain.EntryPrompt: "Prompt", domain.EntryReply: "Reply", domain.EntrySteer: "Steering message", domain.EntryAnswer: "Answer",
		domain.EntryThought: "Thought", domain.EntryPlan: "Plan", domain.EntryQuestion: "Question", domain.EntryNotice: "Notice",
	}[e.Kind]
	if e.Continues {
		heading += ", continued"
	}
	return heading
}

func toolHeading(e domain.Entry) string {
	heading := "Tool call failed"
	switch {
	case e.Open:
		heading = "Tool call, not yet ended"
	case e.Interrupted:
		heading = "Tool call, never ended"
	case e.Tool.Status == "completed":
		heading = "Tool call completed"
	}
	if code := e.Tool.ExitCode; code != nil {
		heading += fmt.Sprintf(", exit %d", *code)
	}
	if e.Tool.Seconds > 0 {
		heading += fmt.Sprintf(", %.1f s", e.Tool.Seconds)
	}
	return heading
}

func permissionHeading(e domain.Entry) string {
	p, what := e.Permission, "Request"
	if p.Source == "network" {
		what = "Connection"
	}
	switch by := cmp.Or(map[string]string{"policy": "policy", "operator": "the operator"}[p.By], "the bridge"); {
	case e.Open:
		return fmt.Sprintf("%s waits for approval %s", what, p.ApprovalID)
	case e.Interrupted || p.Outcome == "timeout" || p.Outcome == "withdrawn":
		return what + " never answered"
	case p.Allowed:
		return what + " allowed by " + by
	default:
		return what + " refused by " + by
	}
}

func costText(cost domain.Budget) string {
	text := fmt.Sprintf("%d tokens", cost.TotalTokens)
	if cost.CostUSD > 0 {
		text += fmt.Sprintf(", $%.4f", cost.CostUSD)
	}
	if other := cost.OtherCost; other.Amount > 0 {
		text += fmt.Sprintf(", %.4f %s", other.Amount, safetext.Line(safetext.Shorten(other.Currency, 10)))
	}
	if cost.Unpriced {
		text += ", without a model whose price is not known"
	}
	return text
}

func (t *textTranscript) tool(call *domain.ToolCall) {
	t.line("", call.Kind+after(": ", call.Title))
	t.paths(call.Paths)
	t.line("allowed", call.Allowed)
	t.block("input", call.Input)
	for _, d := range call.Diffs {
		name := safetext.Line(d.Path)
		_, changes, _ := strings.Cut(string(diff.Diff(name, []byte(d.Old), name, []byte(d.New))), "\n") // the first line repeats the names
		t.block("diff", cmp.Or(changes, name))
	}
	t.block("output", t.colours.ReplaceAllString(call.Output, ""))
}

func (t *textTranscript) paths(paths []string) {
	for _, path := range paths {
		t.line("path", path)
	}
}

func (t *textTranscript) line(label, text string) { t.block(label, safetext.Line(text)) }

// block breaks long lines itself, since a terminal would go on at the margin.
func (t *textTranscript) block(label, text string) {
	const indent = len("12:00:00  | ")
	for line := range strings.Lines(safetext.Block(strings.Trim(text, "\r\n"))) {
		if line = strings.TrimSuffix(line, "\n"); t.width > 0 {
			line = strings.ReplaceAll(line, "\t", "    ")
		}
		for more := true; more; more = line != "" {
			row := line
			if t.width > 0 {
				row = firstRow(line, max(t.width-indent, 2))
			}
			fmt.Fprintf(t.out, "%9s |%s\n", label, after(" ", strings.TrimRight(row, " ")))
			label, line = "", line[len(row):]
		}
	}
}

// firstRow returns as much of a line as surely fits in so many columns, up to a space if it can.
func firstRow(line string, columns int) string {
	const firstWide = 0x1100 // no character before it takes two columns
	for at, r := range line {
		if columns--; r >= firstWide {
			columns--
		}
		if columns < 0 {
			return line[:cmp.Or(strings.LastIndexByte(line[:at], ' ')+1, at)]
		}
	}
	return line
}

// after puts a prefix before a text that is not empty.
func after(prefix, text string) string {
	if text == "" {
		return ""
	}
	return prefix + text
}
