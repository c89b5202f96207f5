package token_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient/agentcard"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/acpagent"
)

func TestEachUserOfTheIdentityProviderIsACaller(t *testing.T) {
	f, provider := harness.New(t), harness.NewIdentityProvider(t)
	bridge, _ := f.ACPBridge(acpagent.Script{}, provider.Env(), harness.Env{"A2A_TOKENS": `{"one":"a-fixed-token"}`})

	card, err := agentcard.DefaultResolver.Resolve(harness.Context(t), bridge.URL)
	harness.Check(t, err)
	scheme, _ := card.SecuritySchemes["oidc"].(a2a.OpenIDConnectSecurityScheme)
	if scheme.OpenIDConnectURL != provider.URL+"/.well-known/openid-configuration" || len(card.SecurityRequirements) != 2 {
		t.Errorf("the card declares %+v, and requires %+v", card.SecuritySchemes, card.SecurityRequirements)
	}

	harness.DialA2A(t, bridge.URL, provider.Token("one", "dev", time.Hour)).Send("hello").Want(a2a.TaskStateCompleted)
	for name, c := range map[string]struct {
		token string
		sees  int
	}{
		"the same user's next token":   {provider.Token("one", "ops", 2*time.Hour), 1},
		"another user":                 {provider.Token("two", "dev", time.Hour), 0},
		"a fixed caller of that name":  {"a-fixed-token", 0},
		"a user outside of the groups": {provider.Token("one", "guests", time.Hour), -1},
		"an expired token":             {provider.Token("one", "dev", -time.Hour), -1},
		"no token":                     {"", -1},
	} {
		if got := list(t, bridge.URL, c.token); got != c.sees {
			t.Errorf("%s sees %d tasks, want %d", name, got, c.sees)
		}
	}
	for token, want := range map[string]int{"a-fixed-token": http.StatusOK, provider.Token("two", "dev", time.Hour): http.StatusForbidden} {
		response, err := harness.HTTPClient(token).Get(bridge.At("/metrics"))
		harness.Check(t, err)
		if harness.Check(t, response.Body.Close()); response.StatusCode != want {
			t.Errorf("/metrics answers %d, want %d", response.StatusCode, want)
		}
	}
	if got, want := bridge.AwaitLog("calls", "task.start", 1)[0].Text("caller"), provider.Listener.Addr().String()+"/one"; got != want {
		t.Errorf("the log names the caller %q, want %q", got, want)
	}
}

func TestMCPBridgeRunsTheTokenCommandWhenItNeedsAToken(t *testing.T) {
	f, provider := harness.New(t), harness.NewIdentityProvider(t)
	agent := f.Revisor(provider.Env())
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
	provider.Failures.Store(1) // mcpbridge waits that out
	ask(provider.Token("one", "guests", time.Hour), "A2A_OIDC_REQUIRE")
	ask(provider.Token("one", "dev", 25*time.Second), completed)        // the refused one is not kept
	ask(provider.Token("one", "guests", time.Hour), "A2A_OIDC_REQUIRE") // nor one that is about to end
	ask(provider.Token("one", "dev", time.Hour), completed)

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
