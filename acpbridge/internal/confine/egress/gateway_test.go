package egress

import (
	"bufio"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const (
	messages    = "/anthropic/v1/messages"
	responses   = "/openai/v1/responses"
	completions = "/openai/v1/chat/completions"
	generate    = "/gemini/v1beta/models/gemini-2.5-pro:streamGenerateContent?alt=sse"
)

func TestOnlyInferencePathsPass(t *testing.T) {
	f := start(t, "open", nil)
	for path, begin := range map[string]string{
		messages + "?beta=true": "begin m unpriced", "/anthropic/messages": "begin m unpriced", messages + "/count_tokens": "",
		responses: "begin m unpriced", responses + "/compact": "begin m unpriced", completions: "begin m unpriced", responses + "/input_tokens": "",
		generate: "begin gemini-2.5-pro unpriced", "/gemini/v1beta/models/m:countTokens": "",
	} {
		f.post(path, `{"model":"m"}`)
		if arrived := "arrived /base/" + strings.SplitN(path, "/", 3)[2]; begin == "" {
			f.expect(arrived)
		} else {
			f.expect(begin, arrived)
		}
	}
	for _, line := range []string{
		"POST /anthropic/v1/files", "POST /anthropic/v1/messages/batches", "GET " + messages, "DELETE " + messages, "POST /anthropic/v1/responses",
		"POST /anthropic/v1/messages/../files", "POST /anthropic/v1/files/../messages", "POST /anthropic/v1%2fmessages", "POST /anthropic//v1/messages",
		"GET /openai/v1/responses/resp_1", "POST /openai/v1/organization/admin_api_keys",
		"POST /gemini/v1beta/cachedContents", "POST /gemini/v1beta/models/m:batchGenerateContent", "POST /gemini/v1beta/models/a%2f..:generateContent",
	} {
		method, path, _ := strings.Cut(line, " ")
		if status, _ := f.do(f.request(method, path, "{}")); status != http.StatusForbidden {
			t.Errorf("%s got %d", line, status)
		}
		f.expect("refused " + method + " /" + strings.SplitN(path, "/", 3)[2])
	}
}

func TestWhatAdaptersTryInPassingIsNotReported(t *testing.T) {
	f := start(t, "", nil)
	for r, want := range map[*http.Request]int{
		f.request("GET", responses, "", "Upgrade", "websocket", "Connection", "Upgrade"): http.StatusUpgradeRequired,
		f.request("GET", "/openai/v1/models?client_version=1", ""):                       http.StatusNotFound,
		f.request("HEAD", "/anthropic", ""):                                              http.StatusNotFound,
		f.request("POST", "/elsewhere/v1/messages", "{}"):                                http.StatusNotFound,
	} {
		if status, _ := f.do(r); status != want {
			t.Errorf("%s got %d, want %d", r.URL, status, want)
		}
	}
	f.expect()
}

func TestThePlaceholderIsNeededAndEveryCredentialIsReplaced(t *testing.T) {
	seen := make(chan string, 1)
	f := start(t, "", func(_ http.ResponseWriter, r *http.Request) {
		dump, _ := httputil.DumpRequest(r, false)
		seen <- string(dump)
	})
	for _, key := range []string{"", "own", realKey, placeholder + "x"} {
		if status, _ := f.post(messages, "{}", "X-Api-Key", key); status != http.StatusUnauthorized || f.arrived() {
			t.Errorf("the key %q got %d", key, status)
		}
	}
	for _, right := range []string{"Authorization", "X-Api-Key", "X-Goog-Api-Key", "key"} {
		value := func(name string) string { return map[bool]string{true: placeholder, false: "own"}[name == right] }
		status, _ := f.post(generate+"&access_token=own&fields=own&key="+value("key"), "{}", "Anthropic-Beta", "kept",
			"Authorization", "Bearer "+value("Authorization"), "X-Api-Key", value("X-Api-Key"), "X-Goog-Api-Key", value("X-Goog-Api-Key"),
			"Cookie", "own", "OpenAI-Organization", "own", "X-Goog-FieldMask", "own", "X-HTTP-Method-Override", "own", "Accept-Encoding", "own")
		if status != http.StatusOK {
			t.Fatalf("the placeholder in %s got %d", right, status)
		}
		got := <-seen
		if strings.Contains(got, "own") || strings.Contains(got, placeholder) ||
			!strings.Contains(got, "Authorization: Bearer "+realKey) || !strings.Contains(got, "kept") || !strings.Contains(got, "Host: provider.example") {
			t.Errorf("the provider got:\n%s", got)
		}
	}
}

func TestTheKeyDoesNotComeBack(t *testing.T) {
	proceed := make(chan struct{})
	f := start(t, "", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("X-Echo", "got "+realKey)
		w.Header().Set("Trailer", "X-Late")
		w.Header().Set("Retry-After", "7")
		w.WriteHeader(http.StatusUnauthorized)
		send(w, strings.ReplaceAll(realKey, "/", `\/`)+" "+url.QueryEscape(realKey)+"\n"+realKey[:9])
		<-proceed
		send(w, realKey[9:]+" sk-")
		w.Header().Set("X-Late", realKey)
	})
	response := f.open(f.request("POST", messages, "{}"))
	body := bufio.NewReader(response.Body)
	first, _ := body.ReadString('\n')
	close(proceed)
	rest, _ := io.ReadAll(body)
	got := fmt.Sprintf("%d|%s|%s|%d|%s%s", response.StatusCode, response.Header.Get("X-Echo"), response.Header.Get("Retry-After"), len(response.Trailer), first, rest)
	if want := "401|got [hidden]|7|0|[hidden] [hidden]\n[hidden] sk-"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestOnlyWhatIsSecretIsMasked(t *testing.T) {
	m := newMask(http.Header{"X-Team": {"platform"}, "X-Api-Key": {"none"}, "X-Tenant-Token": {"t-12345678"}}, url.Values{"key": {"q-12345678"}})
	if got := m.text("platform none t-12345678 q-12345678"); got != "platform none [hidden] [hidden]" {
		t.Errorf("got %q", got)
	}
}

func TestRepliesThatCannotBePassedOn(t *testing.T) {
	for name, handler := range map[string]http.HandlerFunc{
		"a redirect": func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, "http://elsewhere.example/", http.StatusTemporaryRedirect)
		},
		"a compressed one": func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Encoding", "gzip") },
		"not HTTP": func(w http.ResponseWriter, _ *http.Request) {
			conn, _, _ := http.NewResponseController(w).Hijack()
			_, _ = io.WriteString(conn, realKey+"\r\n")
			_ = conn.Close()
		},
	} {
		f := start(t, "elsewhere.example", handler)
		if status, body := f.post(messages+"/count_tokens", "{}"); status != http.StatusBadGateway || strings.Contains(body, realKey) {
			t.Errorf("%s gave %d %s", name, status, body)
		}
		f.expect("arrived /base/v1/messages/count_tokens")
	}
}

