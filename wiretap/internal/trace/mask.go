package trace

import (
	"net/http"
	"slices"
	"strings"

	"github.com/ambassy/ambassy/shared/safetext"
)

// A header's credential is looked for in the bodies only if it is long enough
// not to be a word, and only the first few are.
const (
	shortestCredential = 8
	maxCredentials     = 8
)

// An agent's card may name any header or parameter as its API key, so one is
// judged by the words in its name.
var secretWords = []string{"auth", "cookie", "token", "key", "secret", "password", "credential", "signature", "session"}

func secretName(name string) bool {
	name = strings.ToLower(name)
	return name != "pagetoken" && slices.ContainsFunc(secretWords, func(word string) bool { return strings.Contains(name, word) })
}

func (x *Exchange) mask(text string) string {
	if text == "" {
		return ""
	}
	text = x.recorder.masker.Mask(text)
	for _, credential := range x.credentials {
		text = strings.ReplaceAll(text, credential, safetext.Masked)
	}
	return text
}

// maskHeaders returns the headers in order of name.
func (x *Exchange) maskHeaders(header http.Header) []Header {
	list := make([]Header, 0, len(header))
	for name, values := range header {
		list = append(list, Header{name, strings.Join(values, ", ")})
	}
	slices.SortFunc(list, func(a, b Header) int { return strings.Compare(a.Name, b.Name) })
	for i, h := range list {
		switch h.Name {
		case "Content-Length", "Content-Type", "Date", "Accept", "Accept-Encoding", "A2a-Version", "Cache-Control":
			// On nearly every exchange, and with no room for a secret.
		case "Www-Authenticate":
			list[i].Value = x.mask(h.Value)
		case "Authorization", "Proxy-Authorization":
			// The scheme stays: a wrong one is a common fault.
			scheme, credential, _ := strings.Cut(h.Value, " ")
			if credential != "" && slices.Contains([]string{"bearer", "basic", "digest", "dpop"}, strings.ToLower(scheme)) {
				list[i].Value = scheme + " " + x.hide(credential)
			} else {
				list[i].Value = x.hide(h.Value)
			}
		default:
			if secretName(h.Name) {
				list[i].Value = x.hide(h.Value)
			} else {
				list[i].Value = x.mask(h.Value)
			}
		}
	}
	return list
}

func (x *Exchange) maskQuery(query string) string {
	pairs := strings.Split(query, "&")
	for i, pair := range pairs {
		if name, value, _ := strings.Cut(pair, "="); value != "" && secretName(name) {
			pairs[i] = name + "=" + x.hide(value)
		}
	}
	return x.mask(strings.Join(pairs, "&"))
}

// hide returns the mask, and has the credential masked in the rest of the exchange.
func (x *Exchange) hide(credential string) string {
	if len(credential) >= shortestCredential && len(x.credentials) < maxCredentials {
		x.credentials = append(x.credentials, credential)
	}
	return safetext.Masked
}
