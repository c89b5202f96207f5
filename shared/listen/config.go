// Package listen opens a port that is safe by default and guards what comes in.
//
// A listener binds loopback unless told otherwise, and a wider bind needs a
// token. Loopback alone does not keep out a web page in the operator's browser,
// so a [Guard] also checks Host (against DNS rebinding), Origin (against
// cross-site calls) and the content type (against form posts).
//
// One [Config] drives all three steps: [Config.Check] when settings are read,
// [Listen] to bind, and [NewGuard] round the handler.
package listen

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Config describes one listener: where it is and who may call. The zero value is
// a free loopback port with no token.
type Config struct {
	Host string // an address or a name, IPv6 with or without brackets; "" is 127.0.0.1
	Port int    // 0 picks a free one

	CertFile, KeyFile string // PEM files; both or neither. A renewal is served from the next connection on.

	// PublicURL is where a reverse proxy shows this listener. Its host passes the
	// Host check. It never widens the bind.
	PublicURL string
	// AllowedHosts are further values of the Host header to accept, each a name
	// (any port) or name:port. Without any, a wider bind accepts IP addresses
	// and the machine's own name.
	AllowedHosts []string
	// NeedAllowedHosts makes a wider bind without AllowedHosts a fault.
	NeedAllowedHosts bool

	Token   string            // the bearer token of the caller named ""
	Callers map[string]string // caller's name to bearer token
	// Identify, if set, names the caller of a token that is none of those, or refuses it. The token may be empty.
	Identify func(ctx context.Context, token string) (caller string, refusal Refusal)
	// OpenPaths answer GET and HEAD without a token: health checks, the Agent Card.
	OpenPaths []string
	// OwnLogin is for pages whose handler signs people in by itself. A wider bind
	// then needs no token, and a body may be a form.
	OwnLogin bool

	MaxBodyBytes int64 // 0 is 32 MiB; negative is no limit
	// StallTimeout is how long one read of a request's body, or one write of a
	// response, may block. A quiet stream has no deadline. 0 is 30 seconds.
	StallTimeout time.Duration
	// BodyTimeout takes the place of StallTimeout for a request's body. See [TimedBody].
	BodyTimeout time.Duration

	// Refuse writes a refusal in the shape of the protocol behind the guard.
	// The default is {"error": {"code": status, "message": message}}.
	Refuse func(w http.ResponseWriter, r *http.Request, status int, message string)

	Names Names
}

// Names are what the program calls the fields of a [Config] in its own settings
// ("MCP_HOST"), so that a message names the thing to change. A blank name falls
// back to the field's. Leave PublicURL and AllowedHosts blank if the program has
// no such setting, and they are never suggested.
type Names struct {
	Host, Port, CertFile, KeyFile, PublicURL, AllowedHosts, Token, Callers, MaxBodyBytes string
}

func (n Names) orDefaults() Names {
	n.Host, n.Port = cmp.Or(n.Host, "Host"), cmp.Or(n.Port, "Port")
	n.CertFile, n.KeyFile = cmp.Or(n.CertFile, "CertFile"), cmp.Or(n.KeyFile, "KeyFile")
	n.PublicURL, n.AllowedHosts = cmp.Or(n.PublicURL, "PublicURL"), cmp.Or(n.AllowedHosts, "AllowedHosts")
	n.Token, n.Callers = cmp.Or(n.Token, "Token"), cmp.Or(n.Callers, "Callers")
	n.MaxBodyBytes = cmp.Or(n.MaxBodyBytes, "MaxBodyBytes")
	return n
}

// Loopback reports whether host, an address or a name without a port, can only
// mean this machine. It resolves nothing: of all names, only localhost counts.
func Loopback(host string) bool {
	host = bareHost(host)
	addr, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && addr.Unmap().IsLoopback()
}

// Wide reports whether the bind reaches beyond loopback.
func (c Config) Wide() bool {
	return !Loopback(c.host())
}

// LocalURL returns where a program on this machine finds a path. Nobody can
// connect to a wildcard bind, so that is given as loopback.
func (c Config) LocalURL(path string) *url.URL {
	switch addr, _ := netip.ParseAddr(c.host()); addr {
	case netip.IPv4Unspecified():
		return c.url("127.0.0.1", path)
	case netip.IPv6Unspecified():
		return c.url("::1", path)
	}
	return c.url(c.host(), path)
}

