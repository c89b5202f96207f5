package signin

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/time/rate"

	"github.com/ambassy/ambassy/shared/listen"
)

const (
	// keysLast is how long a key that the provider has withdrawn may still be trusted.
	keysLast = 5 * time.Minute
	// askEvery paces the requests to the provider. Anybody can cause one, with a token that names an unknown key.
	askEvery   = time.Second
	askTimeout = 10 * time.Second
)

var errNoAnswer = errors.New("no answer from the identity provider")

// provider holds the keys of an identity provider. It is asked only when a
// token arrives, so a server starts and serves its other callers without it.
type provider struct {
	issuer, audience string
	client           *http.Client
	report           func(error)

	mu       sync.Mutex
	verifier *oidc.IDTokenVerifier // nil until the provider has answered once
	fault    error                 // of the last discovery
	due      time.Time             // of the next
	asking   chan struct{}         // closes when the one under way ends
}

func (p *provider) verify(ctx context.Context, token string) (*oidc.IDToken, error) {
	verifier, err := p.current(ctx)
	if err != nil {
		return nil, err
	}
	verified, err := verifier.Verify(ctx, token)
	if err != nil && strings.Contains(err.Error(), "fetching keys") { // the library keeps only the text of that error
		return nil, errNoAnswer
	}
	return verified, err
}

// current returns the verifier. While the provider is away, the last one goes on with the keys that it has.
func (p *provider) current(ctx context.Context) (*oidc.IDTokenVerifier, error) {
	p.mu.Lock()
	if p.asking == nil && !time.Now().Before(p.due) {
		p.asking = make(chan struct{})
		go p.renew()
	}
	asking, usable := p.asking, p.verifier != nil && p.fault != nil
	p.mu.Unlock()
	if asking != nil && !usable { // nobody waits twice for a provider that is away
		select {
		case <-asking:
		case <-ctx.Done():
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.verifier == nil {
		return nil, errNoAnswer
	}
	return p.verifier, nil
}

// renew replaces the verifier, since the library's never forgets a key.
func (p *provider) renew() {
	found, err := p.discover()
	p.mu.Lock()
	defer p.mu.Unlock()
	if err == nil {
		p.verifier, p.due = found.Verifier(&oidc.Config{ClientID: p.audience}), time.Now().Add(keysLast)
	} else if p.due = time.Now().Add(askEvery); p.fault == nil {
		p.report(fmt.Errorf("cannot read the identity provider of A2A_OIDC_ISSUER: %w", err))
	}
	close(p.asking)
	p.fault, p.asking = err, nil
}

func (p *provider) discover() (*oidc.Provider, error) {
	ctx := oidc.ClientContext(context.Background(), p.client)
	found, err := oidc.NewProvider(ctx, p.issuer)
	// Providers differ on the final slash, and an operator cannot be expected to know.
	if other, ok := errors.AsType[*oidc.IssuerMismatchError](err); ok && other.Discovered == p.issuer+"/" {
		return oidc.NewProvider(ctx, other.Discovered)
	}
	return found, err
}

// pacedTransport also keeps keys from arriving in the clear, which a redirect or the provider's document could ask for.
type pacedTransport struct {
	pace *rate.Limiter
	next http.RoundTripper
}

func (t pacedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if !Protected(request.URL) {
		return nil, errors.New("it is not https")
	}
	if err := t.pace.Wait(request.Context()); err != nil {
		return nil, err
	}
	return t.next.RoundTrip(request)
}

// Protected reports whether nobody on the way can change what an address serves.
func Protected(address *url.URL) bool {
	return address.Scheme == "https" || listen.Loopback(address.Hostname())
}
