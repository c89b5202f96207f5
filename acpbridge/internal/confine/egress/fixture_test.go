package egress

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	realKey     = "sk-real/key+0123456789"
	placeholder = "the-placeholder"
	// publicAddress is never dialled: the fixture's dialer leads it to the test's own server.
	publicAddress = "93.184.216.34"
)

// A fixture is a server whose whole outside is one handler, and its watcher.
type fixture struct {
	*Server
	t      *testing.T
	client *http.Client
	remote *httptest.Server
	usage  chan Usage

	mu sync.Mutex
	// events are the lookups, dials, requests that arrived, and calls of the watcher.
	events   []string
	approved string
	spent    bool
}

var names = map[string][]string{
	"loopback.example": {"127.0.0.1"}, "mapped.example": {"::ffff:127.0.0.1"}, "localhost": {"127.0.0.1"},
	"private.example": {"10.1.2.3"}, "mixed.example": {"10.1.2.3", publicAddress}, "unknown.example": {},
}

func mustHosts(t testing.TB, list string) Hosts {
	t.Helper()
	hosts, err := ParseHosts(list)
	check(t, err)
	return hosts
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func start(t *testing.T, allow string, handler http.HandlerFunc, adjust ...func(*Config)) *fixture {
	f := &fixture{t: t, usage: make(chan Usage, 100)}
	f.remote = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		f.note("arrived " + r.RequestURI)
		if handler != nil {
			handler(w, r)
		}
	}))
	t.Cleanup(f.remote.Close)
	cfg := Config{Placeholder: placeholder, Proxy: true, Allow: mustHosts(t, allow), Quiet: mustHosts(t, "chatter.example"), Watcher: f}
	for api := range dialects {
		cfg.Routes = append(cfg.Routes, Route{string(api), api, &url.URL{Scheme: "http", Host: "provider.example", Path: "/base/"},
			func(context.Context) (http.Header, error) {
				return http.Header{"authorization": {"Bearer " + realKey}}, nil
			}})
	}
	for _, change := range adjust {
		change(&cfg)
	}
	l, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	f.Server = serve(t.Context(), l, cfg, outside{f.lookUp, f.dialRemote})
	t.Cleanup(f.Close)
	f.client = &http.Client{Transport: &http.Transport{DisableCompression: true, Proxy: func(r *http.Request) (*url.URL, error) {
		if r.URL.Host == f.address {
			return nil, nil
		}
		return &url.URL{Scheme: "http", Host: f.address}, nil
	}}}
	t.Cleanup(f.client.CloseIdleConnections)
	return f
}

func (f *fixture) lookUp(_ context.Context, _, name string) (found []netip.Addr, _ error) {
	f.note("lookup " + name)
	addresses, ok := names[name]
	if !ok {
		addresses = []string{publicAddress}
	}
	for _, address := range addresses {
		found = append(found, netip.MustParseAddr(address))
	}
	return found, nil
}

func (f *fixture) dialRemote(ctx context.Context, network, address string) (net.Conn, error) {
	if !strings.HasPrefix(address, "provider.example:") {
		f.note("dial " + address)
	}
	return new(net.Dialer).DialContext(ctx, network, f.remote.Listener.Addr().String())
}

func (f *fixture) note(event string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.events = append(f.events, event)
}

// expect checks the events since it was last called.
func (f *fixture) expect(want ...string) {
	f.t.Helper()
	if got := f.take(); !slices.Equal(got, want) {
		f.t.Errorf("the events are %q, want %q", got, want)
	}
}

func (f *fixture) take() (events []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	events, f.events = f.events, nil
	return events
}

func (f *fixture) arrived() bool {
	return slices.ContainsFunc(f.take(), func(event string) bool { return strings.HasPrefix(event, "arrived") })
}

func (f *fixture) AllowHost(_ context.Context, hostPort string) bool {
	f.note("ask " + hostPort)
	return hostPort == f.approved
}

func (f *fixture) Refused(what, _ string) { f.note("refused " + what) }

func (f *fixture) BeginRequest(r Request) (func(Usage, string), error) {
	f.note("begin " + r.Model + map[bool]string{false: " unpriced"}[r.Priced])
	if f.spent {
		return nil, errors.New("ACP_MAX_COST_USD is spent")
	}
	return func(usage Usage, _ string) { f.usage <- usage }, nil
}

// request makes one for the gateway, with the placeholder. The headers are names and values in turn.
func (f *fixture) request(method, path, body string, headers ...string) *http.Request {
	r, err := http.NewRequestWithContext(f.t.Context(), method, "http://"+f.address+path, strings.NewReader(body))
	check(f.t, err)
	r.Header.Set("X-Api-Key", placeholder)
	for pair := range slices.Chunk(headers, 2) {
		r.Header.Set(pair[0], pair[1])
	}
	return r
}

func (f *fixture) open(r *http.Request) *http.Response {
	f.t.Helper()
	response, err := f.client.Do(r)
	check(f.t, err)
	f.t.Cleanup(func() { _ = response.Body.Close() })
	return response
}

func (f *fixture) do(r *http.Request) (int, string) {
	f.t.Helper()
	response := f.open(r)
	body, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(body)
}

func (f *fixture) post(path, body string, headers ...string) (int, string) {
	f.t.Helper()
	return f.do(f.request(http.MethodPost, path, body, headers...))
}

func send(w http.ResponseWriter, text string) {
	_, _ = io.WriteString(w, text)
	_ = http.NewResponseController(w).Flush()
}
