package signin

import (
	"crypto/ed25519"
	"encoding/base64"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/coreos/go-oidc/v3/oidc/oidctest"
)

const issuer = "https://id.example.com/team"

type claims = map[string]any

// fakeProvider answers in place of the network.
type fakeProvider struct {
	mu       sync.Mutex
	issuer   string
	keys     map[string]ed25519.PrivateKey
	shown    []string // the ids of the keys that it publishes
	away     bool
	requests int
	reports  []error
}

func (p *fakeProvider) RoundTrip(request *http.Request) (*http.Response, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.requests++; p.away {
		return nil, errors.New("connection refused")
	}
	server := &oidctest.Server{Algorithms: []string{oidc.EdDSA}}
	for _, id := range p.shown {
		server.PublicKeys = append(server.PublicKeys, oidctest.PublicKey{PublicKey: p.keys[id].Public(), KeyID: id, Algorithm: oidc.EdDSA})
	}
	server.SetIssuer(p.issuer)
	recorder := httptest.NewRecorder()
	http.StripPrefix("/team", server).ServeHTTP(recorder, request)
	return recorder.Result(), nil
}

func (p *fakeProvider) change(change func()) {
	synctest.Wait()
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
}

func (p *fakeProvider) sign(key string, changed claims) string {
	all := claims{"iss": p.issuer, "aud": "bridge", "sub": "42", "exp": time.Now().Add(time.Hour).Unix()}
	maps.Copy(all, changed)
	maps.DeleteFunc(all, func(_ string, value any) bool { return value == nil })
	text, _ := json.Marshal(all)
	return oidctest.SignIDToken(p.keys[key], key, oidc.EdDSA, string(text))
}

// simulate gives the test a function that returns a token's caller, or else the status of its refusal.
func simulate(t *testing.T, config Config, test func(t *testing.T, p *fakeProvider, expect func(token, want string))) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		p := &fakeProvider{issuer: issuer, keys: map[string]ed25519.PrivateKey{}, shown: []string{"old"}}
		for _, id := range []string{"old", "new"} {
			_, p.keys[id], _ = ed25519.GenerateKey(nil)
		}
		if config.Issuer == nil {
			config.Issuer, _ = url.Parse(issuer)
		}
		config.Audience, config.Transport = "bridge", p
		config.Report = func(err error) { p.reports = append(p.reports, err) }
		checker := New(config)
		test(t, p, func(token, want string) {
			t.Helper()
			caller, refusal := checker.Identify(t.Context(), token)
			if got := caller + http.StatusText(refusal.Status); got != want {
				t.Errorf("got %q (%s), want %q", got, refusal.Message, want)
			}
		})
	})
}

func TestOnlyAValidTokenForThisAgentNamesACaller(t *testing.T) {
	simulate(t, Config{}, func(t *testing.T, p *fakeProvider, expect func(token, want string)) {
		expect(p.sign("old", nil), "id.example.com/42")
		expect(p.sign("old", claims{"aud": []string{"other", "bridge"}}), "id.example.com/42")
		for _, changed := range []claims{
			{"aud": "other"}, {"aud": nil}, {"iss": "https://id.example.com/other"}, {"sub": nil}, {"sub": ""},
			{"exp": time.Now().Add(-time.Second).Unix()}, {"exp": nil}, {"nbf": time.Now().Add(time.Hour).Unix()},
		} {
			expect(p.sign("old", changed), "Unauthorized")
		}
		mine, theirs := strings.Split(p.sign("old", nil), "."), strings.Split(p.sign("old", claims{"sub": "43"}), ".")
		unsigned := base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"none"}`))
		for _, token := range []string{"", "fixed", "a.b.c", p.sign("new", nil), mine[0] + "." + theirs[1] + "." + mine[2], unsigned + "." + mine[1] + "."} {
			expect(token, "Unauthorized")
		}
	})
}

func TestEachRequiredClaimNeedsOneOfItsValues(t *testing.T) {
	config := Config{Claim: "email", Require: map[string][]string{"groups": {"dev", "ops"}, "hd": {"example.com"}}}
	simulate(t, config, func(t *testing.T, p *fakeProvider, expect func(token, want string)) {
		with := func(claim string, value any) string {
			all := claims{"email": "a@example.com", "email_verified": true, "groups": []string{"all", "ops"}, "hd": "example.com"}
			all[claim] = value
			return p.sign("old", all)
		}
		expect(with("groups", "dev"), "id.example.com/a@example.com")
		expect(with("email_verified", "true"), "id.example.com/a@example.com")
		expect(with("groups", []string{"developers"}), "Forbidden")
		expect(with("hd", nil), "Forbidden")
		expect(with("email_verified", false), "Forbidden")
		expect(with("email_verified", nil), "Forbidden")
		expect(with("email", nil), "Unauthorized")
	})
}

func TestTheIssuerIsTakenAsPeopleCopyIt(t *testing.T) {
	for _, typed := range []string{issuer, issuer + "/", issuer + discoveryPath} {
		for _, own := range []string{issuer, issuer + "/"} {
			address, _ := url.Parse(typed)
			simulate(t, Config{Issuer: address}, func(t *testing.T, p *fakeProvider, expect func(token, want string)) {
				p.issuer = own
				expect(p.sign("old", nil), "id.example.com/42")
			})
		}
	}
}

func TestANewKeyCountsAtOnceAndAWithdrawnOneEnds(t *testing.T) {
	simulate(t, Config{}, func(t *testing.T, p *fakeProvider, expect func(token, want string)) {
		expect(p.sign("old", nil), "id.example.com/42")
		p.change(func() { p.shown = []string{"old", "new"} })
		expect(p.sign("new", nil), "id.example.com/42")
		p.change(func() { p.shown = []string{"new"} })
		time.Sleep(keysLast)
		expect(p.sign("old", nil), "Unauthorized")
		expect(p.sign("new", nil), "id.example.com/42")
	})
}

func TestAnOutageOfTheProviderIsNoWrongToken(t *testing.T) {
	simulate(t, Config{}, func(t *testing.T, p *fakeProvider, expect func(token, want string)) {
		p.away = true
		for range 3 {
			expect(p.sign("old", nil), "Service Unavailable")
			time.Sleep(askEvery)
		}
		p.change(func() { p.away = false })
		expect(p.sign("old", nil), "id.example.com/42")

		p.change(func() { p.away = true })
		time.Sleep(2 * keysLast)
		expect(p.sign("old", nil), "id.example.com/42")
		expect(p.sign("new", nil), "Service Unavailable")
		if len(p.reports) != 2 {
			t.Errorf("two outages were reported as %v", p.reports)
		}
	})
}

func TestStrangersCannotFloodTheProvider(t *testing.T) {
	simulate(t, Config{}, func(t *testing.T, p *fakeProvider, expect func(token, want string)) {
		start, forged := time.Now(), p.sign("new", nil)
		for range 50 {
			expect(forged, "Unauthorized")
		}
		if most := int(time.Since(start)/askEvery) + 5; p.requests > most {
			t.Errorf("the provider got %d requests, want at most %d", p.requests, most)
		}
	})
}

func TestKeysAreNotFetchedInTheClear(t *testing.T) {
	plain, _ := url.Parse("http://id.example.com/team")
	simulate(t, Config{Issuer: plain}, func(t *testing.T, p *fakeProvider, expect func(token, want string)) {
		p.issuer = plain.String()
		expect(p.sign("old", nil), "Service Unavailable")
	})
}
