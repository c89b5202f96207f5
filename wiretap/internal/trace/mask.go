package trace

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/ambassy/ambassy/shared/safetext"
)

// A credential is looked for in the rest of its exchange only if it is long
// enough not to be a word, and only the first few are.
const (
	shortestCredential = 8
	maxCredentials     = 16
	maxKeyNames        = 64
)

// An agent may want its API key in any header or parameter. So one is judged by
// the words in its name, and by what the agent's card says.
var secretWords = []string{"auth", "cookie", "token", "key", "secret", "pass", "credential", "signature", "session", "jwt", "bearer", "access-code"}

func (r *Recorder) secretName(name string) bool {
	name = strings.ToLower(name)
	return slices.Contains(r.keyNames, name) ||
		name != "pagetoken" && name != "page_token" && slices.ContainsFunc(secretWords, func(word string) bool { return strings.Contains(name, word) })
}

func (r *Recorder) learnKeyNames(names []string) {
	for _, name := range names {
		if !r.secretName(name) && len(r.keyNames) < maxKeyNames {
			r.keyNames = append(r.keyNames, strings.ToLower(clip(name)))
		}
	}
}

// maskHeaders returns the headers in order of name. It learns every credential
// among them first, as one header may repeat another's.
func (x *Exchange) maskHeaders(header http.Header) []Header {
	list := make([]Header, 0, len(header))
	for name, values := range header {
		list = append(list, Header{name, strings.Join(values, ", ")})
	}
	slices.SortFunc(list, func(a, b Header) int { return strings.Compare(a.Name, b.Name) })
	for i, h := range list {
		list[i].Value = x.hideHeader(h)
	}
	for i, h := range list {
		switch h.Name {
		case "Content-Length", "Content-Type", "Date", "Accept", "Accept-Encoding", "A2a-Version", "Cache-Control":
			// On nearly every exchange, and with no room for a secret.
		default:
			list[i].Value = x.masker.Mask(h.Value)
		}
	}
	return list
}

// hideHeader returns the value without the credential that its name gives away.
func (x *Exchange) hideHeader(h Header) string {
	if h.Name == "Www-Authenticate" || !x.recorder.secretName(h.Name) {
		return h.Value
	}
	// The scheme stays: a wrong one is a common fault.
	scheme, credential, _ := strings.Cut(h.Value, " ")
	if credential != "" && strings.HasSuffix(h.Name, "Authorization") && slices.Contains([]string{"bearer", "basic", "digest", "dpop"}, strings.ToLower(scheme)) {
		return scheme + " " + x.hide(credential)
	}
	return x.hide(h.Value)
}

// hideQuery is hideHeader for the parameters of a query.
func (x *Exchange) hideQuery(query string) string {
	pairs := strings.Split(query, "&")
	for i, pair := range pairs {
		if name, value, _ := strings.Cut(pair, "="); value != "" && x.recorder.secretName(name) {
			decoded, _ := url.QueryUnescape(value) // "" if it is malformed
			pairs[i] = name + "=" + x.hide(value, decoded)
		}
	}
	return strings.Join(pairs, "&")
}

// hide returns the mask, and has these spellings of a credential masked in the
// rest of the exchange.
func (x *Exchange) hide(spellings ...string) string {
	for _, s := range spellings {
		if len(s) >= shortestCredential && len(x.credentials) < maxCredentials && s != x.recorder.token && !slices.Contains(x.credentials, s) {
			x.credentials = append(x.credentials, s)
			x.masker = safetext.NewMasker(append([]string{x.recorder.token}, x.credentials...)...)
		}
	}
	return safetext.Masked
}
