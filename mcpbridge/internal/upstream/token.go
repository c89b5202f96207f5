package upstream

import (
	"cmp"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"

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

// authorization returns the header for a request to address, or "". Cards and
// redirects choose addresses, so each request is judged by itself.
func (t Target) authorization(address *url.URL) string {
	if t.Token == "" || origin(address) != origin(t.URL) {
		return ""
	}
	return "Bearer " + t.Token
}

// authorize returns the request with the token that may go to its address, if there is one.
func (t Target) authorize(request *http.Request) *http.Request {
	value, host := t.authorization(request.URL), request.URL.Host
	if token, address := t.find(request.URL); token != "" {
		value, host = "Bearer "+token, address
	}
	if value != "" {
		request = request.Clone(request.Context())
		request.Header.Set("Authorization", value)
		request.URL.Host = host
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

// secret is the token to mask in what the agent says.
func (t Target) secret() string { return cmp.Or(t.Token, t.TokenFolder.Read()) }

// The ways to have a withheld token sent. A gRPC port serves no card, so it
// cannot be made the agent's URL.
const (
	remedyHTTP = "if you trust it, configure it as the agent's URL, or else correct the card"
	remedyGRPC = "have the agent offer JSON-RPC or REST there, or serve gRPC on that origin through a proxy"
)

// denied explains why address turned a request away.
func (t Target) denied(address *url.URL, answer, remedy string) error {
	var advice string
	switch found, _ := t.find(address); {
	case found != "":
		advice = fmt.Sprintf("the token in %s was sent; if that file has changed, restart the agent", t.TokenFolder.Path())
	case t.TokenFolder != "" && listen.Loopback(address.Hostname()):
		advice = fmt.Sprintf("no token is configured for this agent; if it needs one, set %s, or use the STATE_DIR of the acpbridge that made it", t.TokenSetting)
	case t.Token == "":
		advice = fmt.Sprintf("no token is configured for this agent; if it needs one, set %s", t.TokenSetting)
	case t.authorization(address) == "":
		advice = fmt.Sprintf("the token was withheld, because it goes only to the configured origin %s and the agent's card or a redirect led to this one; %s",
			origin(t.URL), remedy)
	default:
		advice = "the token was sent; check " + t.TokenSetting
	}
	return faultf(Refused, "%s answered %s: %s", origin(address), answer, advice)
}

// redact leaves out the parts of a URL in which a secret can sit.
func redact(u *url.URL) string {
	return (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path}).String()
}

func unreachable(address *url.URL, cause error) error {
	return faultf(Unreachable, "cannot reach %s (%w); check that the agent is running there", origin(address), cause)
}
