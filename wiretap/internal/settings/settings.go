// Package settings is wiretap's schema.
package settings

import (
	"cmp"
	"errors"
	"net"
	"net/url"
	"strconv"
	"time"

	"github.com/ambassy/ambassy/shared/config"
	"github.com/ambassy/ambassy/shared/listen"
	"github.com/ambassy/ambassy/shared/localtoken"
)

const (
	maxCaptureBytes = 16 << 20
	// stallTimeout is far longer than an agent's. A slow reader is for the agent
	// to deal with, as it would without a tap; this only frees a dead connection.
	stallTimeout = 10 * time.Minute
)

// Config is every setting that wiretap reads.
type Config struct {
	config.Common

	Host         config.Host   `envconfig:"TAP_HOST" default:"127.0.0.1" desc:"Address that wiretap binds; one beyond loopback needs A2A_TOKEN."`
	Port         config.Port   `envconfig:"TAP_PORT" default:"41242" desc:"Port of the proxy and its live page; 0 picks a free one."`
	TargetHost   config.Host   `envconfig:"TARGET_HOST" default:"127.0.0.1" desc:"Host of the agent to tap, unless TARGET_URL is set."`
	TargetPort   config.Port   `envconfig:"PORT" default:"41241" desc:"Port of the agent to tap, unless TARGET_URL is set."`
	TargetURL    config.URL    `envconfig:"TARGET_URL" derived:"http://$TARGET_HOST:$PORT/" desc:"Base URL of the agent to tap. Unset, it is the one at TARGET_HOST and PORT."`
	CaptureBytes config.Size   `envconfig:"TAP_CAPTURE_BYTES" default:"65536" desc:"Most that is shown and logged of one body or frame, up to 16MiB. All of it is passed on."`
	Token        config.Secret `envconfig:"A2A_TOKEN" desc:"Bearer token that wiretap demands of calls when it is bound beyond loopback. It never adds a token to a call."`
}

// Check derives the target, and holds the rules that span settings.
func (c *Config) Check() error {
	faults := []error{c.Listener().Check()}
	if c.CaptureBytes > maxCaptureBytes {
		faults = append(faults, config.Faultf("TAP_CAPTURE_BYTES", "must be at most 16MiB"))
	}
	if c.TargetURL == "" {
		c.TargetURL = config.URL(listen.Config{Host: string(c.TargetHost), Port: int(c.TargetPort)}.LocalURL("/").String())
	}
	switch target := c.TargetURL.Parsed(); {
	case target == nil:
	case target.Port() == "0":
		faults = append(faults, config.Faultf("TARGET_URL", "has port 0, where no agent can be; set it, or PORT, to where the agent listens"))
	case target.RawQuery != "" || target.Fragment != "":
		faults = append(faults, config.Faultf("TARGET_URL", "must be a base URL, with no query or fragment"))
	case c.isSelf(target):
		faults = append(faults, config.Faultf("TARGET_URL", "(%s) is wiretap's own address; point it at the agent, or change TAP_PORT", target))
	}
	return errors.Join(faults...)
}

// isSelf catches the usual ways to a loop, without resolving any name.
func (c *Config) isSelf(target *url.URL) bool {
	if target.Scheme != "http" || cmp.Or(target.Port(), "80") != strconv.Itoa(int(c.Port)) {
		return false
	}
	plain := func(host string) string {
		if host == "localhost" {
			return "127.0.0.1"
		}
		return host
	}
	wildcard := net.ParseIP(string(c.Host)).IsUnspecified()
	return plain(target.Hostname()) == plain(string(c.Host)) || wildcard && listen.Loopback(target.Hostname())
}

// Listener describes wiretap's listener. On loopback it asks for no token: the
// agent does, and so each of the agent's callers can use its own.
func (c *Config) Listener() listen.Config {
	listener := listen.Config{
		Host: string(c.Host), Port: int(c.Port),
		MaxBodyBytes: -1, // nothing is held, and the agent has its own limit
		StallTimeout: stallTimeout,
		BodyTimeout:  30 * time.Second, // as the agents have it
		Names:        listen.Names{Host: "TAP_HOST", Port: "TAP_PORT", Token: "A2A_TOKEN"},
	}
	if listener.Wide() {
		listener.Token = localtoken.Given(c.Token)
	}
	return listener
}
