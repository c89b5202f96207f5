package harness

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
)

// Transcript is what `acpbridge transcript --json` prints.
type Transcript struct {
	Agent, Owner, ContextID string
	Cost                    struct {
		Turns, TotalTokens int
		CostUSD            float64
	}
	Entries []Entry
}

// Entry is one of a transcript's.
type Entry struct {
	TaskID, Kind, Text, Actor, Ending string
	Attachments                       []string
	Open, Interrupted, Cut            bool
	Plan                              []struct{ Text, Status string }
	Tool                              *struct {
		Title, Status, Input, Output string
		ExitCode                     json.Number
		Diffs                        []struct{ Path, Old, New string }
	}
	Permission *struct {
		Source, Title, By, ApprovalID string
		Allowed                       bool
	}
}

// Transcript runs `acpbridge transcript --json` with more arguments.
func (f *Fixture) Transcript(env Env, args ...string) (transcript Transcript) {
	f.t.Helper()
	printed := f.Run("acpbridge", env, append([]string{"transcript", "--json"}, args...)...)
	if err := json.Unmarshal([]byte(printed.Stdout), &transcript); err != nil || printed.Code != 0 {
		f.t.Fatalf("the transcript command ended with %+v: %v", printed, err)
	}
	return transcript
}

// Of returns the entries of one kind.
func (t Transcript) Of(kind string) (entries []Entry) {
	for _, entry := range t.Entries {
		if entry.Kind == kind {
			entries = append(entries, entry)
		}
	}
	return entries
}

// Course has a word for each entry: its kind, or how its task ended. That of an answer or a reply is followed by the text.
func (t Transcript) Course() string {
	var words []string
	for _, entry := range t.Entries {
		if words = append(words, cmp.Or(entry.Ending, entry.Kind)); entry.Kind == "answer" || entry.Kind == "reply" {
			words[len(words)-1] += fmt.Sprintf("(%s)", strings.TrimSpace(entry.Text))
		}
	}
	return strings.Join(words, " ")
}
