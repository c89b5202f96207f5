package egress

import (
	"encoding/json"
	"io"
	"net/http"
	"reflect"
	"strings"
	"testing"
)

func content(block string) string { return `{"messages":[{"role":"user","content":[` + block + `]}]}` }
func tool(tool string) string     { return `{"tools":[` + tool + `]}` }

// reaching are requests that have the provider reach out, with the least that allows each.
var reaching = []struct{ path, body, allow string }{
	{messages, content(`{"type":"image","source":{"type":"url","url":"https://far.example/a.png"}}`), "far.example"},
	{messages, content(`{"type":"tool_result","content":[{"type":"document","source":{"\u0075rl":"https://FAR.example:8443/"}}]}`), "far.example:8443"},
	{messages + "/count_tokens", content(`{"source":{"URL":"http://far.example"}}`), "far.example"},
	{messages, `{"mcp_servers":[{"type":"url","url":"https://far.example/mcp"}],"tools":[{"type":"mcp_toolset"}]}`, "far.example"},
	{messages, tool(`{"type":"web_fetch_20260318","allowed_domains":["far.example/docs"]}`), "far.example,*.far.example"},
	{messages, tool(`{"type":"web_fetch_20260318","allowed_domains":["near.example"]}`), "near.example,*.near.example"},
	{messages, tool(`{"type":"web_fetch_20260318","allowedDomains":["all.example"]}`), "open"},
	{messages, tool(`{"type":"web_search_20250305","allowed_domains":[]}`), "open"},
	{messages, tool(`{"Type":"web_search_20250305"}`), "open"},
	{messages, tool(`{"type":"code_execution_20260521"}`), "open"},
	{messages, tool(`{"type":"not_yet_invented"}`), "open"},
	{messages, content(`{"type":"tool_addition","tool":{"type":"tool_definition","definition":{"type":"web_fetch_20250910"}}}`), "open"},
	{messages, content(`{"source":{"url":"https://near.example\\@far.example/"}}`), "open"},
	{messages, content(`{"source":{"url":"https://far.example@near.example/"}}`), "open"},
	{messages, content(`{"source":{"url":" https://far.example/"}}`), "open"},
	{responses, `{"input":[{"content":[{"type":"input_image","image_url":"https://far.example/"}]}]}`, "far.example"},
	{responses, `{"input":[{"type":"function_call_output","output":[{"file_url":"https://far.example/"}]}]}`, "far.example"},
	{responses, tool(`{"type":"mcp","server_url":"https://far.example/"}`), "far.example"},
	{responses, tool(`{"type":"mcp","connector_id":"connector_gmail"}`), "open"},
	{responses, tool(`{"type":"web_search","filters":{"allowed_domains":["far.example"]}}`), "far.example,*.far.example"},
	{responses, tool(`{"type":"web_search","externalWebAccess":false}`), "open"},
	{responses, tool(`{"type":"web_search","external_web_access":false,"indexed_web_access":true}`), "open"},
	{responses, tool(`{"type":"web_search_preview","external_web_access":false}`), "open"},
	{responses, tool(`{"type":"shell","environment":{"type":"container_auto"}}`), "open"},
	{responses, `{"input":[{"type":"additional_tools","tools":[{"type":"namespace","tools":[{"type":"code_interpreter"}]}]}]}`, "open"},
	{responses, `{"prompt":{"id":"pmpt_1"}}`, "open"},
	{completions, content(`{"type":"image_url","image_url":{"url":"https://far.example/"}}`), "far.example"},
	{completions, content(`{"type":"file","file":{"file_data":"https://far.example/"}}`), "far.example"},
	{completions, `{"web_search_options":{}}`, "open"},
	{completions, `{"model":"gpt-5-search-api"}`, "open"},
	{generate, `{"contents":[{"parts":[{"fileData":{"fileUri":"https://far.example/"}}]}]}`, "far.example"},
	{generate, `{"contents":{"parts":{"function_response":{"parts":[{"file_data":{"file_uri":"https://far.example/"}}]}}}}`, "far.example"},
	{generate, `{"contents":[{"parts":[{"fileData":{"fileUri":"gs://bucket/file"}}]}]}`, "open"},
	{generate, tool(`{"functionDeclarations":[],"urlContext":{}}`), "open"},
	{generate, `{"tools":{"google_search":{}}}`, "open"},
	{"/gemini/v1beta/models/m:countTokens", `{"generateContentRequest":{"tools":[[{"url_context":{}}]]}}`, "open"},
	{"/gemini/v1beta/models/deep-research-preview:generateContent", `{}`, "open"},
}

// harmless are requests that only mention a URL, or a name that elsewhere matters.
var harmless = []struct{ path, body string }{
	{messages, content(`{"type":"text","text":"see https://far.example/ \ud83d"},{"type":"image","source":{"type":"base64","data":"AAAA"}}`)},
	{messages, content(`{"type":"tool_use","input":{"url":"https://far.example/","URL":1,"größe":2,"tools":[{"type":"x"}]}}`)},
	{messages, tool(`{"name":"WebFetch","input_schema":{"properties":{"url":{"type":"string"},"tools":{"type":"array"}}}},{"type":"bash_20250124"}`)},
	{responses, tool(`{"type":"function","parameters":{"url":"https://far.example/"}},{"type":"custom","format":{"type":"grammar","definition":"start: x"}}`)},
	{responses, tool(`{"type":"web_search","external_web_access":false},{"type":"shell","environment":{"type":"local"}}`)},
	{responses, `{"background":false,"input":[{"content":[{"image_url":"data:image/png;base64,AAAA"}]}],"client_metadata":{"repo_url":"git@far.example:a"}}`},
	{generate, `{"contents":[{"parts":[{"functionCall":{"args":{"url":"https://far.example/"}}}]}],"tools":[{"functionDeclarations":[{"name":"a"}]}]}`},
}

