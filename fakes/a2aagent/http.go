package a2aagent

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
)

const (
	cardPath     = a2asrv.WellKnownAgentCardPath
	restPath     = "/rest"
	maxBodyBytes = 256 << 20
)

type connKey struct{}

func (a *Agent) serveHTTP(listener net.Listener) {
	rpc, rest := a2asrv.NewJSONRPCHandler(a.handler), a2asrv.NewRESTHandler(a.handler)
	var card any = a.card()
	if a.script.Version == a2av0.Version {
		rpc, rest = a2av0.NewJSONRPCHandler(a.handler), a2av0.NewRESTHandler(a.handler)
		card = a2av0.FromV1AgentCard(card.(*a2a.AgentCard))
	}
	serveCard := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := a.playThrough(r.Context(), Card, ""); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		writeJSON(w, card)
	})
	route := func(path string) (http.Handler, a2a.TransportProtocol) {
		path, found := strings.CutPrefix(path, a.script.Prefix)
		serves := func(t a2a.TransportProtocol) bool { return found && slices.Contains(a.script.Transports, t) }
		switch {
		case found && path == cardPath:
			return a.guarded(serveCard, a.script.PrivateCard), ""
		case (path == "" || path == "/") && serves(a2a.TransportProtocolJSONRPC):
			return a.guarded(rpc, true), a2a.TransportProtocolJSONRPC
		case strings.HasPrefix(path, restPath+"/") && serves(a2a.TransportProtocolHTTPJSON):
			return a.guarded(http.StripPrefix(a.script.Prefix+restPath, rest), true), a2a.TransportProtocolHTTPJSON
		}
		return http.NotFoundHandler(), ""
	}
	controls := a.guarded(a.controls(), true)
	a.http = &http.Server{
		ReadHeaderTimeout: time.Minute,
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			return context.WithValue(ctx, connKey{}, conn)
		},
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if strings.HasPrefix(r.URL.Path, "/_fake/") {
				controls.ServeHTTP(w, r)
				return
			}
			next, transport := route(r.URL.Path)
			a.serveOnWire(w, r, next, transport)
		}),
	}
	a.wg.Go(func() { _ = a.http.Serve(listener) }) // returns when Close is called
}

func (a *Agent) serveOnWire(w http.ResponseWriter, r *http.Request, next http.Handler, transport a2a.TransportProtocol) {
	defer a.serving()()
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBodyBytes))
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	wire := &wire{
		agent: a, writer: w, conn: r.Context().Value(connKey{}).(net.Conn), flushed: make(chan struct{}, 1),
		req: Request{Transport: transport, Path: r.URL.RequestURI(), Host: r.Host, Header: r.Header.Clone(), Body: string(body)},
	}
	defer wire.finish()
	r = r.WithContext(context.WithValue(r.Context(), wireKey{}, wire))
	r.Body = io.NopCloser(bytes.NewReader(body))
	next.ServeHTTP(wire, r)
}

func (a *Agent) admits(header http.Header) bool {
	return a.script.Token == "" || header.Get("Authorization") == "Bearer "+a.script.Token
}

func (a *Agent) guarded(next http.Handler, needsToken bool) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if needsToken && !a.admits(r.Header) {
			w.Header().Set("WWW-Authenticate", "Bearer")
			http.Error(w, "a bearer token is required", http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// controls let a test in another language read the record and open gates.
func (a *Agent) controls() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /_fake/requests", func(w http.ResponseWriter, _ *http.Request) {
		writeJSON(w, append([]Request{}, a.Requests()...))
	})
	mux.HandleFunc("PUT /_fake/gates/{gate}", func(w http.ResponseWriter, r *http.Request) {
		a.Open(r.PathValue("gate"))
		w.WriteHeader(http.StatusNoContent)
	})
	return mux
}

func writeJSON(w http.ResponseWriter, value any) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(value) // the caller may have left
}

func (a *Agent) card() *a2a.AgentCard {
	modes := []string{"text/plain", "application/json"}
	card := &a2a.AgentCard{
		Name:               a.script.Name,
		Description:        "Follows a script, for testing A2A clients.",
		Version:            "1.0.0",
		Capabilities:       a2a.AgentCapabilities{Streaming: !a.script.NoStreaming},
		DefaultInputModes:  modes,
		DefaultOutputModes: modes,
		Skills: []a2a.AgentSkill{{
			ID: "script", Name: "Script", Description: "Plays the steps that it was given.", Tags: []string{"test"},
		}},
	}
	urls := map[a2a.TransportProtocol]string{
		a2a.TransportProtocolJSONRPC:  a.URL,
		a2a.TransportProtocolHTTPJSON: strings.TrimSuffix(a.URL, "/") + restPath,
		a2a.TransportProtocolGRPC:     a.GRPCAddr,
	}
	for _, transport := range a.script.Transports {
		card.SupportedInterfaces = append(card.SupportedInterfaces,
			&a2a.AgentInterface{URL: urls[transport], ProtocolBinding: transport, ProtocolVersion: a.script.Version})
	}
	if a.script.Token != "" {
		card.SecuritySchemes = a2a.NamedSecuritySchemes{"bearer": a2a.HTTPAuthSecurityScheme{Scheme: "Bearer"}}
		card.SecurityRequirements = a2a.SecurityRequirementsOptions{{"bearer": {}}}
	}
	if a.script.EditCard != nil {
		a.script.EditCard(card)
	}
	return card
}
