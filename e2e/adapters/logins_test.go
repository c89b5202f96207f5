//go:build adapters

package adapters

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"io/fs"
	"log"
	"math/big"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/e2e/internal/realagent"
	"github.com/ambassy/ambassy/fakes/model"
)

// Every credential here is a dummy, and every service that takes one is this test's.

func confinedAndNot(t *testing.T, agent string, test func(*testing.T, *setup)) {
	for _, confine := range []string{"require", "off"} {
		t.Run(confine, func(t *testing.T) {
			s := newSetup(t, agent)
			s.env["ACP_CONFINE"] = confine
			test(t, s)
		})
	}
}

// wantBilled runs a turn, and checks what start-up said and what the model was sent.
func (s *setup) wantBilled(env harness.Env, kind, credential string) {
	s.t.Helper()
	client := s.start(env)
	s.bridge.AwaitLog("calls", "adapter.exit", 1) // the start-up probe, which may be renewing the same login
	if status := client.Send("Hello.").Want(a2a.TaskStateCompleted).StatusText(); status != "" {
		s.t.Errorf("the status is %q", status)
	}
	wantAll(s.t, "the narration", s.bridge.Stderr(), "billed: "+kind)
	wantAll(s.t, "the request's headers", fmt.Sprint(s.lastRequest().Header), credential)
	s.bridge.Stop()
}

// logIn runs `acpbridge login` with a line of sh for the agent's login command, which
// for a subscription needs a browser and an account.
func (s *setup) logIn(line string) {
	s.t.Helper()
	s.put("login.sh", "#!/bin/sh\n"+line+"\n")
	if out := s.Run("acpbridge", s.env.With(harness.Env{"ACP_COMMAND": s.at("login.sh")}), "login"); out.Code != 0 {
		s.t.Fatalf("%+v", out)
	}
}

// wantNoCopy checks that the state folder holds no file with a secret.
func (s *setup) wantNoCopy(secret string) {
	s.t.Helper()
	for _, file := range filesHolding(s.t, s.StateDir, secret) {
		s.t.Errorf("%s holds a copy of the login", file)
	}
}

func TestAKeyInTheEnvFileIsUsedAndNotStored(t *testing.T) {
	each(t, all(), func(t *testing.T, s *setup) {
		for name, value := range s.env {
			if value == realagent.Key {
				delete(s.env, name)
				s.put("env", name+"=dummy-key-from-the-file\n")
			}
		}
		s.wantBilled(nil, "an API key", "dummy-key-from-the-file")
		s.wantNoCopy("dummy-key-from-the-file")
		if s.exists("home/.codex/auth.json") {
			t.Error("a login was made in the operator's home")
		}
	})
}

func TestStoredKeys(t *testing.T) {
	each(t, []string{claude, codex, opencode}, func(t *testing.T, s *setup) {
		s.put("home/.claude/settings.json", `{"apiKeyHelper":"echo dummy-stored-key"}`)
		s.put("home/.codex/auth.json", `{"OPENAI_API_KEY":"dummy-stored-key"}`)
		s.put("home/.local/share/opencode/auth.json", `{"anthropic":{"type":"api","key":"dummy-stored-key"}}`)
		s.wantBilled(harness.Env{"ANTHROPIC_API_KEY": "", "OPENAI_API_KEY": ""}, "an API key", "dummy-stored-key")
		s.wantNoCopy("dummy-stored-key")
	})
}

// Each of these has Claude or Codex speak to the gateway in another way.
func TestOtherProvidersKeys(t *testing.T) {
	each(t, both(), func(t *testing.T, s *setup) {
		s.put("home/.codex/config.toml", fmt.Sprintf("model_provider = 'own'\n[model_providers.own]\nname = 'own'\n"+
			"base_url = '%s/own/v1'\nhttp_headers = { api-key = 'dummy-own-key' }\n", s.modelURL))
		s.wantBilled(harness.Env{
			"CLAUDE_CODE_USE_FOUNDRY": "1", "ANTHROPIC_FOUNDRY_BASE_URL": s.modelURL + "/anthropic", "ANTHROPIC_FOUNDRY_API_KEY": "dummy-own-key",
		}, map[string]string{claude: "an API key (ANTHROPIC_FOUNDRY", codex: "the model provider"}[s.agent], "dummy-own-key")
		s.wantNoCopy("dummy-own-key")
	})
}

