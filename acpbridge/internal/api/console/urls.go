package console

import (
	"net/http"
	"net/url"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
)

// refOf reads the conversation that a URL names. Its parts are any text, so they travel in the query.
func refOf(r *http.Request) (domain.Ref, error) {
	query := r.URL.Query()
	ref := domain.Ref{Agent: query.Get("agent"), Key: domain.Key{Owner: query.Get("caller"), ContextID: query.Get("context")}}
	if ref.Agent == "" || ref.ContextID == "" {
		return ref, badRequest("the address names no conversation: it needs an agent and a context")
	}
	return ref, nil
}

// refURL is the URL of a page about a conversation. More holds further keys and
// values in turn, of which those with an empty value are left out.
func refURL(path string, ref domain.Ref, more ...string) string {
	query := url.Values{"agent": {ref.Agent}, "caller": {ref.Owner}, "context": {ref.ContextID}}
	for ; len(more) >= 2; more = more[2:] {
		if more[1] != "" {
			query.Add(more[0], more[1])
		}
	}
	return path + "?" + query.Encode()
}
