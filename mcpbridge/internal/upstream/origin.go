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

// denied explains why address turned a request away.
func (t Target) denied(address *url.URL, answer string) error {
	var advice string
	switch {
	case t.Token == "":
		advice = fmt.Sprintf("no token is configured for this agent; if it needs one, set %s", t.TokenSetting)
	case t.authorization(address) == "":
		advice = fmt.Sprintf("the token was withheld, because it goes only to the configured origin %s and the agent's card or a redirect led to this one; "+
			"if you trust it, configure it as the agent's URL, or else correct the card", origin(t.URL))
	default:
		advice = "the token was sent; check " + t.TokenSetting
	}
	return &faultError{Refused, fmt.Errorf("%s answered %s: %s", origin(address), answer, advice)}
}

func unreachable(address *url.URL, cause error) error {
	return &faultError{Unreachable, fmt.Errorf("cannot reach %s (%w); check that the agent is running there", origin(address), cause)}
}
