package relay_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/mcpbridge/internal/relay"
	"github.com/ambassy/ambassy/mcpbridge/internal/result"
	"github.com/ambassy/ambassy/shared/parts"
)

const (
	working   = a2a.TaskStateWorking
	completed = a2a.TaskStateCompleted
)

func marked(text, key string, value any) *a2a.Part {
	return &a2a.Part{Content: a2a.Text(text), Metadata: map[string]any{key: value}}
}

func say(id, text string, before ...*a2a.Part) *a2a.Message {
	return &a2a.Message{ID: id, Role: a2a.MessageRoleAgent, Parts: append(before, parts.Text(text))}
}

func with(message *a2a.Message, key string, value any) *a2a.Message {
	message.Metadata = map[string]any{key: value}
	return message
}

func status(state a2a.TaskState, message *a2a.Message) a2a.Event {
	return &a2a.TaskStatusUpdateEvent{TaskID: "t", ContextID: "c", Status: a2a.TaskStatus{State: state, Message: message}}
}

func output(extend bool, list ...*a2a.Part) a2a.Event {
	return &a2a.TaskArtifactUpdateEvent{TaskID: "t", ContextID: "c", Append: extend, Artifact: &a2a.Artifact{ID: "a", Name: "a", Parts: list}}
}

var (
	begun = &a2a.Task{ID: "t", ContextID: "c", Status: a2a.TaskStatus{State: a2a.TaskStateSubmitted}}
	done  = status(completed, nil)
)

// The ways in which agents keep what they have said.
type store int

const (
	keepsReplaced  store = iota // a status joins the history when the next one comes
	keepsAtOnce                 // it is in the history and the status
	keepsFirstOfID              // likewise, but one message of each id
	keepsNone
)

// A teller plays events, one each second, whoever listens.
type teller struct {
	events   []a2a.Event
	store    store
	cutAfter int           // events of the first stream; 0 is no cut
	replays  bool          // a subscription starts again with the first event
	unsent   *a2a.Artifact // stored, and never streamed

	once  sync.Once
	began time.Time
}

func (a *teller) played() int { return min(len(a.events), 1+int(time.Since(a.began)/time.Second)) }

func (a *teller) record(played int) *a2a.Task {
	task := &a2a.Task{ID: "t", ContextID: "c", Status: begun.Status, History: []*a2a.Message{{ID: "u", Role: a2a.MessageRoleUser, Parts: content}}}
	file := func(message *a2a.Message) {
		if message != nil && a.store != keepsNone && (a.store != keepsFirstOfID || !slices.ContainsFunc(task.History, func(m *a2a.Message) bool { return m.ID == message.ID })) {
			task.History = append(task.History, message)
		}
	}
	for _, event := range a.events[:played] {
		switch event := event.(type) {
		case *a2a.Message:
			file(event)
		case *a2a.TaskStatusUpdateEvent:
			if a.store == keepsReplaced {
				file(task.Status.Message)
			} else {
				file(event.Status.Message)
			}
			task.Status = event.Status
		case *a2a.TaskArtifactUpdateEvent:
			artifact := *event.Artifact
			if event.Append {
				artifact.Parts = slices.Concat(task.Artifacts[0].Parts, artifact.Parts)
			}
			task.Artifacts = []*a2a.Artifact{&artifact}
		}
	}
	if a.unsent != nil {
		task.Artifacts = append(task.Artifacts, a.unsent)
	}
	return task
}

func (a *teller) serve(e exchange) {
	a.once.Do(func() { a.began = time.Now() })
	next, last := a.played(), len(a.events)
	switch e.method {
	case "GetTask":
		task := a.record(next)
		task.History = task.History[max(0, len(task.History)-*e.params.HistoryLength):]
		e.answer(task)
		return
	case "SubscribeToTask":
		if a.replays {
			next = 0
		} else {
			e.emit(a.record(next))
		}
	default:
		if next = 0; a.cutAfter > 0 {
			last = a.cutAfter
		}
	}
	for ; next < last; next++ {
		select {
		case <-time.After(time.Until(a.began.Add(time.Duration(next) * time.Second))):
			e.emit(a.events[next])
		case <-e.ctx.Done():
			return
		}
	}
	if last < len(a.events) {
		time.Sleep(2500 * time.Millisecond) // two events are lost
		panic(http.ErrAbortHandler)
	}
}

