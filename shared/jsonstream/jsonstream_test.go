package jsonstream

import (
	"bytes"
	"io"
	"runtime"
	"strings"
	"testing"
)

func FuzzALineIsTheSameAsTheWhole(f *testing.F) {
	f.Add("é😀\u2028\"\n<", uint8(1))
	f.Add("a\x00", uint8(0))
	f.Add("\x80\xf0\x9f", uint8(2))
	format := New()
	f.Fuzz(func(t *testing.T, unit string, shift uint8) {
		text := strings.Repeat("x", int(shift)) + strings.Repeat(unit, 2*pieceBytes/(len(unit)+1)+1)
		value := []any{text, "short", []byte(text), map[string]any{"b" + text: text, "a" + text: nil}, &struct{ Text *string }{&text}}
		var line bytes.Buffer
		whole, err := format.Marshal(value)
		if err != nil || format.WriteLine(&line, value) != nil || line.String() != string(whole)+"\n" {
			t.Fatalf("they differ (%v)", err)
		}
	})
}

func TestALongStringIsNotCopied(t *testing.T) {
	format, value := New(), []any{strings.Repeat("x\n", 2<<20), make([]byte, 4<<20)}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	err := format.WriteLine(io.Discard, value)
	if runtime.ReadMemStats(&after); err != nil || after.TotalAlloc-before.TotalAlloc > 1<<20 {
		t.Errorf("%d bytes were allocated (%v)", after.TotalAlloc-before.TotalAlloc, err)
	}
}
