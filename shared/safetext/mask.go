package safetext

import (
	"encoding/json"
	"net/url"
	"regexp"
	"slices"
	"strings"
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

// NewMasker returns a Masker that also hides these values, as they are and as
// JSON and URLs escape them. Values under four bytes are ignored.
func NewMasker(secrets ...string) *Masker {
	var known []string
	for _, secret := range secrets {
		if len(secret) < shortestSecret {
			continue
		}
		quoted, _ := json.Marshal(secret) // a string always encodes
		known = append(known, secret, string(quoted[1:len(quoted)-1]), url.QueryEscape(secret))
	}
	slices.Sort(known)
	return &Masker{known: slices.Compact(known)}
}

// Mask returns text with [Masked] in place of each secret.
func (m *Masker) Mask(text string) string {
	hide := shaped(text)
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
	cue       string         // in lower case
	wholeWord bool           // the cue must start a word
	pattern   *regexp.Regexp // anchored at the cue; the group that matches is the secret
}

func key(cue, pattern string) shape {
	return shape{cue, true, regexp.MustCompile(`^(?:` + pattern + `)`)}
}

// field is the value of a name that ends in cue: name=value, "name": "value",
// or the latter inside a JSON string. A cut-off value counts too.
func field(cue string) shape {
	return shape{cue, false, regexp.MustCompile(`^(?i:` + cue + `)(?:` +
		`"\s*:\s*"((?:[^"\\]|\\.)+)` +
		`|\\": ?\\"([^"\\]+)` +
		`|=(?:\\?"|')([^\s"'\\,:}\]][^\s"'\\]*)` +
		`|=([^\s"'\\&=;,$][^\s"'\\&;,]*))`)}
}

var shapes = []shape{
	key("sk-", `(sk-[\w-]{16,})`),
	key("gh", `(gh[pousr]_\w{20,})`),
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
	{"://", false, regexp.MustCompile(`^://[^\s/:@"\\]*:([^\s/@"\\]+)@`)},
	{"private key-----", false, regexp.MustCompile(`^PRIVATE KEY-----(?:\s|\\[nr])+((?:[A-Za-z0-9+/=\s]|\\[nr/]){40,})`)},
	field("token"), field("secret"), field("password"), field("credentials"), field("authorization"),
	field("apikey"), field("api_key"), field("api-key"), field("access_key"), field("secret_key"),
}

func shaped(text string) []span {
	var found []span
	lower := lowerASCII(text)
	for _, s := range shapes {
		for at := indexFrom(lower, s.cue, 0); at >= 0; {
			next := at + len(s.cue)
			if secret, ok := s.match(text, lower, at); ok {
				found, next = append(found, secret), secret.to
			}
			at = indexFrom(lower, s.cue, next)
		}
	}
	return found
}

func (s shape) match(text, lower string, at int) (span, bool) {
	if s.wholeWord && !startsWord(lower, at) {
		return span{}, false
	}
	// The tokens of A2A's paging and MCP's progress are cursors, not credentials.
	if before := lower[:at]; s.cue == "token" && (strings.HasSuffix(before, "page") || strings.HasSuffix(before, "progress")) {
		return span{}, false
	}
	groups := s.pattern.FindStringSubmatchIndex(text[at:])
	for i := 2; i < len(groups); i += 2 {
		if groups[i] >= 0 {
			return span{at + groups[i], at + groups[i+1]}, true
		}
	}
	return span{}, false
}

// startsWord also holds after an escape such as \n, for text that is still JSON.
func startsWord(lower string, at int) bool {
	if at == 0 || at >= 2 && lower[at-2] == '\\' {
		return true
	}
	c := lower[at-1]
	return (c < 'a' || c > 'z') && (c < '0' || c > '9') && c != '_' && c != '-'
}

// lowerASCII keeps every byte in its place, which strings.ToLower does not.
func lowerASCII(text string) string {
	lower := []byte(text)
	for i, c := range lower {
		if 'A' <= c && c <= 'Z' {
			lower[i] = c + 'a' - 'A'
		}
	}
	return string(lower)
}

func indexFrom(text, needle string, from int) int {
	if i := strings.Index(text[from:], needle); i >= 0 {
		return from + i
	}
	return -1
}
