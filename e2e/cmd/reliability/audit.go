package main

import (
	"bytes"
	"fmt"
	"maps"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/acpagent"
	"github.com/ambassy/ambassy/shared/parts"
)

const maxFaultsShown = 20

// audit gathers the evidence once the callers have finished, and has each job judged.
func (r *trial) audit(tally map[string]int) {
	r.readStore()
	_ = harness.Poll(harness.Context(r.t), r.allPushed) // the judge names what is missing
	r.fixture.Stop()
	r.readRecord()

	r.mu.Lock()
	defer r.mu.Unlock()
	faults, completed := 0, map[string]bool{}
	for _, j := range r.jobs {
		j.afterCompleted = completed[j.contextID]
		if err := j.judge(); err != nil {
			if faults++; faults <= maxFaultsShown {
				r.t.Errorf("%s in %s, task %v: %v", j.name, j.contextID, slices.Collect(maps.Keys(j.ids)), err)
			}
			continue
		}
		completed[j.contextID] = completed[j.contextID] || j.stored[0].State() == a2a.TaskStateCompleted
		tally["tasks "+j.course()]++
		tally["notifications"] += len(j.pushed)
	}
	tally["faults"] = faults
	fmt.Println()
	for _, what := range slices.Sorted(maps.Keys(tally)) {
		fmt.Printf("%7d  %s\n", tally[what], what)
	}
	if r.kills >= 100 && tally["tasks COMPLETED after going on"] == 0 {
		r.t.Errorf("no task went on after a kill")
	}
}

func (j *job) course() string {
	course := harness.ShortState(j.stored[0].State())
	switch text := j.stored[0].StatusText(); {
	case strings.Contains(text, secondKill):
		return course + " at a second kill"
	case strings.Contains(text, noSession) && j.stored[0].State() == a2a.TaskStateFailed:
		return course + " before the agent had stored its session"
	case strings.Contains(text, harness.WentOn):
		return course + " after going on"
	}
	return course
}

func (r *trial) allPushed() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return !slices.ContainsFunc(r.jobs, func(j *job) bool {
		return j.kind != throughMCP && !slices.ContainsFunc(j.pushed, func(body []byte) bool { return bytes.Contains(body, []byte(j.endings[0].state)) })
	})
}

// readStore gives each task that the bridge has to its job.
func (r *trial) readStore() {
	for request := (&a2a.ListTasksRequest{PageSize: 100, IncludeArtifacts: true, HistoryLength: new(10)}); ; {
		page, err := r.a2a.ListTasks(harness.Context(r.t), request)
		harness.Check(r.t, err)
		for _, task := range page.Tasks {
			j, _ := r.jobIn(parts.MessageText(task.History[0]))
			j.stored = append(j.stored, harness.TurnOf(task))
		}
		if request.PageToken = page.NextPageToken; request.PageToken == "" {
			return
		}
	}
}

// readRecord counts what reached the agents.
func (r *trial) readRecord() {
	latest := map[string]int{} // the number of the last job that each conversation's agent has had
	for _, entry := range r.agent.Record() {
		if entry.Kind == acpagent.KindMark {
			if j, _ := r.jobIn(entry.Text); j != nil {
				j.wrote = true
			}
		}
		if entry.Kind != acpagent.KindIn {
			continue
		}
		text := string(entry.Params) + string(entry.Result)
		goOn := strings.Contains(text, "Go on from where you were")
		if goOn {
			text = r.attachment(entry)
		}
		j, number := r.jobIn(text)
		switch {
		case j == nil:
			continue
		case goOn:
			j.goOns++
		case strings.Contains(text, j.reply()):
			j.replies++
		default:
			j.prompts++
		}
		j.overtaken = j.overtaken || number < latest[j.contextID]
		latest[j.contextID] = max(number, latest[j.contextID])
	}
}

// attachment reads the file that came with a prompt.
func (r *trial) attachment(prompt acpagent.Entry) string {
	var params struct{ Prompt []struct{ URI string } }
	harness.Check(r.t, prompt.Decode(&params))
	link, err := url.Parse(params.Prompt[len(params.Prompt)-1].URI)
	harness.Check(r.t, err)
	content, err := os.ReadFile(link.Path)
	harness.Check(r.t, err)
	return string(content)
}
