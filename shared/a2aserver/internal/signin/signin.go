// Package signin names a caller by the JWT that an OpenID Connect provider has given it.
package signin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/time/rate"

	"github.com/ambassy/ambassy/shared/listen"
)

// Config says whose tokens count.
type Config struct {
	Issuer   *url.URL
	Audience string
	// Claim names the caller. It is sub if empty.
	Claim string
	// Require has, for each claim, the values of which a token must have one.
	Require map[string][]string
	// Report hears that the provider cannot be read, once for each outage.
	Report    func(error)
	Transport http.RoundTripper
}

// A Checker is safe for concurrent use.
type Checker struct {
	config   Config
	provider *provider
}

// New makes no request.
func New(config Config) *Checker {
	config.Claim = cmp.Or(config.Claim, "sub")
	transport := pacedTransport{rate.NewLimiter(rate.Every(askEvery), 5), config.Transport}
	return &Checker{config, &provider{
		issuer: bare(config.Issuer), audience: config.Audience, report: config.Report,
		client: &http.Client{Transport: transport, Timeout: askTimeout},
	}}
}

const discoveryPath = "/.well-known/openid-configuration"

// DiscoveryURL returns where a client learns how to sign in.
func DiscoveryURL(issuer *url.URL) string { return bare(issuer) + discoveryPath }

// bare also takes the discovery URL, which is what many providers show.
func bare(issuer *url.URL) string {
	return strings.TrimSuffix(strings.TrimRight(issuer.String(), "/"), discoveryPath)
}

// NamePrefix begins the name of each of a provider's users, so that nobody inherits
// the tasks of a caller with a fixed token, or of one from an earlier provider.
func NamePrefix(issuer *url.URL) string { return strings.ToLower(issuer.Host) + "/" }

// Identify is a [listen.Config.Identify].
func (c *Checker) Identify(ctx context.Context, token string) (caller string, refusal listen.Refusal) {
	refuse := func(status int, format string, args ...any) (string, listen.Refusal) {
		return "", listen.Refusal{Status: status, Message: fmt.Sprintf(format, args...)}
	}
	if strings.Count(token, ".") != 2 {
		return refuse(http.StatusUnauthorized, `the bearer token is missing or wrong; send "Authorization: Bearer <token>" with a JWT of %s`, c.provider.issuer)
	}
	var claims map[string]any
	verified, err := c.provider.verify(ctx, token)
	if err == nil {
		err = verified.Claims(&claims)
	}
	if errors.Is(err, errNoAnswer) {
		return refuse(http.StatusServiceUnavailable, "the token cannot be checked now, because the identity provider does not answer; try again")
	} else if err != nil {
		return refuse(http.StatusUnauthorized, "the bearer token is not accepted: %.300s", strings.TrimPrefix(err.Error(), "oidc: "))
	}

	name, _ := claims[c.config.Claim].(string)
	if name == "" {
		return refuse(http.StatusUnauthorized, "the bearer token lacks the claim %s, which names the caller", c.config.Claim)
	}
	if c.config.Claim == "email" && !holds(claims["email_verified"], []string{"true"}) {
		return refuse(http.StatusForbidden, "the identity provider does not say that it has verified this e-mail address")
	}
	for claim, values := range c.config.Require {
		if !holds(claims[claim], values) {
			return refuse(http.StatusForbidden, "the claim %s of the bearer token has no value that A2A_OIDC_REQUIRE allows", claim)
		}
	}
	return NamePrefix(c.config.Issuer) + name, listen.Refusal{}
}

// holds reports whether a claim is one of the values or, for a list, has one.
func holds(claim any, values []string) bool {
	switch claim := claim.(type) {
	case []any:
		return slices.ContainsFunc(claim, func(item any) bool { return holds(item, values) })
	case string, bool:
		return slices.Contains(values, fmt.Sprint(claim))
	}
	return false
}