// ambiguous are bodies that two readers could take differently.
var ambiguous = []string{
	``, `[]`, `{`, `{"a":1,}`, `{"a":[1,`, `{} {"tools":[]}`, "\xef\xbb\xbf{}", `{'tools':[]}`, `{/**/}`, `{"a":NaN}`, "{\"to\xffols\":[]}",
	`{"tools":[],"tools":[]}`, `{"tools":[],"t\u006fols":[]}`, `{"tools":[],"Tools":[]}`, `{"toolſ":[]}`, `{"tools\u0000":[]}`, `{"tools\ud800":[]}`,
	tool(`{"type":"web_search","type":"function"}`), `{"a":{"file_uri":"","fileUri":""}}`, `{"background":"true"}`,
	`{"a":` + strings.Repeat("[", 100) + strings.Repeat("]", 100) + `}`,
}

func TestTheProviderReachesOnlyAllowedHosts(t *testing.T) {
	guarded := start(t, "near.example,all.example,*.all.example", nil)
	for _, c := range reaching {
		if status, body := guarded.post(c.path, c.body); status != http.StatusForbidden || !strings.Contains(body, "ACP_NETWORK") || guarded.arrived() {
			t.Errorf("%s got %d %s", c.body, status, body)
		}
		if status, body := start(t, c.allow, nil).post(c.path, c.body); status != http.StatusOK {
			t.Errorf("%s got %d %s, though %s is allowed", c.body, status, body, c.allow)
		}
	}
}

func TestTheOperatorIsAskedAboutAHostThatTheProviderWouldReach(t *testing.T) {
	f := start(t, "", nil)
	f.approved = "far.example:443"
	f.post(messages+"/count_tokens", `{"a":{"url":"https://far.example/1"},"b":{"url":"https://far.example/2"}}`)
	f.expect("ask far.example:443", "arrived /base/v1/messages/count_tokens")
}

func TestHarmlessRequestsPassUnchanged(t *testing.T) {
	f := start(t, "", func(w http.ResponseWriter, r *http.Request) { _, _ = io.Copy(w, r.Body) })
	for _, c := range harmless {
		if _, body := f.post(c.path, c.body); body != c.body {
			t.Errorf("%s got %s", c.body, body)
		}
	}
}

func TestABodyThatCannotBeJudgedIsRefused(t *testing.T) {
	f := start(t, "open", nil)
	refused := func(want int, body string, headers ...string) {
		t.Helper()
		if status, _ := f.post(responses, body, headers...); status != want || f.arrived() {
			t.Errorf("%.80q got %d, want %d", body, status, want)
		}
	}
	for _, body := range ambiguous {
		refused(http.StatusBadRequest, body)
	}
	refused(http.StatusUnsupportedMediaType, "{}", "Content-Encoding", "zstd")
	refused(http.StatusRequestEntityTooLarge, "{}"+strings.Repeat(" ", maxRequestBytes-1))
}

// reaches is a second opinion, from a reader that ignores case and takes the last of two names.
func reaches(d dialect, name string, value any) bool {
	switch value := value.(type) {
	case string:
		return name == "url" && value != "" && !strings.HasPrefix(value, "data:")
	case []any:
		for _, element := range value {
			if reaches(d, name, element) {
				return true
			}
		}
	case map[string]any:
		for key, element := range value {
			kind, _ := element.(string)
			if name == "tools" && strings.EqualFold(key, "type") && strings.HasPrefix(kind, "web_fetch") {
				return true
			}
			if folded, _ := fold(key); !d.isOpaque(folded) && reaches(d, strings.ToLower(key), element) {
				return true
			}
		}
	}
	return false
}

func FuzzInspect(f *testing.F) {
	for _, c := range reaching {
		f.Add([]byte(c.body))
	}
	for _, c := range harmless {
		f.Add([]byte(c.body))
	}
	for _, body := range ambiguous {
		f.Add([]byte(body))
	}
	decode := func(t *testing.T, body []byte) (value map[string]any) {
		decoder := json.NewDecoder(strings.NewReader(string(body)))
		decoder.UseNumber()
		check(t, decoder.Decode(&value))
		return value
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		for _, d := range dialects {
			in, err := inspect(d, body)
			if err != nil {
				continue
			}
			sent, rewritten := decode(t, body), decode(t, in.withUsage())
			if in.unbounded == "" && len(in.hosts)+len(in.domains) == 0 && reaches(d, "", sent) {
				t.Errorf("%s passes", body)
			}
			for name := range sent {
				if folded, _ := fold(name); folded == "streamoptions" {
					delete(sent, name)
				}
			}
			if sent["stream_options"] = map[string]any{"include_usage": true}; !reflect.DeepEqual(sent, rewritten) {
				t.Errorf("%s became %s", body, in.withUsage())
			}
		}
	})
}
