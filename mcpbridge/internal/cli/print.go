package cli

import (
	"cmp"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/mcpbridge/internal/answer"
	"github.com/ambassy/ambassy/mcpbridge/internal/relay"
	"github.com/ambassy/ambassy/mcpbridge/internal/result"
	"github.com/ambassy/ambassy/mcpbridge/internal/upstream"
	"github.com/ambassy/ambassy/shared/parts"
	"github.com/ambassy/ambassy/shared/patches"
	"github.com/ambassy/ambassy/shared/safetext"
)

// A printer shows one task: its text on standard output as it comes, and all
// else on standard error.
type printer struct {
	*shell
	streams bool   // the text goes to standard output, not only JSON or one artifact
	prefix  string // tells its narration from that of other tasks

	texts   map[a2a.ArtifactID]*text
	held    map[a2a.ArtifactID]bool // printed only at the end, since what is printed cannot be taken back
	current a2a.ArtifactID          // the artifact that was written to last
	midLine bool                    // standard output does not end in a line feed
	named   bool                    // the ids have been shown
	status  string                  // the last one shown
	noted   string                  // the last note shown
	failure error                   // of a write to standard output
}

// text is an artifact's text as the agent now has it, and as it was printed.
// They differ because a recovered stream starts again from the beginning.
type text struct {
	length  int
	printed strings.Builder
	isPatch bool // it is summed up at the end, and not printed
}

func (sh *shell) newPrinter() *printer {
	return &printer{shell: sh, streams: !sh.json && sh.artifact == "", texts: map[a2a.ArtifactID]*text{}, held: map[a2a.ArtifactID]bool{}}
}

func (p *printer) watch(update relay.Update) {
	p.name(update.IDs, update.State != "")
	p.note(update.Note)
	if artifact := update.Artifact; artifact != nil {
		if p.held[artifact.ID] = p.held[artifact.ID] || update.Provisional; !p.held[artifact.ID] {
			p.stream(update)
		}
	}
	// The last status is shown with the ending.
	if update.Status != "" && (update.State == a2a.TaskStateWorking || update.State == a2a.TaskStateSubmitted) {
		p.status = safetext.Shorten(strings.Join(strings.Fields(update.Status), " "), 200)
		p.narrate("· " + p.status)
	}
}

// name shows the ids once. A task whose state is known and that has no context will get none.
func (p *printer) name(ids result.IDs, stated bool) {
	if !p.named && ids.TaskID != "" && (ids.ContextID != "" || stated) {
		p.named = true
		line := "task " + string(ids.TaskID)
		if ids.ContextID != "" {
			line += ", context " + ids.ContextID
		}
		if p.prefix == "" {
			line = "agent " + ids.Agent + ", " + line
		}
		p.narrate(line)
	}
}

// note shows the relay's note once, though it comes both early and with the report.
func (p *printer) note(note string) {
	if rest := strings.TrimSpace(strings.Replace(note, p.noted, "", 1)); rest != "" {
		p.noted = note
		p.narrate(inShellWords.Replace(rest))
	}
}

