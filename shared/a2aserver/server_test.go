package a2aserver

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"
	grpcv0 "github.com/a2aproject/a2a-go/v2/a2agrpc/v0"
	grpcv1 "github.com/a2aproject/a2a-go/v2/a2agrpc/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/ambassy/ambassy/shared/a2aserver/internal/card"
	"github.com/ambassy/ambassy/shared/config"
)

// A testServer is a server on loopback, with the means to call it.
type testServer struct {
	*Server
	t    testing.TB
	http *http.Client
	tls  *tls.Config
}

func serve(t testing.TB, options Options) *testServer {
	t.Helper()
	if options.Executor == nil {
		options.Executor = script{execute: simpleAgent}
	}
	if options.Card == nil {
		options.Card = &a2a.AgentCard{Name: "simpleAgent"}
	}
	options.Settings.GRPCPort.On = true
	server, err := New(t.Context(), options)
	must(t, err)
	served := make(chan error, 1)
	go func() { served <- server.Serve() }()
	s := &testServer{Server: server, t: t, http: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}}}
	t.Cleanup(func() {
		s.http.CloseIdleConnections()
		must(t, server.Shutdown(context.WithoutCancel(t.Context())))
		must(t, <-served)
	})
	return s
}

// An answer is a whole HTTP response.
type answer struct {
	status int
	header http.Header
	body   string
}

// fetch sends a 1.0 JSON request unless headers, names and values in turn, say otherwise.
func (s *testServer) fetch(method, path string, body io.Reader, headers ...string) answer {
	s.t.Helper()
	req, err := http.NewRequestWithContext(s.t.Context(), method, s.URL()+path[1:], body)
	must(s.t, err)
	headers = append([]string{"A2A-Version", "1.0", "Content-Type", "application/json"}, headers...)
	for i := 0; i < len(headers); i += 2 {
		if req.Header.Set(headers[i], headers[i+1]); headers[i+1] == "" {
			req.Header.Del(headers[i])
		}
	}
	req.Host = req.Header.Get("Host")
	resp, err := s.http.Do(req)
	must(s.t, err)
	defer resp.Body.Close()
	content, err := io.ReadAll(resp.Body)
	must(s.t, err)
	return answer{resp.StatusCode, resp.Header, string(content)}
}

func (s *testServer) agentCard() *a2a.AgentCard {
	s.t.Helper()
	var c a2a.AgentCard
	must(s.t, json.Unmarshal([]byte(s.fetch("GET", "/.well-known/agent-card.json", nil).body), &c))
	return &c
}

type bearer struct {
	a2aclient.PassthroughInterceptor
	token string
}

func (b bearer) Before(ctx context.Context, req *a2aclient.Request) (context.Context, any, error) {
	if b.token != "" {
		req.ServiceParams["authorization"] = []string{"Bearer " + b.token}
	}
	return ctx, nil, nil
}

// client returns the SDK's client for one interface of the card.
func (s *testServer) client(endpoint *a2a.AgentInterface, token string) *a2aclient.Client {
	s.t.Helper()
	security := insecure.NewCredentials()
	if s.tls != nil {
		security = credentials.NewTLS(s.tls)
	}
	client, err := a2aclient.NewFromEndpoints(s.t.Context(), []*a2a.AgentInterface{endpoint},
		a2aclient.WithJSONRPCTransport(s.http), a2aclient.WithRESTTransport(s.http),
		grpcv1.WithGRPCTransport(grpc.WithTransportCredentials(security)),
		grpcv0.WithGRPCTransport(grpc.WithTransportCredentials(security)),
		a2av0.WithJSONRPCTransport(a2av0.JSONRPCTransportConfig{Client: s.http}),
		a2av0.WithRESTTransport(a2av0.RESTTransportConfig{Client: s.http}),
		a2aclient.WithCallInterceptors(bearer{token: token}))
	must(s.t, err)
	s.t.Cleanup(func() { _ = client.Destroy() })
	return client
}

// eachInterface runs a test for each interface that a new server's card lists.
func eachInterface(t *testing.T, options Options, test func(t *testing.T, s *testServer, endpoint *a2a.AgentInterface)) {
	t.Helper()
	for i, kind := range card.Interfaces("", "grpc") {
		t.Run(string(kind.ProtocolBinding)+" "+string(kind.ProtocolVersion), func(t *testing.T) {
			s := serve(t, options)
			test(t, s, s.agentCard().SupportedInterfaces[i])
		})
	}
}

