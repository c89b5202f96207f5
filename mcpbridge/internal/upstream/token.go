package upstream

import (
	"fmt"
	"net"
	"net/url"
	"strings"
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

// The ways to have a withheld token sent. A gRPC port serves no card, so it
// cannot be made the agent's URL.
const (
	remedyHTTP = "if you trust it, configure it as the agent's URL, or else correct the card"
	remedyGRPC = "have the agent offer JSON-RPC or REST there, or serve gRPC on that origin through a proxy"
)

// denied explains why address turned a request away.
func (t Target) denied(address *url.URL, answer, remedy string) error {
	var advice string
	switch {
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