// stream prints what is new in an artifact's text.
func (p *printer) stream(update relay.Update) {
	artifact := update.Artifact
	if !p.streams {
		return
	}
	t := p.texts[artifact.ID]
	if t == nil {
		t = &text{}
		p.texts[artifact.ID] = t
	}
	if t.isPatch = t.isPatch || result.IsPatch(artifact.Name); t.isPatch {
		return
	}
	if !update.Append {
		t.length = 0
	}
	chunk, printed := parts.TextOf(artifact.Parts), t.printed.String()
	before, again := printed[:t.length], printed[t.length:]
	t.length += len(chunk)
	if strings.HasPrefix(again, chunk) {
		return
	}
	fresh, continues := strings.CutPrefix(chunk, again)
	if kept := before + commonStart(again, chunk); !continues {
		t.printed.Reset()
		if name := cmp.Or(artifact.Name, string(artifact.ID)); kept != "" && (update.Append || update.Recovered) {
			// An agent that was killed goes on from what it had stored.
			p.narrate(fmt.Sprintf("· the agent has taken back the last %d bytes of %s", len(printed)-len(kept), name))
			t.printed.WriteString(kept)
			fresh = (before + chunk)[len(kept):]
		} else {
			p.narrate("· the agent has replaced " + name)
			fresh = before + chunk
		}
	}
	if !continues || p.current != artifact.ID {
		p.endLine()
	}
	if p.current != "" && p.current != artifact.ID {
		p.narrate("· " + safetext.Line(cmp.Or(artifact.Name, string(artifact.ID))) + ":") // or two patches would read as one
	}
	t.printed.WriteString(fresh)
	p.current = artifact.ID
	p.write(p.forStdout(fresh))
}

// commonStart returns the whole words with which both texts start.
func commonStart(a, b string) string {
	n := 0
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return a[:strings.LastIndexAny(a[:n], " \n")+1]
}

func (p *printer) write(output string) {
	if output != "" && p.failure == nil {
		_, p.failure = io.WriteString(p.rt.Stdout, output)
		p.midLine = !strings.HasSuffix(output, "\n")
	}
}

func (p *printer) endLine() {
	if p.midLine {
		p.write("\n")
	}
}

// narrate keeps its line out of the answer's where the two share a terminal.
// Only an agent's text has further lines; indented, they cannot pass for ours.
func (p *printer) narrate(line string) {
	if isTerminal(p.rt.Stdout) {
		p.endLine()
	}
	if line != "" {
		line = p.prefix + line
	}
	p.rt.Narrate("%s", strings.ReplaceAll(safetext.Block(line), "\n", "\n  | "))
}

// prompt shows the agent's question and asks for the reply.
func (p *printer) prompt(report *result.Report) {
	p.status = parts.MessageText(report.Status)
	p.narrate(cmp.Or(p.status, "The agent waits for "+stateWords(report.State)+"."))
	_, _ = io.WriteString(p.rt.Stderr, "reply (Ctrl-D to do it later)> ")
}

// finish prints the rest of a report and sets the exit code.
func (p *printer) finish(report *result.Report) error {
	*p.exit = exitCodeOf(report)
	whole := report.Paginate().Whole()
	switch {
	case p.json:
		return p.printJSON(withImagesInline(whole))
	case p.artifact != "":
		p.summarize(report)
		return p.printArtifact(report)
	}
	p.name(report.IDs, report.State != "")
	for _, artifact := range report.Artifacts {
		if answer.IsThought(artifact) {
			p.narrate("thoughts: " + parts.TextOf(artifact.Parts))
		} else {
			p.stream(relay.Update{Artifact: artifact})
		}
	}
	if status := parts.MessageText(report.Status); !report.Failed() && report.State == a2a.TaskStateCompleted && (p.current == "" || report.StatusIsAnswer) {
		p.status = status
		p.endLine()
		p.write(p.forStdout(status))
	}
	p.endLine()
	p.mentionAttachments(whole)
	p.describeWork(whole)
	p.summarize(report)
	return p.failure
}

// withImagesInline puts images into the JSON, since a shell has no other content to carry them.
func withImagesInline(whole *result.Result) *result.Result {
	for _, artifact := range whole.Artifacts {
		for i, file := range artifact.Files {
			if file.Attached {
				artifact.Files[i].Bytes, artifact.Files[i].Attached = file.Image, false
			}
		}
	}
	return whole
}