func sendTask(t *testing.T, client *a2aclient.Client, req *a2a.SendMessageRequest) *a2a.Task {
	t.Helper()
	result, err := client.SendMessage(t.Context(), req)
	must(t, err)
	task, _ := result.(*a2a.Task)
	return task
}

func TestEveryInterfaceInTheCardWorks(t *testing.T) {
	type count struct{ N int } // gRPC takes no struct unless the server has made it plain
	execute := func(a act) {
		if a.text() == "count" {
			a.yield(a2a.NewArtifactEvent(a, a2a.NewDataPart(count{3})), nil)
		}
		simpleAgent(a)
	}
	eachInterface(t, Options{Executor: script{execute: execute}}, func(t *testing.T, s *testServer, endpoint *a2a.AgentInterface) {
		ctx, client := t.Context(), s.client(endpoint, "")
		parked := sendTask(t, client, request("", "ask"))
		same(t, describe(parked), "task INPUT_REQUIRED which?")
		lines(t, transcript(client.SendStreamingMessage(ctx, request(parked.ID, "this"))), "task WORKING", "[this]", "COMPLETED")
		done, err := client.GetTask(ctx, &a2a.GetTaskRequest{ID: parked.ID, HistoryLength: new(2)})
		must(t, err)
		lines(t, history(done), "which?", "this")
		_, err = client.CancelTask(ctx, &a2a.CancelTaskRequest{ID: done.ID})
		mentions(t, fmt.Sprint(err), "already finished")
		_, err = client.GetTask(ctx, &a2a.GetTaskRequest{ID: "unknown"})
		mentions(t, fmt.Sprint(err), "there is no task")
		same(t, sendTask(t, client, request("", "count")).Artifacts[0].Parts[0].Data(), any(map[string]any{"N": 3.0}))

		hold := request("", "hold")
		hold.Config = &a2a.SendMessageConfig{ReturnImmediately: true}
		id, last := sendTask(t, client, hold).ID, ""
		for event, err := range client.SubscribeToTask(ctx, &a2a.SubscribeToTaskRequest{ID: id}) {
			must(t, err)
			if last == "" {
				task, err := client.CancelTask(ctx, &a2a.CancelTaskRequest{ID: id})
				must(t, err)
				same(t, describe(task), "task CANCELED The caller canceled the [so far]")
			}
			last = describe(event)
		}
		same(t, last, "CANCELED The caller canceled the")
	})
}

func TestLegacyRESTAndGRPCAreRefusedWithAdvice(t *testing.T) {
	s := serve(t, Options{})
	for binding, address := range map[a2a.TransportProtocol]string{
		a2a.TransportProtocolHTTPJSON: strings.TrimSuffix(s.URL(), "/"),
		a2a.TransportProtocolGRPC:     s.GRPCAddress(),
	} {
		client := s.client(&a2a.AgentInterface{URL: address, ProtocolBinding: binding, ProtocolVersion: a2av0.Version}, "")
		_, err := client.SendMessage(t.Context(), request("", "x"))
		mentions(t, fmt.Sprint(err), "use A2A 1.0, or 0.3 over JSON-RPC")
		err = nil
		for _, err = range client.SendStreamingMessage(t.Context(), request("", "x")) {
			break
		}
		mentions(t, fmt.Sprint(err), "use A2A 1.0, or 0.3 over JSON-RPC")
	}
	mentions(t, s.fetch("GET", "/tasks", nil).body, `"tasks":[]`)
}

func TestListing(t *testing.T) {
	eachInterface(t, Options{}, func(t *testing.T, s *testServer, endpoint *a2a.AgentInterface) {
		client := s.client(endpoint, "")
		if endpoint.ProtocolVersion != a2a.Version {
			mentions(t, s.fetch("POST", "/", strings.NewReader(rpc("tasks/list", "{}")), "A2A-Version", "").body, "-32601") // 0.3 has none
			return
		}
		list := func(req a2a.ListTasksRequest) (found []string) {
			for {
				page, err := client.ListTasks(t.Context(), &req)
				must(t, err)
				for _, task := range page.Tasks {
					found = append(found, describe(task))
				}
				if req.PageToken = page.NextPageToken; req.PageToken == "" {
					same(t, page.TotalSize, len(found))
					return found
				}
			}
		}
		one := sendTask(t, client, request("", "one"))
		sendTask(t, client, request("", "ask"))
		two := sendTask(t, client, request("", "two"))

		lines(t, list(a2a.ListTasksRequest{PageSize: 2, IncludeArtifacts: true}),
			"task COMPLETED [two]", "task INPUT_REQUIRED which?", "task COMPLETED [one]")
		lines(t, list(a2a.ListTasksRequest{ContextID: one.ContextID}), "task COMPLETED")
		lines(t, list(a2a.ListTasksRequest{Status: inputRequired}), "task INPUT_REQUIRED which?")
		lines(t, list(a2a.ListTasksRequest{StatusTimestampAfter: new(two.Status.Timestamp.Add(time.Millisecond))}))
		for _, bad := range []a2a.ListTasksRequest{{PageSize: 101}, {PageToken: "made up"}} {
			_, err := client.ListTasks(t.Context(), &bad)
			refused(t, err, a2a.ErrInvalidParams, "")
		}
	})
}

