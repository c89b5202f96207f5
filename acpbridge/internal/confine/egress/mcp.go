package egress

import (
	"bytes"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// MCPPath is followed by the name of an [MCPRoute].
const MCPPath = "/_mcp/"

// maxMCPRequestBytes is twice what the servers of MCP's own SDK take.
const maxMCPRequestBytes = 8 << 20

// An MCPRoute leads to one MCP server. A request goes to exactly its URL, whatever query it had.
type MCPRoute struct {
	Name   string
	URL    *url.URL
	Header http.Header
	// Secrets are taken out of a reply that echoes them.
	Secrets []string
}

func (s *Server) serveMCP(w http.ResponseWriter, r *http.Request) *failure {
	i := slices.IndexFunc(s.cfg.MCP, func(route MCPRoute) bool { return r.URL.EscapedPath() == MCPPath+route.Name })
	if i < 0 {
		return fail(http.StatusNotFound, "the gateway has no such MCP server")
	}
	route := s.cfg.MCP[i]
	what := "a request to the MCP server " + route.Name
	switch {
	case !s.hasPlaceholder(r):
		return s.refuse(http.StatusForbidden, what, "it lacks the key that this sandbox was given")
	case r.Method != http.MethodPost && r.Method != http.MethodGet && r.Method != http.MethodDelete:
		return fail(http.StatusMethodNotAllowed, "MCP has only POST, GET and DELETE")
	}

	mask := maskOf(route.Secrets)
	response, failed := s.sendMCP(w, r, route, mask)
	if failed != nil {
		return failed
	}
	defer response.Body.Close()
	switch status := response.StatusCode; {
	case status/100 == 3:
		return s.refuse(http.StatusBadGateway, what, "the server redirects, and the gateway stays with the URL in ACP_MCP_SERVERS; put the new one there")
	case status == http.StatusUnauthorized: // on which the agent would try to log in by itself
		return s.refuse(http.StatusForbidden, what, "the server answered 401; check its headers in ACP_MCP_SERVERS")
	case isCompressed(response.Header):
		return fail(http.StatusBadGateway, "the MCP server compressed its reply, though asked not to")
	}
	maps.DeleteFunc(response.Header, func(name string, _ []string) bool { return !isMCPHeader(name) })
	relay(w, response, mask, func([]byte, error) {})
	return nil
}

// sendMCP returns when the reply has begun. It follows only the redirect that adds or drops a last slash.
func (s *Server) sendMCP(w http.ResponseWriter, r *http.Request, route MCPRoute, mask *mask) (*http.Response, *failure) {
	select {
	case s.mcpRequests <- struct{}{}: // each holder has a deadline
		defer func() { <-s.mcpRequests }()
	case <-r.Context().Done():
		return nil, fail(http.StatusBadGateway, "the request was given up")
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxMCPRequestBytes))
	if err != nil {
		return nil, fail(http.StatusRequestEntityTooLarge, "the request's body was cut, or is over %d MiB", maxMCPRequestBytes>>20)
	}
	header := r.Header.Clone()
	maps.DeleteFunc(header, func(name string, _ []string) bool { return !isMCPHeader(name) })
	maps.Copy(header, route.Header)
	header.Set("Accept-Encoding", "identity")
	send := func(to *url.URL) (*http.Response, error) {
		request, err := http.NewRequestWithContext(r.Context(), r.Method, to.String(), bytes.NewReader(body))
		if err != nil {
			return nil, err
		}
		request.Header = header
		return s.provider().RoundTrip(request)
	}

	response, err := send(route.URL)
	if err == nil && response.StatusCode/100 == 3 {
		if to, _ := response.Location(); to != nil && to.Path != route.URL.Path && strings.TrimSuffix(to.Path, "/") == strings.TrimSuffix(route.URL.Path, "/") {
			_ = response.Body.Close()
			same := *route.URL
			same.Path, same.RawPath = to.Path, ""
			response, err = send(&same)
		}
	}
	if err != nil {
		return nil, s.refuse(http.StatusBadGateway, "a request to the MCP server "+route.Name, "it could not be reached: "+mask.text(err.Error()))
	}
	return response, nil
}

func isMCPHeader(name string) bool {
	return strings.HasPrefix(name, "Mcp-") || slices.Contains([]string{"Accept", "Content-Type", "Last-Event-Id", "User-Agent", "Retry-After"}, name)
}
