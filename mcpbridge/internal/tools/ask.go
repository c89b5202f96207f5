package tools

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"
	"go.opentelemetry.io/otel/trace"

	"github.com/ambassy/ambassy/mcpbridge/internal/question"
	"github.com/ambassy/ambassy/mcpbridge/internal/relay"
	"github.com/ambassy/ambassy/mcpbridge/internal/result"
	"github.com/ambassy/ambassy/mcpbridge/internal/rpc"
	"github.com/ambassy/ambassy/shared/parts"
	"github.com/ambassy/ambassy/shared/safetext"
)

const (
	// maxForms ends a call in which the agent asks on and on. The model then gets the question.
	maxForms = 8
	// maxAnswerBytes is how much the model is told of the user's answers.
	maxAnswerBytes = 200
	// maxKeptBytes bounds the texts of a dialogue, and maxStateBytes the whole.
	maxKeptBytes, maxStateBytes = 2000, 64 << 10
	// formKey names the form in a result that requires input.
	formKey = "question"

	noteMovedOn = "The task had moved on when the user answered its question in a form, so that answer was not sent."
	noteAbout   = "What follows is about that answer, which a2a_ask with this taskId can send."
)

var errBadState = errors.New("the requestState is not one that this tool gave; read the task with a2a_task")

// An ask is one call of a2a_ask: a message, and the user's replies to the questions that follow.
type ask struct {
	*Server
	client  rpc.Client
	request trace.Span // which an MCP task outlives
	call    relay.Call
	content []*a2a.Part
	note    string

	dialogue
	// response, for a client of 2026-07-28, is the answer with which it repeats the call.
	response json.RawMessage
}

// A dialogue is what an ask knows of its forms. A client of 2026-07-28 holds it as the
// requestState. It is not signed: by changing it, a caller can only reply to a task, as a2a_ask lets it.
type dialogue struct {
	Task    result.IDs     `json:"task"`
	Asked   question.Asked `json:"asked"`
	Forms   int            `json:"forms"`
	Answers string         `json:"answers,omitempty"`
	// Text is the start of the last question, and Notes are those of the reports that had questions.
	Text  string `json:"text"`
	Notes string `json:"notes,omitempty"`
}

// A showForm puts a form to the user, and returns the client's answer or nil.
type showForm func(context.Context, mcp.ElicitationParams) json.RawMessage

func (s *Server) readAsk(ctx context.Context, request mcp.CallToolRequest) (*ask, error) {
	var args askArguments
	note, decodeErr := decode(request, &args, &args.IDs)
	content, partsErr := args.parts()
	wait, waitErr := waitOf(args.WaitSeconds, relay.Forever)
	a := &ask{Server: s, client: rpc.ClientOf(ctx), request: trace.SpanFromContext(ctx), call: relay.Call{IDs: args.IDs, Wait: wait, Options: args.Options}, content: content, note: note}
	if state := request.Params.RequestState; state != "" {
		encoded, err := base64.RawURLEncoding.DecodeString(state)
		if err != nil || len(encoded) > maxStateBytes || json.Unmarshal(encoded, &a.dialogue) != nil || a.Task.TaskID == "" {
			return a, errBadState
		}
		a.response, _ = json.Marshal(request.Params.InputResponses[formKey]) // it came from JSON
	}
	return a, cmp.Or(decodeErr, partsErr, waitErr, args.Check())
}

// serveAsk serves an ask within its request.
func (s *Server) serveAsk(ctx context.Context, request mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	a, err := s.readAsk(ctx, request)
	if err != nil {
		return resultFor(a.client, s.relay.FirstPage(result.Failure(a.call.IDs, err))), nil
	}
	var toReturn *mcp.ElicitationParams
	show := func(ctx context.Context, form mcp.ElicitationParams) json.RawMessage {
		if a.client.Modern() {
			toReturn = &form
			return nil
		}
		return s.Ask(ctx, mcp.MethodElicitationCreate, form)
	}
	report := s.await(ctx, request, a.call, func(ctx context.Context, call relay.Call) *result.Report {
		a.call = call
		return a.run(ctx, min(call.Wait, s.relay.MaxWait), show)
	})
	if toReturn != nil {
		state, _ := json.Marshal(a.dialogue) // it has only strings and numbers
		return server.NewInputRequestBuilder(base64.RawURLEncoding.EncodeToString(state)).Elicit(formKey, *toReturn).ToolResult(), nil
	}
	return resultFor(a.client, s.relay.FirstPage(report)), nil
}

