package safetext_test

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/ambassy/ambassy/shared/safetext"
)

func TestLineAndBlock(t *testing.T) {
	for _, c := range []struct{ in, line, block string }{
		{"plain é 世 👩\u200d💻", "plain é 世 👩\u200d💻", "plain é 世 👩\u200d💻"},
		{"a\r\n\tb", `a\r\n\tb`, "a\n\tb"},
		{"safe\rrm -rf", `safe\rrm -rf`, `safe\rrm -rf`},
		{"\x1b]52;c;x\a\x7f", `\x1b]52;c;x\a\x7f`, `\x1b]52;c;x\a\x7f`},
		{"\u009b2J \x9b2J", `\u009b2J \x9b2J`, `\u009b2J \x9b2J`},
		{"a\u202eb\u200b\u2028", `a\u202eb\u200b\u2028`, `a\u202eb\u200b\u2028`},
	} {
		if line, block := safetext.Line(c.in), safetext.Block(c.in); line != c.line || block != c.block {
			t.Errorf("%q: Line %q, Block %q", c.in, line, block)
		}
	}
}

func TestCuts(t *testing.T) {
	const text = "a世😀"
	heads := []string{"", "a", "a", "a", "a世", "a世", "a世", "a世", text}
	tails := []string{"", "", "", "", "😀", "😀", "😀", "世😀", text}
	short := []string{"", "a", "a", "…", "a…", "a…", "a…", "a世…", text}
	for limit := range heads {
		h, l, s := safetext.Head(text, limit), safetext.Tail(text, limit), safetext.Shorten(text, limit)
		if h != heads[limit] || l != tails[limit] || s != short[limit] {
			t.Errorf("limit %d: Head %q, Tail %q, Shorten %q", limit, h, l, s)
		}
	}
	if safetext.Head(text, -1)+safetext.Tail(text, -1) != "" {
		t.Error("a negative limit kept something")
	}
}

func TestMask(t *testing.T) {
	filler := strings.Repeat("aB3", 12) // keeps anything that looks like a real key out of the source
	masker := safetext.NewMasker("", "1", `pa"ss/word`, "overlap-one", "one-and-more")
	for in, want := range map[string]string{
		`said pa"ss/word, "pa\"ss/word", pa%22ss%2Fword`:                        `said ***, "***", ***`,
		"overlap-one-and-more 1":                                                "*** 1",
		"key sk-ant-" + filler + ".":                                            "key ***.",
		`"line\nsk-` + filler + `"`:                                             `"line\n***"`,
		"ghp_" + filler + " AIza" + filler:                                      "*** ***",
		"AKIA" + strings.Repeat("A", 16):                                        "***",
		"eyJ" + filler + "." + filler + "." + filler:                            "***",
		"AUTHORIZATION=Bearer abc123def":                                        "AUTHORIZATION=*** ***",
		"sent Bearer abc123def":                                                 "sent Bearer ***",
		"Authorization: Basic dXNlcjpwdw==":                                     "Authorization: Basic ***",
		"https://me:hunter2@host/":                                              "https://me:***@host/",
		`{"token": "a\"b","clientSecret":"x","n":1}`:                            `{"token": "***","clientSecret":"***","n":1}`,
		`"{\"apiKey\":\"abc\"}"`:                                                `"{\"apiKey\":\"***\"}"`,
		`{"credentials":"cut off he`:                                            `{"credentials":"***`,
		`DB_PASSWORD=abc API_KEY="def" ?token=ghi&x=1`:                          `DB_PASSWORD=*** API_KEY="***" ?token=***&x=1`,
		"-----BEGIN PRIVATE KEY-----\n" + filler + "\n" + filler + "\n-----END": "-----BEGIN PRIVATE KEY-----\n***-----END",
	} {
		if got := masker.Mask(in); got != want {
			t.Errorf("Mask(%q)\n got %q\nwant %q", in, got, want)
		}
	}
}

// Masking too much would hide the ids and the advice that a reader came for.
func TestMaskSparesOrdinaryText(t *testing.T) {
	var byShape *safetext.Masker
	for _, text := range []string{
		"task-0199b2a4-7c1e-7000-8000-000000000000 and disk-usage-of-the-whole-tree",
		`{"inputTokens":12,"nextPageToken":"abc","progressToken":"p1","token":""}`,
		"use bearer authentication; the token is missing; set A2A_TOKEN=$TOKEN",
		`send "Authorization: Bearer <token>"`,
		"if token == other { http://host:8080/a@b }",
	} {
		if got := byShape.Mask(text); got != text {
			t.Errorf("Mask(%q) = %q", text, got)
		}
	}
}

func FuzzSafe(f *testing.F) {
	f.Add("\x1b[1m token=abc\\ \"secret\":\"x\" \xff世", 7)
	f.Add(`token=`, 0)
	f.Fuzz(func(t *testing.T, text string, limit int) {
		if line := safetext.Line(text); !utf8.ValidString(line) || strings.ContainsFunc(line, unicode.IsControl) {
			t.Errorf("Line gave %q", line)
		}
		for _, cut := range []string{safetext.Head(text, limit), safetext.Tail(text, limit), safetext.Shorten(text, limit)} {
			if len(cut) > max(limit, 0) || utf8.ValidString(text) && !utf8.ValidString(cut) {
				t.Errorf("cut to %d gave %q", limit, cut)
			}
		}
		// wiretap parses bodies after it has masked them.
		encoded, _ := json.Marshal(map[string]any{"a": text, text: []string{text, "b"}})
		if masked := safetext.NewMasker().Mask(string(encoded)); !json.Valid([]byte(masked)) {
			t.Errorf("masking broke %s into %s", encoded, masked)
		}
	})
}
