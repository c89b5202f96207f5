package history

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

func second(n float64) time.Time {
	return time.Unix(1e9, 0).Add(time.Duration(n * float64(time.Second)))
}

func status(state a2a.TaskState, at int64) Event {
	return Event{Status: Status{State: state, Time: at}}
}

func said(text string) Event {
	return Event{Artifacts: map[a2a.ArtifactID]string{answerID: text}, Append: true}
}

func wholeTurn(label string) (events []Event) {
	for i := range Chunks {
		events = append(events, said(Chunk(label, i)))
	}
	return append(events, said(Chunk(label, "end")))
}

// jobOf gives a job whose one stream has these events between its start and its ending.
func jobOf(name string, ending Status, events ...Event) *Job {
	stream := Stream{Events: slices.Concat(
		[]Event{{Snapshot: true, Status: Status{State: a2a.TaskStateSubmitted}}, status(a2a.TaskStateWorking, 1)}, events, []Event{{Status: ending}})}
	id := a2a.TaskID(name)
	return &Job{Name: name, Conversation: "talk", Acknowledged: []a2a.TaskID{id}, Streams: []Stream{stream}, Stored: map[a2a.TaskID]Event{id: stream.Task()}}
}

var completed = Status{State: a2a.TaskStateCompleted, Time: 9}

// sound has two jobs. The second begins at replica A, which freezes, and goes on at B.
func sound() *History {
	return &History{
		Faults: []Fault{{Kind: "freeze", From: second(3), Until: second(10), Unattended: []int{1}}},
		Jobs: []*Job{
			jobOf("one", completed, wholeTurn("1.1")...),
			jobOf("two", completed, append(wholeTurn("1.2")[:2], wholeTurn("2.2")...)...),
		},
		Writes: []Write{
			{second(0), "A", "talk", "one", a2a.TaskStateWorking}, {second(1), "A", "talk", "one", a2a.TaskStateCompleted},
			{second(2), "A", "talk", "two", a2a.TaskStateWorking},
			{second(5), "B", "talk", "two", a2a.TaskStateWorking}, {second(6), "B", "talk", "two", a2a.TaskStateCompleted},
		},
		Acts: []Act{
			{second(0), 1, "one", Began, ""}, {second(1), 1, "one", Finished, "1.1"},
			{second(2), 1, "two", Began, "one"}, {second(2), 1, "two", Read, "one"},
			{second(5), 2, "two", WentOn, "one"}, {second(5), 2, "two", Read, "one"}, {second(6), 2, "two", Finished, "2.2"},
			{second(11), 1, "two", Worked, ""},
		},
	}
}

func TestASoundHistoryPassesAfterItsWayThroughAFile(t *testing.T) {
	path, h := filepath.Join(t.TempDir(), "history.json"), sound()
	h.Jobs[0].Streams = append(h.Jobs[0].Streams, Stream{Events: []Event{h.Jobs[0].Stored["one"], {Status: completed}}}) // its message, sent again
	if err := h.Save(path); err != nil {
		t.Fatal(err)
	}
	h, err := Load(path)
	if err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	Check(h).Print(&out)
	for _, want := range []string{"1  freeze: 1 takeovers, after 2.00 s", "1  tasks completed\n", "1  tasks completed after going on\n"} {
		if !strings.Contains(out.String(), want) || strings.Count(out.String(), "✓") != len(Rules) {
			t.Fatalf("want %q and no violation in:\n%s", want, &out)
		}
	}
}