// shown is each place that has text, with that text.
func shown(report *result.Report) string {
	var places []string
	whole := report.Paginate().Whole()
	if whole.StatusText != "" {
		places = append(places, "status="+whole.StatusText)
	}
	for _, artifact := range whole.Artifacts {
		places = append(places, artifact.Name+"="+artifact.Text)
	}
	return strings.Join(places, "|")
}

func ask(t *testing.T, r *relay.Relay) *result.Report {
	return r.Ask(t.Context(), relay.Call{IDs: result.IDs{RequestID: "r"}, Wait: relay.Forever}, content)
}

func read(t *testing.T, r *relay.Relay, ids result.IDs) *result.Report {
	return r.Task(t.Context(), relay.Call{IDs: ids, Wait: relay.Forever})
}

func TestWhereTheAnswerIs(t *testing.T) {
	text, thought := parts.Text, marked("Hm. ", "adk_thought", true)
	busy := func(id, text string) a2a.Event { return status(working, say(id, text)) }
	draft := func(id, text string) a2a.Event {
		return status(working, with(say(id, text), "kagent_adk_partial", true))
	}
	call := &a2a.Message{ID: "call", Role: a2a.MessageRoleAgent, Parts: a2a.ContentParts{{Content: a2a.Data{Value: map[string]any{"name": "tides"}}, Metadata: map[string]any{"adk_type": "function_call"}}}}
	type events = []a2a.Event
	for name, c := range map[string]struct {
		events     events
		store      store
		unsent     *a2a.Artifact
		want, note string
	}{
		"chunks of one message":         {events: events{say("m", "high "), say("m", "tide")}, want: "message=high tide"},
		"chunks between empty ones":     {events: events{say("m", ""), say("m", "hi"), say("m", "gh"), say("m", "")}, want: "message=high"},
		"chunks with no id":             {events: events{say("", "high "), say("", "tide")}, want: "message=high tide"},
		"equal chunks":                  {events: events{say("m", "ha"), say("m", "ha")}, want: "message=haha"},
		"digits":                        {events: events{say("m", "1"), say("m", "10")}, want: "message=110"},
		"a message sent twice":          {events: events{say("m", "high tide"), say("m", "high tide")}, want: "message=high tide"},
		"a message that grows":          {events: events{say("m", "high"), say("m", "high tide")}, want: "message=high tide"},
		"two messages":                  {events: events{say("1", "High tide."), say("2", "Sail.")}, want: "message=High tide.\nSail."},
		"chunks with no spaces":         {events: events{say("1", "満"), say("2", "潮")}, want: "message=満潮"},
		"a message before its task":     {events: events{say("m", "high tide"), begun, done}, want: "message=high tide"},
		"chunks inside a task":          {events: events{begun, say("m", "high "), say("m", "tide"), done}, store: keepsNone, want: "message=high tide"},
		"a status":                      {events: events{begun, busy("1", "high tide"), done}, want: "status=high tide"},
		"a status that is not stored":   {events: events{begun, busy("1", "high tide"), done}, store: keepsNone, want: "status=high tide"},
		"a status beside an artifact":   {events: events{begun, output(false, text("log")), busy("1", "high tide"), done}, want: "status=high tide|a=log"},
		"a status after progress":       {events: events{begun, busy("1", "Looking it up"), busy("2", "high tide"), done}, want: "status=high tide", note: "Looking it up"},
		"two statuses":                  {events: events{begun, busy("1", "High tide."), busy("2", "Sail."), done}, want: "status=High tide.\nSail."},
		"a status before a closing one": {events: events{begun, busy("1", "high tide"), status(completed, say("2", "Done"))}, want: "status=Done", note: "high tide"},
		"a status that ends in the end": {events: events{begun, busy("1", "high "), status(completed, say("2", "tide"))}, want: "status=high tide"},
		"a status that the end repeats": {events: events{begun, busy("1", "42"), status(completed, say("1", "42"))}, want: "status=42"},
		"a question before the pause":   {events: events{begun, busy("1", "Which port?"), status(a2a.TaskStateInputRequired, nil)}, want: "status=Which port?"},
		"progress that is not stored":   {events: events{begun, busy("1", "Reading the text."), output(false, text("high tide")), done}, store: keepsNone, want: "a=high tide"},
		"acpbridge's progress":          {events: events{begun, status(working, with(say("1", "execute: ls"), "kind", "tool")), done}},
		"the caller's own words":        {events: events{begun, status(working, &a2a.Message{ID: "u", Role: a2a.MessageRoleUser, Parts: content}), done}},
		"an artifact and its copy":      {events: events{begun, output(false, text("42")), status(completed, say("1", "42"))}, want: "a=42"},
		"tokens, then an artifact":      {events: events{begun, busy("1", "hi"), busy("2", "gh "), busy("3", "tide"), output(false, text("high tide\n")), done}, want: "a=high tide\n"},
		"drafts around a tool call": {
			events: events{begun, draft("1", "Check"), draft("2", "ing."), busy("3", "Checking."), status(working, call), draft("4", "No"), busy("5", "No"), done},
			want:   "status=No", note: "Checking.",
		},
		"a message that starts like the next":  {events: events{say("1", "No"), say("2", "Nobody sails")}, want: "message=No\nNobody sails"},
		"a chunk that starts like the next":    {events: events{say("m", "10"), say("m", "100")}, want: "message=10100"},
		"many equal chunks":                    {events: events{say("m", "000000"), say("m", "000000"), say("m", "000000")}, want: "message=000000000000000000"},
		"equal lines":                          {events: events{say("1", "heave ho\n"), say("2", "heave ho\n"), say("3", "heave ho again\n")}, want: "message=heave ho\nheave ho\nheave ho again\n"},
		"a word that grows":                    {events: events{say("1", "hi"), say("2", "hig"), say("3", "high")}, want: "message=high"},
		"an unstored status and an artifact":   {events: events{begun, output(false, text("log")), busy("1", "high tide"), done}, store: keepsNone, want: "status=high tide|a=log"},
		"an answer that starts with an -ing":   {events: events{begun, output(false, text("log")), busy("1", "Sailing is unsafe"), done}, store: keepsNone, want: "status=Sailing is unsafe|a=log"},
		"an answer that is an -ing":            {events: events{begun, busy("1", "Nothing"), done}, store: keepsNone, want: "status=Nothing"},
		"a status, progress and an artifact":   {events: events{begun, busy("1", "high tide"), busy("2", "Saving..."), output(false, text("log")), done}, store: keepsNone, want: "a=log", note: "high tide"},
		"a status before a question":           {events: events{begun, busy("1", "high tide"), status(a2a.TaskStateInputRequired, say("2", "More?"))}, want: "status=More?", note: "high tide"},
		"a status that an artifact mentions":   {events: events{begun, output(false, text("Is it safe to sail?")), status(completed, say("1", "safe to sail"))}, want: "status=safe to sail|a=Is it safe to sail?"},
		"a status that ends like an artifact":  {events: events{begun, output(false, text("set sail")), status(completed, say("1", "Do not set sail"))}, want: "status=Do not set sail|a=set sail"},
		"a setting that is named like a mark":  {events: events{with(say("m", "high tide"), "enable_thinking", true)}, want: "message=high tide"},
		"a part of a kind that acpbridge uses": {events: events{say("m", "", marked("1. Sail", "kind", "plan"))}, want: "message=1. Sail"},
		"an artifact that is only stored":      {events: events{begun, done}, unsent: &a2a.Artifact{ID: "b", Name: "b", Parts: a2a.ContentParts{text("high tide")}}, want: "b=high tide"},
		"a thought in an artifact":             {events: events{begun, output(false, thought, text("high tide"), marked("Sure?", "type", "thinking")), done}, want: "a=high tide"},
		"a thought in a message":               {events: events{say("m", "high tide", thought)}, want: "message=high tide"},
		"a thought in the status":              {events: events{begun, status(completed, say("1", "high tide", marked("Hm.", "_agentscope_block_type", "thinking")))}, want: "status=high tide"},
		"a thought after the answer":           {events: events{begun, busy("1", "high tide"), status(working, with(say("2", "Done?"), "thought", true)), done}, want: "status=high tide"},
		"no thought":                           {events: events{begun, output(false, marked("high tide", "adk_thought", false)), done}, want: "a=high tide"},
		"only thoughts":                        {events: events{begun, output(false, thought), done}, want: "thoughts=Hm. ", note: "only its thoughts"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				agent := streaming((&teller{events: c.events, store: c.store, unsent: c.unsent}).serve)
				r := newRelay(t, 0, agent)
				first := ask(t, r)
				reports := map[string]*result.Report{"the ask": first, "a later read": read(t, r, result.IDs{RequestID: "r"})}
				if first.TaskID != "" && c.store != keepsNone && c.events[0] == a2a.Event(begun) {
					reports["another bridge"] = read(t, newRelay(t, 0, agent), result.IDs{TaskID: "t"})
				}
				for who, report := range reports {
					if shown(report) != c.want || report.Failed() || !strings.Contains(report.Note, c.note) || c.note == "" && report.Note != "" {
						t.Errorf("%s: want %q and the note %q, got\n%s", who, c.want, c.note, report.Paginate().Whole().Text())
					}
				}
			})
		})
	}
}