func (p *printer) mentionAttachments(whole *result.Result) {
	for _, artifact := range whole.Artifacts {
		name := cmp.Or(artifact.Name, string(artifact.ID))
		if result.IsPatch(artifact.Name) {
			continue
		}
		for _, value := range whole.DataBesideSummary(artifact) {
			if p.current == "" { // the data is all the answer there is
				p.write(p.forStdout(string(value)) + "\n")
			} else {
				p.narrate(fmt.Sprintf("data in %s: %s", name, safetext.Shorten(string(value), 300)))
			}
		}
		for _, file := range artifact.Files {
			where := cmp.Or(file.URL, fmt.Sprintf("%d bytes; --artifact %s prints it", file.Size, quoteArgument(cmp.Or(file.Name, name))))
			p.narrate(safetext.Line(fmt.Sprintf("file in %s: %s (%s)", name, cmp.Or(file.Name, "unnamed"), where)))
		}
	}
}

// describeWork says what a coding agent changed and did.
func (p *printer) describeWork(whole *result.Result) {
	var lines, patchNames []string
	if whole.Changes != nil {
		lines = whole.Changes.Lines()
	}
	for _, artifact := range whole.Artifacts {
		if result.IsPatch(artifact.Name) && artifact.Name != patches.Bases {
			patchNames = append(patchNames, artifact.Name)
		}
	}
	if len(patchNames) > 0 {
		lines = append(lines, fmt.Sprintf("to read it: %s task %s --artifact %s", p.rt.Name, quoteArgument(string(whole.TaskID)), patchNames[0]))
		if len(patchNames) > 1 {
			lines[len(lines)-1] += " (or " + strings.Join(patchNames[1:], ", ") + ")"
		}
	}
	if whole.Activity != nil {
		lines = append(lines, whole.Activity.Lines()...)
	}
	for _, line := range lines {
		p.narrate(line)
	}
}

// summarize says how the task stands, and what to type next.
func (p *printer) summarize(report *result.Report) {
	status := parts.MessageText(report.Status)
	if line := stateWords(report.State); report.State != "" {
		if status != "" && status != p.status {
			line += ": " + status
		}
		p.narrate(line)
	}
	if report.Error != "" {
		p.narrate(p.rt.Name + ": " + inShellWords.Replace(report.Error))
	}
	p.note(report.Note)
	command := p.rt.Name + " %s"
	if report.Agent != upstream.DefaultAlias {
		command += " --agent " + quoteArgument(report.Agent)
	}
	id := quoteArgument(string(report.TaskID))
	switch open := report.Outcome == result.Running || report.Outcome == result.Truncated; {
	case report.Outcome == result.Interrupted:
		p.narrate(fmt.Sprintf("to reply: "+command+" --task %s TEXT", "ask", id))
	case report.Repeatable:
		p.narrate("Nobody knows whether the work was accepted. Repeat the ask with the same --request-id: this agent will not do it twice.")
	case open && report.Direct && report.TaskID == "":
		p.narrate("The answer may be incomplete. The agent made no task, so the rest cannot be fetched.")
	case open && report.TaskID != "", report.NotSteered:
		p.narrate(fmt.Sprintf("to follow it: "+command+" %s --wait forever", "task", id))
	case open:
		p.narrate(fmt.Sprintf("No task id came, so nobody knows whether the work was accepted. To look for it: "+command, "task"))
	}
}

// inShellWords renames the tools and their arguments in the relay's advice.
var inShellWords = strings.NewReplacer(
	"a2a_task", `"mcpbridge task"`, "requestId", "--request-id", "contextId", "--context", "taskId", "--task",
	"readOnly", "--read-only", "maxCostUsd", "--max-cost")

func stateWords(state a2a.TaskState) string {
	return strings.ReplaceAll(strings.ToLower(strings.TrimPrefix(string(state), "TASK_STATE_")), "_", " ")
}

var plainArgument = regexp.MustCompile(`^[\w./:@+][\w./:@+-]*$`)

// quoteArgument quotes an agent's text for a command that a person will paste.
func quoteArgument(text string) string {
	if plainArgument.MatchString(text) {
		return text
	}
	return shellQuote(safetext.Line(text))
}
