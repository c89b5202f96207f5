package token_test

import (
	"crypto/ed25519"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient/agentcard"
	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/coreos/go-oidc/v3/oidc/oidctest"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/acpagent"
)

type identityProvider struct {
	*httptest.Server
	key      ed25519.PrivateKey
	failures atomic.Int32 // requests that it has yet to fail
}

func newIdentityProvider(t *testing.T) *identityProvider {
	public, private, err := ed25519.GenerateKey(nil)
	harness.Check(t, err)
	documents := &oidctest.Server{Algorithms: []string{oidc.EdDSA}, PublicKeys: []oidctest.PublicKey{{PublicKey: public, KeyID: "k", Algorithm: oidc.EdDSA}}}
	p := &identityProvider{key: private}
	p.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if p.failures.Add(-1) >= 0 {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		documents.ServeHTTP(w, r)
	}))
	t.Cleanup(p.Close)
	documents.SetIssuer(p.URL)
	return p
}

func (p *identityProvider) env() harness.Env {
	return harness.Env{"A2A_OIDC_ISSUER": p.URL, "A2A_OIDC_AUDIENCE": "bridge", "A2A_OIDC_REQUIRE": "groups = dev, groups=ops,"}
}

func (p *identityProvider) token(subject, group string, lasts time.Duration) string {
	return oidctest.SignIDToken(p.key, "k", oidc.EdDSA,
		fmt.Sprintf(`{"iss":%q,"aud":"bridge","sub":%q,"groups":[%q],"exp":%d}`, p.URL, subject, group, time.Now().Add(lasts).Unix()))
}

func TestEachUserOfTheIdentityProviderIsACaller(t *testing.T) {
	f, provider := harness.New(t), newIdentityProvider(t)
	bridge, _ := f.ACPBridge(acpagent.Script{}, provider.env(), harness.Env{"A2A_TOKENS": `{"one":"a-fixed-token"}`})

	card, err := agentcard.DefaultResolver.Resolve(harness.Context(t), bridge.URL)
	harness.Check(t, err)
	scheme, _ := card.SecuritySchemes["oidc"].(a2a.OpenIDConnectSecurityScheme)
	if scheme.OpenIDConnectURL != provider.URL+"/.well-known/openid-configuration" || len(card.SecurityRequirements) != 2 {
		t.Errorf("the card declares %+v, and requires %+v", card.SecuritySchemes, card.SecurityRequirements)
	}

	harness.DialA2A(t, bridge.URL, provider.token("one", "dev", time.Hour)).Send("hello").Want(a2a.TaskStateCompleted)
	for name, c := range map[string]struct {
		token string
		sees  int
	}{
		"the same user's next token":   {provider.token("one", "ops", 2*time.Hour), 1},
		"another user":                 {provider.token("two", "dev", time.Hour), 0},
		"a fixed caller of that name":  {"a-fixed-token", 0},
		"a user outside of the groups": {provider.token("one", "guests", time.Hour), -1},
		"an expired token":             {provider.token("one", "dev", -time.Hour), -1},
		"no token":                     {"", -1},
	} {
		if got := list(t, bridge.URL, c.token); got != c.sees {
			t.Errorf("%s sees %d tasks, want %d", name, got, c.sees)
		}
	}
	if got, want := bridge.AwaitLog("calls", "task.start", 1)[0].Text("caller"), provider.Listener.Addr().String()+"/one"; got != want {
		t.Errorf("the log names the caller %q, want %q", got, want)
	}
}

func TestMCPBridgeRunsTheTokenCommandWhenItNeedsAToken(t *testing.T) {
	f, provider := harness.New(t), newIdentityProvider(t)
	agent := f.Revisor(provider.env())
	file, runs := filepath.Join(t.TempDir(), "token"), filepath.Join(t.TempDir(), "runs")
	front := f.MCPBridge(agent.URL, harness.Env{"A2A_TOKEN_COMMAND": fmt.Sprintf("printf x >>%q; cat %q", runs, file)})
	client := front.MCP()
	ask := func(printed, want string) {
		t.Helper()
		if printed != "" {
			harness.Check(t, os.WriteFile(file, []byte(printed+"\r\n"), 0o600))
		}
		if result := client.Call("a2a_ask", harness.Args{"text": "one two"}); !strings.Contains(result.State+result.Text, want) {
			t.Errorf("got %s %q, want %q", result.State, result.Text, want)
		}
	}
	const completed = string(a2a.TaskStateCompleted)

	ask("", "A2A_TOKEN_COMMAND gave no token, so nothing was sent: cat: ")
	ask("Please log in first", "it must print the token and nothing else")
	provider.failures.Store(1) // mcpbridge waits that out
	ask(provider.token("one", "guests", time.Hour), "A2A_OIDC_REQUIRE")
	ask(provider.token("one", "dev", 25*time.Second), completed)        // the refused one is not kept
	ask(provider.token("one", "guests", time.Hour), "A2A_OIDC_REQUIRE") // nor one that is about to end
	ask(provider.token("one", "dev", time.Hour), completed)

	harness.Check(t, os.Remove(runs))
	ask("", completed)
	if _, err := os.Stat(runs); err == nil {
		t.Error("the command ran again though its token was good")
	}
}

func TestAnIdentityProviderThatWouldGuardNothingIsRefused(t *testing.T) {
	f := harness.New(t)
	good := harness.Env{"A2A_OIDC_ISSUER": "https://id.example.com", "A2A_OIDC_AUDIENCE": "bridge"}
	if out := f.Run("revisor", good.With(harness.Env{"HOST": "0.0.0.0"}), "config"); out.Code != 0 {
		t.Errorf("a provider does not count as a token: %+v", out)
	}
	for _, bad := range [][2]string{
		{"A2A_OIDC_ISSUER", "http://id.example.com"}, {"A2A_OIDC_ISSUER", ""}, {"A2A_OIDC_AUDIENCE", ""}, {"A2A_OIDC_REQUIRE", "groups=a,b"}, {"A2A_TOKEN", "none"},
	} {
		if out := f.Run("revisor", good.With(harness.Env{bad[0]: bad[1]}), "config"); out.Code != 2 || !strings.Contains(out.Stderr, "revisor: "+bad[0]+" ") {
			t.Errorf("%s=%s: %+v", bad[0], bad[1], out)
		}
	}
}
