package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/e2e/internal/harness"
)

// The reasons for which a task may fail.
const (
	secondKill = "gone on after a restart once already"
	noSession  = "session could not be restored"
)

// judge returns the first promise that was broken for a job.
func (j *job) judge() error {
	switch {
	case len(j.stored) == 0:
		return errors.New("it is lost")
	case len(j.stored) > 1 || len(j.ids) > 1 || !j.ids[j.stored[0].TaskID]:
		return fmt.Errorf("it became %d stored tasks, and its caller was told of %d", len(j.stored), len(j.ids))
	case j.prompts > 1 || j.replies > 1 || j.goOns > 1:
		return fmt.Errorf("it ran twice: the agent got %d prompts, %d replies and %d orders to go on", j.prompts, j.replies, j.goOns)
	case j.overtaken:
		return errors.New("it reached the agent after a later task of its conversation")
	}
	stored := j.stored[0]
	for _, seen := range j.endings {
		if seen != endingOf(stored) {
			return fmt.Errorf("its caller saw the ending %q, but it is stored as %q", seen, endingOf(stored))
		}
	}
	return cmp.Or(j.judgeState(stored), j.judgeOutput(stored), j.judgePushes(stored))
}

func (j *job) judgeState(stored *harness.Turn) error {
	says := func(phrase string) bool { return strings.Contains(stored.StatusText(), phrase) }
	var right bool
	switch stored.State() {
	case a2a.TaskStateCompleted:
		right = j.prompts+j.goOns > 0 && says(harness.WentOn) == (j.goOns > 0)
	case a2a.TaskStateCanceled:
		right = j.kind == canceled
	case a2a.TaskStateFailed:
		right = says(secondKill) || says(noSession)
	}
	if !right || says(noSession) && j.afterCompleted { // then the agent had stored its session
		return fmt.Errorf("it ended as %s (%s), after %d prompts and %d orders to go on", stored.State(), stored.StatusText(), j.prompts, j.goOns)
	}
	return nil
}

var laterTurns = regexp.MustCompile(`\n*(\[turn \d+\]\n*)+$`)

func (j *job) judgeOutput(stored *harness.Turn) error {
	first := laterTurns.ReplaceAllString(stored.Answer(), "")
	if !strings.HasPrefix(j.answer(), first) {
		return fmt.Errorf("the agent never said %q", stored.Answer())
	}
	if stored.State() != a2a.TaskStateCompleted {
		return nil
	}
	if first == stored.Answer() && first != j.answer() {
		return fmt.Errorf("its answer is cut short: %q", first)
	}
	var summaries, files int
	for _, artifact := range stored.Artifacts() {
		for _, part := range artifact.Parts {
			if part.Filename == j.name {
				files++
			} else if part.Data() != nil {
				summaries++
			}
		}
	}
	if summaries != 1 || files > 1 || j.wrote && files == 0 {
		return fmt.Errorf("it has %d summaries, and its file %d times", summaries, files)
	}
	return nil
}

// judgePushes requires that the notifications, without their repeats, tell the task as it is stored.
func (j *job) judgePushes(stored *harness.Turn) error {
	if j.kind == throughMCP {
		return nil
	}
	var told harness.Turn
	for i, body := range j.pushed {
		if slices.ContainsFunc(j.pushed[:i], func(earlier []byte) bool { return slices.Equal(earlier, body) }) {
			continue
		}
		var notification a2a.StreamResponse
		if err := json.Unmarshal(body, &notification); err != nil {
			return err
		}
		before := told.Status
		if told.Add(notification.Event); before.State.Terminal() || before.Timestamp != nil && told.Status.Timestamp.Before(*before.Timestamp) {
			return fmt.Errorf("its notifications are out of order: %s", told.Course())
		}
	}
	if told.TaskID != stored.TaskID || endingOf(&told) != endingOf(stored) {
		return fmt.Errorf("its webhook was told %q, but it is stored as %q", endingOf(&told), endingOf(stored))
	}
	return nil
}
