package translate

import (
	"slices"

	acp "github.com/coder/acp-go-sdk"

	"github.com/ambassy/ambassy/shared/safetext"
)

const (
	maxSteps = 10
	// keptCommands of the steps are the last commands, however many reads and edits came after them.
	keptCommands  = 5
	maxTitleBytes = 200
)

// Step is a tool call as the summary lists it.
type Step struct {
	Title    string       `json:"title"`
	Kind     acp.ToolKind `json:"kind"`
	Status   StepStatus   `json:"status"`
	ExitCode *int         `json:"exitCode,omitempty"`
	Seconds  float64      `json:"seconds"`
	Error    string       `json:"error,omitempty"`
}

// StepStatus says how a step ended.
type StepStatus string

// The statuses of a step.
const (
	StepCompleted  StepStatus = "completed"
	StepFailed     StepStatus = "failed"
	StepUnfinished StepStatus = "unfinished" // its turn ended first
	StepUnknown    StepStatus = "unknown"    // a command whose exit code the adapter did not give
)

// Context is how full the model's context window is.
type Context struct {
	UsedTokens int64 `json:"usedTokens"`
	SizeTokens int64 `json:"sizeTokens"`
}

// addStep makes room by dropping the oldest call that is not one of the last commands.
func (t *Task) addStep(tool *Tool) {
	if t.steps = append(t.steps, tool); len(t.steps) <= maxSteps {
		return
	}
	drop, commands := 0, 0
	for i, step := range slices.Backward(t.steps) {
		if step.isCommand() && commands < keptCommands {
			commands++
		} else {
			drop = i
		}
	}
	t.steps = slices.Delete(t.steps, drop, drop+1)
}

// Steps returns the task's last tool calls, oldest first.
func (t *Task) Steps() []Step {
	steps := []Step{}
	for _, tool := range t.steps {
		steps = append(steps, Step{
			Title: safetext.Shorten(tool.name(), maxTitleBytes), Kind: tool.Kind,
			Status: tool.stepStatus(), ExitCode: tool.ExitCode, Seconds: tool.Seconds, Error: safetext.Shorten(tool.Error, maxTitleBytes),
		})
	}
	return steps
}

func (t *Tool) stepStatus() StepStatus {
	switch {
	case !t.ended():
		return StepUnfinished
	case t.Status == acp.ToolCallStatusFailed:
		return StepFailed
	case t.isCommand() && t.ExitCode == nil:
		return StepUnknown
	}
	return StepCompleted
}

// Context returns what the agent last said of its context window. It is zero if the agent said nothing.
func (t *Task) Context() Context { return t.context }

// Model returns the name of the model that the agent calls chosen. Only Claude says what its "default" stands for.
func (t *Task) Model(chosen string) string {
	if chosen == "default" && t.model != "" {
		return t.quote(t.model)
	}
	return t.quote(chosen)
}

func (t *Task) usage(update *acp.SessionUsageUpdate) {
	_ = update.Meta.Get("_claude/model", &t.model)
	if update.Used >= 0 && update.Size > 0 {
		t.context = Context{UsedTokens: update.Used, SizeTokens: update.Size}
	}
}
