package a2aserver

import (
	"errors"
	"net/http"
	"strings"

	"github.com/ambassy/ambassy/shared/a2aserver/internal/binding"
	"github.com/ambassy/ambassy/shared/a2aserver/internal/signin"
	"github.com/ambassy/ambassy/shared/config"
	"github.com/ambassy/ambassy/shared/listen"
	"github.com/ambassy/ambassy/shared/localtoken"
)

// signedInCallers stands for the unknown number of a provider's users, where limits are shared out.
const signedInCallers = 16

// Claims has, for each claim of a JWT, the values that are allowed.
type Claims map[string][]string

// Decode implements envconfig.Decoder.
func (c *Claims) Decode(text string) error {
	*c = Claims{}
	for item := range strings.SplitSeq(strings.TrimRight(text, ", "), ",") {
		claim, value, _ := strings.Cut(item, "=")
		if claim, value = strings.TrimSpace(claim), strings.TrimSpace(value); claim == "" || value == "" {
			return errors.New("must be claim=value pairs, separated by commas, such as groups=developers,groups=admins")
		}
		(*c)[claim] = append((*c)[claim], value)
	}
	return nil
}

func (s *Settings) checkOIDC() error {
	switch {
	case s.OIDCIssuer == "" && (s.OIDCAudience != "" || len(s.OIDCRequire) > 0):
		return config.Faultf("A2A_OIDC_ISSUER", "is needed beside the other A2A_OIDC settings: it names the identity provider")
	case s.OIDCIssuer == "":
		return nil
	case !signin.Protected(s.OIDCIssuer.Parsed()):
		return config.Faultf("A2A_OIDC_ISSUER", "must be https, or anybody on the way could sign tokens")
	case s.OIDCAudience == "":
		return config.Faultf("A2A_OIDC_AUDIENCE", "is needed with A2A_OIDC_ISSUER, or a token for any other service would open this one")
	case s.Token != "" && localtoken.Given(s.Token) == "":
		return config.Faultf("A2A_TOKEN", "cannot be none with A2A_OIDC_ISSUER, which asks every caller for a token; unset one of them")
	}
	return nil
}

// SignsIn reports whether a caller's name is that of a user of the identity provider.
func (s *Settings) SignsIn(caller string) bool {
	_, fixed := s.Tokens[caller]
	issuer := s.OIDCIssuer.Parsed()
	return issuer != nil && !fixed && strings.HasPrefix(caller, signin.NamePrefix(issuer))
}

// forFixedTokens turns the provider's users away: the operator has not chosen them one by one.
func (s *Settings) forFixedTokens(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if s.SignsIn(listen.Caller(r.Context())) {
			binding.Refuse(w, r, http.StatusForbidden, "this needs A2A_TOKEN or a token of A2A_TOKENS, not one of the identity provider")
			return
		}
		next.ServeHTTP(w, r)
	})
}

// newSignIn returns nil if there is no identity provider.
func (s *Settings) newSignIn(report func(error)) *signin.Checker {
	issuer := s.OIDCIssuer.Parsed()
	if issuer == nil {
		return nil
	}
	return signin.New(signin.Config{
		Issuer: issuer, Audience: s.OIDCAudience, Claim: s.OIDCClaim, Require: s.OIDCRequire,
		Report: report, Transport: http.DefaultTransport,
	})
}
