package visible

import (
	"html/template"
	"strings"
	"testing"
)

func TestNothingIsHidden(t *testing.T) {
	short := strings.NewReplacer(`<span class="unseen">`, "[", "</span>", "]")
	for _, c := range []struct {
		show       func(string) template.HTML
		text, want string
	}{
		{Code, "a <b> & \"c\"\n\td", "a &lt;b&gt; &amp; &#34;c&#34;\n\td"},
		{Code, "rm\u202e x\u2066\u200b", "rm[U+202E] x[U+2066][U+200B]"},
		{Code, "ok\rrm\x00\x1b[2J", "ok[CR]rm[U+0000][U+001B][2J"},
		{Code, "caf\xe9 \ufffd", "caf[\\xE9] \ufffd"},
		{Code, "a\u00a0b\u3164\u2800\U000e0041\U000e0100", "a[U+00A0]b[U+3164][U+2800][U+E0041][U+E0100]"},
		{Code, "ad\u200dmin\ufe0f", "ad[U+200D]min[U+FE0F]"},
		{Code, "می\u200cشود ❤\ufe0f\u200d🔥", "می\u200cشود ❤\ufe0f\u200d🔥"},
		{Code, "é\u200c\u200c\ufe0f", "é\u200c[U+200C][U+FE0F]"},
		{Command, "mv א ב >ג\u202e", "mv <bdi>א</bdi> <bdi>ב</bdi> &gt;<bdi>ג</bdi>[U+202E]"},
		{Path, "א/ב ג x", "<bdi>א</bdi>/<bdi>ב ג</bdi> x"},
		{Path, "a\nb\t<", "a[LF]b[TAB]&lt;"},
	} {
		if got := short.Replace(string(c.show(c.text))); got != c.want {
			t.Errorf("%+q became %+q, want %+q", c.text, got, c.want)
		}
	}
}
