package egress

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"testing"
)

// tunnelTo asks for a tunnel, and sends ahead without waiting for the answer.
func (f *fixture) tunnelTo(hostPort, ahead string) (net.Conn, *bufio.Reader, *http.Response) {
	f.t.Helper()
	conn, err := net.Dial("tcp", f.address)
	check(f.t, err)
	f.t.Cleanup(func() { _ = conn.Close() })
	_, err = fmt.Fprintf(conn, "CONNECT %s HTTP/1.1\r\nHost: near.example:443\r\n\r\n%s", hostPort, ahead)
	check(f.t, err)
	reader := bufio.NewReader(conn)
	response, err := http.ReadResponse(reader, &http.Request{Method: http.MethodConnect})
	check(f.t, err)
	return conn, reader, response
}

func (f *fixture) get(url string) (int, string) {
	f.t.Helper()
	r, err := http.NewRequestWithContext(f.t.Context(), http.MethodGet, url, nil)
	check(f.t, err)
	return f.do(r)
}

func TestNothingAllowsTheConsole(t *testing.T) {
	for target, events := range map[string]string{
		"Console.example.:443":     "refused console.example:443",
		"[::ffff:127.0.0.1]:41244": "refused 127.0.0.1:41244",
		"loopback.example:41244":   "lookup loopback.example, refused loopback.example:41244",
	} {
		f := start(t, "*.example,*.example:41244,127.0.0.1:41244", nil, func(cfg *Config) {
			cfg.IsConsole = func(host string, port int) bool {
				return host == "console.example" && port == 443 || host == "127.0.0.1" && port == 41244
			}
		})
		_, _, response := f.tunnelTo(target, "")
		if got := strings.Join(f.take(), ", "); response.StatusCode != http.StatusForbidden || got != events {
			t.Errorf("%s: status %d, events %q", target, response.StatusCode, got)
		}
	}
}

func TestTheProxyJudgesTheNameAndThenItsAddress(t *testing.T) {
	const dialled = "dial " + publicAddress
	for _, c := range []struct {
		allow, target string
		status        int
		events        string
	}{
		{"near.example", "NEAR.example.:443", 200, "lookup near.example, " + dialled + ":443"},
		{"near.example", "near.example:80", 200, "lookup near.example, " + dialled + ":80"},
		{"near.example", "near.example:22", 403, "ask near.example:22"},
		{"near.example:22", "near.example:22", 200, "lookup near.example, " + dialled + ":22"},
		{"near.example:22", "near.example:443", 403, "ask near.example:443"},
		{"near.example", "a.near.example:443", 403, "ask a.near.example:443"},
		{"*.near.example", "a.b.near.example:443", 200, "lookup a.b.near.example, " + dialled + ":443"},
		{"*.near.example", "near.example:443", 403, "ask near.example:443"},
		{"*.near.example", "unnear.example:443", 403, "ask unnear.example:443"},
		{"packages", "pypi.org:443", 200, "lookup pypi.org, " + dialled + ":443"},
		{"", "approved.example:443", 200, "ask approved.example:443, lookup approved.example, " + dialled + ":443"},
		{"", "chatter.example:443", 403, ""},
		{"chatter.example", "chatter.example:443", 200, "lookup chatter.example, " + dialled + ":443"},
		{"near.example", publicAddress + ":443", 403, "ask " + publicAddress + ":443"},
		{"*.example", "unknown.example:443", 502, "lookup unknown.example"},
		{"*.example", "loopback.example:443", 403, "lookup loopback.example, refused loopback.example:443"},
		{"*.example,127.0.0.1", "loopback.example:443", 200, "lookup loopback.example, dial 127.0.0.1:443"},
		{"*.example,localhost", "mapped.example:443", 403, "lookup mapped.example, refused mapped.example:443"},
		{"open", "private.example:443", 403, "lookup private.example, refused private.example:443"},
		{"private.example,10.0.0.0/8", "private.example:443", 200, "lookup private.example, dial 10.1.2.3:443"},
		{"private.example,10.0.0.0/8:22", "private.example:443", 403, "lookup private.example, refused private.example:443"},
		{"*.example", "mixed.example:443", 200, "lookup mixed.example, " + dialled + ":443"},
		{"", "localhost:3000", 403, "refused localhost:3000"},
		{"localhost:3000", "localhost:3000", 200, "lookup localhost, dial 127.0.0.1:3000"},
		{"", "[::ffff:127.0.0.1]:3000", 403, "refused 127.0.0.1:3000"},
		{"[::1]:3000", "[::1]:3000", 200, "dial [::1]:3000"},
		{"open", "2130706433:80", 400, ""},
		{"open", "0x7f.1:80", 400, ""},
	} {
		t.Run(c.allow+" "+c.target, func(t *testing.T) {
			f := start(t, c.allow, nil)
			f.approved = "approved.example:443"
			_, _, response := f.tunnelTo(c.target, "")
			if got := strings.Join(f.take(), ", "); response.StatusCode != c.status || got != c.events {
				t.Errorf("CONNECT got %d after %q", response.StatusCode, got)
			}
			status, body := f.get("http://" + c.target + "/")
			if got := strings.TrimSuffix(strings.Join(f.take(), ", "), ", arrived /"); status != c.status || got != c.events {
				t.Errorf("GET got %d after %q", status, got)
			}
			if status == http.StatusForbidden && !strings.Contains(body, "ACP_NETWORK") {
				t.Errorf("the refusal is %q", body)
			}
		})
	}
}