// delivery makes up an answer, and one of the ways to send it.
func delivery(random *rand.Rand) (answer, how string, agent *teller) {
	words := strings.Fields("the tide is high at noon so do not sail the the ha ha 1 10 0 é 満潮 🌊 ... a, b.")
	answer = "Ahoy "
	chunks := []string{answer}
	for range 2 + random.IntN(12) {
		word := []rune(words[random.IntN(len(words))] + []string{" ", " ", "\n"}[random.IntN(3)])
		cut := random.IntN(len(word))
		chunks = append(chunks, slices.DeleteFunc([]string{string(word[:cut]), string(word[cut:])}, func(s string) bool { return s == "" })...)
		answer += string(word)
	}
	answer, chunks = answer+"end", append(chunks, "end")

	pick := func(options ...string) string { return options[random.IntN(len(options))] }
	place, ids, form := pick("direct", "messages", "statuses", "artifact"), pick("one id", "many ids"), pick("deltas", "cumulative", "deltas and the whole")
	ending, thinks := pick("bare", "repeats", "artifact"), random.IntN(2) == 0
	agent = &teller{store: store(random.IntN(4))}
	if place != "direct" {
		agent.events = append(agent.events, begun)
	}
	emit := func(n int, text string, isDelta bool) {
		message := say("m", text)
		if ids == "many ids" {
			message.ID = fmt.Sprint("m", n)
		}
		if thinks && n%3 == 0 {
			message.Parts = append(a2a.ContentParts{marked("THOUGHT", "adk_thought", true)}, message.Parts...)
		}
		agent.events = append(agent.events, map[string]a2a.Event{
			"direct": message, "messages": message, "statuses": status(working, message), "artifact": output(isDelta && n > 0, message.Parts...),
		}[place])
	}
	for n, chunk := range chunks {
		if form == "cumulative" {
			chunk = strings.Join(chunks[:n+1], "")
		}
		emit(n, chunk, form != "cumulative")
	}
	if form == "deltas and the whole" {
		emit(len(chunks), answer, false)
	}
	if place != "direct" {
		agent.events = append(agent.events, map[string][]a2a.Event{
			"bare": {done}, "repeats": {status(completed, say("last", answer))}, "artifact": {output(false, parts.Text(answer)), done},
		}[ending]...)
		// A cut loses for good what the agent does not store.
		agent.replays = random.IntN(3) == 0
		if stored := agent.replays || place == "artifact" || agent.store < keepsFirstOfID || agent.store == keepsFirstOfID && ids == "many ids"; stored && random.IntN(2) == 0 {
			agent.cutAfter = 1 + random.IntN(len(agent.events)-1)
		}
	}
	return answer, fmt.Sprintf("%s, %s, %s, ending %s, %+v, chunks %q", place, ids, form, ending, []any{agent.store, agent.cutAfter, agent.replays}, chunks), agent
}

