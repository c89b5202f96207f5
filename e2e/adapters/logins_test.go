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
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/e2e/internal/realagent"
)

// Every credential here is a dummy, and every service that takes one is this test's.

func confinedAndNot(t *testing.T, agent string, test func(*testing.T, *lab)) {
	for _, confine := range []string{"require", "off"} {
		t.Run(confine, func(t *testing.T) {
			l := newLab(t, agent)
			l.env["ACP_CONFINE"] = confine
			test(t, l)
		})
	}
}

// wantBilled runs a turn, and checks what start-up said and what the model was sent.
func (l *lab) wantBilled(env harness.Env, kind, credential string) {
	l.t.Helper()
	l.start(env).Send("Hello.").Want(a2a.TaskStateCompleted)
	wantAll(l.t, "the narration", l.bridge.Stderr(), "billed: "+kind)
	wantAll(l.t, "the request's headers", fmt.Sprint(l.lastRequest().Header), credential)
	l.bridge.Stop()
}

// wantNoCopy checks that the state folder holds no file with a secret.
func (l *lab) wantNoCopy(secret string) {
	l.t.Helper()
	for _, file := range filesHolding(l.t, l.StateDir, secret) {
		l.t.Errorf("%s holds a copy of the login", file)
	}
}

func TestAKeyInTheEnvFileIsUsedAndNotStored(t *testing.T) {
	each(t, all(), func(t *testing.T, l *lab) {
		for name, value := range l.env {
			if value == realagent.Key {
				delete(l.env, name)
				l.put("env", name+"=dummy-key-from-the-file\n")
			}
		}
		l.wantBilled(nil, "an API key", "dummy-key-from-the-file")
		l.wantNoCopy("dummy-key-from-the-file")
		if l.exists("home/.codex/auth.json") {
			t.Error("a login was made in the operator's home")
		}
	})
}

func TestStoredKeys(t *testing.T) {
	each(t, []string{claude, codex, opencode}, func(t *testing.T, l *lab) {
		l.put("home/.claude/settings.json", `{"apiKeyHelper":"echo dummy-stored-key"}`)
		l.put("home/.codex/auth.json", `{"OPENAI_API_KEY":"dummy-stored-key"}`)
		l.put("home/.local/share/opencode/auth.json", `{"anthropic":{"type":"api","key":"dummy-stored-key"}}`)
		l.wantBilled(harness.Env{"ANTHROPIC_API_KEY": "", "OPENAI_API_KEY": ""}, "an API key", "dummy-stored-key")
	})
}

// ~/.aws is hidden, except for the files that this login needs.
func TestClaudeOnBedrock(t *testing.T) {
	confinedAndNot(t, claude, func(t *testing.T, l *lab) {
		l.put("home/.aws/credentials", "[default]\naws_access_key_id = DUMMYACCESSKEYID\naws_secret_access_key = dummy\n")
		l.wantBilled(harness.Env{
			"ANTHROPIC_API_KEY": "", "ANTHROPIC_BASE_URL": "", "CLAUDE_CODE_USE_BEDROCK": "1", "ANTHROPIC_BEDROCK_BASE_URL": l.modelURL,
			"AWS_REGION": "us-east-1", "AWS_EC2_METADATA_DISABLED": "true", "AWS_ENDPOINT_URL": l.modelURL,
		}, "a cloud provider", "DUMMYACCESSKEYID")
	})
}

const expiredClaudeLogin = `{"claudeAiOauth":{"accessToken":"dummy-expired","refreshToken":"dummy-refresh-1","expiresAt":1000,` +
	`"scopes":["user:inference","user:profile"],"subscriptionType":"max"}}`