func TestWhichAddressesArePublic(t *testing.T) {
	for list, want := range map[string]bool{
		"93.184.216.34 ::ffff:93.184.216.34 64:ff9b::93.184.216.34 2606:2800::1 172.32.0.1": true,
		"0.0.0.0 0.1.2.3 127.9.9.9 10.0.0.1 172.16.0.1 192.168.0.1 169.254.1.1 100.64.0.1 198.18.0.1 224.0.0.1 255.255.255.255 " +
			":: ::1 ::127.0.0.1 ::ffff:10.0.0.1 ::ffff:0:10.0.0.1 64:ff9b::10.0.0.1 64:ff9b:1::1 2002:7f00:1:: 2001::1 fd00::1 fe80::1 fec0::1 ff02::1": false,
	} {
		for address := range strings.FieldsSeq(list) {
			if isPublic(netip.MustParseAddr(address)) != want {
				t.Errorf("%s: public is not %t", address, want)
			}
		}
	}
}

func TestARedirectIsJudgedAgain(t *testing.T) {
	f := start(t, "near.example", func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, "http://far.example/", http.StatusFound)
	})
	if status, _ := f.get("http://near.example/"); status != http.StatusForbidden {
		t.Errorf("got %d", status)
	}
	f.expect("lookup near.example", "dial "+publicAddress+":80", "arrived /", "ask far.example:80")
}

// echo takes a connection over, says the greeting, and sends back all that it gets once that has ended.
func echo(w http.ResponseWriter, greeting string) {
	conn, buffered, _ := http.NewResponseController(w).Hijack()
	defer conn.Close()
	_, _ = io.WriteString(conn, greeting)
	got, _ := io.ReadAll(buffered)
	_, _ = conn.Write(got)
}

func finishTunnel(t *testing.T, conn net.Conn, reader io.Reader, want string) {
	t.Helper()
	_, _ = io.WriteString(conn, "ping")
	check(t, closeWrite(conn))
	if got, err := io.ReadAll(reader); string(got) != want {
		t.Errorf("the tunnel gave %q, %v", got, err)
	}
}

func TestATunnelCarriesBothWaysUntilClose(t *testing.T) {
	f := start(t, "near.example", func(w http.ResponseWriter, _ *http.Request) { echo(w, "hello ") })
	conn, reader, _ := f.tunnelTo("near.example:443", "GET / HTTP/1.1\r\nHost: a\r\n\r\n")
	finishTunnel(t, conn, reader, "hello ping")

	_, reader, _ = f.tunnelTo("near.example:443", "")
	f.Close()
	if _, err := reader.ReadByte(); err == nil {
		t.Error("the tunnel outlived the server")
	}
}

