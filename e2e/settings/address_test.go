package settings_test

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/acpagent"
)

// bound asks the kernel, not the program, where a process listens on TCP.
func bound(t *testing.T, pid int) []netip.AddrPort {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("this reads /proc")
	}
	descriptors, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
	owned := map[string]bool{}
	for _, descriptor := range descriptors {
		target, _ := os.Readlink(descriptor)
		owned[target] = true
	}

	var addresses []netip.AddrPort
	for _, table := range []string{"tcp", "tcp6"} {
		text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/net/%s", pid, table)) // there may be no IPv6
		for line := range strings.Lines(string(text)) {
			const local, state, inode, listening = 1, 3, 9, "0A"
			fields := strings.Fields(line)
			if len(fields) <= inode || fields[state] != listening || !owned["socket:["+fields[inode]+"]"] {
				continue
			}
			hexIP, hexPort, _ := strings.Cut(fields[local], ":")
			raw, _ := hex.DecodeString(hexIP)
			for word := range slices.Chunk(raw, 4) {
				binary.NativeEndian.PutUint32(word, binary.BigEndian.Uint32(word))
			}
			ip, _ := netip.AddrFromSlice(raw)
			port, _ := strconv.ParseUint(hexPort, 16, 16)
			addresses = append(addresses, netip.AddrPortFrom(ip, uint16(port)))
		}
	}
	// The table can repeat a row if it changes while it is read.
	slices.SortFunc(addresses, netip.AddrPort.Compare)
	return slices.Compact(addresses)
}

func TestLoopbackIsBoundWhateverPublicURLSays(t *testing.T) {
	forEachService(t, func(t *testing.T, s service, r *harness.Fixture) {
		const public = "https://agent.example/a2a"
		running := r.Start(s.name, s.needs(r).With(env{"PUBLIC_URL": public, "A2A_TOKEN": secret, "GRPC_PORT": "0"}))

		addresses, want := bound(t, running.PID()), 1
		if s.isAgent() {
			want = 2 // gRPC too, whose line comes after the one that Start waits for
			running.AwaitStderr(`gRPC listening on .*\n`)
			if url := cardOf(t, running).SupportedInterfaces[0].URL; !strings.HasPrefix(url, public) {
				t.Errorf("the card says %s", url)
			}
		}
		if s.name == "acpbridge" {
			want++ // the console
		}
		if len(addresses) != want {
			t.Errorf("bound %v, want %d addresses", addresses, want)
		}
		for _, address := range addresses {
			if address.Addr().String() != "127.0.0.1" || !strings.Contains(running.Stderr(), address.String()) {
				t.Errorf("bound %s, and narrated\n%s", address, running.Stderr())
			}
		}
	})
}

func TestIPv6LoopbackIsBoundAndShownInBrackets(t *testing.T) {
	probe, err := net.Listen("tcp", "[::1]:0")
	if err != nil {
		t.Skip("this machine has no IPv6 loopback")
	}
	probe.Close()
	forEachService(t, func(t *testing.T, s service, r *harness.Fixture) {
		running := r.Start(s.name, s.needs(r).With(env{s.host: "::1"}))
		running.AwaitReady()
		addresses := bound(t, running.PID())
		wrong := func(address netip.AddrPort) bool {
			return address.Addr() != netip.IPv6Loopback() || !strings.Contains(running.Stderr(), "http://"+address.String()+"/")
		}
		if len(addresses) == 0 || slices.ContainsFunc(addresses, wrong) {
			t.Errorf("bound %v, and narrated %s", addresses, running.Stderr())
		}
	})
}

// A page in the operator's browser can send each of these to a loopback port.
func TestRequestsFromAWebPageNeverReachTheAgent(t *testing.T) {
	r := harness.New(t)
	bridge, agent := r.ACPBridge(acpagent.Script{})
	revisor, mcp := r.Revisor(), r.MCPBridge(bridge.URL)
	const (
		send = `{"jsonrpc":"2.0","id":1,"method":"SendMessage","params":{"message":{"messageId":"m","role":"ROLE_USER","parts":[{"text":"from a page"}]}}}`
		ask  = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"a2a_ask","arguments":{"text":"from a page"}}}`
	)
	for target, body := range map[*harness.Service]string{bridge: send, revisor: send, r.Wiretap(bridge.URL): send, mcp: ask} {
		for _, c := range []struct {
			header, value string
			status        int
		}{
			{"Origin", "https://page.example", http.StatusForbidden},
			{"Origin", "null", http.StatusForbidden},
			{"Host", "page.example", http.StatusForbidden},
			{"Content-Type", "text/plain", http.StatusUnsupportedMediaType},
		} {
			request, err := http.NewRequestWithContext(harness.Context(t), http.MethodPost, target.URL, strings.NewReader(body))
			if err != nil {
				t.Fatal(err)
			}
			request.Header = http.Header{"Content-Type": {"application/json"}, "A2a-Version": {"1.0"}}
			request.Header.Set("Authorization", "Bearer "+target.Env["MCP_TOKEN"]+target.Token())
			request.Header.Set(c.header, c.value)
			request.Host, request.Close = request.Header.Get("Host"), true
			response, err := http.DefaultClient.Do(request)
			if err != nil {
				t.Fatal(err)
			}
			response.Body.Close()
			if response.StatusCode != c.status {
				t.Errorf("%s answered %s: %s with %d, want %d", target.Name, c.header, c.value, response.StatusCode, c.status)
			}
		}
	}

	bridge.A2A().Send("from a client").Want(a2a.TaskStateCompleted)
	if prompts := agent.Record().Prompts(); len(prompts) != 1 || !strings.Contains(prompts[0], "from a client") {
		t.Errorf("the agent was prompted with %q", prompts)
	}
}
