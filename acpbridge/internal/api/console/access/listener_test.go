package access

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"math/big"
	"net"
	"net/http"
	"net/http/cookiejar"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ambassy/ambassy/acpbridge/internal/telemetry"
)

// certificate writes one file with a certificate for the hosts and its key.
func certificate(t *testing.T, hosts ...string) string {
	template := &x509.Certificate{SerialNumber: big.NewInt(1), NotAfter: time.Now().Add(time.Hour)}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	public, private, _ := ed25519.GenerateKey(rand.Reader)
	cert, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	check(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	check(t, err)
	file := filepath.Join(t.TempDir(), "both.pem")
	check(t, os.WriteFile(file, append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...), 0o600))
	return file
}

func TestWhereTheConsoleListens(t *testing.T) {
	other, err := net.Listen("tcp4", "127.0.0.1:0")
	check(t, err)
	defer other.Close()
	taken, proxy := other.Addr().(*net.TCPAddr).Port, mustURL(t, "https://console.example/")
	const wide, loopback = "0.0.0.0", "127.0.0.1"
	for name, c := range map[string]struct {
		config             Config
		covers             []string
		bound, url, caveat string
	}{
		"by default":            {Config{}, nil, loopback, "http://127.0.0.1:PORT/", ""},
		"wide with neither":     {Config{Host: wide}, nil, loopback, "http://127.0.0.1:PORT/", "loopback only"},
		"behind a proxy":        {Config{URL: proxy}, nil, loopback, proxy.String(), ""},
		"wide behind a proxy":   {Config{Host: wide, URL: proxy}, nil, wide, proxy.String(), ""},
		"behind a plain proxy":  {Config{URL: mustURL(t, "http://console.example/")}, nil, loopback, "http://console.example/", "not https"},
		"the default is taken":  {Config{Host: wide, URL: proxy, Port: taken, PortIsDefault: true}, nil, loopback, "http://127.0.0.1:PORT/", "does without ACP_CONSOLE_URL"},
		"TLS on loopback":       {Config{}, []string{"box.example", "localhost"}, loopback, "https://localhost:PORT/", ""},
		"TLS by name":           {Config{Host: wide}, []string{"localhost", "*.example", "box.example"}, wide, "https://box.example:PORT/", ""},
		"TLS by address":        {Config{Host: wide}, []string{loopback, "192.0.2.7"}, wide, "https://192.0.2.7:PORT/", ""},
		"TLS by the public URL": {Config{Host: wide, PublicHost: "a.box.example"}, []string{"*.box.example"}, wide, "https://a.box.example:PORT/", ""},
		"TLS for no known name": {Config{Host: wide}, []string{"*.box.example"}, wide, "https://127.0.0.1:PORT/", "does not cover"},
	} {
		if c.covers != nil {
			c.config.CertFile = certificate(t, c.covers...)
			c.config.KeyFile = c.config.CertFile
		}
		l, err := Listen(t.Context(), c.config)
		check(t, err)
		check(t, l.Close())
		bound, port, _ := net.SplitHostPort(l.Addr().String())
		caveats := strings.Join(l.Caveats, "\n")
		if bound != c.bound || l.Address.URL.String() != strings.Replace(c.url, "PORT", port, 1) || !strings.Contains(caveats, c.caveat) || c.caveat == "" && caveats != "" {
			t.Errorf("%s: bound to %s, at %s, with the caveats %q", name, l.Addr(), l.Address.URL, caveats)
		}
	}
	if _, err := Listen(t.Context(), Config{Port: taken}); !strings.Contains(fmt.Sprint(err), "ACP_CONSOLE_PORT") {
		t.Errorf("a port that was set and is taken gives %v", err)
	}
}

func TestAShutdownEndsALiveStreamOverTLS(t *testing.T) {
	file := certificate(t, "127.0.0.1")
	l, err := Listen(t.Context(), Config{CertFile: file, KeyFile: file})
	check(t, err)
	logins := NewLogins(Folder(t.TempDir()), l.Address, func(telemetry.Event) {})
	ctx, stop := context.WithCancel(t.Context())
	served := make(chan error, 1)
	go func() { served <- l.Serve(ctx, logins, http.HandlerFunc(pages)) }()

	trusted, jar := x509.NewCertPool(), must(cookiejar.New(nil))
	trusted.AppendCertsFromPEM(must(os.ReadFile(file)))
	client := &http.Client{Jar: jar, Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: trusted}}}
	defer client.CloseIdleConnections()
	check(t, must(client.Get(must(logins.NewLink("socket", "phone")).URL)).Body.Close())
	stream := must(client.Get(logins.URL() + "live"))
	stop()
	// A stream that was cut off when the time was up would end with an error.
	if body, err := io.ReadAll(stream.Body); err != nil || !strings.HasPrefix(string(body), "console:phone") {
		t.Errorf("the stream had %q, and ended with %v", body, err)
	}
	check(t, <-served)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestTheConsoleIsKnownByEachOfItsAddresses(t *testing.T) {
	type target struct {
		host string
		port int
	}
	byName := map[target]bool{
		{"127.0.0.1", 41244}: true, {"127.9.9.9", 41244}: true, {"::ffff:127.0.0.1", 41244}: true, {"::1", 41244}: true, {"0.0.0.0", 41244}: true,
		{"LocalHost.", 41244}: true, {"Console.example.", 443}: true,
		{"127.0.0.1", 3000}: false, {"console.example", 8443}: false, {"other.example", 443}: false, {"203.0.113.77", 41244}: false,
	}
	for _, own := range must(net.InterfaceAddrs()) {
		byName[target{own.(*net.IPNet).IP.String(), 41244}] = true
	}
	for at, targets := range map[string]map[target]bool{
		"https://console.example/":  byName,
		"https://203.0.113.7:8443/": {{"203.0.113.7", 8443}: true, {"::ffff:203.0.113.7", 8443}: true, {"203.0.113.8", 8443}: false},
		"http://localhost:9000/":    {{"127.0.0.1", 9000}: true, {"localhost", 9001}: false},
	} {
		for to, want := range targets {
			if got := (Address{mustURL(t, at), 41244}).Is(to.host, to.port); got != want {
				t.Errorf("for a console at %s, %v is the console: %v", at, to, got)
			}
		}
	}
}