func TestOpencodeReachesEachAPI(t *testing.T) {
	for provider, c := range map[string]struct{ model, version, variable string }{
		"openai": {"gpt-5", "v1", "OPENAI_API_KEY"}, "google": {"gemini-2.5-flash", "v1beta", "GEMINI_API_KEY"},
	} {
		t.Run(provider, func(t *testing.T) {
			s := newSetup(t, opencode)
			s.wantBilled(harness.Env{c.variable: "dummy-other-key", "OPENCODE_CONFIG_CONTENT": fmt.Sprintf(
				`{"model":"%s/%s","provider":{"%[1]s":{"options":{"baseURL":"%[3]s/%s"}}}}`, provider, c.model, s.modelURL, c.version),
			}, "an API key ("+c.variable, "dummy-other-key")
		})
	}
}

// ~/.aws is hidden, except for the files that this login needs.
func TestClaudeOnBedrock(t *testing.T) {
	confinedAndNot(t, claude, func(t *testing.T, s *setup) {
		s.put("home/.aws/credentials", "[default]\naws_access_key_id = DUMMYACCESSKEYID\naws_secret_access_key = dummy\n")
		s.wantBilled(harness.Env{
			"ANTHROPIC_API_KEY": "", "ANTHROPIC_BASE_URL": "", "CLAUDE_CODE_USE_BEDROCK": "1", "ANTHROPIC_BEDROCK_BASE_URL": s.modelURL,
			"AWS_REGION": "us-east-1", "AWS_EC2_METADATA_DISABLED": "true", "AWS_ENDPOINT_URL": s.modelURL,
		}, "a cloud provider", "DUMMYACCESSKEYID")
	})
}

const expiredClaudeLogin = `{"claudeAiOauth":{"accessToken":"dummy-expired","refreshToken":"dummy-refresh-1","expiresAt":1000,` +
	`"scopes":["user:inference","user:profile"],"subscriptionType":"max"}}`

const renewedClaudeTokens = `{"access_token":"dummy-renewed","refresh_token":"dummy-refresh-2","expires_in":28800,` +
	`"scope":"user:inference user:profile"}`

// serveTLS serves on loopback with a certificate from an authority that it leaves in ca.pem.
func (s *setup) serveTLS(handler http.HandlerFunc) *httptest.Server {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		s.t.Fatal(err)
	}
	from, to := time.Now().Add(-time.Hour), time.Now().Add(time.Hour)
	authority := &x509.Certificate{SerialNumber: big.NewInt(1), NotBefore: from, NotAfter: to, IsCA: true, BasicConstraintsValid: true}
	leaf := &x509.Certificate{SerialNumber: big.NewInt(2), NotBefore: from, NotAfter: to,
		DNSNames: []string{"platform.claude.com"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	authority.Subject.CommonName, leaf.Subject.CommonName = "test authority", "test service"
	sign := func(template *x509.Certificate) []byte {
		der, err := x509.CreateCertificate(rand.Reader, template, authority, key.Public(), key)
		if err != nil {
			s.t.Fatal(err)
		}
		return der
	}
	s.put("ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: sign(authority)})))

	service := httptest.NewUnstartedServer(handler)
	service.TLS = &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{sign(leaf)}, PrivateKey: key}}}
	service.Config.ErrorLog = log.New(io.Discard, "", 0)
	service.StartTLS()
	s.t.Cleanup(func() {
		service.CloseClientConnections()
		service.Close()
	})
	return service
}