func TestCallersAreKeptApart(t *testing.T) {
	execute := func(a act) { a.status(inputRequired, "hello "+a.User.Name) }
	settings := Settings{Token: "shared", Tokens: Callers{"alice": "hers", "bob": "his"}, PushHosts: []string{"127.0.0.1"}}
	eachInterface(t, Options{Executor: script{execute: execute}, Settings: settings}, func(t *testing.T, s *testServer, endpoint *a2a.AgentInterface) {
		ctx := t.Context()
		task := sendTask(t, s.client(endpoint, "hers"), request("", "x"))
		same(t, describe(task), "task INPUT_REQUIRED hello alice")
		for _, token := range []string{"", "wrong"} {
			_, err := s.client(endpoint, token).GetTask(ctx, &a2a.GetTaskRequest{ID: task.ID})
			if !errors.Is(err, a2a.ErrUnauthenticated) { // not all of the SDK's clients map the status
				mentions(t, fmt.Sprint(err), "401")
			}
		}
		for _, token := range []string{"his", "shared"} {
			other := s.client(endpoint, token)
			_, err := other.GetTask(ctx, &a2a.GetTaskRequest{ID: task.ID})
			mentions(t, fmt.Sprint(err), "there is no task")
			_, err = other.CancelTask(ctx, &a2a.CancelTaskRequest{ID: task.ID})
			mentions(t, fmt.Sprint(err), "there is no task")
			_, err = other.SendMessage(ctx, request(task.ID, "x"))
			mentions(t, fmt.Sprint(err), "there is no task")
			_, err = other.CreateTaskPushConfig(ctx, &a2a.PushConfig{TaskID: task.ID, ID: "hook", URL: s.URL()})
			mentions(t, fmt.Sprint(err), "there is no task")
			mentions(t, strings.Join(transcript(other.SubscribeToTask(ctx, &a2a.SubscribeToTaskRequest{ID: task.ID})), ""), "error")
			mentions(t, s.fetch("GET", "/tasks", nil, "Authorization", "Bearer "+token).body, `"tasks":[]`)
		}
		untouched, err := s.client(endpoint, "hers").GetTask(ctx, &a2a.GetTaskRequest{ID: task.ID})
		must(t, err)
		same(t, untouched.Status, task.Status)
		lines(t, history(untouched), "x")
	})
}

func TestEveryInterfaceHasTheBodyLimit(t *testing.T) {
	eachInterface(t, Options{Settings: Settings{MaxBodyBytes: 2000}}, func(t *testing.T, s *testServer, endpoint *a2a.AgentInterface) {
		client := s.client(endpoint, "")
		if _, err := client.SendMessage(t.Context(), request("", strings.Repeat("x", 2001))); err == nil {
			t.Error("an oversized message was taken")
		}
		same(t, sendTask(t, client, request("", strings.Repeat("x", 1000))).Status.State, completed)
	})
}

func TestShutdownTellsEveryStreamWhy(t *testing.T) {
	eachInterface(t, Options{}, func(t *testing.T, s *testServer, endpoint *a2a.AgentInterface) {
		var last string
		stopped := make(chan error, 1)
		for event, err := range s.client(endpoint, "").SendStreamingMessage(t.Context(), request("", "hold")) {
			must(t, err)
			if last == "" {
				go func() { stopped <- s.Shutdown(t.Context()) }()
			}
			last = describe(event)
		}
		same(t, last, "FAILED The agent shut down")
		must(t, <-stopped)
	})
}

