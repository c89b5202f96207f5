package safetext

import (
	"encoding/json"
	"math/bits"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"
)

// Masked is what stands in place of a secret.
const Masked = "***"

// shortestSecret spares values such as "1", which would mask half of any text.
const shortestSecret = 4

// A Masker hides secrets in text: the values that it was given, and whatever
// has the shape of a credential (API keys, bearer tokens, JWTs, private keys,
// passwords in URLs, the values of fields such as "token" or PASSWORD=).
// Recognising by shape is a net, not a proof, so name every secret you know.
//
// A nil *Masker goes by shape alone. A Masker is safe for concurrent use.
type Masker struct {
	known []string
}

// plainHTML undoes the escapes that Go's JSON has, and most other JSON has not.
var plainHTML = strings.NewReplacer(`\u003c`, "<", `\u003e`, ">", `\u0026`, "&")

// NewMasker returns a Masker that also hides these values, as they are and as
// JSON and URLs escape them. Values under four bytes are ignored.
func NewMasker(secrets ...string) *Masker {
	var known []string
	for _, secret := range secrets {
		if len(secret) < shortestSecret {
			continue
		}
		quoted, _ := json.Marshal(secret) // a string always encodes
		escaped := string(quoted[1 : len(quoted)-1])
		known = append(known, secret, escaped, plainHTML.Replace(escaped), url.QueryEscape(secret))
	}
	slices.Sort(known)
	return &Masker{known: slices.Compact(known)}
}

// With returns a Masker that hides further values.
func (m *Masker) With(secrets ...string) *Masker {
	if len(secrets) == 0 {
		return m
	}
	more := NewMasker(secrets...)
	if m != nil {
		more.known = append(more.known, m.known...)
	}
	return more
}

// Unfinished returns how many bytes at the end of text are the start of a known
// value, so that text which comes in pieces can hold them back. It ignores fewer than four.
func (m *Masker) Unfinished(text string) (length int) {
	if m == nil {
		return 0
	}
	for _, secret := range m.known {
		for at := max(0, len(text)-len(secret)+1); len(text)-at >= max(shortestSecret, length+1); at++ {
			if text[at] == secret[0] && strings.HasPrefix(secret, text[at:]) {
				length = len(text) - at
			}
		}
	}
	return length
}

// Mask returns text with [Masked] in place of each secret.
func (m *Masker) Mask(text string) string { return m.mask(text, shaped(text, shapes)) }

// MaskCode is Mask for text that may hold a program. It leaves the values of
// fields, since token=next() is no credential there.
func (m *Masker) MaskCode(text string) string { return m.mask(text, shaped(text, keyShapes)) }

func (m *Masker) mask(text string, hide []span) string {
	if m != nil {
		for _, secret := range m.known {
			for at := indexFrom(text, secret, 0); at >= 0; at = indexFrom(text, secret, at+len(secret)) {
				hide = append(hide, span{at, at + len(secret)})
			}
		}
	}
	if len(hide) == 0 {
		return text
	}
	slices.SortFunc(hide, func(a, b span) int { return a.from - b.from })
	var out strings.Builder
	done := 0
	for _, s := range hide {
		if s.from >= done {
			out.WriteString(text[done:s.from])
			out.WriteString(Masked)
		}
		done = max(done, s.to)
	}
	out.WriteString(text[done:])
	return out.String()
}

type span struct{ from, to int }

// A shape is tried only where its cue stands, because searching for a few
// literals is far cheaper than running a pattern over all of the text.
type shape struct {
	cue       string // in lower case, three bytes or more
	wholeWord bool   // the cue must start a word
	pattern   func() *regexp.Regexp
}