// renewOnce is a token service, which like a real one takes a refresh token only once.
func renewOnce(tokens string) http.HandlerFunc {
	var used atomic.Bool
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if used.Swap(true) {
			w.WriteHeader(http.StatusBadRequest)
			fmt.Fprint(w, `{"error":"invalid_grant"}`)
			return
		}
		fmt.Fprint(w, tokens)
	}
}

// claudeTokenService serves the renewal of a login. Claude's address for that cannot be
// changed, so the test stands in as its proxy.
func (s *setup) claudeTokenService(renew http.HandlerFunc) harness.Env {
	service := s.serveTLS(renew)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Host != "platform.claude.com:443" {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		upstream, err := new(net.Dialer).DialContext(r.Context(), "tcp", service.Listener.Addr().String())
		if err != nil {
			return
		}
		defer upstream.Close()
		client, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			return
		}
		defer client.Close()
		fmt.Fprint(client, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(upstream, client) }()
		_, _ = io.Copy(client, upstream)
	}))
	s.t.Cleanup(proxy.Close)
	return harness.Env{"HTTPS_PROXY": proxy.URL, "NO_PROXY": "127.0.0.1", "NODE_EXTRA_CA_CERTS": s.at("ca.pem"), "ANTHROPIC_API_KEY": ""}
}

// A refresh token works once, so the new one has to land in the login that was used.
func TestClaudesSubscriptionIsRenewedInPlace(t *testing.T) {
	confinedAndNot(t, claude, func(t *testing.T, s *setup) {
		s.put("home/.claude/.credentials.json", expiredClaudeLogin)
		s.wantBilled(s.claudeTokenService(renewOnce(renewedClaudeTokens)), "a subscription (the operator's own", "Bearer dummy-renewed")
		wantAll(t, "the operator's login", s.get("home/.claude/.credentials.json"), "dummy-refresh-2")
		s.wantNoCopy("dummy-refresh")
	})
}

func TestClaudeRenewsTheBridgesOwnLogin(t *testing.T) {
	confinedAndNot(t, claude, func(t *testing.T, s *setup) {
		s.put("home/.claude/.credentials.json", "the operator's")
		s.logIn(`mkdir "$CLAUDE_SECURESTORAGE_CONFIG_DIR" && cd "$CLAUDE_SECURESTORAGE_CONFIG_DIR" && echo '` + expiredClaudeLogin + `' > .credentials.json`)
		s.wantBilled(s.claudeTokenService(renewOnce(renewedClaudeTokens)), "a subscription (from `acpbridge login`)", "Bearer dummy-renewed")
		files := filesHolding(t, s.StateDir, "dummy-refresh-2")
		if len(files) != 1 || !strings.HasPrefix(files[0], "logins/") || s.get("home/.claude/.credentials.json") != "the operator's" {
			t.Errorf("the new token is in %v", files)
		}
	})
}

func TestCodexLogsInThroughTheBridge(t *testing.T) {
	s := newSetup(t, codex)
	s.env["OPENAI_API_KEY"] = ""
	login := s.Command("acpbridge", s.env, "login", "--", "--with-api-key")
	login.Stdin = strings.NewReader("dummy-typed-key\n")
	if out, err := login.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	s.wantBilled(nil, "an API key (from `acpbridge login`)", "dummy-typed-key")
	if s.exists("home/.codex") {
		t.Error("the operator's home was written")
	}
}

func dummyJWT(expires time.Time) string {
	claims := fmt.Sprintf(`{"exp":%d,"email":"dummy@example.invalid","https://api.openai.com/auth":`+
		`{"chatgpt_plan_type":"plus","chatgpt_account_id":"dummy-account","chatgpt_user_id":"dummy-user"}}`, expires.Unix())
	return "eyJhbGciOiJub25lIn0." + base64.RawURLEncoding.EncodeToString([]byte(claims)) + ".dummy"
}

