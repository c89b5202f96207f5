package harness

import (
	"crypto/ed25519"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/coreos/go-oidc/v3/oidc/oidctest"
)

// IdentityProvider is an OpenID Connect provider on loopback.
type IdentityProvider struct {
	*httptest.Server
	key      ed25519.PrivateKey
	Failures atomic.Int32 // requests that it has yet to fail
}

// NewIdentityProvider serves until the test ends.
func NewIdentityProvider(t *testing.T) *IdentityProvider {
	public, private, err := ed25519.GenerateKey(nil)
	Check(t, err)
	documents := &oidctest.Server{Algorithms: []string{oidc.EdDSA}, PublicKeys: []oidctest.PublicKey{{PublicKey: public, KeyID: "k", Algorithm: oidc.EdDSA}}}
	p := &IdentityProvider{key: private}
	p.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if p.Failures.Add(-1) >= 0 {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		documents.ServeHTTP(w, r)
	}))
	t.Cleanup(p.Close)
	documents.SetIssuer(p.URL)
	return p
}

// Env lets in its groups dev and ops.
func (p *IdentityProvider) Env() Env {
	return Env{"A2A_OIDC_ISSUER": p.URL, "A2A_OIDC_AUDIENCE": "bridge", "A2A_OIDC_REQUIRE": "groups = dev, groups=ops,"}
}

// Token signs a JWT for a member of a group.
func (p *IdentityProvider) Token(subject, group string, lasts time.Duration) string {
	return oidctest.SignIDToken(p.key, "k", oidc.EdDSA,
		fmt.Sprintf(`{"iss":%q,"aud":"bridge","sub":%q,"groups":[%q],"exp":%d}`, p.URL, subject, group, time.Now().Add(lasts).Unix()))
}