func TestNoChunkIsHeldBackAndTheCountComesBeforeTheLast(t *testing.T) {
	events := []string{`data: {"type":"ping"}` + "\n\n", `data: {"delta":"half`, `way"}` + "\n\n", `data: {"type":"message_stop"}` + "\n\n"}
	next := make(chan string)
	defer close(next)
	f := start(t, "", func(w http.ResponseWriter, _ *http.Request) {
		send(w, "")
		for event := range next {
			send(w, event)
		}
	})
	response := f.open(f.request("POST", messages, "{}"))
	for i, event := range events {
		next <- event
		got := make([]byte, len(event))
		if _, err := io.ReadFull(response.Body, got); err != nil || string(got) != event {
			t.Fatalf("got %q, %v", got, err)
		}
		if counted := len(f.usage) == 1; counted != (i == len(events)-1) {
			t.Errorf("after %q, counted = %t", event, counted)
		}
	}
}

func TestASpentBudgetIsAnsweredInEachAPIsShape(t *testing.T) {
	f := start(t, "", nil)
	f.spent = true
	const message = `"message":"acpbridge: ACP_MAX_COST_USD is spent"`
	for path, want := range map[string]string{
		messages:  `{"error":{` + message + `,"type":"permission_error"},"type":"error"}`,
		responses: `{"error":{"code":null,` + message + `,"param":null,"type":"permission_error"}}`,
		generate:  `{"error":{"code":403,` + message + `,"status":"PERMISSION_DENIED"}}`,
	} {
		if status, body := f.post(path, "{}"); status != http.StatusForbidden || body != want || f.arrived() {
			t.Errorf("%s got %d %s", path, status, body)
		}
	}
}

func TestTheGatewayTrustsTheOperatorsCAFile(t *testing.T) {
	provider := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { send(w, r.Proto) }))
	provider.EnableHTTP2, provider.Config.ErrorLog = true, discard
	provider.StartTLS()
	t.Cleanup(provider.Close)
	file := filepath.Join(t.TempDir(), "ca.pem")
	check(t, os.WriteFile(file, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: provider.Certificate().Raw}), 0o600))
	for path, want := range map[string]string{file: "HTTP/2.0", "": "certificate"} {
		f := start(t, "", nil, func(cfg *Config) {
			cfg.Environ = map[string]string{"NODE_EXTRA_CA_CERTS": path}
			for _, route := range cfg.Routes {
				route.Upstream.Scheme, route.Upstream.Host = "https", "example.com"
			}
		})
		f.remote = provider
		if _, body := f.post(messages, "{}"); !strings.Contains(body, want) {
			t.Errorf("with the file %q: %s", path, body)
		}
	}
}