func codexLogin(token string) string {
	return fmt.Sprintf(`{"auth_mode":"chatgpt","last_refresh":"2020-01-01T00:00:00Z","tokens":`+
		`{"id_token":%q,"access_token":%[1]q,"refresh_token":"dummy-refresh-1","account_id":"dummy-account"}}`, token)
}

// chatGPT stands in for the services behind a subscription.
func (s *setup) chatGPT(renew http.HandlerFunc) harness.Env {
	service := s.serveTLS(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/token":
			renew(w, r)
		case strings.HasSuffix(r.URL.Path, "/accounts/check"):
			fmt.Fprint(w, `{"accounts":[{"id":"dummy-account","workspace_backend_origin":"NO_CONSTRAINT","account_routing_override":"NO_CONSTRAINT"}]}`)
		default:
			s.model.ServeHTTP(w, r)
		}
	})
	s.put("home/.codex/config.toml", fmt.Sprintf("chatgpt_base_url = '%s/backend-api/'\n[features]\nenable_request_compression = false\n", service.URL))
	return harness.Env{
		"OPENAI_API_KEY": "", "OPENAI_BASE_URL": service.URL + "/backend-api/codex",
		"CODEX_REFRESH_TOKEN_URL_OVERRIDE": service.URL + "/token", "CODEX_CA_CERTIFICATE": s.at("ca.pem"),
	}
}

// Unconfined the operator's login will do. Confined it takes the bridge's own.
func TestCodexsSubscriptionIsRenewedInPlace(t *testing.T) {
	confinedAndNot(t, codex, func(t *testing.T, s *setup) {
		login, renewed := codexLogin(dummyJWT(time.Unix(1000, 0))), dummyJWT(time.Now().Add(24*time.Hour))
		want := "home/.codex/auth.json"
		s.put(want, login)
		if s.env["ACP_CONFINE"] != "off" {
			s.logIn("echo '" + login + "' > \"$CODEX_HOME/auth.json\"")
			want = "s/logins/codex/credentials/auth.json"
		}
		renew := renewOnce(fmt.Sprintf(`{"id_token":%q,"access_token":%[1]q,"refresh_token":"dummy-refresh-2"}`, renewed))
		s.wantBilled(s.chatGPT(renew), "a subscription", renewed)
		if files := filesHolding(t, s.Dir, "dummy-refresh-2"); len(files) != 1 || files[0] != want {
			t.Errorf("the new token is in %v, want only %s", files, want)
		}
	})
}

// Codex cannot save into a file that is shared alone. Were it to renew all the same, the
// operator's refresh token would be spent and the new one lost.
func TestConfinedCodexUsesTheOperatorsSubscriptionAndNeverSpendsIt(t *testing.T) {
	s := newSetup(t, codex)
	env := s.chatGPT(func(http.ResponseWriter, *http.Request) { t.Error("the refresh token was used") })
	valid := dummyJWT(time.Now().Add(24 * time.Hour))
	s.put("home/.codex/auth.json", codexLogin(valid))
	s.wantBilled(env, "a subscription (the operator's own login), which a confined Codex cannot renew", valid)

	// A 401 makes Codex try to renew.
	s.start(env).Send(s.script(model.Fail(http.StatusUnauthorized))).Want(a2a.TaskStateFailed)
	s.bridge.Stop()

	expired := codexLogin(dummyJWT(time.Unix(1000, 0)))
	s.put("home/.codex/auth.json", expired)
	s.start(env).Send("Hello.").Want(a2a.TaskStateFailed, "acpbridge login")
	if s.get("home/.codex/auth.json") != expired {
		t.Error("the operator's login was changed")
	}
}

func filesHolding(t *testing.T, dir, text string) (names []string) {
	t.Helper()
	files := os.DirFS(dir)
	err := fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		data, err := fs.ReadFile(files, name)
		if strings.Contains(string(data), text) {
			names = append(names, name)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return names
}
