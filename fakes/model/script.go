package model

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
)

// Script is a series of replies. Each request of an agent's main loop takes the next
// step of one script, and is answered with [DefaultAnswer] once the steps have run out.
type Script struct {
	// When chooses the requests that follow this script: those in which the user has
	// said this text more recently than the When of any other script. So several
	// conversations, or several turns of one, can each have their own. A script with
	// no When takes the requests that no other does.
	When  string `json:"when,omitempty"`
	Steps []Step `json:"steps"`
}

// DefaultAnswer is what the model says when no step is left for a request.
const DefaultAnswer = "The script has nothing more to say."

// Step is one reply: text, then at most one tool call. The agent sends another
// request, and so takes another step, after each call and after each failure that
// it retries.
type Step struct {
	// Say is streamed one chunk at a time.
	Say []string `json:"say,omitempty"`
	// These call whichever tool the agent offers for the purpose. The functions of
	// the same names say more.
	Read   string  `json:"read,omitempty"`
	Search string  `json:"search,omitempty"`
	Write  *File   `json:"write,omitempty"`
	Edit   *Change `json:"edit,omitempty"`
	Run    string  `json:"run,omitempty"`
	Shell  string  `json:"shell,omitempty"`
	// Call calls any tool by its name.
	Call *Call `json:"call,omitempty"`

	// Status fails the request with this HTTP status, in the API's own error format.
	Status int `json:"status,omitempty"`
	// Stall sends the text and then nothing, until the agent hangs up.
	Stall bool `json:"stall,omitempty"`
	// Cut sends the text and then drops the connection.
	Cut bool `json:"cut,omitempty"`
	// Gate, if it is not nil, holds the reply back after its first chunk until the
	// channel is closed.
	Gate <-chan struct{} `json:"-"`
	// Repeat keeps the script at this step for good, as an outage that outlasts retries.
	Repeat bool `json:"repeat,omitempty"`
}

// File is a file to create. A relative path starts at the working directory that
// the agent told the model about.
type File struct {
	Path    string `json:"path"`
	Content string `json:"content"`
}

// Change replaces whole lines of a file. Its path is read as that of a [File].
type Change struct {
	Path string `json:"path"`
	Old  string `json:"old"`
	New  string `json:"new"`
}

// Call is a tool call. Input is a JSON object, or a JSON string for a tool that
// takes free text, such as Codex's apply_patch.
type Call struct {
	Tool  string          `json:"tool"`
	Input json.RawMessage `json:"input"`
}

// Say returns a step that answers with the chunks.
func Say(chunks ...string) Step { return Step{Say: chunks} }

// Read returns a step that reads a file.
func Read(path string) Step { return Step{Read: path} }

// Search returns a step that finds the lines in the working directory that match
// a regular expression.
func Search(pattern string) Step { return Step{Search: pattern} }

// Edit returns a step that replaces lines of a file. Most agents want it read first.
func Edit(path, before, after string) Step {
	return Step{Edit: &Change{Path: path, Old: before, New: after}}
}

// Write returns a step that creates a file.
func Write(path, content string) Step { return Step{Write: &File{Path: path, Content: content}} }

// Run returns a step that runs a shell command. Codex is told to ask for it to run
// outside its own sandbox, as the other agents' commands do.
func Run(command string) Step { return Step{Run: command} }

// Shell returns a step that runs a shell command as a model first tries to, with no
// request for more rights. Codex runs it in its own sandbox, where it cannot write.
func Shell(command string) Step { return Step{Shell: command} }

// Use returns a step that calls a tool with an input given as JSON.
func Use(tool, input string) Step {
	return Step{Call: &Call{Tool: tool, Input: json.RawMessage(input)}}
}

// Fail returns a step that fails this request and all later ones of its script.
func Fail(status int) Step { return Step{Status: status, Repeat: true} }

// Parse reads a JSON list of scripts, and refuses unknown keys and impossible steps.
func Parse(data []byte) ([]Script, error) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	var scripts []Script
	if err := decoder.Decode(&scripts); err != nil {
		return nil, fmt.Errorf(`want a list such as [{"steps":[{"say":["hello"]}]}]: %w`, err)
	}
	for i, script := range scripts {
		for j, step := range script.Steps {
			if err := step.check(); err != nil {
				return nil, fmt.Errorf("script %d, step %d: %w", i+1, j+1, err)
			}
		}
	}
	return scripts, nil
}

func (s Step) check() error {
	endings := 0
	for _, set := range []bool{
		s.Read != "", s.Search != "", s.Write != nil, s.Edit != nil, s.Run != "", s.Shell != "",
		s.Call != nil, s.Status != 0, s.Stall, s.Cut,
	} {
		if set {
			endings++
		}
	}
	switch {
	case endings > 1:
		return errors.New("a step takes only one of read, search, write, edit, run, shell, call, status, stall and cut")
	case s.Status != 0 && (s.Status < 400 || s.Status > 599):
		return fmt.Errorf("status must be from 400 to 599, not %d", s.Status)
	case s.Call != nil && (s.Call.Tool == "" || !json.Valid(s.Call.Input)):
		return errors.New("call needs a tool, and an input that is JSON")
	}
	return nil
}
