package listen_test

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/ambassy/ambassy/shared/listen"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var names = listen.Names{
	Host: "X_HOST", Port: "X_PORT", CertFile: "X_CERT", KeyFile: "X_KEY", PublicURL: "X_URL",
	AllowedHosts: "X_HOSTS", Token: "X_TOKEN", Callers: "X_TOKENS", MaxBodyBytes: "X_MAX",
}

func bind(t *testing.T, c listen.Config) *listen.Listener {
	t.Helper()
	l, err := listen.Listen(t.Context(), c)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = l.Close() })
	return l
}

func TestBindsLoopbackWhateverThePublicURL(t *testing.T) {
	l := bind(t, listen.Config{PublicURL: "https://agent.example/", Token: "secret"})
	if !strings.HasPrefix(l.Addr().String(), "127.0.0.1:") || l.URL() != "http://"+l.Addr().String()+"/" || l.PublicURL() != "https://agent.example/" {
		t.Errorf("bound %s, URL %s, public %s", l.Addr(), l.URL(), l.PublicURL())
	}
}

func TestIPv6IsInBrackets(t *testing.T) {
	probe, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "[::1]:0")
	if err != nil {
		t.Skip("no IPv6 loopback:", err)
	}
	_ = probe.Close()
	for _, host := range []string{"::1", "[::1]"} {
		if url := bind(t, listen.Config{Host: host}).URL(); !strings.HasPrefix(url, "http://[::1]:") {
			t.Errorf("%s gave %s", host, url)
		}
	}
}

func TestWildcardIsOfferedAsLoopback(t *testing.T) {
	l := bind(t, listen.Config{Host: "0.0.0.0", Token: "secret"})
	if !strings.HasPrefix(l.URL(), "http://0.0.0.0:") || !strings.HasPrefix(l.PublicURL(), "http://127.0.0.1:") {
		t.Errorf("URL %s, public %s", l.URL(), l.PublicURL())
	}
}

func TestPortInUseSaysWhatToDo(t *testing.T) {
	taken, _ := bind(t, listen.Config{}).Addr().(*net.TCPAddr)
	_, err := listen.Listen(t.Context(), listen.Config{Port: taken.Port, Names: names})
	if err == nil || !strings.Contains(err.Error(), "set X_PORT") || strings.Contains(err.Error(), "\n") {
		t.Errorf("got %v", err)
	}
}

func TestCheck(t *testing.T) {
	for name, c := range map[string]struct {
		config listen.Config
		want   []string // one for each fault
	}{
		"loopback by any name":      {listen.Config{Host: "LocalHost", PublicURL: "http://[::1]:1/", NeedAllowedHosts: true}, nil},
		"wide with a named caller":  {listen.Config{Host: "::", Callers: map[string]string{"a": "hush"}}, nil},
		"wide with no token":        {listen.Config{Host: "0.0.0.0"}, []string{"set X_TOKEN"}},
		"a name that only looks so": {listen.Config{Host: "127.0.0.1.example"}, []string{"set X_TOKEN"}},
		"wide with neither":         {listen.Config{Host: "::", NeedAllowedHosts: true}, []string{"set X_TOKEN", "set X_HOSTS"}},
		"public with no token":      {listen.Config{PublicURL: "https://agent.example"}, []string{"X_URL: agent.example"}},
		"all faults together":       {listen.Config{Host: "a:80", Port: -1, PublicURL: "/x", AllowedHosts: []string{"http://a", "*"}}, []string{"X_HOST", "X_PORT", "X_URL", "X_HOSTS", "X_HOSTS"}},
		"a token with a space":      {listen.Config{Token: "hush hush"}, []string{"X_TOKEN"}},
		"callers that clash":        {listen.Config{Token: "hush", Callers: map[string]string{"": "x", "a": "hush", "b": ""}}, []string{"no name", "same token as X_TOKEN", `"b" needs`}},
		"half of TLS":               {listen.Config{KeyFile: "key"}, []string{"without X_CERT"}},
		"no such certificate":       {listen.Config{CertFile: filepath.Join(t.TempDir(), "none"), KeyFile: "none"}, []string{"X_CERT, X_KEY"}},
	} {
		c.config.Names = names
		var faults []string
		if err := c.config.Check(); err != nil {
			faults = strings.Split(err.Error(), "\n")
			if l, err := listen.Listen(t.Context(), c.config); err == nil {
				_ = l.Close()
				t.Errorf("%s: bound all the same", name)
			}
		}
		if len(faults) != len(c.want) {
			t.Errorf("%s: faults %q", name, faults)
			continue
		}
		for i, fault := range faults {
			if !strings.Contains(fault, c.want[i]) || strings.Contains(fault, "hush") {
				t.Errorf("%s: %q should say %q and show no token", name, fault, c.want[i])
			}
		}
	}
}

func TestTLSFromFiles(t *testing.T) {
	donor := httptest.NewUnstartedServer(nil) // has a certificate for 127.0.0.1, and a client that trusts it
	donor.EnableHTTP2 = true
	donor.StartTLS()
	defer donor.Close()
	key, err := x509.MarshalPKCS8PrivateKey(donor.TLS.Certificates[0].PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	file := filepath.Join(t.TempDir(), "both.pem")
	both := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
	if err := os.WriteFile(file, both, 0o600); err != nil {
		t.Fatal(err)
	}

	config := listen.Config{CertFile: file, KeyFile: file}
	l := bind(t, config)
	server := listen.NewServer(listen.NewGuard(config).Wrap(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.Proto) })))
	go func() { _ = server.Serve(l) }()
	defer server.Close()

	request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, l.URL(), nil)
	response, err := donor.Client().Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if body, _ := io.ReadAll(response.Body); string(body) != "HTTP/2.0" {
		t.Errorf("spoke %q at %s", body, l.URL())
	}
}

// http.Server.Shutdown alone waits until such a connection is five seconds old.
func TestShutdownClosesAConnectionThatSentNothing(t *testing.T) {
	l := bind(t, listen.Config{})
	server := listen.NewServer(http.NotFoundHandler())
	accepted, track := make(chan struct{}, 2), server.ConnState
	server.ConnState = func(conn net.Conn, state http.ConnState) {
		track(conn, state)
		accepted <- struct{}{}
	}
	go func() { _ = server.Serve(l) }()
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", l.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	<-accepted

	ctx, cancel := context.WithTimeout(t.Context(), 4*time.Second)
	defer cancel()
	if !listen.Shutdown(ctx, server) {
		t.Error("the connection counted as an unfinished request")
	}
}

func TestLocalURL(t *testing.T) {
	for want, c := range map[string]listen.Config{
		"http://127.0.0.1:1/readyz":  {Port: 1},
		"http://127.0.0.1:2/readyz":  {Host: "0.0.0.0", Port: 2, PublicURL: "https://agent.example/"},
		"http://[::1]:3/readyz":      {Host: "[::]", Port: 3},
		"https://localhost:4/readyz": {Host: "localhost", Port: 4, CertFile: "cert.pem"},
	} {
		if got := c.LocalURL("/readyz").String(); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
