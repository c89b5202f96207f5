package dialect

import (
	"io"
	"strings"
	"testing"
)

// In these bodies X and Y stand for events.
var framings = map[string]string{
	"data: X\n\ndata: Y\n\n":                          "message x; message y",
	"data:X\r\rdata:Y\r\r":                            "message x; message y",
	"\uFEFFdata: X\r\n\r\ndata: Y":                    "message x; message y",
	"data: X\ndata: Y\n":                              "message x; message y",
	"data: data: X\n\ndata: [Y]\n\n":                  "message x; message y",
	": hi {\"\nretry: 1\nid: 1\nfoo\ndata\ndata: X\n": "message x",
	"data: {\"result\":\n: hi\nfoo: 1\ndata: X}\n\n":  "message x",
	"data: {\n  \"result\": X\n}\n\n":                 "message x",
	"\uFEFFX\r\n\r\nY\n[DONE]\n":                      "message x; message y",
	"\x1eX\x1eY":                                      "message x; message y",
	"[\nX\n\n,Y]":                                     "message x; message y",
	`data: "{\"parts\":[\"x\"]}"`:                     "message x",

	"event: ping\ndata: {\"at\":1}\n\nevent: done\ndata: X\n\ndata: 12:00\nevent: ping\n\ndata: {}\n\ndata: {\"type\":\"heartbeat\"}\n\ndata: [DONE]\n\n": "message x",

	"data: X\n\ndata: {\"kind\":\"cost\"}\n\ndata: hello\n\ndata: Y\n\n": `message x; unreadable+={"data":{"part":{"kind":"cost"},"unreadable":"this is no A2A event"}}; ` +
		`unreadable+={"data":{"part":"hello","unreadable":"this is no A2A event"}}; message y`,
	"data: X\n\nevent: error\ndata: out of fuel\n\n":                 "message x; ! out of fuel",
	"data: X\n\nevent: error\ndata: {\"message\":\"no fuel\"}\n\n":   "message x; ! no fuel",
	"data: X\n\ndata: {\"type\":\"error\",\"detail\":\"no fuel\"}\n": "message x; ! no fuel",
	"data: X\n\ndata: {\n\ndata: Y\n\n":                              "message x; ! the agent sent something that is not whole…",
	"X\n{\"parts\":[\"y":                                             "message x; ! the agent sent something that is not whole…",
	"X\n{\"parts\":y}":                                               "message x; ! the agent sent something that is not JSON…",
	"X\nbusy Y\n":                                                    "message x; ! the agent sent something that is not JSON…",
	"<html>\n</html>":                                                "! the agent sent something that is not JSON: <html>",
	"":                                                               "",

	`{"parts":["a\ud83c"]}{"parts":["\udf0a\ud83c\udf0a\uD83C","\uDF0A\\ud83c"]}`: `message a; message 🌊🌊|🌊\ud83c`,

	"{\"parts\":[\"a\"],\"parts\":[\"b\xff\",\"c\\udf0a\"]}": "message b\uFFFD|c\uFFFD",

	// A2A 0.1
	`{"id":"t","artifact":{"index":0,"parts":["a"]}}{"id":"t","artifact":{"index":1,"parts":["b"]}}{"id":"t","artifact":{"index":0,"append":true,"parts":["c"]}}`: "t artifact-1=a; t artifact-2=b; t artifact-1+=c",
}

var withEvents = strings.NewReplacer("X", `{"parts":["x"]}`, "Y", `{"parts":["y"]}`)

func TestFramings(t *testing.T) {
	for body, want := range framings {
		check(t, withEvents.Replace(body), want)
	}
}

func TestAnEventDoesNotWaitForTheNextByte(t *testing.T) {
	for _, body := range []string{"data: X\r", "data: X\n", "X\n"} {
		read := false
		next := readerFunc(func([]byte) (int, error) { read = true; return 0, io.EOF })
		for _, err := range Events(io.MultiReader(strings.NewReader(withEvents.Replace(body)), next)) {
			if err != nil || read {
				t.Errorf("%q: %v, read on: %t", body, err, read)
			}
		}
	}
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func TestAnEventIsBoundedAndAStreamIsNot(t *testing.T) {
	for body, fits := range map[string]bool{
		strings.Repeat("data: {}\r\n\r\n", 100):        true,
		strings.Repeat("{}\n", 100):                    true,
		strings.Repeat("data: x\n", 100):               false,
		"data: [\n" + strings.Repeat("data: 1,\n", 99): false,
		strings.Repeat("[", 100):                       false,
	} {
		var last error
		for _, last = range frames(strings.NewReader(body), 50) {
			continue
		}
		if fits != (last == nil) || !fits && !strings.Contains(last.Error(), "over 50 B") {
			t.Errorf("%.20q: %v", body, last)
		}
	}
}

// The SDK's reader stops at a line of 10 MiB.
func TestLongLine(t *testing.T) {
	comment, text := ":"+strings.Repeat("x", 11<<20)+"\n", strings.Repeat("x", 100<<10)
	if got := describe(strings.NewReader(comment + `data: {"parts":["` + text + `"]}`)); got != "message "+text {
		t.Errorf("got %.100s", got)
	}
}
