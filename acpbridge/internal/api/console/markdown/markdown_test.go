package markdown

import (
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/html"
)

var examples = map[string]string{
	"a Vec<T> and <b>x</b>":            `<p dir="auto">a Vec&lt;T&gt; and &lt;b&gt;x&lt;/b&gt;</p>`,
	"<script>\nalert(1)\n</script>":    "&lt;script&gt;<br>\nalert(1)<br>\n&lt;/script&gt;",
	"<!-- *hidden* -->":                "&lt;!-- <em>hidden</em> --&gt;",
	"\ufeff# Title {#id .approve}\r\n": `<h4 dir="auto">Title {#id .approve}</h4>`,
	"![a *cat*](http://x.test/c.png)":  `<span class="image">Image: a <em>cat</em> <span class="address" dir="ltr">(http://x.test/c.png)</span></span>`,
	"[bank.test](https://evil.test/a)": `<a href="https://evil.test/a" target="_blank" rel="noopener noreferrer nofollow">bank.test</a> <span class="address" dir="ltr">(evil.test)</span>`,
	"see https://go.dev/doc.":          `nofollow">https://go.dev/doc</a>.</p>`,
	"<https://\u0430pple.test:8/>":     `(xn--pple-43d.test:8)`,
	"[x](HTTP://[::1]:80/\"a)":         `href="http://[::1]:80/%22a"`,
	"[x](https://a.test@b.test/)":      `<p dir="auto">x <span class="address" dir="ltr">(https://a.test@b.test/)</span></p>`,
	"[x](javascript:alert(1))":         `<p dir="auto">x <span class="address" dir="ltr">(javascript:alert(1))</span></p>`,
	"[x](//evil.test) [y](/logout)":    `x <span class="address" dir="ltr">(//evil.test)</span> y <span`,
	"[`a.go`](a.go) me@x.test":         `<p dir="auto"><code dir="ltr">a.go</code> me@x.test</p>`,
	"```\"><i>\nrm <\u202e\n```":       `<span>&#34;&gt;&lt;i&gt;</span>`,
	"    rm <\u202e\n":                 `<code>rm &lt;<span class="unseen">U+202E</span></code>`,
	"a|b\n-|-:\n1|~~2~~":               `<td align="right" dir="auto"><del>2</del></td>`,
	"- [x] שלום\n- b":                  "<ul dir=\"auto\">\n<li class=\"task-completed\">שלום</li>\n<li dir=\"auto\">b",
}

func TestTextStaysText(t *testing.T) {
	for source, want := range examples {
		if got := string(HTML(source)); !strings.Contains(got, want) {
			t.Errorf("%q became\n%s\nwhich lacks\n%s", source, got, want)
		}
	}
}

func TestWhatWouldCostTooMuchIsShownPlain(t *testing.T) {
	times := strings.Repeat
	for name, c := range map[string]struct {
		source string
		plain  bool
	}{
		"nested quotes":       {times(">", 5000) + "<", true},
		"nested lists":        {times("1. - ", 5000) + "<", true},
		"nested emphasis":     {times("*", 500) + "a" + times("*", 500), true},
		"a sparse table":      {times("a|", 400) + "\n" + times("-|", 400) + "\n" + times("x\n", 8000), true},
		"lines of brackets":   {times("[a]\n", 8000), true},
		"one address, reused": {"[a]: http://x.test/" + times("a", 9000) + "\n\n" + times("[a]\n\n", 900), true},
		"too long":            {times("word ", maxSourceBytes/4), true},
		"a long table":        {"|a|b|c|\n|-|-|-|\n" + times("|1|2|3|\n", 2000), false},
		"a long list":         {times("- [ ] see [the page](https://go.dev)\n", 1000), false},
		"long code":           {"```\n" + times("\tvalues[i] = append(values[i], next)\n", 3000) + times("-", 200) + "\n```", false},
	} {
		got := string(HTML(c.source))
		if plain := strings.HasPrefix(got, `<p class="plain"`); plain != c.plain {
			t.Errorf("%s: plain is %v", name, plain)
		} else if plain && !strings.Contains(got, html.EscapeString(c.source)) {
			t.Errorf("%s: the text is not whole", name)
		}
	}
}

func FuzzOnlyOurMarkupComesOut(f *testing.F) {
	for source := range examples {
		f.Add(source)
	}
	elements := strings.Fields("p br hr h4 h5 h6 em strong del a span bdi code pre figure figcaption button blockquote ul ol li table thead tbody tr th td")
	attributes := strings.Fields("dir target rel type data-copy tabindex align start")
	classes := strings.Fields("plain code image address unseen task-active task-completed")
	f.Fuzz(func(t *testing.T, source string) {
		tokens := html.NewTokenizer(strings.NewReader(string(HTML(source))))
		for tokens.Next() != html.ErrorToken {
			token := tokens.Token()
			if token.Type != html.TextToken && !slices.Contains(elements, token.Data) {
				t.Errorf("%q gave %s", source, token)
			}
			for _, a := range token.Attr {
				web := strings.HasPrefix(a.Val, "http://") || strings.HasPrefix(a.Val, "https://")
				if ours := slices.Contains(attributes, a.Key) || a.Key == "class" && slices.Contains(classes, a.Val) || a.Key == "href" && web; !ours {
					t.Errorf("%q gave %s", source, token)
				}
			}
		}
	})
}