func TestEachBreachIsFoundUnderItsRule(t *testing.T) {
	stream := func(h *History) *Stream { return &h.Jobs[0].Streams[0] }
	another := func(h *History, broken bool, events ...Event) {
		h.Jobs[0].Streams = append(h.Jobs[0].Streams, Stream{events, broken})
	}
	failed := func(text string) Status { return Status{State: a2a.TaskStateFailed, Text: text} }
	tried := map[Rule]bool{}
	for name, c := range map[string]struct {
		rule  Rule
		spoil func(*History)
	}{
		"lost":         {NoneLost, func(h *History) { h.Jobs[1].Stored = nil }},
		"stored twice": {NoneLost, func(h *History) { h.Jobs[1].Stored["other"] = h.Jobs[1].Stored["two"] }},
		"two ids":      {NoneLost, func(h *History) { h.Jobs[1].Acknowledged = []a2a.TaskID{"other", "two"} }},
		"left working": {NoneLost, func(h *History) { h.Jobs[1].Stored["two"] = status(a2a.TaskStateWorking, 1) }},

		"the old holder writes": {OneOwner, func(h *History) { h.Writes[4].Writer = "A" }},
		"it writes another task": {OneOwner, func(h *History) {
			h.Writes = append(h.Writes, Write{second(11), "A", "talk", "three", a2a.TaskStateSubmitted})
		}},
		"its agent is never stopped": {OneOwner, func(h *History) { h.Acts[7].Time = second(13) }},
		"with no freeze to excuse":   {OneOwner, func(h *History) { h.Faults[0].Unattended = nil }},
		"its agent is heard": {OneOwner, func(h *History) {
			h.Jobs[1] = jobOf("two", completed, slices.Concat(wholeTurn("1.2")[:1], wholeTurn("2.2"), wholeTurn("1.2")[1:])...)
		}},

		"another ending is written": {OneEnding, func(h *History) {
			h.Writes = append(h.Writes, Write{second(7), "B", "talk", "two", a2a.TaskStateFailed})
		}},
		"another ending is told":    {OneEnding, func(h *History) { stream(h).Events[Chunks+3].Status = failed("") }},
		"an event after the ending": {OneEnding, func(h *History) { stream(h).Events = append(stream(h).Events, said("")) }},

		"a prompt twice": {InOrder, func(h *History) { h.Acts[4].Verb = Began }},
		"overtaken":      {InOrder, func(h *History) { h.Acts = append(h.Acts, Act{second(12), 2, "one", Worked, ""}) }},
		"unasked work":   {InOrder, func(h *History) { h.Acts[7].Job = "three" }},

		"a file is gone":    {WorkKept, func(h *History) { h.Acts[5].Text = "" }},
		"memory is gone":    {WorkKept, func(h *History) { h.Acts[4].Text = "" }},
		"a session is gone": {WorkKept, func(h *History) { h.Jobs[1] = jobOf("two", failed(noSession)) }},

		"a chunk is missed":          {EveryEvent, func(h *History) { stream(h).Events = slices.Delete(stream(h).Events, 3, 4) }},
		"a chunk is repeated":        {EveryEvent, func(h *History) { stream(h).Events = slices.Insert(stream(h).Events, 3, stream(h).Events[3]) }},
		"a status is repeated":       {EveryEvent, func(h *History) { stream(h).Events = slices.Insert(stream(h).Events, 1, stream(h).Events[1]) }},
		"a status is missed":         {EveryEvent, func(h *History) { another(h, false, slices.Delete(slices.Clone(stream(h).Events), 1, 2)...) }},
		"no snapshot":                {EveryEvent, func(h *History) { stream(h).Events = stream(h).Events[1:] }},
		"a broken stream has a gap":  {EveryEvent, func(h *History) { another(h, true, stream(h).Events[0], stream(h).Events[3]) }},
		"a stream stops in silence":  {EveryEvent, func(h *History) { another(h, false, stream(h).Events[:4]...) }},
		"the store has lost a chunk": {EveryEvent, func(h *History) { h.Jobs[0] = jobOf("one", completed, wholeTurn("1.1")[1:]...) }},
		"or the one before the last": {EveryEvent, func(h *History) {
			h.Jobs[0] = jobOf("one", completed, slices.Delete(wholeTurn("1.1"), Chunks-1, Chunks)...)
		}},
		"completed but cut short":     {Truthful, func(h *History) { h.Jobs[0] = jobOf("one", completed, wholeTurn("1.1")[:3]...) }},
		"completed with nothing":      {Truthful, func(h *History) { h.Jobs[0] = jobOf("one", completed) }},
		"the agent had not finished":  {Truthful, func(h *History) { h.Acts[6].Verb = Worked }},
		"failed for no cause":         {Truthful, func(h *History) { h.Jobs[1] = jobOf("two", failed("internal error")) }},
		"canceled, and nobody asked":  {Truthful, func(h *History) { h.Jobs[1] = jobOf("two", Status{State: a2a.TaskStateCanceled}) }},
		"refused with no way forward": {TryAgain, func(h *History) { h.Jobs[0].Refusals = []string{"task not found"} }},
	} {
		h := sound()
		c.spoil(h)
		found := Check(h).Violations
		if len(found) == 0 || slices.ContainsFunc(found, func(v Violation) bool { return v.Rule != c.rule }) {
			t.Errorf("%s: found %q, want only %q", name, found, c.rule)
		}
		tried[c.rule] = true
	}
	if len(tried) != len(Rules) {
		t.Errorf("only these rules were broken: %v", tried)
	}
}
