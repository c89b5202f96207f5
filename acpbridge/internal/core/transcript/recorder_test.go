package transcript

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	gocmp "github.com/google/go-cmp/cmp"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/acpbridge/internal/telemetry"
	"github.com/ambassy/ambassy/shared/safetext"
)

const secret, lent = "plum-tree/0123456789", "lent\"<token>-0123456789"

var secrets = telemetry.Secrets{Masker: safetext.NewMasker(secret), Lent: func() []string { return []string{lent} }}

// fixture is a task, and a store that commits when the test says so.
type fixture struct {
	Store
	*telemetry.Stream
	t testing.TB

	waiting chan domain.TranscriptWrite
	entries []domain.Entry
	cost    domain.Budget
	written strings.Builder // all that was ever stored
}

func newFixture(t testing.TB) *fixture {
	f, r := &fixture{t: t, waiting: make(chan domain.TranscriptWrite, 10)}, NewRecorder(secrets)
	r.store, f.Stream = f, telemetry.NewStream(secrets, r.Record).For(telemetry.IDs{ContextID: "c", TaskID: "t"})
	f.Emit(telemetry.Resumed{})
	return f
}

func (f *fixture) SaveTranscriptSoon(w domain.TranscriptWrite) { f.waiting <- w }

func (f *fixture) SaveTranscriptWithTask(_ a2a.TaskID, w domain.TranscriptWrite) { f.waiting <- w }

// commit emits the events, and then stores what waits.
func (f *fixture) commit(events ...telemetry.Event) []domain.Entry {
	for _, event := range events {
		f.Emit(event)
	}
	for len(f.waiting) > 0 {
		w := <-f.waiting
		change := w.Take()
		var seqs []int64
		for _, entry := range change.Entries {
			if entry.Seq == 0 {
				f.entries = append(f.entries, entry)
			}
			entry.Seq = cmp.Or(entry.Seq, int64(len(f.entries)))
			f.entries[entry.Seq-1], seqs = entry, append(seqs, entry.Seq)
			_ = json.NewEncoder(&f.written).Encode(entry)
		}
		f.cost = f.cost.Plus(change.Spent)
		w.Done(seqs, nil)
	}
	return f.entries
}

func (f *fixture) course() (words []string) {
	for _, e := range f.entries {
		words = append(words, strings.TrimSpace(fmt.Sprint(e.Kind, " ", e.Text, e.Ending)))
	}
	return words
}

func (f *fixture) equal(what string, got, want any) {
	f.t.Helper()
	if diff := gocmp.Diff(want, got); diff != "" {
		f.t.Fatalf("%s (-want +got):\n%.3000s", what, diff)
	}
}

func (f *fixture) wantNoSecret() {
	f.t.Helper()
	for _, part := range []string{"plum", "lent", "56789"} {
		if at := strings.Index(f.written.String(), part); at >= 0 {
			f.t.Fatalf("a part of a secret was stored: %.100s", f.written.String()[max(0, at-30):])
		}
	}
}

func say(text string) telemetry.Said { return telemetry.Said{Text: text} }

func TestChunksAreJoinedUntilOtherWorkComesBetween(t *testing.T) {
	f := newFixture(t)
	f.commit(telemetry.Said{Thought: true, Text: "Hm"}, say("\n"), telemetry.Said{Thought: true, Text: "Ah"}, say("f(token="))
	f.commit(telemetry.Noticed("Note"), say("next())"), telemetry.ToolChanged{ID: "1"}, say("Two"), telemetry.Said{Begins: true, Text: "Three"})
	f.commit(telemetry.PlanChanged{}, telemetry.PlanChanged{Steps: []domain.PlanStep{{Text: "Step"}}},
		telemetry.MessageTaken{Kind: domain.EntrySteer, Text: "Left"}, telemetry.Steered{Err: errors.New("too late")}, telemetry.Steered{Err: errors.New("never sent")},
		telemetry.OutcomeChosen{State: domain.Completed}, telemetry.OutcomeChosen{State: domain.Failed, Text: "not stored: "}, telemetry.TaskEnded{}, say("late"))
	f.equal("the course", f.course(), []string{
		"thought Hm", "thought Ah", "answer f(token=next())", "notice Note", "tool", "answer Two", "answer Three", "plan",
		"steer Left", "notice The agent did not take that message: too late.", "ending not stored: failed",
	})
}

