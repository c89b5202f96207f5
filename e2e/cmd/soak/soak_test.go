package main

import (
	"errors"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

// On a sound product the soak would pass with no checks at all. These show that each can fail.

const (
	completed = a2a.TaskStateCompleted
	canceled  = a2a.TaskStateCanceled
	failed    = a2a.TaskStateFailed
)

func wantFault(t *testing.T, err error, phrase string) {
	t.Helper()
	if (err == nil) != (phrase == "") || err != nil && !strings.Contains(err.Error(), phrase) {
		t.Errorf("got the fault %v; want %q", err, phrase)
	}
}

func TestJudge(t *testing.T) {
	saw := func(state a2a.TaskState, answer string) observation { return observation{state: state, answer: answer} }
	for _, c := range []struct {
		stored, other observation
		fault         string
	}{
		{saw(completed, "abc"), saw(completed, "abc"), ""},
		{saw(canceled, "ab"), saw(canceled, "ab"), ""},
		{saw(completed, "ab"), saw(completed, "ab"), "at byte 2"},
		{saw(canceled, "ac"), saw(canceled, "ac"), "at byte 1"},
		{saw(failed, "abc"), saw(failed, "abc"), "it ended as"},
		{saw(completed, "abc"), saw(canceled, "abc"), "but it is stored as"},
		{saw(completed, "abc"), saw(completed, "abcc"), "at byte 3"},
	} {
		wantFault(t, judge("abc", []a2a.TaskState{completed, canceled}, c.stored, []observation{c.other}), c.fault)
	}
}

func TestASecondEndingOnAStreamIsAFault(t *testing.T) {
	_, err := follow(func(yield func(a2a.Event, error) bool) {
		task := &a2a.Task{ID: "t"}
		_ = yield(a2a.NewStatusUpdateEvent(task, completed, nil), nil) && yield(a2a.NewStatusUpdateEvent(task, canceled, nil), nil)
	}, nil)
	if !errors.Is(err, errAfterEnding) {
		t.Errorf("got %v", err)
	}
}

func TestTheAuditWantsEachTaskOnce(t *testing.T) {
	var b endedTasks
	b.add("plain", "t", completed)
	for fault, found := range map[string]map[a2a.TaskID][]a2a.TaskState{
		"":                      {"t": {completed}},
		"has []":                {},
		"FAILED]":               {"t": {failed}},
		"COMPLETED TASK_STATE_": {"t": {completed, completed}},
		"no caller was told of": {"t": {completed}, "u": {completed}},
	} {
		wantFault(t, b.agrees("the log", found), fault)
	}
}

func TestLevelsMayRiseOnlyByTheirSlack(t *testing.T) {
	at := func(goroutines, processes int) []level {
		return []level{{what: "goroutines", value: goroutines, slack: 2}, {what: "processes", value: processes, slack: 2, fixed: true}}
	}
	wantFault(t, risen(at(10, 0), at(12, 2)), "")
	wantFault(t, risen(at(10, 2), at(13, 2)), "goroutines stayed at 13")
	wantFault(t, risen(at(10, 3), at(10, 3)), "processes stayed at 3")
}
