package capture

import (
	"slices"
	"strings"
	"testing"
)

// split feeds a stream in reads of the given size.
func split(stream string, read, limit int) (frames []Sample, rest Sample) {
	s := NewSplitter(limit)
	add := func(frame Sample) { frames = append(frames, frame) }
	for chunk := range slices.Chunk([]byte(stream), read) {
		s.Add(chunk, add)
	}
	s.Finish(add)
	return frames, s.Rest()
}

func payloads(frames []Sample) []string {
	var all []string
	for _, frame := range frames {
		if data := Payload(frame.Data); data != "" {
			all = append(all, data)
		}
	}
	return all
}

func TestFramesWithEveryLineEnding(t *testing.T) {
	for _, eol := range []string{"\n", "\r\n", "\r"} {
		stream := strings.ReplaceAll("\ufeffdata: one\n\n: keep-alive\n\n\nid: 2\ndata:two\ndata:  lines\n\ndata: half", "\n", eol)
		for _, read := range []int{1, 3, 1000} {
			frames, rest := split(stream, read, 1000)
			if got := payloads(frames); len(frames) != 3 || !slices.Equal(got, []string{"one", "two\n lines"}) || !strings.HasSuffix(rest.Data, "data: half") {
				t.Errorf("%q in reads of %d: frames %v, rest %v", eol, read, frames, rest)
			}
		}
	}
}

func TestLongFrameIsCutAndTheNextIsWhole(t *testing.T) {
	frames, _ := split("data: "+strings.Repeat("x", 992)+"\n\ndata: y\n\n", 7, 10)
	if want := []Sample{{"data: xxxx", 1000, frames[0].Outline}, {"data: y\n\n", 9, ""}}; !slices.Equal(frames, want) {
		t.Errorf("got %v", frames)
	}
}

func TestLinesOfJSONAreFrames(t *testing.T) {
	for _, eol := range []string{"\n", "\r\n", "\r", "\n\n", "\n\x1e"} {
		for _, read := range []int{1, 3, 1000} {
			frames, rest := split(strings.ReplaceAll("\ufeff{\"a\":1}\n{\"b\":2}\n{\"c\":3}", "\n", eol), read, 1000)
			if got := payloads(frames); !slices.Equal(got, []string{`{"a":1}`, `{"b":2}`, `{"c":3}`}) || rest.Size > 0 {
				t.Errorf("%q in reads of %d: frames %v, rest %v", eol, read, frames, rest)
			}
		}
	}
}

func FuzzLines(f *testing.F) {
	f.Add("}\r\n\n{b}\rjunk\n{c", uint8(2))
	f.Fuzz(func(t *testing.T, text string, read uint8) {
		stream := "{" + text
		frames, _ := split(stream, int(read)+1, len(stream))
		want := strings.FieldsFunc(stream, func(r rune) bool { return r == '\r' || r == '\n' })
		if !slices.EqualFunc(frames, want, func(frame Sample, line string) bool { return strings.Trim(frame.Data, "\r\n") == line }) {
			t.Errorf("got %v, want %q", frames, want)
		}
	})
}

// FuzzSplitter compares the splitter with a reading of the whole stream at once.
func FuzzSplitter(f *testing.F) {
	f.Add("data: a\n\n: b\r\n\r\ndata\rdata: c\r\r\n\ndata: d", uint8(2), uint8(5))
	f.Fuzz(func(t *testing.T, stream string, read, limit uint8) {
		stream = strings.NewReplacer("\ufeff", "", "{", "").Replace(stream) // lines of JSON have their own target
		var want, data []string
		lines := strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(stream), "\n")
		for _, line := range lines[:len(lines)-1] {
			if name, value, _ := strings.Cut(line, ":"); name == "data" {
				data = append(data, strings.TrimPrefix(value, " "))
			} else if line == "" && data != nil {
				want, data = append(want, strings.Join(data, "\n")), nil
			}
		}

		want = slices.DeleteFunc(want, func(payload string) bool { return payload == "" })
		frames, rest := split(stream, int(read)+1, len(stream))
		if got := payloads(frames); !slices.Equal(got, want) && !strings.Contains(stream, "\ufeff") {
			t.Errorf("got %q, want %q", got, want)
		}
		var joined strings.Builder
		for _, frame := range append(frames, rest) {
			joined.WriteString(frame.Data)
		}
		if left, ok := strings.CutPrefix(stream, joined.String()); !ok || strings.Trim(left, "\r\n") != "" {
			t.Errorf("the frames add up to %q", joined.String())
		}

		cut, _ := split(stream, int(read)+1, int(limit))
		if !slices.EqualFunc(frames, cut, func(whole, cut Sample) bool {
			return cut.Size == whole.Size && cut.Data == whole.Data[:min(int(limit), len(whole.Data))]
		}) {
			t.Errorf("under a limit, %v became %v", frames, cut)
		}
	})
}
