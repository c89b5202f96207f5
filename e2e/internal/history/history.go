// Package history is what a run of faults saw of a cluster, and the checker that reads it.
//
// The evidence comes from three witnesses: the callers, the agents, and a trigger in the database.
// None of it comes from the table of leases, or from the replicas' logs.
package history

import (
	"encoding/json"
	"fmt"
	"os"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

// History is one run. Its times are all from one machine's clock.
type History struct {
	Faults []Fault
	// Jobs of one conversation are in the order in which they were acknowledged.
	Jobs []*Job
	// Writes and Acts are in the order in which they took place.
	Writes []Write
	Acts   []Act
}

// A Fault is something that was done to the cluster.
type Fault struct {
	Kind string
	// Replica is empty for a fault of the database.
	Replica     string `json:",omitempty"`
	From, Until time.Time
	// Unattended are the agents of a frozen replica. It cannot stop them until it wakes.
	Unattended []int `json:",omitempty"`
}

// A Job is one piece of work that a caller wants done once, and all that callers saw of it.
type Job struct {
	Name, Conversation string
	// Canceled says that its caller asked for that.
	Canceled bool `json:",omitempty"`
	// Acknowledged has each task id that its caller was given.
	Acknowledged []a2a.TaskID
	Streams      []Stream
	// Refusals are the A2A errors that requests for it got.
	Refusals []string `json:",omitempty"`
	// Stored has the tasks that its message had become when the run was over.
	Stored map[a2a.TaskID]Event
}

// A Stream is what one subscriber got, from its snapshot on.
type Stream struct {
	Events []Event
	// Broken says that it ended with an error.
	Broken bool `json:",omitempty"`
}

// A Write is a change to a task that the database committed.
type Write struct {
	Time time.Time
	// Writer is the name of the connection. A replica takes a new one each time that it joins.
	Writer       string
	Conversation string
	Task         a2a.TaskID
	State        a2a.TaskState
}

// An Act is a line of an agent's own record.
type Act struct {
	Time time.Time
	// Agent numbers the starts of the agent, at all replicas.
	Agent int
	Job   string
	Verb  Verb
	Text  string `json:",omitempty"`
}

// A Verb says what an agent did.
type Verb string

// The verbs, each with what the act's text holds.
const (
	Began    Verb = "began"    // on the job's own prompt: the earlier prompts that it remembers
	WentOn   Verb = "wentOn"   // on a later prompt: the same
	Read     Verb = "read"     // the content of the workspace's files: each job writes its name in one
	Worked   Verb = "worked"   // nothing
	Finished Verb = "finished" // the turn's label in its chunks
)

// Failure is in the error of an agent that was told to fail.
const Failure = "the agent was told to fail"

// Chunks is how many numbered chunks a turn has. They count from 0, and one numbered "end" follows.
const Chunks = 8

// Chunk is what an agent says in the turn with this label.
func Chunk(label string, number any) string { return fmt.Sprintf("%s:%v\n", label, number) }

// Save writes the history as JSON.
func (h *History) Save(path string) error {
	data, err := json.Marshal(h)
	if err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o600)
}

// Load reads what Save wrote.
func Load(path string) (*History, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	h := new(History)
	return h, json.Unmarshal(data, h)
}
