package localtoken

import (
	"net"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
)

func TestProgramsThatStartAtOnceShareOnePrivateToken(t *testing.T) {
	folder, tokens := Folder(t.TempDir()+"/new"), make([]string, 16)
	var starting sync.WaitGroup
	for i := range tokens {
		starting.Go(func() {
			var err error
			if tokens[i], err = folder.Make(); err != nil {
				t.Error(err)
			}
		})
	}
	starting.Wait()
	if distinct := slices.Compact(tokens); len(distinct) != 1 || distinct[0] != folder.Read() || len(distinct[0]) < 26 {
		t.Errorf("made %q", distinct)
	}
	if info, err := os.Stat(folder.Path()); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("%v, %v", info, err)
	}
}

func TestTokenIsFoundOnlyForAnAnnouncedServer(t *testing.T) {
	folder := Folder(t.TempDir())
	made, err := folder.Make()
	if err != nil {
		t.Fatal(err)
	}
	at := func(host string) *url.URL { return &url.URL{Scheme: "http", Host: host} }
	listen := func(in Folder, forwardsTo *url.URL) string {
		l, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
		if err == nil {
			l, err = in.Announce(l, forwardsTo)
		}
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = l.Close() })
		return l.Addr().String()
	}
	server, stranger, killed := listen(folder, nil), listen(Folder(t.TempDir()), nil), listen("", nil)
	if err := os.WriteFile(folder.announcement(netip.MustParseAddrPort(killed)), []byte("1\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	port := strings.TrimPrefix(server, "127.0.0.1")
	proxy := listen(folder, at("localhost"+port))

	for name, c := range map[string]struct{ host, want string }{
		"the server":                 {server, server},
		"localhost":                  {"LocalHost" + port, server},
		"a proxy to it":              {proxy, proxy},
		"its port on ::1":            {"[::1]" + port, ""},
		"its port on another host":   {"agent.example" + port, ""},
		"another folder's server":    {stranger, ""},
		"the port of a killed one":   {killed, ""},
		"a proxy to a stranger":      {listen(folder, at(stranger)), ""},
		"a proxy to another machine": {listen(folder, at("agent.example"+port)), ""},
	} {
		if token, address := folder.Find(at(c.host)); address != c.want || (token == made) != (c.want != "") {
			t.Errorf("%s: found %q for %q", name, token, address)
		}
	}
}
