package translate

import (
	"fmt"
	"net/url"
	"path"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
	acp "github.com/coder/acp-go-sdk"

	"github.com/ambassy/ambassy/acpbridge/internal/workspace"
	"github.com/ambassy/ambassy/shared/options"
	"github.com/ambassy/ambassy/shared/parts"
)

const (
	goOn = "[The program that runs you was restarted, which cut your last turn short and stopped its commands. Nobody cancelled the work. " +
		"Go on from where you were, and repeat nothing that is done or said. The attached file has the request, and the end of what the caller got of your answer. " +
		"Read it first: you may have no record of its last part, or of any of it.]\n\n"

	goBack = "[The machine that ran you was lost during your last turn. Your files and your memory went back to the last saved point, " +
		"so work that you did after that is gone, even if you told the caller of it. What it did outside your folder may remain. Nobody cancelled the work. " +
		"The attached file has the request, and the end of what the caller got of your answer. Read it first, see what is missing, do that, and give your whole answer.]\n\n"

	startAgain = "[A first attempt at this request was lost with its machine, and left no files. What it did outside its folder may remain.]\n\n"

	answerTailBytes = 2000
)

// GoOn returns the prompt for a session whose turn a restart cut short. The task's messages go in a file. In the
// prompt they would be a second order to do the work, and without them an agent that was killed before it had
// stored them would go on with the task before. wentBack says that the files lack the end of that turn.
func GoOn(ws *workspace.Workspace, task *a2a.Task, wentBack bool) ([]acp.ContentBlock, error) {
	var text strings.Builder
	for _, message := range task.History {
		if message.Role == a2a.MessageRoleAgent {
			fmt.Fprintf(&text, "# You asked\n\n%s\n\n", parts.MessageText(message))
			continue
		}
		text.WriteString("# The caller wrote\n\n")
		blocks, err := Prompt(ws, options.WithoutCheckout(message.Parts), acp.PromptCapabilities{})
		if err != nil {
			fmt.Fprintf(&text, "(%v)\n\n", err)
		}
		for _, block := range blocks {
			if block.Text != nil {
				text.WriteString(block.Text.Text + "\n\n")
			} else {
				text.WriteString(block.ResourceLink.Uri + "\n\n")
			}
		}
	}
	if answer := parts.TextOf(answerOf(task)); answer == "" {
		text.WriteString("# The caller has got nothing of your answer\n")
	} else {
		fmt.Fprintf(&text, "# What the caller has got of your answer ends with\n\n%s\n", strings.ToValidUTF8(answer[max(0, len(answer)-answerTailBytes):], ""))
	}

	paths, err := ws.Attach([]workspace.File{{Name: "interrupted-task.md", Content: []byte(text.String())}})
	if err != nil {
		return nil, fmt.Errorf("the request could not be saved in the workspace: %w", err)
	}
	order := goOn
	if wentBack {
		order = goBack
	}
	return []acp.ContentBlock{acp.TextBlock(order), acp.ResourceLinkBlock(path.Base(paths[0]), (&url.URL{Scheme: "file", Path: paths[0]}).String())}, nil
}

// Request returns all that was said in a task's messages, as the content of one.
func Request(task *a2a.Task) (content []*a2a.Part) {
	for _, message := range task.History {
		if len(content) > 0 {
			content = append(content, parts.Text("\n\n"))
		}
		if message.Role != a2a.MessageRoleAgent {
			content = append(content, message.Parts...)
		} else if asked := FormOf(message.Parts); asked != nil {
			content = append(content, parts.Text(asked.Quote()))
		}
	}
	return content
}

// StartAgain returns the prompt for a new session in a new workspace, when nothing is left of a task's first attempt.
func StartAgain(ws *workspace.Workspace, task *a2a.Task, abilities acp.PromptCapabilities) ([]acp.ContentBlock, error) {
	prompt, err := Prompt(ws, options.WithoutCheckout(Request(task)), abilities)
	return append([]acp.ContentBlock{acp.TextBlock(startAgain)}, prompt...), err
}

// AnswerBegun reports whether a stored task, which may be nil, has any of its answer.
func AnswerBegun(task *a2a.Task) bool { return len(answerOf(task)) > 0 }

// AnswerClosed reports whether a stored task has all of its answer, and gives the stop reason from the summary that ends it.
func AnswerClosed(task *a2a.Task) (_ acp.StopReason, closed bool) {
	var summary struct {
		StopReason acp.StopReason `json:"stopReason"`
	}
	err := parts.DecodeData(answerOf(task), &summary)
	return summary.StopReason, err == nil
}

func answerOf(task *a2a.Task) []*a2a.Part {
	if task != nil {
		for _, artifact := range task.Artifacts {
			if artifact.ID == Answer {
				return artifact.Parts
			}
		}
	}
	return nil
}

// Interrupt sends all that is held back, and leaves the answer open.
func (t *Task) Interrupt() []a2a.Event {
	events := t.Close(nil)
	return events[:len(events)-1]
}

// SeparateAttempts says in an answer that has begun that what follows comes from another attempt.
func (t *Task) SeparateAttempts() []a2a.Event {
	if !t.hasText {
		return nil
	}
	t.write("\n\n[The replica that wrote the text above was lost, and so was the work that it had not saved. A new attempt follows.]")
	t.interrupted = true
	return t.Flush()
}