func TestNoCommitHasAPartOfASecretThatComesInPieces(t *testing.T) {
	for cut := 4; cut < len(secret); cut++ {
		f := newFixture(t)
		f.commit(say("a "+secret[:cut]), telemetry.ToolChanged{ID: "1", Printed: "b " + lent[:cut]})
		f.commit(say(secret[cut:]+" c"), telemetry.ToolChanged{ID: "1", Printed: lent[cut:]}, telemetry.TurnEnded{})
		f.wantNoSecret()
		f.equal("the texts", []string{f.entries[0].Text, f.entries[1].Tool.Output}, []string{"a *** c", "b ***"})
	}
	f := newFixture(t)
	f.commit(say("A plum"))
	f.equal("a word that only starts like a secret, once the turn has ended", f.commit(telemetry.TurnEnded{})[0].Text, "A plum")
}

func TestEachTextIsMaskedThenCutAndSaysSo(t *testing.T) {
	for _, size := range []int{maxLineBytes + 500, maxTextBytes + 500, 3 * maxTextBytes} {
		f := newFixture(t)
		long := strings.Repeat(secret+" é", size/len("*** é")) // wherever a cut falls, it is near a secret
		input := fmt.Sprintf(`{%q: "\u0070lum-tree\/0123456789 lent\u0022\u003ctoken>-0123456789", "long": %q}`, secret, long)
		f.commit(telemetry.MessageTaken{Kind: domain.EntryPrompt, Text: long, Attachments: []string{long}},
			telemetry.ToolChanged{ID: long, Title: long, Paths: []string{long}, Input: []byte(input), Shown: long, Diffs: []domain.Diff{{Path: long, Old: long + "a", New: "b" + long}}},
			telemetry.PlanChanged{Steps: []domain.PlanStep{{Text: long}}}, telemetry.Permission{Title: long, Command: long, Reason: long})
		f.wantNoSecret()
		for _, entry := range f.entries {
			stored, _ := json.Marshal(entry)
			f.equal("whether the "+string(entry.Kind)+" is cut, says so, and is bounded",
				[]bool{entry.Cut, strings.Contains(string(stored), "bytes left out"), len(stored) < 2*maxTextBytes}, []bool{true, true, true})
		}
	}
}

func TestALongAnswerIsWholeAndCostsNoMoreThanItsLength(t *testing.T) {
	f := newFixture(t)
	var want, got strings.Builder
	for i := range 100_000 {
		chunk := fmt.Sprintf("chunk %x of a long answer\n", i)
		if want.WriteString(chunk); i%2000 == 0 {
			f.commit()
		}
		f.Emit(say(chunk))
	}
	for i, entry := range f.commit() {
		got.WriteString(entry.Text)
		f.equal("whether it continues, and fits", []bool{entry.Continues, len(entry.Text) <= maxTextBytes}, []bool{i > 0, true})
	}
	f.equal("whether the answer is whole, and was written under three times", []bool{got.String() == want.String(), f.written.Len() < 3*want.Len()}, []bool{true, true})
}

func TestUpdatesFoldIntoTheirCall(t *testing.T) {
	f := newFixture(t)
	f.commit(telemetry.ToolChanged{ID: "1", Begins: true, Title: "make", Input: []byte(`{"b":1,"a":2}`), Printed: "first\n"}, telemetry.Permission{ToolCallID: "1", Allow: true, By: "policy", Reason: "listed"})
	for range 10_000 {
		f.Emit(telemetry.ToolChanged{ID: "1", Printed: strings.Repeat("x", 99) + "\n"})
	}
	f.commit(telemetry.ToolChanged{ID: "1", Status: "failed", ExitCode: new(2), Took: time.Second, Printed: "last", Result: []byte(`"less"`)})
	f.commit(telemetry.ToolChanged{ID: "1", Begins: true, Result: []byte(`"raw"`)}, telemetry.TurnEnded{})

	first, second := *f.entries[0].Tool, f.entries[1]
	head, rest, _ := strings.Cut(first.Output, "\n[… ")
	missing, tail, _ := strings.Cut(rest, " bytes left out …]\n")
	f.equal("the output's ends, and what it lacks", []string{head[:6], tail[len(tail)-4:], missing}, []string{"first\n", "last", fmt.Sprint(1_000_010 - len(head) - len(tail))})
	first.Output = ""
	f.equal("the call", first, domain.ToolCall{ID: "1", Title: "make", Kind: "other", Status: "failed", Input: "{\n  \"b\": 1,\n  \"a\": 2\n}", ExitCode: new(2), Seconds: 1, Allowed: "listed"})
	f.equal("another with its id, which never ends", []any{second.Tool.Output, second.Open, second.Interrupted}, []any{"raw", false, true})
}

