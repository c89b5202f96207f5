package parts_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"runtime"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/ambassy/ambassy/shared/parts"
)

func update(id a2a.ArtifactID, extend bool, list ...*a2a.Part) *a2a.TaskArtifactUpdateEvent {
	return &a2a.TaskArtifactUpdateEvent{TaskID: "t", ContextID: "c", Append: extend, Artifact: &a2a.Artifact{ID: id, Parts: list}}
}

func TestBlank(t *testing.T) {
	for name, c := range map[string]struct {
		list []*a2a.Part
		want bool
	}{
		"no parts":            {nil, true},
		"a JSON null":         {[]*a2a.Part{nil}, true},
		"Unicode white space": {[]*a2a.Part{parts.Text(" \n\u00a0\u3000"), parts.Text("")}, true},
		"text after a blank":  {[]*a2a.Part{parts.Text(" "), parts.Text("x")}, false},
		"data":                {[]*a2a.Part{a2a.NewDataPart(false)}, false},
		"an empty file":       {[]*a2a.Part{parts.File("a", "", nil)}, false},
	} {
		if got := parts.Blank(c.list); got != c.want {
			t.Errorf("%s: Blank = %v", name, got)
		}
	}
}

func TestReaders(t *testing.T) {
	list := []*a2a.Part{parts.Text("a"), nil, a2a.NewDataPart(1.0), parts.File("f", "", nil), parts.Text("b"), a2a.NewFileURLPart("file:///g", ""), a2a.NewDataPart(2.0)}
	var last int
	err := parts.DecodeData(list, &last)
	got := fmt.Sprintf("%q %q %q %v %d %d %v", parts.TextOf(list), parts.MessageText(&a2a.Message{Parts: list}), parts.MessageText(nil),
		parts.DataOf(list), len(parts.FilesOf(list)), last, err)
	if want := `"ab" "a\nb" "" [1 2] 2 2 <nil>`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if err := parts.DecodeData(list[:2], &last); !errors.Is(err, parts.ErrNoData) {
		t.Errorf("with no data part: %v", err)
	}
}

// The SDK cannot read back a part whose content is null.
func TestDataRefusesWhatCannotTravel(t *testing.T) {
	for _, v := range []any{nil, math.NaN()} {
		if _, err := parts.Data(v); err == nil {
			t.Errorf("Data(%v) gave no error", v)
		}
	}
}

