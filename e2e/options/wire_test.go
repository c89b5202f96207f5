package options

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient/agentcard"
	a2apb "github.com/a2aproject/a2a-go/v2/a2apb/v1"
	"github.com/a2aproject/a2a-go/v2/a2apb/v1/pbconv"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/acpagent"
	"github.com/ambassy/ambassy/shared/options"
)

func TestTheCardListsWhatMayBeChosenAndNoPath(t *testing.T) {
	t.Parallel()
	s := newSetup(t)
	for _, folder := range []string{"app/nested", "team/app", "team/private", ".cache/tool", "a/b/c/deep"} {
		harness.Check(t, os.MkdirAll(filepath.Join(s.src, folder, ".git"), 0o700))
	}
	s.bridge.Restart(harness.Env{"ACP_CONFINE_HIDE": filepath.Join(s.src, "team/private")})
	s.bridge.AwaitReady()
	card, err := agentcard.DefaultResolver.Resolve(harness.Context(t), s.bridge.URL)
	harness.Check(t, err)
	offer, declared := options.Offered(card)
	equal(t, "the offer", fmt.Sprint(offer, declared), "{[usual large plain] [low high] [app lib] [] 0 "+options.MachineDigest()+" []} true")
	if _, text := s.bridge.Get("/.well-known/agent-card.json"); strings.Contains(text, s.Dir) {
		t.Errorf("the card shows a path: %s", text)
	}
	s.wantRefused("c", given{"repo": "app"}, "2 repositories", "full path")
}

func TestOptionsTravelOnEveryBindingAndActivateTheExtension(t *testing.T) {
	t.Parallel()
	s := newSetup(t, harness.Env{"GRPC_PORT": "0", "A2A_TOKEN": "none"})
	prompt := acpagent.Prompt(acpagent.Say("it is {{model}}"))
	text, _ := json.Marshal(prompt)
	chosen := `"metadata": {"` + options.URI + `": {"model": "large"}}`
	current := `"message": {"messageId": "m", "role": "ROLE_USER", "parts": [{"text": ` + string(text) + `}]`
	legacy := `"message": {"kind": "message", "messageId": "m", "role": "user", "parts": [{"kind": "text", "text": ` + string(text) + `}]`
	rpc := func(method, params string) string {
		return `{"jsonrpc": "2.0", "id": 1, "method": "` + method + `", "params": {` + params + `}}`
	}
	for i, c := range []struct{ path, version, header, body, want string }{
		{"/", "1.0", "A2A-Extensions", rpc("SendStreamingMessage", current+","+chosen+"}"), "it is large"},
		{"/", "0.3", "X-A2A-Extensions", rpc("message/send", legacy+","+chosen+"}"), "it is large"},
		{"/message:send", "1.0", "A2A-Extensions", "{" + current + "," + chosen + "}}", "it is large"},
		{"/", "1.0", "A2A-Extensions", rpc("SendMessage", current+"},"+chosen), "not of the request"},
	} {
		body := strings.Replace(c.body, `"m"`, fmt.Sprintf(`"m%d"`, i), 1)
		request, err := http.NewRequestWithContext(harness.Context(t), http.MethodPost, s.bridge.At(c.path), strings.NewReader(body))
		harness.Check(t, err)
		request.Header = http.Header{"Content-Type": {"application/json"}, "A2A-Version": {c.version}, c.header: {"urn:unknown, " + options.URI}}
		response, err := s.bridge.A2A().HTTP.Do(request)
		harness.Check(t, err)
		answer, _ := io.ReadAll(response.Body)
		_ = response.Body.Close()
		if !strings.Contains(string(answer), c.want) || response.Header.Get(c.header) != options.URI {
			t.Errorf("%s gave %v and %s", body, response.Header, answer)
		}
	}

	card, err := agentcard.DefaultResolver.Resolve(harness.Context(t), s.bridge.URL)
	harness.Check(t, err)
	var address string
	for _, binding := range card.SupportedInterfaces {
		if binding.ProtocolBinding == a2a.TransportProtocolGRPC {
			address = binding.URL
		}
	}
	conn, err := grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials()))
	harness.Check(t, err)
	defer conn.Close()
	request, err := pbconv.ToProtoSendMessageRequest(harness.Message(prompt, harness.WithOptions(given{"model": "large"})))
	harness.Check(t, err)
	var trailer metadata.MD
	ctx := metadata.AppendToOutgoingContext(harness.Context(t), "a2a-version", "1.0", "a2a-extensions", options.URI)
	answer, err := a2apb.NewA2AServiceClient(conn).SendMessage(ctx, request, grpc.Trailer(&trailer))
	harness.Check(t, err)
	equal(t, "gRPC's answer", answer.GetTask().GetArtifacts()[0].GetParts()[0].GetText(), "it is large")
	equal(t, "gRPC's trailer", strings.Join(trailer["a2a-extensions"], ","), options.URI)
}
