package config

import (
	"errors"
	"math"
	"net/netip"
	"net/url"
	"strings"
)

// List is items with commas between them. Blank items are dropped.
type List []string

// Decode implements envconfig.Decoder.
func (l *List) Decode(text string) error {
	*l = nil
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.TrimSpace(item); item != "" {
			*l = append(*l, item)
		}
	}
	return nil
}

func (l List) String() string { return strings.Join(l, ",") }

// Secret is a bearer token. It prints masked; string(s) is the value.
type Secret string

// Decode implements envconfig.Decoder.
func (s *Secret) Decode(text string) error {
	if strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return errors.New("must be printable ASCII with no spaces, to fit an Authorization header")
	}
	*s = Secret(text)
	return nil
}

func (s Secret) String() string {
	if s == "" {
		return ""
	}
	return masked
}

// GoString masks s under %#v too.
func (s Secret) GoString() string { return `"` + s.String() + `"` }

// Host is a host name or an IP address. An IPv6 address may be written in
// brackets, and is kept without them.
type Host string

// Decode implements envconfig.Decoder.
func (h *Host) Decode(text string) error {
	bare := text
	if strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]") {
		bare = text[1 : len(text)-1]
	}
	if _, err := netip.ParseAddr(bare); err != nil && !isHostName(text) {
		return errors.New("must be a host name or an IP address, with no scheme or port")
	}
	*h = Host(bare)
	return nil
}

func isHostName(text string) bool {
	// Digits and dots alone are a mistyped address, or a port in the wrong setting.
	return strings.Trim(text, "0123456789.") != "" &&
		strings.Trim(strings.ToLower(text), "abcdefghijklmnopqrstuvwxyz0123456789.-_") == ""
}

// URL is an absolute http or https URL with no user name or password, so it is
// safe to show. An empty path becomes "/".
type URL string

// Decode implements envconfig.Decoder.
func (u *URL) Decode(text string) error {
	parsed, err := url.Parse(text)
	if err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Hostname() == "" {
		return errors.New("must be an absolute http or https URL, such as http://127.0.0.1:41241/")
	}
	if parsed.User != nil {
		return errors.New("must not hold a user name or password; use a token setting")
	}
	if _, ok := whole(parsed.Port(), 0, math.MaxUint16); !ok && parsed.Port() != "" {
		return errors.New("must have a port of at most 65535")
	}
	if parsed.Path == "" {
		parsed.Path = "/"
	}
	*u = URL(parsed.String())
	return nil
}

// Parsed returns u in parts, or nil if it is unset.
func (u URL) Parsed() *url.URL {
	parsed, err := url.Parse(string(u))
	if err != nil || u == "" {
		return nil
	}
	return parsed
}
