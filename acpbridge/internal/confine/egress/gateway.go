package egress

import (
	"bytes"
	"cmp"
	"context"
	"crypto/subtle"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/http/httptrace"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/ambassy/ambassy/shared/safetext"
)

const (
	maxRequestBytes = 32 << 20
	// maxRequests is for one sandbox. A further one waits.
	maxRequests = 16
	// drainTimeout is how long a reply is read for its usage after the agent has hung up.
	drainTimeout = 5 * time.Minute
)

// A modelRequest is one that may go to the provider.
type modelRequest struct {
	route Route
	path  string
	body  []byte
	// counted says that it costs money. Then model and mode choose its price.
	counted     bool
	model, mode string
	priced      bool
}

func (s *Server) serveGateway(w http.ResponseWriter, r *http.Request) {
	if strings.HasPrefix(r.URL.Path, MCPPath) {
		if failed := s.serveMCP(w, r); failed != nil {
			http.Error(w, failed.message, failed.status)
		}
		return
	}
	name, _, _ := strings.Cut(strings.TrimPrefix(r.URL.EscapedPath(), "/"), "/")
	i := slices.IndexFunc(s.cfg.Routes, func(route Route) bool { return route.Name == name })
	if i < 0 {
		fail(http.StatusNotFound, "the gateway has no such route").write(w, Anthropic)
		return
	}
	request := &modelRequest{route: s.cfg.Routes[i], path: strings.TrimPrefix(r.URL.EscapedPath(), "/"+name)}
	if failed := s.serveRoute(w, r, request); failed != nil {
		failed.write(w, request.route.API)
	}
}

func (s *Server) serveRoute(w http.ResponseWriter, r *http.Request, request *modelRequest) *failure {
	d, known := dialects[request.route.API]
	switch {
	case !known, r.Method != http.MethodPost && chatter.MatchString(request.path):
		return fail(http.StatusNotFound, "the gateway passes only model requests")
	case r.Header.Get("Upgrade") != "" && r.Method == http.MethodGet:
		// On this status Codex turns to HTTP at once.
		return fail(http.StatusUpgradeRequired, "the gateway passes no WebSocket")
	case !s.hasPlaceholder(r):
		return s.refuse(http.StatusUnauthorized, "a model request", "it lacks the key that this sandbox was given")
	}
	match := d.inference.FindStringSubmatch(request.path)
	if r.Method != http.MethodPost || match == nil && !d.counting.MatchString(request.path) {
		return s.refuse(http.StatusForbidden, r.Method+" "+request.path, "the gateway passes only model requests")
	}
	if request.counted = match != nil; request.counted {
		request.model = match[1]
	}

	select {
	case s.requests <- struct{}{}: // each holder has a deadline
		defer func() { <-s.requests }()
	case <-r.Context().Done():
		return fail(http.StatusBadGateway, "the request was given up")
	}
	if failed := s.readBody(w, r, request); failed != nil {
		return failed
	}
	if failed := s.judgeBody(r.Context(), d, request); failed != nil {
		return failed
	}
	return s.send(w, r, request)
}

// refuse tells the watcher, and returns the answer.
func (s *Server) refuse(status int, what, reason string) *failure {
	what, reason = safetext.Shorten(safetext.Line(what), 200), safetext.Shorten(safetext.Line(reason), 400)
	s.cfg.Watcher.Refused(what, reason)
	return fail(status, "%s was refused: %s.", what, reason)
}

func (s *Server) hasPlaceholder(r *http.Request) bool {
	_, bearer, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	sent := []string{bearer, r.Header.Get("X-Api-Key"), r.Header.Get("X-Goog-Api-Key"), r.Header.Get("Api-Key"), r.URL.Query().Get("key")}
	return slices.ContainsFunc(sent, func(key string) bool {
		return key != "" && subtle.ConstantTimeCompare([]byte(key), []byte(s.cfg.Placeholder)) == 1
	})
}

func (s *Server) readBody(w http.ResponseWriter, r *http.Request, request *modelRequest) *failure {
	if isCompressed(r.Header) {
		return s.refuse(http.StatusUnsupportedMediaType, "a model request", "its body is compressed")
	}
	body := bytes.NewBuffer(make([]byte, 0, min(max(r.ContentLength, 0), 1<<20)+bytes.MinRead))
	_, err := body.ReadFrom(http.MaxBytesReader(w, r.Body, maxRequestBytes))
	if tooLarge := new(http.MaxBytesError); errors.As(err, &tooLarge) {
		return s.refuse(http.StatusRequestEntityTooLarge, "a model request", "its body is over "+humanize.IBytes(maxRequestBytes))
	} else if err != nil {
		return fail(http.StatusBadRequest, "the request's body was cut")
	}
	request.body = body.Bytes()
	return nil
}

func isCompressed(header http.Header) bool {
	return slices.ContainsFunc(header.Values("Content-Encoding"), func(coding string) bool { return !strings.EqualFold(coding, "identity") })
}

