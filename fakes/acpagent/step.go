package acpagent

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"
)

// Step is one thing that the agent does. Its JSON form is an object with the
// key "do", such as {"do": "say", "text": "Hello"}.
//
// Where a constructor takes a value of type any, a string is JSON text and
// everything else is encoded as JSON.
type Step struct{ spec spec }

type spec struct {
	Do     string          `json:"do"`
	Text   string          `json:"text,omitempty"`
	ID     string          `json:"id,omitempty"`
	Method string          `json:"method,omitempty"`
	Params json.RawMessage `json:"params,omitempty"`
	Path   string          `json:"path,omitempty"`
	Data   []byte          `json:"data,omitempty"`
	Argv   []string        `json:"argv,omitempty"`
	Child  Child           `json:"child,omitzero"`
	Code   int             `json:"code,omitempty"`
	Count  int             `json:"count,omitempty"`
	MS     float64         `json:"ms,omitempty"`
	Steps  []Step          `json:"steps,omitempty"`
	Then   []Step          `json:"then,omitempty"`
	Else   []Step          `json:"else,omitempty"`
}

var stepNames = []string{
	"say", "think", "flood", "update", "mode", "usage", "notify", "request", "permission", "ask", "awaitOutput",
	"stop", "fail", "reply", "proceed",
	"steps", "together", "parallel", "background", "repeat", "firstStarts", "afterStarts",
	"sleep", "stall", "waitForFile", "waitForCancel", "ignoreCancel", "awaitSteering", "mark",
	"putFile", "getFile", "run", "spawn",
	"stderr", "junk", "oversize", "stopReading", "closeStdout", "ignoreShutdown", "exit",
}

// MarshalJSON gives the step's JSON form.
func (s Step) MarshalJSON() ([]byte, error) { return json.Marshal(s.spec) }

// UnmarshalJSON reads a step, and refuses one that it would have to ignore.
func (s *Step) UnmarshalJSON(data []byte) error {
	if err := decodeStrictly(data, &s.spec); err != nil {
		return err
	}
	switch {
	case !slices.Contains(stepNames, s.spec.Do):
		return fmt.Errorf("the step %q is unknown: \"do\" must be one of %q", s.spec.Do, stepNames)
	case s.spec.Do == "run" && len(s.spec.Argv) == 0:
		return fmt.Errorf("the step %s needs \"argv\"", data)
	case (s.spec.Do == "request" || s.spec.Do == "notify") && s.spec.Method == "":
		return fmt.Errorf("the step %s needs \"method\"", data)
	}
	return nil
}

// Then adds steps that run if this one succeeds: the permission was granted,
// the question answered, the call or the command free of error.
func (s Step) Then(steps ...Step) Step {
	s.spec.Then = steps
	return s
}

// Else adds steps that run if this one does not succeed.
func (s Step) Else(steps ...Step) Step {
	s.spec.Else = steps
	return s
}

// Steps makes one step of several.
func Steps(steps ...Step) Step { return Step{spec{Do: "steps", Steps: steps}} }

// Together runs its steps, and writes all that they send in one go, with nothing
// in between. None of them may wait for the client, which has seen nothing yet.
func Together(steps ...Step) Step { return Step{spec{Do: "together", Steps: steps}} }

// Parallel runs its steps at the same time, and waits for all of them. Each has
// its own {{result}} and {{terminal}}.
func Parallel(steps ...Step) Step { return Step{spec{Do: "parallel", Steps: steps}} }

// Background runs its steps in order while the script goes on, even past the turn's end.
func Background(steps ...Step) Step { return Step{spec{Do: "background", Steps: steps}} }

// Repeat runs its steps count times.
func Repeat(count int, steps ...Step) Step {
	return Step{spec{Do: "repeat", Count: count, Steps: steps}}
}

// FirstStarts runs its steps only in the first count processes that share a Script.Dir.
func FirstStarts(count int, steps ...Step) Step {
	return Step{spec{Do: "firstStarts", Count: count, Steps: steps}}
}

// AfterStarts runs its steps only in the processes after the first count.
func AfterStarts(count int, steps ...Step) Step {
	return Step{spec{Do: "afterStarts", Count: count, Steps: steps}}
}

// Stop answers the prompt now with a stop reason, such as "max_tokens". Later
// steps still run, after the response. Without it a turn ends with "end_turn".
func Stop(reason string) Step { return Step{spec{Do: "stop", Text: reason}} }

// Fail answers the current request with an error. Data may be nil.
func Fail(code int, message string, data any) Step {
	return Step{spec{Do: "fail", Code: code, Text: message, Params: rawJSON(data)}}
}

// AuthRequired fails as an agent does when nobody is logged in.
func AuthRequired() Step { return Fail(errAuthRequired.Code, errAuthRequired.Message, nil) }