func TestNoWayOfAnsweringLosesOrDoublesACharacter(t *testing.T) {
	for seed := range uint64(200) {
		synctest.Test(t, func(t *testing.T) {
			answer, how, agent := delivery(rand.New(rand.NewPCG(seed, 0)))
			r := newRelay(t, 0, streaming(agent.serve))
			for _, report := range []*result.Report{ask(t, r), read(t, r, result.IDs{RequestID: "r"})} {
				if _, got, _ := strings.Cut(shown(report), "="); got != answer || report.Failed() {
					t.Errorf("seed %d (%s):\nwant %q\n got %q %s", seed, how, answer, shown(report), report.Error)
				}
			}
		})
	}
}

func TestWhatMayBeMissingIsSaid(t *testing.T) {
	chunks := []a2a.Event{say("m", "do "), say("m", "not "), say("m", "ever "), say("m", "sail")}
	for name, c := range map[string]struct {
		agent   *teller
		outcome result.Outcome
		mention string
	}{
		"direct messages": {&teller{events: chunks, cutAfter: 1}, result.Truncated, "may be incomplete"},
		"inside a task":   {&teller{events: slices.Concat([]a2a.Event{begun}, chunks, []a2a.Event{done}), store: keepsNone, cutAfter: 2}, result.Task, "may be missing"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := newRelay(t, 0, streaming(c.agent.serve))
				for _, report := range []*result.Report{ask(t, r), read(t, r, result.IDs{RequestID: "r"})} {
					if text := report.Paginate().Whole().Text(); report.Outcome != c.outcome || !strings.Contains(text, c.mention) || !strings.Contains(text, "do ") {
						t.Error(text)
					}
				}
			})
		})
	}
}