func TestStockClientsReadALargeAnswer(t *testing.T) {
	text := strings.Repeat("0123456789", 1_100_000) // over the limits of both SSE and gRPC
	execute := func(a act) { a.chunk(text); a.status(completed, "") }
	s := serve(t, Options{Executor: script{execute: execute}})
	for _, endpoint := range []*a2a.AgentInterface{s.agentCard().SupportedInterfaces[0], s.agentCard().SupportedInterfaces[2]} {
		artifacts, _ := gather(t, s.client(endpoint, "").SendStreamingMessage(t.Context(), request("", "go")))
		if len(artifacts) != 1 || artifacts[0].Parts[0].Text() != text {
			t.Errorf("%s did not deliver the answer", endpoint.ProtocolBinding)
		}
	}
}

func TestTLS(t *testing.T) {
	public, private, err := ed25519.GenerateKey(rand.Reader)
	must(t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	must(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	must(t, err)
	both := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
	file := filepath.Join(t.TempDir(), "both.pem")
	must(t, os.WriteFile(file, both, 0o600))

	s := serve(t, Options{Settings: Settings{CertFile: config.Path(file), KeyFile: config.Path(file)}})
	s.tls = &tls.Config{RootCAs: x509.NewCertPool(), MinVersion: tls.VersionTLS12}
	s.tls.RootCAs.AppendCertsFromPEM(both)
	s.http.Transport = &http.Transport{TLSClientConfig: s.tls.Clone(), ForceAttemptHTTP2: true}
	mentions(t, s.agentCard().SupportedInterfaces[0].URL, "https://127.0.0.1:")
	for _, endpoint := range s.agentCard().SupportedInterfaces {
		lines(t, transcript(s.client(endpoint, "").SendStreamingMessage(t.Context(), request("", "x"))), "task SUBMITTED", "[x]", "COMPLETED")
	}
}

// vacantAddress returns a loopback address where nobody listens. A connection
// holds its port, or another test that asks for any free port could be given it.
func vacantAddress(t *testing.T) net.Addr {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	near, err := new(net.Dialer).DialContext(t.Context(), "tcp", listener.Addr().String())
	must(t, err)
	far, err := listener.Accept()
	must(t, err)
	t.Cleanup(func() { _, _ = near.Close(), far.Close() })
	return listener.Addr()
}

func TestAFailedStartFreesItsPorts(t *testing.T) {
	taken := serve(t, Options{}).web.listener.Addr()
	portOf := func(address net.Addr) config.Port { return config.Port(address.(*net.TCPAddr).Port) }
	options := Options{Card: &a2a.AgentCard{}, Executor: script{}, Settings: Settings{
		Port: portOf(vacantAddress(t)), GRPCPort: config.OptionalPort{On: true, Port: portOf(taken)},
	}}
	for range 2 { // the second would name PORT if the first had kept it
		_, err := New(t.Context(), options)
		mentions(t, fmt.Sprint(err), "GRPC_PORT")
	}
}

func TestSettings(t *testing.T) {
	type schema struct {
		config.Common
		Settings
	}
	load := func(environ ...string) (*schema, error) {
		var loaded schema
		_, err := config.NewEnv(append(environ, "HOME="+t.TempDir())...).Load(&loaded)
		return &loaded, err
	}
	for _, bad := range []string{
		`A2A_TOKENS={"alice":"s3cret"`, `A2A_TOKENS=["s3cret"]`, `A2A_TOKENS={}`, `A2A_TOKENS=null`, `A2A_TOKENS={"a":"s3cret","b":"s3cret"}`,
		"A2A_PUSH_HOSTS=https://hooks.example", "A2A_PUSH_HOSTS=*.example", "A2A_PUSH_HOSTS=a/b", "A2A_PUSH_HOSTS=a:99999",
		"GRPC_PORT=41241", "HOST=0.0.0.0", "PUBLIC_URL=https://agent.example/", "TLS_CERT_FILE=/alone.pem",
	} {
		_, err := load(bad)
		name, _, _ := strings.Cut(bad, "=")
		if told := fmt.Sprint(err); !strings.Contains(told, name) || strings.Contains(told, "s3cret") {
			t.Errorf("%s gave %q", bad, told)
		}
	}
	good, err := load(`A2A_TOKENS={"alice":"s3cret"}`, "HOST=::", "A2A_PUSH_HOSTS=hooks.example,[::1]:9000")
	must(t, err)
	same(t, good.Tokens, Callers{"alice": "s3cret"})
	same(t, good.ReadyURL(), "http://[::1]:41241/readyz")
	if shown := fmt.Sprintf("%v %#v", good.Settings, good.Settings); strings.Contains(shown, "s3cret") {
		t.Errorf("printing the settings shows a token: %s", shown)
	}
}
