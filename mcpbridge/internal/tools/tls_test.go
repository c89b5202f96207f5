package tools

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	fake "github.com/ambassy/ambassy/fakes/a2aagent"
	"github.com/ambassy/ambassy/mcpbridge/internal/upstream"
)

// behindProxy puts an agent's card and its one interface on a single port, which
// the test must start. named is the interface's URL for that port.
func behindProxy(t *testing.T, binding a2a.TransportProtocol, named func(hostPort string) string) (*httptest.Server, *fake.Agent) {
	front := httptest.NewUnstartedServer(nil)
	address := named(front.Listener.Addr().String())
	agent := fake.New(t, fake.Script{
		Token: "opensesame", Transports: []a2a.TransportProtocol{binding}, OnSend: fake.Always(fake.Task(), fake.Completed()),
		EditCard: func(card *a2a.AgentCard) { card.SupportedInterfaces[0].URL = address },
	})
	toHTTP, toGRPC := &http.Transport{}, &http.Transport{Protocols: new(http.Protocols)}
	toGRPC.Protocols.SetUnencryptedHTTP2(true)
	front.Config.Protocols = new(http.Protocols)
	front.Config.Protocols.SetHTTP1(true)
	front.Config.Protocols.SetUnencryptedHTTP2(true)
	front.Config.ErrorLog = log.New(io.Discard, "", 0)
	front.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		to, transport := target(t, "", agent.URL, "").URL, toHTTP
		if r.ProtoMajor == 2 {
			to.Host, transport = agent.GRPCAddr, toGRPC
		}
		proxy := httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(to) }, Transport: transport, ErrorLog: front.Config.ErrorLog}
		proxy.ServeHTTP(w, r)
	})
	t.Cleanup(func() {
		front.Close()
		toHTTP.CloseIdleConnections()
		toGRPC.CloseIdleConnections()
	})
	return front, agent
}

func TestAgentBehindTLS(t *testing.T) {
	ask := func(t *testing.T, trusted bool) (*answer, *fake.Agent) {
		front, agent := behindProxy(t, a2a.TransportProtocolJSONRPC, func(hostPort string) string { return "https://" + hostPort })
		front.StartTLS()
		return newBridge(t, []upstream.Target{target(t, "default", front.URL, "opensesame")}, func(s *setup) {
			if s.transport = front.Client().Transport.(*http.Transport); !trusted {
				s.transport = nil
			}
		}).call("a2a_ask", hello), agent
	}
	t.Run("a trusted certificate", func(t *testing.T) {
		got, _ := ask(t, true)
		got.is(t, "task COMPLETED")
	})
	t.Run("an unknown certificate", func(t *testing.T) {
		got, agent := ask(t, false)
		if got.is(t, "!", "certificate", "was not sent"); len(agent.Requests()) > 0 {
			t.Errorf("the agent got %+v", agent.Requests())
		}
	})
}

func TestGRPCOnTheConfiguredPortGetsTheToken(t *testing.T) {
	front, agent := behindProxy(t, a2a.TransportProtocolGRPC, strings.Clone)
	front.Start()
	newBridge(t, []upstream.Target{target(t, "default", front.URL, "opensesame")}).call("a2a_ask", hello).is(t, "task COMPLETED")
	if got := agent.Requests(fake.Send)[0].Transport; got != a2a.TransportProtocolGRPC {
		t.Errorf("the message went by %s", got)
	}
}