// judgeBody refuses a request that would have the provider reach a host that is not allowed, or that could not be counted.
func (s *Server) judgeBody(ctx context.Context, d dialect, request *modelRequest) *failure {
	in, err := inspect(d, request.body)
	if err == nil && request.model != "" {
		err = in.addModel(request.model)
	}
	switch {
	case err != nil:
		return s.refuse(http.StatusBadRequest, "a model request", "its body cannot be judged: "+err.Error())
	case isSet(in.top.get("background")):
		return s.refuse(http.StatusBadRequest, "a model request", "the cost of a background response cannot be counted")
	case in.unbounded != "" && !s.cfg.Allow.Open():
		return s.refuse(http.StatusForbidden, in.unbounded, "the provider could reach any host with it, which needs ACP_NETWORK=open")
	}
	for _, t := range in.domains {
		// No entry can name "*" itself, so only one for every name below the domain matches it.
		if !s.cfg.Allow.allows(t) || !s.cfg.Allow.allows(target{name: "*." + t.name, port: t.port}) {
			return s.refuse(http.StatusForbidden, "a search of "+t.name, "it needs ACP_NETWORK="+t.name+",*."+t.name)
		}
	}
	for _, t := range in.hosts {
		if s.isConsole(t.host(), t.port) {
			return s.refuseAddress(t, consoleReason)
		}
		if !s.admit(ctx, t) {
			return notAllowed(t)
		}
	}

	if strings.HasSuffix(request.path, "/chat/completions") && isSet(in.top.get("stream")) {
		request.body = in.withUsage()
	}
	request.model = safetext.Head(safetext.Line(cmp.Or(request.model, text(in.top.get("model")))), maxName)
	request.mode = text(in.top.get(d.mode))
	request.priced = isPriced(request.model, request.mode) && !slices.ContainsFunc(in.models, func(model string) bool { return !isPriced(model, "") })
	return nil
}

// send passes the request on, and the reply back. It is not httputil.ReverseProxy, which stops reading
// when the client hangs up, and passes early hints and trailers back unseen.
func (s *Server) send(w http.ResponseWriter, r *http.Request, request *modelRequest) *failure {
	ctx, cancel := context.WithTimeout(s.ctx, maxWait)
	defer cancel()
	defer context.AfterFunc(r.Context(), func() {
		select {
		case <-ctx.Done():
		case <-time.After(drainTimeout):
			cancel()
		}
	})()
	credential, err := request.route.Credential(ctx)
	if err != nil {
		// The error may quote the key.
		return fail(http.StatusBadGateway, "the gateway could not get the provider's key")
	}
	mask := newMask(credential, request.route.Upstream.Query())

	meter := &meter{request: request, end: func(Usage, string) {}}
	if request.counted {
		about := Request{API: request.route.API, Host: request.route.Upstream.Hostname(), Model: request.model, Priced: request.priced}
		if meter.end, err = s.cfg.Watcher.BeginRequest(about); err != nil {
			return fail(http.StatusForbidden, "%v", err) // an SDK would retry a 429
		}
	}
	defer meter.finish()

	var written atomic.Bool
	trace := &httptrace.ClientTrace{WroteHeaders: func() { written.Store(true) }}
	// A transport follows no redirect.
	response, err := s.provider().RoundTrip(request.outgoing(r, credential).WithContext(httptrace.WithClientTrace(ctx, trace)))
	if err != nil {
		meter.billed, meter.failure = written.Load(), "unreachable"
		return fail(http.StatusBadGateway, "the provider could not be reached: %s", mask.text(err.Error()))
	}
	defer response.Body.Close()
	if meter.billed = response.StatusCode/100 == 2; !meter.billed {
		meter.failure = strconv.Itoa(response.StatusCode)
	}
	switch {
	case !meter.billed && response.StatusCode < http.StatusBadRequest:
		return fail(http.StatusBadGateway, "the provider answered %d, and the gateway follows no redirect", response.StatusCode)
	case isCompressed(response.Header):
		meter.failure = providerError
		return fail(http.StatusBadGateway, "the provider compressed its reply, though asked not to")
	}
	relay(w, response, mask, func(piece []byte, err error) {
		if meter.read(piece); err != nil {
			if !errors.Is(err, io.EOF) {
				meter.failure = cmp.Or(meter.failure, "cut")
			}
			meter.finish()
		}
	})
	return nil
}

func (m *modelRequest) outgoing(r *http.Request, credential http.Header) *http.Request {
	to := *m.route.Upstream
	to.Path, to.RawPath, to.RawQuery = strings.TrimSuffix(to.Path, "/")+m.path, "", passedQuery(&to, r.URL.Query())
	header := r.Header.Clone()
	maps.DeleteFunc(header, func(name string, _ []string) bool { return !passesHeader(name) })
	header.Set("Content-Type", "application/json")
	header.Set("Accept-Encoding", "identity")
	for name, values := range credential {
		header[http.CanonicalHeaderKey(name)] = values
	}
	getBody := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(m.body)), nil }
	body, _ := getBody()
	return &http.Request{Method: http.MethodPost, URL: &to, Header: header, Body: body, GetBody: getBody, ContentLength: int64(len(m.body))}
}

var buffers = sync.Pool{New: func() any { return new([32 << 10]byte) }}

// relay passes on each piece of a reply as it comes, and reads to the end whether or not the client does.
// Each piece goes to see first, with the error of its read.
func relay(w http.ResponseWriter, response *http.Response, mask *mask, see func(piece []byte, err error)) {
	// With no length, a reply is whole only when the handler has returned, and so has been counted.
	dropped := []string{"Content-Length", "Connection", "Keep-Alive", "Upgrade", "Trailer", "Set-Cookie", "Location", "Alt-Svc"}
	for name, values := range response.Header {
		if !slices.Contains(dropped, name) && !mask.inName(name) {
			for _, value := range values {
				w.Header().Add(name, mask.text(value))
			}
		}
	}
	w.WriteHeader(response.StatusCode)
	controller := http.NewResponseController(w)
	_ = controller.Flush()

	buffer := buffers.Get().(*[32 << 10]byte)
	defer buffers.Put(buffer)
	for {
		n, err := response.Body.Read(buffer[:])
		see(buffer[:n], err)
		_, _ = w.Write(mask.next(buffer[:n], errors.Is(err, io.EOF)))
		if errors.Is(err, io.EOF) {
			return
		}
		if _ = controller.Flush(); err != nil {
			panic(http.ErrAbortHandler) // so that the client sees the cut
		}
	}
}
