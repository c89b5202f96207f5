package dialect

import (
	"bytes"
	"encoding/json"
	"io"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/shared/parts"
)

// A speaker writes an answer in a dialect that its seed chooses.
type speaker struct{ *rand.Rand }

func oneOf[T any](s speaker, choices ...T) T { return choices[s.IntN(len(choices))] }

// text is made of what a reader could take for framing.
func (s speaker) text() (text string) {
	for range s.IntN(6) {
		text += oneOf(s, "a", " ", "\n", "\r", "\r\n\r\n", "data: ", ":", `"`, `\`, "{", "}", "]", "NaN", "[DONE]", "ping", "\uFEFF", "\u2028", "\x1e", "\x00", "é", "潮", "🌊")
	}
	return text
}

var capital = regexp.MustCompile(`[A-Z]`)

// object spells the keys of its pairs at random, and adds fields of no importance.
func (s speaker) object(pairs ...any) map[string]any {
	o := map[string]any{}
	for pair := range slices.Chunk(pairs, 2) {
		key := pair[0].(string)
		o[oneOf(s, key, strings.ToLower(capital.ReplaceAllString(key, "_$0")), strings.ToUpper(key[:1])+key[1:])] = pair[1]
	}
	o[oneOf(s, "metadata", "timestamp", "extensions")] = oneOf[any](s, nil, 7, "soon", []any{}, map[string]any{"text": "no answer"})
	return o
}

func (s speaker) event(wrapper, kind string, pairs ...any) any {
	event := oneOf(s, s.object(pairs...), s.object(append(pairs, oneOf(s, "kind", "type"), kind)...), s.object(wrapper, s.object(pairs...)))
	return oneOf(s, event, map[string]any{"jsonrpc": "2.0", "id": oneOf[any](s, 1, "1", nil), "result": event})
}

func (s speaker) frame(sse bool, event any) string {
	encoded, _ := json.Marshal(event)
	if s.IntN(2) == 0 {
		encoded, _ = json.MarshalIndent(event, "", " ")
	}
	if !sse {
		return string(encoded) + oneOf(s, "", "\n", "\n\n")
	}
	prefix := oneOf(s, "data:", "data: ")
	return oneOf(s, "", ": hi\n", "event: message\n", "id: 1\n", "event: ping\ndata: 1\n\n") + prefix + strings.ReplaceAll(string(encoded), "\n", "\n"+prefix) + oneOf(s, "\n\n", "\n")
}

const bigData = `{"Snake_Case":{"task_id":18446744073709551617}}`

func (s speaker) answer() (body, text string) {
	sse, id := s.IntN(3) > 0, oneOf(s, "artifactId", "id", "index")
	body = oneOf(s, "", "\uFEFF")
	chunk := func(extend bool, part any) {
		artifact := s.object(id, 0, oneOf(s, "parts", "content"), []any{part})
		body += s.frame(sse, s.event("artifactUpdate", "artifact-update", oneOf(s, "taskId", "id"), "t", "artifact", artifact, "append", extend))
	}
	chunk(false, s.object("data", json.RawMessage(bigData)))
	for range s.IntN(8) {
		piece := s.text()
		text += piece
		chunk(true, oneOf[any](s, piece, s.object("text", piece), s.object(oneOf(s, "kind", "type"), "text", "text", piece)))
	}
	state := oneOf[any](s, "completed", "COMPLETED", "TASK_STATE_COMPLETED", "TaskState.completed", 3)
	body += s.frame(sse, s.event("statusUpdate", "status-update", "taskId", "t", "status", s.object("state", state)))
	return strings.ReplaceAll(oneOf(s, body, strings.TrimRight(body, "\n")), "\n", oneOf(s, "\n", "\r", "\r\n")), text
}

func TestNoFramingOrSpellingLosesACharacter(t *testing.T) {
	for seed := range uint64(500) {
		s := speaker{rand.New(rand.NewPCG(seed, 0))}
		body, want := s.answer()
		var output parts.Gatherer
		var state a2a.TaskState
		for event, err := range Events(oneOf(s, iotest.OneByteReader, iotest.HalfReader, iotest.DataErrReader)(strings.NewReader(body))) {
			switch event := event.(type) {
			case *a2a.TaskArtifactUpdateEvent:
				output.Add(event)
			case *a2a.TaskStatusUpdateEvent:
				state = event.Status.State
			default:
				t.Fatalf("seed %d: %v, %v in %q", seed, event, err, body)
			}
		}
		artifacts := output.Artifacts()
		if len(artifacts) != 1 || state != a2a.TaskStateCompleted {
			t.Fatalf("seed %d: %d artifacts and %s from %q", seed, len(artifacts), state, body)
		}
		data, _ := json.Marshal(artifacts[0].Parts[0].Data())
		var got strings.Builder
		for _, part := range artifacts[0].Parts[1:] {
			got.WriteString(part.Text())
		}
		if got.String() != want || string(data) != bigData {
			t.Fatalf("seed %d: got %q and %s, want %q from %q", seed, got.String(), data, want, body)
		}
	}
}

// FuzzReaders wants no panic, events that are valid A2A, and the same reading however the bytes arrive.
func FuzzReaders(f *testing.F) {
	for _, seeds := range []map[string]string{shapes, framings, cards} {
		for _, body := range slices.Sorted(maps.Keys(seeds)) {
			f.Add([]byte(withEvents.Replace(body)))
		}
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		reader := func() io.Reader { return bytes.NewReader(body) }
		if whole, dripped := describe(reader()), describe(iotest.OneByteReader(reader())); whole != dripped {
			t.Errorf("at once: %s\nby the byte: %s", whole, dripped)
		}
		for event, err := range Events(reader()) {
			if err == nil {
				_, err = json.Marshal(a2a.StreamResponse{Event: event})
				if err != nil {
					t.Error(err)
				}
			}
		}
		if task, err := Task(reader()); (task == nil) == (err == nil) {
			t.Errorf("task %v, error %v", task, err)
		}
		if page, err := Tasks(reader()); err == nil && slices.Contains(page.Tasks, nil) {
			t.Error("the list has a hole")
		}
		if card, err := ReadCard(body); err == nil && !json.Valid(card.JSON) {
			t.Errorf("the card is %s", card.JSON)
		}
		_, _ = Error(body)
	})
}