func TestTheOperatorsProxyIsUsed(t *testing.T) {
	f := start(t, "*.example", func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodConnect {
			echo(w, "HTTP/1.1 200 OK\r\n\r\n"+r.Header.Get("Proxy-Authorization")+" ")
		}
	}, func(cfg *Config) {
		cfg.Environ = map[string]string{"https_proxy": "http://a:b@operator.example:3128", "HTTP_PROXY": "operator.example:3128", "NO_PROXY": "direct.example"}
	})
	const dialled = "dial operator.example:3128"
	conn, reader, _ := f.tunnelTo("unknown.example:443", "")
	finishTunnel(t, conn, reader, "Basic YTpi ping")
	f.expect("lookup unknown.example", dialled, "arrived unknown.example:443")
	f.get("http://near.example/a")
	f.expect("lookup near.example", dialled, "arrived http://near.example/a")
	f.get("http://direct.example/a")
	f.expect("lookup direct.example", "dial "+publicAddress+":80", "arrived /a")
	f.get("http://mixed.example/a")
	f.expect("lookup mixed.example", "refused mixed.example:80")
	f.post(messages+"/count_tokens", "{}")
	f.expect(dialled, "arrived http://provider.example/base/v1/messages/count_tokens")
}

func TestAGatewayAloneIsNoProxy(t *testing.T) {
	f := start(t, "open", nil, func(cfg *Config) { cfg.Proxy = false })
	_, _, response := f.tunnelTo("near.example:443", "")
	if status, _ := f.get("http://near.example/"); status != http.StatusMethodNotAllowed || response.StatusCode != status {
		t.Errorf("GET got %d, and CONNECT %d", status, response.StatusCode)
	}
	f.expect()
}

func TestBadEntriesAreNamed(t *testing.T) {
	for _, entry := range []string{"*", "*.", "a.*.example", "https://a.example", "a.example/path", "a.example:0", "a.example:65536", "a.example:", "*.10.0.0.1", "bücher.example", "127.1", "10.0.0.0/33"} {
		if err := new(Hosts).Decode("near.example, " + entry); err == nil || !strings.Contains(err.Error(), entry) {
			t.Errorf("%s gave %v", entry, err)
		}
	}
}

func FuzzHosts(f *testing.F) {
	f.Add("a.example:22, *.b.example packages,[::1]:80,10.0.0.0/8,[fd00::/8]:1,OPEN")
	f.Fuzz(func(t *testing.T, list string) {
		hosts, err := ParseHosts(list)
		if err != nil {
			return
		}
		if again := mustHosts(t, hosts.String()); fmt.Sprint(again.rules, again.open) != fmt.Sprint(hosts.rules, hosts.open) {
			t.Errorf("%q is read back as %q", list, again)
		}
	})
}

// What the operator is asked about must be an entry that allows that target and no other.
func FuzzProxyRequest(f *testing.F) {
	for _, line := range []string{"CONNECT a.example:443", "CONNECT [::ffff:1.2.3.4]:1", "CONNECT u@A.example.:080", "GET http://a.example/b?c", "GET https://[fe80::1%25lo]/", "GET http://open"} {
		f.Add(line)
	}
	f.Fuzz(func(t *testing.T, line string) {
		r, err := http.ReadRequest(bufio.NewReader(strings.NewReader(line + " HTTP/1.1\r\nHost: other.example\r\n\r\n")))
		if err != nil {
			return
		}
		_, to, err := requestTarget(r)
		if err != nil {
			return
		}
		hosts := mustHosts(t, to.String())
		if hosts.Open() || len(hosts.rules) != 1 || hosts.rules[0].below || !hosts.allows(to) || to.addr.Is4In6() || strings.Trim(to.String(), "abcdefghijklmnopqrstuvwxyz0123456789.:[]_-") != "" {
			t.Errorf("%q is for %q", line, to)
		}
	})
}
