// Package egress is a sandbox's only way out. One listener serves a gateway, which passes model
// requests on with the real key and counts what they cost, and a proxy for the allowed hosts.
// The gateway also leads to the operator's MCP servers.
package egress

import (
	"context"
	"crypto/rand"
	"net/http"
	"net/url"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
)

// API says which paths of a route pass, and how its requests and replies are read.
type API string

// The APIs that the gateway knows. OpenAI is both responses and chat completions.
const (
	Anthropic API = "anthropic"
	OpenAI    API = "openai"
	Gemini    API = "gemini"
)

// A Route leads to one provider. A request for http://<address>/<Name>/<path> goes to <Upstream>/<path>.
// The version, such as /v1, may be in either of the two.
type Route struct {
	Name     string
	API      API
	Upstream *url.URL
	// Credential returns the headers that replace every credential that the request had.
	Credential func(context.Context) (http.Header, error)
}

// Config is what one sandbox may reach.
type Config struct {
	Routes []Route
	MCP    []MCPRoute
	// Placeholder is the only credential that the gateway takes.
	Placeholder string
	// Proxy says whether to be a proxy too.
	Proxy bool
	Allow Hosts
	// Quiet is the adapter's own chatter, which is refused without a word to the watcher.
	Quiet Hosts
	// IsConsole, unless it is nil, knows the operator's console by its name or address. Nothing allows that.
	IsConsole func(host string, port int) bool
	// Environ is the operator's environment, for its proxy variables and CA files.
	Environ map[string]string
	// Watcher may be nil. Then only Allow passes, and nothing is counted.
	Watcher Watcher
}

// A Watcher hears of what a sandbox sends. Its methods are called concurrently.
type Watcher interface {
	// AllowHost is asked about a host:port that Allow lacks, and may wait for the operator.
	// Refused is not called for a host that it turns down.
	AllowHost(ctx context.Context, hostPort string) bool
	// Refused tells of what nobody was asked about: a host:port that has a special address,
	// or a request that the gateway does not pass.
	Refused(what, reason string)
	// BeginRequest comes before each model request. An error is answered with 403, and nothing is sent.
	// Otherwise end is called once, before the last byte of the reply is passed on, even if the reply was cut.
	// Its failure is the provider's HTTP status, "unreachable", "cut" or "provider_error", or "" for none.
	BeginRequest(Request) (end func(used Usage, failure string), err error)
}

// Request is a model request that is about to be sent. Priced says that the price table knows the model.
type Request struct {
	API         API
	Host, Model string
	Priced      bool
}

// Usage is what one model request took. InputTokens leaves out the cached tokens and OutputTokens
// leaves out ThoughtTokens, so that TotalTokens is the sum of the five.
type Usage struct {
	Model string
	domain.Budget
	// Priced says that the price table knows the model, and CostUSD is set.
	Priced bool
}

// NewPlaceholder returns what one sandbox has in place of a key.
func NewPlaceholder() string { return "ambassy-placeholder-" + rand.Text() }

type noWatcher struct{}

func (noWatcher) AllowHost(context.Context, string) bool { return false }
func (noWatcher) Refused(string, string)                 {}
func (noWatcher) BeginRequest(Request) (func(Usage, string), error) {
	return func(Usage, string) {}, nil
}
