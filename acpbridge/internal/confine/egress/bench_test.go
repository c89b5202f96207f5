package egress

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
)

// conversation is a request of 100 KB.
var conversation = func() string {
	message := `{"role":"user","content":[{"type":"text","text":"` + strings.Repeat(`\tfmt.Println(\"a line of a file\")\n`, 53) + `"}]}`
	return `{"model":"claude-sonnet-5","stream":true,"messages":[` + strings.Repeat(message+",", 49) + message + `]}`
}()

func BenchmarkInspect(b *testing.B) {
	body := []byte(conversation)
	b.ReportAllocs()
	for b.Loop() {
		_, err := inspect(dialects[Anthropic], body)
		check(b, err)
	}
}

type silentWatcher struct{ Watcher }

func (silentWatcher) BeginRequest(Request) (func(Usage, string), error) {
	return func(Usage, string) {}, nil
}

// The time includes the client's and the provider's.
func BenchmarkGateway(b *testing.B) {
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		send(w, `data: {"type":"message_start","message":{"usage":{"input_tokens":100}}}`+"\n\n")
		send(w, `data: {"type":"message_delta","usage":{"output_tokens":10}}`+"\n\n"+`data: {"type":"message_stop"}`+"\n\n")
	}))
	defer provider.Close()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	check(b, err)
	route := Route{"model", Anthropic, &url.URL{Scheme: "http", Host: provider.Listener.Addr().String()},
		func(context.Context) (http.Header, error) { return http.Header{"X-Api-Key": {realKey}}, nil }}
	defer Serve(b.Context(), l, Config{Routes: []Route{route}, Placeholder: placeholder, Watcher: silentWatcher{}}).Close()

	b.ReportAllocs()
	for b.Loop() {
		response, err := provider.Client().Post("http://"+l.Addr().String()+"/model/v1/messages?key="+placeholder, "", strings.NewReader(conversation))
		check(b, err)
		_, err = io.Copy(io.Discard, response.Body)
		check(b, err)
		check(b, response.Body.Close())
		if response.StatusCode != http.StatusOK {
			b.Fatal(response.Status)
		}
	}
}
