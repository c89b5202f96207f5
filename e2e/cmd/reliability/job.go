package main

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/acpagent"
)

const (
	chunks = 10 // in each step of an answer
	// laterTurn is the agent's answer to a prompt that the bridge wrote: one to go on, or a reply that outlived its turn.
	laterTurn = "[turn {{turn}}]"
)

type kind int

const (
	plain kind = iota
	asks
	canceled
	throughMCP
)

// A job is one piece of work that a caller wants done once, and all that was seen of it.
type job struct {
	name, contextID string
	kind            kind
	pause           time.Duration

	// Its caller sets these.
	ids     map[a2a.TaskID]bool
	endings []ending
	// The webhook sets this, under the trial's lock.
	pushed [][]byte

	// The audit sets these.
	stored                  []*harness.Turn
	prompts, replies, goOns int  // that reached the agent
	wrote                   bool // the agent made its file
	overtaken               bool // the agent had had a later job of the conversation before it
	afterCompleted          bool // an earlier job of the conversation was completed
}

// An ending is a final state as somebody was told it.
type ending struct {
	state        a2a.TaskState
	text, answer string
}

func (e ending) String() string { return fmt.Sprintf("%s (%s) %s", e.state, e.text, e.answer) }

func endingOf(turn *harness.Turn) ending {
	return ending{turn.State(), turn.StatusText(), turn.Answer()}
}

func (r *trial) newJob(contextID string, kind kind, pause time.Duration) *job {
	r.mu.Lock()
	defer r.mu.Unlock()
	j := &job{name: fmt.Sprint("job-", len(r.jobs)), contextID: contextID, kind: kind, pause: pause, ids: map[a2a.TaskID]bool{}}
	r.jobs = append(r.jobs, j)
	return j
}

var jobName = regexp.MustCompile(`job-(\d+)`)

// jobIn returns the first job that a text names and its number, or nil.
func (r *trial) jobIn(text string) (*job, int) {
	if match := jobName.FindStringSubmatch(text); match != nil {
		if number, _ := strconv.Atoi(match[1]); number < len(r.jobs) {
			return r.jobs[number], number
		}
	}
	return nil, 0
}

func (j *job) prompt() string {
	steps := []acpagent.Step{acpagent.Flood(chunks), acpagent.PutFile(j.name, "done"), acpagent.Mark(j.name), acpagent.Sleep(j.pause)}
	if j.kind == asks {
		steps = append(steps, acpagent.Ask("Go on?"))
	}
	return "do " + j.name + acpagent.Prompt(append(steps, acpagent.Say("The end."))...)
}

func (j *job) reply() string { return "yes, " + j.name + "." }

// answer is what the agent says if nothing interrupts it.
func (j *job) answer() string {
	var text strings.Builder
	for i := range chunks {
		fmt.Fprintln(&text, i)
	}
	if j.kind == asks {
		text.WriteString(j.reply())
	}
	return text.String() + "The end."
}

// ServeHTTP is the webhook. The path names the job.
func (r *trial) ServeHTTP(_ http.ResponseWriter, request *http.Request) {
	body, err := io.ReadAll(request.Body)
	r.mu.Lock()
	defer r.mu.Unlock()
	if j, _ := r.jobIn(request.URL.Path); j != nil && err == nil { // a kill may cut a request short
		j.pushed = append(j.pushed, body)
	}
}