// claudeTokenService serves the renewal of a login. Claude's address for that cannot be
// changed, so the test stands in as its proxy, with a certificate of its own.
func (l *lab) claudeTokenService() harness.Env {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		l.t.Fatal(err)
	}
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), DNSNames: []string{"platform.claude.com"}, IsCA: true, BasicConstraintsValid: true,
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
	}
	template.Subject.CommonName = "test"
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		l.t.Fatal(err)
	}
	l.put("ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})))

	service := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"access_token":"dummy-renewed","refresh_token":"dummy-refresh-2","expires_in":28800,"scope":"user:inference user:profile"}`)
	}))
	service.TLS = &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key}}}
	service.Config.ErrorLog = log.New(io.Discard, "", 0)
	service.StartTLS()
	l.t.Cleanup(service.Close)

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
	l.t.Cleanup(proxy.Close)
	return harness.Env{"HTTPS_PROXY": proxy.URL, "NO_PROXY": "127.0.0.1", "NODE_EXTRA_CA_CERTS": l.at("ca.pem"), "ANTHROPIC_API_KEY": ""}
}

// A refresh token works once, so the new one has to land in the login that was used.
func TestClaudesSubscriptionIsRenewedInPlace(t *testing.T) {
	confinedAndNot(t, claude, func(t *testing.T, l *lab) {
		l.put("home/.claude/.credentials.json", expiredClaudeLogin)
		l.wantBilled(l.claudeTokenService(), "a subscription (the operator's own", "Bearer dummy-renewed")
		wantAll(t, "the operator's login", l.get("home/.claude/.credentials.json"), "dummy-refresh-2")
		l.wantNoCopy("dummy-refresh")
	})
}

func TestClaudeRenewsTheBridgesOwnLogin(t *testing.T) {
	confinedAndNot(t, claude, func(t *testing.T, l *lab) {
		// The real login command needs a browser and an account. This leaves what it leaves.
		l.put("login.sh", "#!/bin/sh\nmkdir -p \"$CLAUDE_SECURESTORAGE_CONFIG_DIR\"\n"+
			"echo '"+expiredClaudeLogin+"' > \"$CLAUDE_SECURESTORAGE_CONFIG_DIR/.credentials.json\"\n")
		l.put("home/.claude/.credentials.json", "the operator's")
		if out := l.Run("acpbridge", l.env.With(harness.Env{"ACP_COMMAND": l.at("login.sh")}), "login"); out.Code != 0 {
			t.Fatalf("%+v", out)
		}
		l.wantBilled(l.claudeTokenService(), "a subscription (from `acpbridge login`)", "Bearer dummy-renewed")
		files := filesHolding(t, l.StateDir, "dummy-refresh-2")
		if len(files) != 1 || !strings.HasPrefix(files[0], "logins/") || l.get("home/.claude/.credentials.json") != "the operator's" {
			t.Errorf("the new token is in %v", files)
		}
	})
}

func TestCodexLogsInThroughTheBridge(t *testing.T) {
	l := newLab(t, codex)
	l.env["OPENAI_API_KEY"] = ""
	login := l.Command("acpbridge", l.env, "login", "--", "--with-api-key")
	login.Stdin = strings.NewReader("dummy-typed-key\n")
	if out, err := login.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	l.wantBilled(nil, "an API key (from `acpbridge login`)", "dummy-typed-key")
	if l.exists("home/.codex") {
		t.Error("the operator's home was written")
	}
}

func dummyJWT(expires time.Time) string {
	claims := fmt.Sprintf(`{"exp":%d,"email":"dummy@example.invalid","https://api.openai.com/auth":`+
		`{"chatgpt_plan_type":"plus","chatgpt_account_id":"dummy-account","chatgpt_user_id":"dummy-user"}}`, expires.Unix())
	return "eyJhbGciOiJub25lIn0." + base64.RawURLEncoding.EncodeToString([]byte(claims)) + ".dummy"
}

func TestCodexsSubscriptionIsRenewedInPlace(t *testing.T) {
	confinedAndNot(t, codex, func(t *testing.T, l *lab) {
		expired, renewed := dummyJWT(time.Unix(1000, 0)), dummyJWT(time.Now().Add(24*time.Hour))
		service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			t.Log(r.Method, r.URL)
			w.Header().Set("Content-Type", "application/json")
			switch {
			case r.URL.Path == "/token":
				fmt.Fprintf(w, `{"id_token":%q,"access_token":%[1]q,"refresh_token":"dummy-refresh-2"}`, renewed)
			case strings.HasSuffix(r.URL.Path, "/accounts/check"):
				fmt.Fprint(w, `{"accounts":[{"id":"dummy-account","workspace_backend_origin":"NO_CONSTRAINT","account_routing_override":"NO_CONSTRAINT"}]}`)
			default:
				w.WriteHeader(http.StatusNotFound)
			}
		}))
		t.Cleanup(service.Close)
		l.put("home/.codex/config.toml", fmt.Sprintf("chatgpt_base_url = '%s/backend-api/'\n", service.URL))
		l.put("home/.codex/auth.json", fmt.Sprintf(`{"auth_mode":"chatgpt","last_refresh":"2020-01-01T00:00:00Z","tokens":`+
			`{"id_token":%q,"access_token":%[1]q,"refresh_token":"dummy-refresh-1","account_id":"dummy-account"}}`, expired))
		l.wantBilled(harness.Env{"OPENAI_API_KEY": "", "CODEX_REFRESH_TOKEN_URL_OVERRIDE": service.URL + "/token"}, "a subscription", renewed)
		wantAll(t, "the operator's login", l.get("home/.codex/auth.json"), "dummy-refresh-2")
		l.wantNoCopy("dummy-refresh")
	})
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