func TestATerminalIsOneEntryWithOrWithoutAToolCall(t *testing.T) {
	f := newFixture(t)
	f.commit(telemetry.TerminalCreated{ID: "a", Command: "ls"}, telemetry.TerminalPrinted{ID: "a", Text: "one"}, telemetry.TerminalExited{ID: "a"},
		telemetry.TerminalCreated{ID: "b", Command: "ls"}, telemetry.TerminalPrinted{ID: "b", Text: "two"}, telemetry.ToolChanged{ID: "1", Title: "List", Terminal: "b"})
	a, b := f.entries[0].Tool, f.entries[1].Tool
	f.equal("the calls", []any{len(f.entries), a.Status, a.Output, b.Title, b.Output}, []any{2, "completed", "one", "List", "two"})
}

func TestALargeFileShowsItsChange(t *testing.T) {
	f, same := newFixture(t), strings.Repeat("same\n", 50_000)
	entry := f.commit(telemetry.ToolChanged{ID: "1", Diffs: []domain.Diff{{Old: same + "an old line\n" + same, New: same + "a new line\n" + same}}})[0]
	f.equal("the diff", entry.Tool.Diffs, []domain.Diff{{Old: same[:15] + "an old line\n" + same[:15], New: same[:15] + "a new line\n" + same[:15]}})
}

func TestCostAccruesAndIsCountedOnce(t *testing.T) {
	f, request := newFixture(t), domain.Budget{TotalTokens: 10, CostUSD: 0.25}
	f.commit(telemetry.ModelRequested{Usage: request})
	f.equal("the cost so far", f.cost, request)
	turn := domain.Budget{Turns: 1}.Plus(request)
	f.commit(telemetry.TurnEnded{Usage: turn}, telemetry.TurnEnded{Usage: turn}) // the second by the agent's own report
	f.equal("the cost in all, and of a turn", []domain.Budget{f.cost, *f.entries[0].Cost}, []domain.Budget{turn.Plus(turn), turn})
}

func TestAHostThatIsRefusedBetweenTasksShowsOnce(t *testing.T) {
	f := newFixture(t)
	f.Set(telemetry.IDs{ContextID: "c"})
	for i := range 1000 {
		f.commit(telemetry.Permission{Source: "network", Title: fmt.Sprint("host", i/2)}, say("replayed"))
	}
	f.equal("the entries", []any{len(f.entries), f.entries[1].Permission.Title, f.entries[maxListed].Kind}, []any{maxListed + 1, "host1", domain.EntryNotice})
}

func TestAFailedWriteIsMadeAgainAndALossIsSaid(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.Emit(say("kept"))
		refused := <-f.waiting
		refused.Take()
		refused.Done(nil, errors.New("no room"))
		time.Sleep(2 * retryAfter)
		f.equal("after the fault", f.commit()[0].Text, "kept")

		for range 2 * maxUnwrittenBytes / maxTextBytes {
			f.Emit(say(strings.Repeat("x", maxTextBytes)))
		}
		entries := f.commit(telemetry.OutcomeChosen{State: domain.Completed})
		notice, ending := entries[len(entries)-2], entries[len(entries)-1]
		f.equal("the last entries", []any{strings.Contains(notice.Text, "is missing here"), ending.Ending}, []any{true, domain.Completed})
	})
}

func BenchmarkChunk(b *testing.B) {
	f := newFixture(b)
	for i := 0; b.Loop(); i++ {
		if f.Emit(say("a few words ")); i%10_000 == 0 {
			f.commit()
		}
	}
}
