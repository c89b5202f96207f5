package a2aserver

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/ambassy/ambassy/shared/a2aserver/internal/binding"
	"github.com/ambassy/ambassy/shared/a2aserver/internal/push"
	"github.com/ambassy/ambassy/shared/config"
	"github.com/ambassy/ambassy/shared/listen"
	"github.com/ambassy/ambassy/shared/localtoken"
)

// Settings are an agent's side of the network, to embed in a [config] schema.
// The zero value is a free loopback port with no token, gRPC or push.
type Settings struct {
	Host         config.Host         `envconfig:"HOST" default:"127.0.0.1" desc:"Address that the agent binds. Any but loopback needs a token."`
	Port         config.Port         `envconfig:"PORT" default:"41241" desc:"Port of the agent's JSON-RPC and REST interfaces. mcpbridge and wiretap look for the agent there."`
	PublicURL    config.URL          `envconfig:"PUBLIC_URL" desc:"URL for the Agent Card in place of the bound address, for a reverse proxy. It never widens the bind. Any but loopback needs a token."`
	Token        config.Secret       `envconfig:"A2A_TOKEN" desc:"Bearer token that A2A callers must send, or none. With neither this nor A2A_TOKENS, acpbridge makes one and keeps it in the file a2a-token under STATE_DIR, and revisor asks for none. A bind beyond loopback needs a token that you set."`
	Tokens       Callers             `envconfig:"A2A_TOKENS" secret:"true" desc:"A token for each caller, who then sees only its own tasks: {\"alice\":\"her-token\"}."`
	OIDCIssuer   config.URL          `envconfig:"A2A_OIDC_ISSUER" desc:"URL of an OpenID Connect provider. Its users can call with a JWT as their bearer token, and each sees only its own tasks."`
	OIDCAudience string              `envconfig:"A2A_OIDC_AUDIENCE" desc:"Audience that such a JWT must have: the id under which the provider knows this agent."`
	OIDCRequire  Claims              `envconfig:"A2A_OIDC_REQUIRE" desc:"Claims that such a JWT must have, such as groups=developers. Unset, everybody who can get one may call."`
	OIDCClaim    string              `envconfig:"A2A_OIDC_CLAIM" default:"sub" desc:"Claim of such a JWT that names the caller. Choose one that users cannot change."`
	MaxBodyBytes config.Size         `envconfig:"A2A_MAX_BODY_BYTES" default:"32MiB" desc:"Largest request that the agent takes."`
	MemoryBytes  config.Size         `envconfig:"A2A_MEMORY_BYTES" desc:"Memory that large requests and answers may take together. One that does not fit is told to try again. Unset, it is half of the process's memory (GOMEMLIMIT, the cgroup's limit or the machine's), and 1GiB at most."`
	GRPCPort     config.OptionalPort `envconfig:"GRPC_PORT" desc:"Port of the agent's gRPC interface. Unset, there is none."`
	PushHosts    config.List         `envconfig:"A2A_PUSH_HOSTS" desc:"Hosts, each a name or name:port, that push notifications may go to. Unset, push is off."`
	CertFile     config.Path         `envconfig:"TLS_CERT_FILE" desc:"PEM certificate with which the agent serves TLS. A renewed one is served with no restart."`
	KeyFile      config.Path         `envconfig:"TLS_KEY_FILE" desc:"PEM key of that certificate."`
}

// Check implements [config.Checker].
func (s *Settings) Check() error {
	faults := []error{s.httpListener().Check(), s.checkOIDC()}
	if s.GRPCPort.On && s.GRPCPort.Port != 0 && s.GRPCPort.Port == s.Port {
		faults = append(faults, config.Faultf("GRPC_PORT", "is the same as PORT; give gRPC a port of its own"))
	}
	if _, ok := push.ParseHosts(s.PushHosts); !ok {
		faults = append(faults, config.Faultf("A2A_PUSH_HOSTS",
			"must list hosts with no scheme, path or wildcard, such as hooks.example.com,127.0.0.1:9000"))
	}
	return errors.Join(faults...)
}

// ReadyURL returns where a process on this machine finds /readyz.
func (s *Settings) ReadyURL() string { return s.httpListener().LocalURL("/readyz").String() }

// CountCallers returns how many callers the tokens tell apart. With no token, all are one.
func (s *Settings) CountCallers() int {
	switch {
	case s.OIDCIssuer != "":
		return len(s.Tokens) + signedInCallers
	case localtoken.Given(s.Token) != "" || len(s.Tokens) == 0:
		return len(s.Tokens) + 1
	}
	return len(s.Tokens)
}

// httpListener describes the HTTP listener and its guard.
func (s *Settings) httpListener() listen.Config {
	var identify func(context.Context, string) (string, listen.Refusal)
	if checker := s.newSignIn(func(error) {}); checker != nil {
		identify = checker.Identify
	}
	return listen.Config{
		Identify: identify,
		Host:     string(s.Host), Port: int(s.Port), PublicURL: string(s.PublicURL),
		CertFile: string(s.CertFile), KeyFile: string(s.KeyFile),
		Token: localtoken.Given(s.Token), Callers: s.Tokens, MaxBodyBytes: int64(s.MaxBodyBytes),
		OpenPaths: []string{a2asrv.WellKnownAgentCardPath, "/healthz", "/readyz"},
		Refuse:    binding.Refuse,
		Names: listen.Names{
			Host: "HOST", Port: "PORT", PublicURL: "PUBLIC_URL", CertFile: "TLS_CERT_FILE", KeyFile: "TLS_KEY_FILE",
			Token: "A2A_TOKEN", Callers: "A2A_TOKENS", MaxBodyBytes: "A2A_MAX_BODY_BYTES",
		},
	}
}

// httpListener also has a 401 say where a token that was made is. It names no
// real path, since anybody can read it.
func (o Options) httpListener() listen.Config {
	c := o.Settings.httpListener()
	if o.signIn != nil {
		c.Identify = o.signIn.Identify
	}
	if o.TokenFolder != "" {
		c.Names.Token = "A2A_TOKEN, which it made and keeps in the file a2a-token under its STATE_DIR (by default ~/.local/state/ambassy)"
	}
	return c
}

func (o Options) grpcListener() listen.Config {
	c := o.httpListener()
	c.Port, c.Names.Port = int(o.Settings.GRPCPort.Port), "GRPC_PORT"
	c.OpenPaths, c.Refuse = nil, binding.RefuseGRPC
	return c
}

// Callers maps the name of each caller to its bearer token.
type Callers map[string]string

// Decode implements envconfig.Decoder.
func (c *Callers) Decode(text string) error {
	var callers map[string]string
	// The decoder's own error could quote a token.
	if json.Unmarshal([]byte(text), &callers) != nil || len(callers) == 0 {
		return errors.New(`must be a JSON object with at least one caller, such as {"alice":"her-token"}`)
	}
	*c = callers
	return nil
}

// String returns the names without their tokens.
func (c Callers) String() string { return strings.Join(slices.Sorted(maps.Keys(c)), ",") }

// GoString hides the tokens under %#v too.
func (c Callers) GoString() string { return fmt.Sprintf("a2aserver.Callers(%q)", c.String()) }
