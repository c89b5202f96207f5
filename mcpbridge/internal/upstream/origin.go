package upstream

import (
	"fmt"
	"net"
	"net/url"
	"strings"

	"github.com/ambassy/ambassy/shared/safetext"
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

// mask hides the token where an agent's error quotes it, since errors reach the
// log and the model.
func (t Target) mask(err error) error {
	if t.Token == "" || !strings.Contains(err.Error(), t.Token) {
		return err
	}
	return &maskedError{safetext.NewMasker(t.Token).Mask(err.Error()), err}
}

type maskedError struct {
	text  string
	cause error
}

func (e *maskedError) Error() string { return e.text }
func (e *maskedError) Unwrap() error { return e.cause }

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
	return &faultError{Refused, fmt.Errorf("%s answered %s: %s", origin(address), answer, advice)}
}

func unreachable(address *url.URL, cause error) error {
	return &faultError{Unreachable, fmt.Errorf("cannot reach %s (%w); check that the agent is running there", origin(address), cause)}
}