// Reply answers the current request with this result, and does nothing else about it.
func Reply(result any) Step { return Step{spec{Do: "reply", Params: rawJSON(result)}} }

// Proceed gives the usual answer to the current request now, so that the
// following steps come after it.
func Proceed() Step { return Step{spec{Do: "proceed"}} }

// Sleep waits for a time.
func Sleep(d time.Duration) Step {
	return Step{spec{Do: "sleep", MS: float64(d) / float64(time.Millisecond)}}
}

// Stall waits until the turn is cancelled or the agent is stopped.
func Stall() Step { return Step{spec{Do: "stall"}} }

// WaitForFile waits until a file exists.
func WaitForFile(path string) Step { return Step{spec{Do: "waitForFile", Path: path}} }

// Wait waits until the test calls [Agent.Open] for the gate. A gate stays open.
func Wait(gate string) Step { return WaitForFile("{{dir}}/" + gatePrefix + gate) }

// WaitForCancel waits for session/cancel, and goes on with the next step. Like
// [IgnoreCancel], it holds for the whole turn, wherever it stands: the turn
// ends with "end_turn" unless a [Stop] says otherwise.
func WaitForCancel() Step { return Step{spec{Do: "waitForCancel"}} }

// IgnoreCancel makes the whole turn run on after session/cancel, which would
// otherwise end it at once with "cancelled".
func IgnoreCancel() Step { return Step{spec{Do: "ignoreCancel"}} }

// Mark puts a note in the record, to show a test how far the script has come.
func Mark(text string) Step { return Step{spec{Do: "mark", Text: text}} }

// PutFile writes a file itself, and the folders above it. Relative paths, here
// and in every other step, start at the session's folder.
func PutFile(path, text string) Step { return Step{spec{Do: "putFile", Path: path, Text: text}} }

// PutBytes is like [PutFile], for content that is not text.
func PutBytes(path string, data []byte) Step {
	return Step{spec{Do: "putFile", Path: path, Data: data}}
}

// GetFile reads a file itself. Its content, or the error, is the {{result}}.
func GetFile(path string) Step { return Step{spec{Do: "getFile", Path: path}} }

// Run runs a command itself, in the session's folder, and waits for it. The
// {{result}} is its output, followed by the error if it failed.
func Run(command string, args ...string) Step {
	return Step{spec{Do: "run", Argv: append([]string{command}, args...)}}
}

// Shell is [Run] for a line of sh.
func Shell(line string) Step { return Run("/bin/sh", "-c", line) }

// Child describes a process for [Spawn].
type Child struct {
	// OwnSession puts it out of reach of a signal to the agent's process group.
	OwnSession bool `json:"ownSession,omitempty"`
	// IgnoreTERM makes it survive SIGTERM.
	IgnoreTERM bool `json:"ignoreTerm,omitempty"`
	// Orphan makes its parent exit at once, as a daemon's does.
	Orphan bool `json:"orphan,omitempty"`
	// HoldPipes makes it keep the agent's output open after the agent has exited.
	HoldPipes bool `json:"holdPipes,omitempty"`
}

// Spawn starts a process that sleeps for ten minutes, and that the agent never
// stops. Its process id is recorded, and is {{child}}.
func Spawn(child Child) Step { return Step{spec{Do: "spawn", Child: child}} }

// Stderr writes a line to standard error.
func Stderr(line string) Step { return Step{spec{Do: "stderr", Text: line}} }

// Junk writes a line to standard output as it is.
func Junk(line string) Step { return Step{spec{Do: "junk", Text: line}} }

// Oversize sends one valid answer chunk whose text is size bytes long.
func Oversize(size int) Step { return Step{spec{Do: "oversize", Count: size}} }

// StopReading lets the input fill up, and the agent never sees the end of it.
func StopReading() Step { return Step{spec{Do: "stopReading"}} }

// CloseStdout closes the agent's output and leaves it running.
func CloseStdout() Step { return Step{spec{Do: "closeStdout"}} }

// IgnoreShutdown makes the agent survive SIGTERM, and the end of its input by ten minutes.
func IgnoreShutdown() Step { return Step{spec{Do: "ignoreShutdown"}} }

// Exit ends the process at once.
func Exit(code int) Step { return Step{spec{Do: "exit", Code: code}} }

// Crash writes a line to standard error, and exits with code 1.
func Crash(line string) Step { return Steps(Stderr(line), Exit(1)) }

// handlesCancel says whether a turn deals with session/cancel itself. That is
// decided before the turn starts, so a quick cancel cannot overtake the step.
func handlesCancel(steps []Step) bool {
	return slices.ContainsFunc(steps, func(step Step) bool {
		s := step.spec
		return s.Do == "waitForCancel" || s.Do == "ignoreCancel" ||
			handlesCancel(s.Steps) || handlesCancel(s.Then) || handlesCancel(s.Else)
	})
}