func (c Config) url(host, path string) *url.URL {
	u := &url.URL{Scheme: "http", Host: net.JoinHostPort(host, strconv.Itoa(c.Port)), Path: path}
	if c.CertFile != "" {
		u.Scheme = "https"
	}
	return u
}

// Check returns every fault of the Config, joined with [errors.Join]. Each is
// one line that starts with a setting's name and shows no token. It binds nothing.
func (c Config) Check() error {
	names := c.Names.orDefaults()
	hasToken := c.Token != "" || len(c.Callers) > 0 || c.Identify != nil || c.OwnLogin
	var faults []error
	fault := func(format string, args ...any) { faults = append(faults, fmt.Errorf(format, args...)) }

	switch {
	case !validHost(c.host()):
		fault("%s: %q is no host; give an address or a name with no scheme or port, such as 127.0.0.1", names.Host, c.Host)
	case c.Wide():
		if !hasToken {
			fault("%s: %s can be reached from other machines; set %s, or bind 127.0.0.1", names.Host, c.Host, names.Token)
		}
		if c.NeedAllowedHosts && len(c.AllowedHosts) == 0 {
			fault("%s: %s can be reached from other machines; set %s to the host names that clients use, or bind 127.0.0.1",
				names.Host, c.Host, names.AllowedHosts)
		}
	}
	if c.Port < 0 || c.Port > 65535 {
		fault("%s: %d is no port; use 1 to 65535, or 0 for a free one", names.Port, c.Port)
	}
	if c.PublicURL != "" {
		if public := c.public(); public == nil {
			fault("%s: must be an absolute http or https URL, such as https://agent.example.com/", names.PublicURL)
		} else if !Loopback(public.Hostname()) && !hasToken {
			fault("%s: %s can be reached from other machines; set %s", names.PublicURL, public.Hostname(), names.Token)
		}
	}
	for _, allowed := range c.AllowedHosts {
		if host, _ := splitHost(allowed); !validHost(host) {
			fault("%s: %q is no host; give a name or name:port, with no scheme or wildcard", names.AllowedHosts, allowed)
		}
	}
	faults = append(faults, c.checkTokens(names)...)
	if _, err := c.loadTLS(); err != nil {
		faults = append(faults, err)
	}
	return errors.Join(faults...)
}

func (c Config) checkTokens(names Names) []error {
	var faults []error
	if !sendable(c.Token) {
		faults = append(faults, fmt.Errorf("%s: has white space or characters that a header cannot carry; use printable ASCII", names.Token))
	}
	holders := map[string]string{c.Token: names.Token}
	for _, name := range slices.Sorted(maps.Keys(c.Callers)) {
		token := c.Callers[name]
		switch holder, taken := holders[token]; {
		case name == "":
			faults = append(faults, fmt.Errorf("%s: a caller has no name; name it, or move its token to %s", names.Callers, names.Token))
		case token == "" || !sendable(token):
			faults = append(faults, fmt.Errorf("%s: %q needs a token of printable ASCII with no white space", names.Callers, name))
		case taken:
			faults = append(faults, fmt.Errorf("%s: %q has the same token as %s; give each caller its own", names.Callers, name, holder))
		default:
			holders[token] = fmt.Sprintf("%q", name)
		}
	}
	return faults
}

func (c Config) host() string {
	return cmp.Or(bareHost(c.Host), "127.0.0.1")
}

// public is nil when PublicURL is unset or unusable.
func (c Config) public() *url.URL {
	u, err := url.Parse(c.PublicURL)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return nil
	}
	return u
}

// bareHost gives one spelling to the hosts that mean the same.
func bareHost(host string) string {
	if strings.HasPrefix(host, "[") && strings.HasSuffix(host, "]") {
		host = host[1 : len(host)-1]
	}
	return strings.TrimSuffix(strings.ToLower(host), ".")
}

// splitHost reads host or host:port.
func splitHost(hostport string) (host, port string) {
	host, port, err := net.SplitHostPort(hostport)
	if err != nil || strings.Trim(port, "0123456789") != "" {
		return bareHost(hostport), ""
	}
	return bareHost(host), port
}

func validHost(host string) bool {
	_, err := netip.ParseAddr(host)
	return err == nil || host != "" && strings.Trim(host, "abcdefghijklmnopqrstuvwxyz0123456789.-_") == ""
}

func sendable(token string) bool {
	return !strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' })
}