// anchored gives a pattern that starts at the cue; the group that matches is the secret.
// It is compiled at first use, so that a program that masks nothing starts sooner.
func anchored(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(?:` + pattern + `)`) })
}

func key(cue, pattern string) shape {
	return shape{cue, true, anchored(pattern)}
}

// field is the value of a name that ends in cue: name=value, "name": "value",
// or the latter inside a JSON string. A cut-off value counts too.
func field(cue string) shape {
	return shape{cue, false, anchored(`(?i:` + cue + `)(?:` +
		`"\s*:\s*"((?:[^"\\]|\\.)+)` +
		`|\\": ?\\"([^"\\]+)` +
		`|=(?:\\?"|')([^\s"'\\,:}\]][^\s"'\\]*)` +
		`|=([^\s"'\\&=;,$][^\s"'\\&;,]*))`)}
}

const gitHubToken = `(gh._\w{20,})`

var keyShapes = []shape{
	key("sk-", `(sk-[\w-]{16,})`),
	key("ghp_", gitHubToken), key("gho_", gitHubToken), key("ghu_", gitHubToken), key("ghs_", gitHubToken), key("ghr_", gitHubToken),
	key("github_pat_", `(github_pat_\w{20,})`),
	key("glpat-", `(glpat-[\w-]{16,})`),
	key("npm_", `(npm_[A-Za-z0-9]{30,})`),
	key("xox", `(xox[abeprs]-[\w-]{10,})`),
	key("akia", `(AKIA[0-9A-Z]{16})`),
	key("aiza", `(AIza[\w-]{30,})`),
	key("ya29.", `(ya29\.[\w.-]{20,})`),
	key("eyj", `(eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*)`),
	// The first branch wants a digit or a sign, so that "bearer authentication" stays prose.
	key("bearer ", `(?i:bearer) +([A-Za-z]*[0-9_~+/=-][\w.~+/=-]{3,}|[\w.~+/=-]{20,})`),
	key("authorization: ", `(?i:authorization: +(?:basic|bearer|token)) +([\w.~+/=-]+)`),
	{"://", false, anchored(`://[^\s/:@"\\]*:([^\s/@"\\]+)@`)},
	{"private key-----", false, anchored(`PRIVATE KEY-----(?:\s|\\[nr])+((?:[A-Za-z0-9+/=\s]|\\[nr/]){40,})`)},
}

var shapes = slices.Concat(keyShapes, []shape{
	field("token"), field("secret"), field("password"), field("credentials"), field("authorization"),
	field("apikey"), field("api_key"), field("api-key"), field("access_key"), field("secret_key"),
})

// cuesWith tells, for each of a cue's first three positions, which shapes have a
// given byte there, as one bit each. It lets one pass look for all of them.
var cuesWith = func() (table [3][256]uint64) {
	for bit, s := range shapes {
		for i := range table {
			table[i][s.cue[i]] |= 1 << bit
			table[i][strings.ToUpper(s.cue)[i]] |= 1 << bit
		}
	}
	return table
}()

// shaped looks for the first few of the shapes, or for all.
func shaped(text string, shapes []shape) []span {
	var found []span
	for at := 0; at+2 < len(text); at++ {
		candidates := cuesWith[0][text[at]] & cuesWith[1][text[at+1]] & cuesWith[2][text[at+2]] & (1<<len(shapes) - 1)
		for ; candidates != 0; candidates &= candidates - 1 {
			if secret, ok := shapes[bits.TrailingZeros64(candidates)].match(text, at); ok {
				// Skipping keeps the pass linear. The end may be the cue of the next: token=Bearer …
				found, at = append(found, secret), max(at, secret.to-len("authorization: "))
				break
			}
		}
	}
	return found
}

func (s shape) match(text string, at int) (span, bool) {
	if !strings.EqualFold(text[at:min(at+len(s.cue), len(text))], s.cue) || s.wholeWord && !startsWord(text, at) {
		return span{}, false
	}
	// The tokens of A2A's paging and MCP's progress are cursors, not credentials.
	if s.cue == "token" && (endsWith(text[:at], "page") || endsWith(text[:at], "progress")) {
		return span{}, false
	}
	groups := s.pattern().FindStringSubmatchIndex(text[at:])
	for i := 2; i < len(groups); i += 2 {
		if groups[i] >= 0 {
			return span{at + groups[i], at + groups[i+1]}, true
		}
	}
	return span{}, false
}

// startsWord also holds after an escape such as \n, for text that is still JSON.
func startsWord(text string, at int) bool {
	if at == 0 || at >= 2 && text[at-2] == '\\' {
		return true
	}
	c := rune(text[at-1])
	return c > unicode.MaxASCII || !unicode.IsLetter(c) && !unicode.IsDigit(c) && c != '_' && c != '-'
}

func endsWith(text, word string) bool {
	return strings.EqualFold(text[max(len(text)-len(word), 0):], word)
}

func indexFrom(text, needle string, from int) int {
	if i := strings.Index(text[from:], needle); i >= 0 {
		return from + i
	}
	return -1
}