// run takes about as long as wait at most, over all its messages and forms.
func (a *ask) run(ctx context.Context, wait time.Duration, show showForm) *result.Report {
	started := time.Now()
	left := func() time.Duration {
		if wait == relay.Forever {
			return wait
		}
		return max(wait-time.Since(started), 0)
	}
	var report *result.Report
	goesOn := true
	switch {
	case a.response != nil:
		if report, goesOn = a.reply(ctx, a.response, left()); !goesOn {
			report = a.readParked(ctx)
		}
	case a.content != nil:
		report = a.relay.Ask(ctx, a.call, a.content)
	default: // an MCP task that another process began
		report = a.relay.Task(ctx, a.call)
	}
	for goesOn && ctx.Err() == nil && left() > 0 {
		if report.Outcome == result.Running && wait == relay.Forever && a.relay.MaxWait != relay.Forever {
			// MCP_MAX_WAIT_MS has passed, which does not bound an MCP task.
			report = a.relay.Task(ctx, relay.Call{IDs: report.IDs, Wait: wait, Watch: a.call.Watch})
			continue
		}
		if !a.client.Forms || a.QuestionTimeout == 0 || a.Forms >= maxForms {
			break
		}
		form := question.New(report, a.client.Version)
		if form == nil {
			break
		}
		report = a.keep(report, form)
		var next *result.Report
		answer := a.put(ctx, form, min(left(), a.QuestionTimeout), show)
		if next, goesOn = a.reply(ctx, answer, left()); goesOn {
			report = next
		}
	}
	if a.Answers != "" {
		report = noted("The agent had questions, and the user answered in a form: "+a.Answers+".", report)
	}
	report = noted(sentences(a.note, a.Notes), report)
	report.RequestID = cmp.Or(a.Task.RequestID, report.RequestID) // not that of a reply
	return report
}

// keep enters a form in the dialogue. It returns the report less its note, which is now among the dialogue's.
func (a *ask) keep(report *result.Report, form *question.Form) *result.Report {
	a.Task, a.Asked, a.Forms = report.IDs, form.Asked, a.Forms+1
	a.Text = safetext.Shorten(parts.MessageText(report.Status), maxKeptBytes)
	a.Notes = safetext.Shorten(sentences(a.Notes, report.Note), maxKeptBytes)
	rest := *report
	rest.Note = ""
	return &rest
}

// readParked gives the model the question that the user left, even if the agent does not show it again.
func (a *ask) readParked(ctx context.Context) *result.Report {
	report := a.relay.Task(ctx, relay.Call{IDs: a.Task})
	if report.Outcome != "" {
		return report
	}
	return &result.Report{
		IDs: a.Task, Outcome: result.Interrupted, State: a2a.TaskStateInputRequired, Status: a2a.NewMessage(a2a.MessageRoleAgent, parts.Text(a.Text)),
		Note: "This is the question as last seen, without the task's output: " + safetext.Shorten(report.Error, maxAnswerBytes) + ".",
	}
}

func (a *ask) put(ctx context.Context, form *question.Form, limit time.Duration, show showForm) json.RawMessage {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	defer context.AfterFunc(a.lifetime, cancel)()
	return show(ctx, form.Params)
}

// reply sends the answer to the last form, and follows the task. ok is false if the user gave none.
func (a *ask) reply(ctx context.Context, answer json.RawMessage, wait time.Duration) (report *result.Report, ok bool) {
	part, shown := a.Asked.Reply(answer)
	if part == nil {
		return nil, false
	}
	call := relay.Call{IDs: a.Task, Wait: wait, Watch: a.call.Watch}
	call.RequestID = ""
	// Somebody else may have replied meanwhile. The answer would then steer the task, or answer another question.
	if now := a.relay.Task(ctx, relay.Call{IDs: call.IDs}); now.Outcome != "" && question.Key(now) != a.Asked.Key {
		return noted(noteMovedOn, a.relay.Task(ctx, call)), true
	}
	if a.Answers != "" {
		shown = a.Answers + ", then " + shown
	}
	a.Answers = safetext.Shorten(safetext.Line(shown), maxAnswerBytes)
	if report = a.relay.Ask(ctx, call, []*a2a.Part{part}); report.Outcome == "" {
		report = noted(noteAbout, report)
	}
	return report, true
}