func TestGatherer(t *testing.T) {
	named := func(name, text string) *a2a.Part { return &a2a.Part{Content: a2a.Text(text), Filename: name} }
	file := func(content string) *a2a.Part { return parts.File("same.bin", "", []byte(content)) }
	stray := file("late")
	stray.SetMeta("byteOffset", 99.0)
	thought := parts.Text("hm")
	thought.SetMeta("kind", "thought")

	for name, c := range map[string]struct {
		updates []*a2a.TaskArtifactUpdateEvent
		want    string
	}{
		"chunks join, typed or not":     {[]*a2a.TaskArtifactUpdateEvent{update("a", false, parts.Text("1")), update("a", true, a2a.NewTextPart("2"))}, "a[12]"},
		"ids interleave":                {[]*a2a.TaskArtifactUpdateEvent{update("b", false, parts.Text("1")), update("a", false, parts.Text("x")), update("b", true, parts.Text("2"))}, "b[12] a[x]"},
		"a replacement keeps its place": {[]*a2a.TaskArtifactUpdateEvent{update("a", false, parts.Text("old")), update("b", false), update("a", false, parts.Text("new"))}, "a[new] b[]"},
		"an orphan append is kept":      {[]*a2a.TaskArtifactUpdateEvent{nil, {}, update("a", true, nil, parts.Text("1"))}, "a[1]"},
		"two files of one name":         {[]*a2a.TaskArtifactUpdateEvent{update("a", false, file("1")), update("a", true, file("2"))}, "a[1|2]"},
		"a piece after a gap":           {[]*a2a.TaskArtifactUpdateEvent{update("a", false, file("1")), update("a", true, stray)}, "a[1|late]"},
		"text files of different names": {[]*a2a.TaskArtifactUpdateEvent{update("a", false, named("x", "1"), named("y", "2"))}, "a[1|2]"},
		"text with metadata of its own": {[]*a2a.TaskArtifactUpdateEvent{update("a", false, parts.Text("1"), thought)}, "a[1|hm]"},
		"text after such text":          {[]*a2a.TaskArtifactUpdateEvent{update("a", false, thought, parts.Text("1"))}, "a[hm|1]"},
		"text on both sides of a file":  {[]*a2a.TaskArtifactUpdateEvent{update("a", false, parts.Text("1"), file("f"), parts.Text("2"))}, "a[1|f|2]"},
	} {
		var g parts.Gatherer
		for _, u := range c.updates {
			g.Add(u)
		}
		var shown []string
		for _, artifact := range g.Artifacts() {
			var contents []string
			for _, part := range artifact.Parts {
				contents = append(contents, part.Text()+string(part.Raw()))
			}
			shown = append(shown, fmt.Sprintf("%s[%s]", artifact.ID, strings.Join(contents, "|")))
		}
		if got := strings.Join(shown, " "); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

// A store hands snapshots to readers while the task goes on.
func TestGathererLeavesInputsAndSnapshotsAlone(t *testing.T) {
	first := update("a", false, parts.Text("1"))
	first.Artifact.Name, first.Artifact.Metadata = "answer", map[string]any{"n": 1}
	second := update("a", true, parts.Text("2"))
	second.Artifact.Metadata = map[string]any{"n": 2}

	var g parts.Gatherer
	g.Add(first)
	before := g.Artifact("a")
	g.Add(second)
	for _, old := range []*a2a.Artifact{first.Artifact, before} {
		if parts.TextOf(old.Parts) != "1" || old.Metadata["n"] != 1 {
			t.Errorf("changed afterwards: %+v", old)
		}
	}
	if now := g.Artifact("a"); now.Name != "answer" || now.Metadata["n"] != 2 || g.Artifact("b") != nil {
		t.Errorf("gathered: %+v", now)
	}
}

// Joining by string addition would allocate 2 GB here.
func TestGatheringIsLinear(t *testing.T) {
	chunk := update("a", true, parts.Text("0123456789"))
	var before, after runtime.MemStats
	var g parts.Gatherer
	runtime.ReadMemStats(&before)
	for range 20_000 {
		g.Add(chunk)
		g.Artifacts()
	}
	runtime.ReadMemStats(&after)
	if spent := after.TotalAlloc - before.TotalAlloc; spent > 50<<20 {
		t.Errorf("allocated %d bytes", spent)
	}
}

func TestSplitThenGatherChangesNothing(t *testing.T) {
	somePart := rapid.Custom(func(t *rapid.T) *a2a.Part {
		name := rapid.SampledFrom([]string{"", "a", "b"}).Draw(t, "name")
		var part *a2a.Part
		switch rapid.IntRange(0, 2).Draw(t, "kind") {
		case 0:
			part = parts.Text(strings.Repeat(rapid.StringOf(rapid.RuneFrom([]rune("a<\"\n\x01é世😀\u2028"))).Draw(t, "text"), 30))
		case 1:
			part = parts.File(name, "x/y", []byte(strings.Repeat(string(rapid.SliceOf(rapid.Byte()).Draw(t, "bytes")), 50)))
		default:
			part = a2a.NewDataPart(map[string]any{"n": 1.0})
		}
		if rapid.Bool().Draw(t, "metadata") {
			part.SetMeta("mode", "0644")
		}
		return part
	})
	rapid.Check(t, func(t *rapid.T) {
		whole := update("a", false, rapid.SliceOfN(somePart, 1, 6).Draw(t, "parts")...)
		whole.Artifact.Description, whole.LastChunk = "described", true
		var want, got parts.Gatherer
		want.Add(whole)

		// Twice, as a server splits again what an executor has split.
		limit := rapid.IntRange(200, 600).Draw(t, "limit")
		var events []*a2a.TaskArtifactUpdateEvent
		for _, event := range parts.Split(whole, 2*limit) {
			events = append(events, parts.Split(event, limit)...)
		}
		for i, event := range events {
			if encoded, _ := json.Marshal(event.Artifact.Parts); len(encoded) > limit {
				t.Fatalf("event %d has %d bytes of parts, over %d", i, len(encoded), limit)
			}
			if event.Append != (i > 0) || event.LastChunk != (i == len(events)-1) {
				t.Fatalf("event %d of %d: append %v, last %v", i, len(events), event.Append, event.LastChunk)
			}
			encoded, _ := json.Marshal(event)
			var received a2a.TaskArtifactUpdateEvent
			if err := json.Unmarshal(encoded, &received); err != nil {
				t.Fatal(err)
			}
			got.Add(&received)
		}
		if diff := cmp.Diff(want.Artifacts(), got.Artifacts()); diff != "" {
			t.Fatal(diff)
		}
	})
}

func TestSplitGivesUncuttableDataItsOwnEvent(t *testing.T) {
	big := a2a.NewDataPart(strings.Repeat("x", 1000))
	events := parts.Split(update("a", false, parts.Text("1"), big, parts.Text("2")), 300)
	if len(events) != 3 || events[1].Artifact.Parts[0] != big {
		t.Errorf("got %d events", len(events))
	}
}

func BenchmarkGather(b *testing.B) {
	chunk := update("a", true, parts.Text("0123456789"))
	var g parts.Gatherer
	for b.Loop() {
		g.Add(chunk)
	}
}
