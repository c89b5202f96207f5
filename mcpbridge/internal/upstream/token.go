package upstream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/shared/listen"
)

// origin is the scheme, host and port of a URL, in a form that can be compared.
func origin(u *url.URL) string {
	port := u.Port()
	if port == "" {
		port = "80"
		if u.Scheme == "https" {
			port = "443"
		}
	}
	return u.Scheme + "://" + net.JoinHostPort(strings.ToLower(u.Hostname()), port)
}

// headersFor returns the token and the headers that may go to address. Cards and
// redirects choose addresses, so each request is judged by itself.
func (t Target) headersFor(address *url.URL) http.Header {
	headers := http.Header{}
	if origin(address) == origin(t.URL) {
		for name, value := range t.Headers {
			headers.Set(name, string(value))
		}
		if token := t.token(); token != "" {
			headers.Set("Authorization", "Bearer "+token)
		}
	}
	return headers
}

func (t Target) token() string { return cmp.Or(t.TokenCommand.token(), t.Token) }

// renewToken comes before each request.
func (t Target) renewToken(ctx context.Context, address *url.URL) error {
	if origin(address) != origin(t.URL) {
		return nil
	}
	return t.TokenCommand.renew(ctx)
}

// authorize returns a copy of the request, with what may go to its address.
func (t Target) authorize(request *http.Request) *http.Request {
	request = request.Clone(request.Context())
	for name, values := range t.headersFor(request.URL) {
		request.Header.Add(name, values[0])
	}
	if token, address := t.find(request.URL); token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
		request.URL.Host = address
	}
	return request
}

// find looks for the token that the agent made. Another agent's card or redirect
// may lead to such an agent too, and gets no use of its token.
func (t Target) find(address *url.URL) (token, hostPort string) {
	token, hostPort = t.TokenFolder.Find(address)
	if token == "" || origin(address) != origin(t.URL) && hostPort != t.TokenFolder.Address(t.URL) {
		return "", ""
	}
	return token, hostPort
}

// secrets are what to mask in what the agent says.
func (t Target) secrets() []string {
	secrets := []string{cmp.Or(t.token(), t.TokenFolder.Read())}
	for name, value := range t.Headers {
		if !strings.EqualFold(name, a2a.SvcParamExtensions) { // a card lists those in public, and an error must be able to name them
			// The key may be quoted without its "Basic " or "session=".
			_, key, _ := strings.Cut(strings.Replace(string(value), "=", " ", 1), " ")
			secrets = append(secrets, string(value), key, string(value[strings.LastIndex(string(value), " ")+1:]))
		}
	}
	return secrets
}

// errDenied marks an agent that does not know us, or does not allow the request.
var errDenied = errors.New("denied")

// The ways to have a withheld token sent. A gRPC port serves no card, so it
// cannot be made the agent's URL.
const (
	remedyHTTP = "if you trust it, configure it as the agent's URL, or else correct the card"
	remedyGRPC = "have the agent offer JSON-RPC or REST there, or serve gRPC on that origin through a proxy"
)

// denied explains why address turned a request away.
func (t Target) denied(address *url.URL, answer, remedy string) error {
	t.TokenCommand.expire()
	var advice string
	switch found, _ := t.find(address); {
	case found != "":
		advice = fmt.Sprintf("the token in %s was sent; if that file has changed, restart the agent", t.TokenFolder.Path())
	case len(t.Headers) > 0 && len(t.headersFor(address)) == 0:
		advice = fmt.Sprintf("the headers and any token were withheld, because they go only to the configured origin %s and the agent's card or a redirect led to this one; %s",
			origin(t.URL), remedy)
	case len(t.Headers) > 0:
		advice = fmt.Sprintf("the bridge sent %s; check the entry %q in A2A_AGENTS", strings.Join(slices.Sorted(maps.Keys(t.headersFor(address))), ", "), t.Alias)
	case t.TokenFolder != "" && listen.Loopback(address.Hostname()):
		advice = fmt.Sprintf("no token is configured for this agent; if it needs one, set %s, or use the STATE_DIR of the acpbridge that made it", t.TokenSetting)
	case t.token() == "":
		advice = fmt.Sprintf("no token is configured for this agent; if it needs one, set %s", t.TokenSetting)
	case len(t.headersFor(address)) == 0:
		advice = fmt.Sprintf("the token was withheld, because it goes only to the configured origin %s and the agent's card or a redirect led to this one; %s",
			origin(t.URL), remedy)
	default:
		advice = "the token was sent; check " + t.TokenSetting
	}
	return &faultError{Refused, fmt.Sprintf("%s answered %s: %s", origin(address), answer, advice), errDenied}
}

// redact leaves out the parts of a URL in which a secret can sit.
func redact(u *url.URL) string {
	return (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path}).String()
}

// dialError is a failure to connect.
type dialError struct {
	origin string
	cause  error
}

func (e *dialError) Error() string { return fmt.Sprintf("cannot reach %s (%v)", e.origin, e.cause) }
func (e *dialError) Unwrap() error { return e.cause }

func unreachable(address *url.URL, cause error) error {
	return faultf(Unreachable, "%w; check that the agent is running there", &dialError{origin(address), cause})
}
