package egress

import (
	"bufio"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
)

func withMCP(cfg *Config) {
	cfg.MCP = []MCPRoute{{
		Name: "docs", URL: &url.URL{Scheme: "http", Host: "provider.example", Path: "/mcp", RawQuery: "key=k"},
		Header: http.Header{"Authorization": {"Bearer " + realKey}}, Secrets: []string{realKey},
	}}
}

func TestAnMCPServerGetsItsHeadersAtItsURLAlone(t *testing.T) {
	f := start(t, "", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Mcp-Session-Id", r.Header.Get("Mcp-Session-Id"))
		w.Header().Set("Link", "</mcp?key=k>")
		if r.Header.Get("Authorization") != "Bearer "+realKey || r.Header.Get("X-Api-Key")+r.Header.Get("X-Original-Url") != "" {
			t.Errorf("the server got %v", r.Header)
		}
		send(w, "data: "+realKey+"\n")
		<-r.Context().Done()
	}, withMCP)

	response := f.open(f.request(http.MethodGet, "/_mcp/docs?admin=1", "", "Mcp-Session-Id", "s", "X-Original-Url", "/admin"))
	if line, _ := bufio.NewReader(response.Body).ReadString('\n'); line != "data: [hidden]\n" ||
		response.Header.Get("Mcp-Session-Id") != "s" || response.Header.Get("Link") != "" {
		t.Errorf("the agent got %q with %v", line, response.Header)
	}
	f.expect("arrived /mcp?key=k")

	for _, r := range []*http.Request{
		f.request(http.MethodPost, "/_mcp/docs/../admin", ""), f.request(http.MethodPost, "/_mcp/docs/more", ""),
		f.request(http.MethodPost, "/_mcp/other", ""), f.request(http.MethodPut, "/_mcp/docs", ""),
		f.request(http.MethodPost, "/_mcp/docs", "", "X-Api-Key", "another sandbox's"),
	} {
		if status, _ := f.do(r); status/100 != 4 || f.arrived() {
			t.Errorf("%s %s gave %d, or arrived", r.Method, r.URL.Path, status)
		}
	}
}

func TestOfAnMCPServersRedirectsOnlyTheLastSlashIsFollowed(t *testing.T) {
	f := start(t, "", func(w http.ResponseWriter, r *http.Request) {
		if to, _ := io.ReadAll(r.Body); r.URL.Path == "/mcp" {
			http.Redirect(w, r, string(to), http.StatusTemporaryRedirect)
		} else {
			send(w, "got "+string(to))
		}
	}, withMCP)
	for _, to := range []string{"/mcp/", "http://other.example/mcp/"} {
		if _, body := f.post("/_mcp/docs", to); body != "got "+to {
			t.Errorf("a redirect to %s gave %q", to, body)
		}
		f.expect("arrived /mcp?key=k", "arrived /mcp/?key=k")
	}
	for _, to := range []string{"/admin", "http://other.example/mcp"} {
		if status, body := f.post("/_mcp/docs", to); status != http.StatusBadGateway || !strings.Contains(body, "ACP_MCP_SERVERS") {
			t.Errorf("a redirect to %s gave %d %q", to, status, body)
		}
		f.expect("arrived /mcp?key=k", "refused a request to the MCP server docs")
	}
}