func TestFailureThatIsOnlyStoredIsNoSuccess(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRelay(t, 0, streaming(func(e exchange) {
			if e.method == "GetTask" {
				e.answer(&a2a.Task{ID: "t", ContextID: "c", Status: a2a.TaskStatus{State: a2a.TaskStateFailed, Message: say("1", "disk full")}})
				return
			}
			e.emit(begun)
			e.emit(done)
		}))
		if report := ask(t, r); !report.Failed() || shown(report) != "status=disk full" {
			t.Error(report.Paginate().Whole().Text())
		}
	})
}

func TestDataBeforeAClosingStatusIsKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		data := status(working, say("1", "", a2a.NewDataPart(map[string]any{"tide": "high"})))
		r := newRelay(t, 0, streaming((&teller{events: []a2a.Event{begun, data, status(completed, say("2", "Done"))}}).serve))
		if text := ask(t, r).Paginate().Whole().Text(); !strings.Contains(text, `{"tide":"high"}`) {
			t.Error(text)
		}
	})
}

func TestDirectMessagesOutlastTheWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRelay(t, 0, streaming((&teller{events: []a2a.Event{say("m", "do "), say("m", "not "), say("m", "ever "), say("m", "sail")}}).serve))
		early := takes(t, 1500*time.Millisecond, result.Running, func() *result.Report {
			return r.Ask(t.Context(), relay.Call{Wait: 1500 * time.Millisecond}, content)
		}, "do not", "still sending")
		takes(t, 1500*time.Millisecond, result.Message, func() *result.Report { return read(t, r, early.IDs) }, "do not ever sail")
	})
}

func TestStreamThatStaysOpenEndsNoLater(t *testing.T) {
	for _, c := range []struct {
		event   a2a.Event
		took    time.Duration
		outcome result.Outcome
	}{{say("m", "so far"), 5 * time.Second, result.Message}, {task(completed), 250 * time.Millisecond, result.Task}} {
		synctest.Test(t, func(t *testing.T) {
			r := newRelay(t, 0, streaming(func(e exchange) {
				if e.method == "GetTask" {
					e.answer(c.event)
					return
				}
				e.emit(c.event)
				e.stall()
			}))
			takes(t, c.took, c.outcome, func() *result.Report { return ask(t, r) }, "so far")
		})
	}
}

func TestUnknownStateIsNamedAndIsNotRunning(t *testing.T) {
	for state, mention := range map[string]string{"TASK_STATE_UNSPECIFIED": "unspecified", "paused": `"paused"`} {
		for _, streams := range []bool{true, false} {
			synctest.Test(t, func(t *testing.T) {
				odd := json.RawMessage(fmt.Sprintf(`{"id":"t","contextId":"c","status":{"state":%q}}`, state))
				r := newRelay(t, 0, func(e exchange) {
					switch e.method {
					case "card":
						e.card(streams)
					case "GetTask":
						e.answer(odd)
					default:
						e.answer(map[string]any{"task": odd})
					}
				})
				takes(t, 0, result.Truncated, func() *result.Report { return ask(t, r) }, mention)
				takes(t, 0, result.Truncated, func() *result.Report { return read(t, r, result.IDs{TaskID: "t"}) }, mention)
			})
		}
	}
}
