package console_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/acpagent"
)

var noCommands = harness.Env{"ACP_ALLOW_EXECUTE": "false"}

// asks is a request after which the agent says how it was answered.
func asks(tool acpagent.Tool) acpagent.Step {
	return acpagent.Permission(tool).Then(acpagent.Say("allowed " + tool.ID + ". ")).Else(acpagent.Say("refused " + tool.ID + ". "))
}

// request returns the id of the request whose card is shown.
func (p *tab) request() string {
	p.scene.t.Helper()
	return strings.TrimPrefix(p.Eval(`document.querySelector(".approval").id`), "approval-")
}

func TestRequestsAreApprovedAndDeniedWithAllOfThemInView(t *testing.T) {
	t.Parallel()
	s := newScene(t, acpagent.Script{Turns: [][]acpagent.Step{{
		asks(acpagent.Tool{ID: "publish", Kind: "execute", Title: "Publish the package", Input: object{
			"command": "npm publish --tag next \u202e# ton", "cwd": "/srv/app", "env": object{"NPM_CONFIG_REGISTRY": "https://registry.example"},
		}}),
		asks(acpagent.Tool{ID: "hosts", Kind: "edit", Title: "Edit /srv/app/hosts", Content: []object{
			{"type": "diff", "path": "/srv/app/hosts", "oldText": "127.0.0.1 localhost\n10.0.0.1 db\n", "newText": "127.0.0.1 localhost\n10.0.0.7 db\n"},
		}}),
		asks(acpagent.ShellTool("long", "echo "+strings.Repeat("x", 70_000)+"; the-end")),
		asks(acpagent.ShellTool("tall", "the-start"+strings.Repeat("\n", 200)+"ls")),
		asks(acpagent.Tool{ID: "huge", Kind: "execute", Title: "Huge", Input: object{"command": strings.Repeat("y", 1<<20)}}),
	}}}, noCommands)
	turn := s.bridge.A2A().Begin("Release version 2").UntilState(a2a.TaskStateWorking)
	p := s.open(chatOf(turn))
	p.Await(".command", "npm publish --tag next U+202E# ton")
	for _, fact := range []string{"/srv/app", "NPM_CONFIG_REGISTRY=https://registry.example", "ACP_ALLOW_EXECUTE", "Denied in"} {
		p.Shows(".approval", fact)
	}
	p.look("approval-in-chat")
	first := p.request()
	p.submit(".approve button", "Approve")
	p.Await(".approval ins", "10.0.0.7 db")
	second := p.request()
	p.post("/approval/approve?id="+first, "") // a second tap reaches no other request
	if late := p.post("/approval/deny?id="+first, ""); !strings.Contains(late, "too late") {
		t.Errorf("denying what was approved: %s", late)
	}

	p.visit("/approval?id=" + second)
	p.look("approval")
	p.Fill(".deny input", "not that database")
	p.submit(".deny button", "Deny")
	p.Shows("#settled", "not that database")
	p.Shows("#other-approvals", "echo xxx")
	p.look("approval-settled")
	p.Click("#other-approvals a", "echo")
	p.Shows(".command", "; the-end")
	p.submit(".approve button", "Approve")
	p.Click("#settled a", "Open the conversation")
	p.Shows(".approval", "201 lines")
	p.Until(`document.querySelector(".command").getBoundingClientRect().top > 0`, "true") // the page opens at the card's start, not its own end
	p.submit(".deny button", "Deny")

	p.Shows(".approval", "too large to show whole")
	p.Await(".approval button", "Deny")
	if refusal := p.post("/approval/approve?id="+p.request(), ""); !strings.Contains(refusal, "cannot be approved here") {
		t.Errorf("approving what was not shown: %s", refusal)
	}
	p.submit(".deny button", "Deny")
	if got := s.answer(turn); !strings.Contains(got, "allowed publish. refused hosts. allowed long. refused tall. refused huge.") {
		t.Errorf("the agent says: %s", got)
	}
	p.Await(".entry-permission .badge", "Approved|Denied|Approved|Denied|Denied")

	p.visit("/approval?id=00000000")
	p.Await("h1", "This request no longer waits")
}

func TestAHostIsAskedForAndItsRefusalStaysInTheConversation(t *testing.T) {
	t.Parallel()
	harness.NeedConfinement(t)
	harness.Need(t, "curl")
	outside := httptest.NewServer(http.NotFoundHandler()) // the operator's own proxy stands in for every host
	defer outside.Close()
	s := newScene(t, acpagent.Script{}, harness.Env{"ACP_CONFINE": "", "HTTP_PROXY": outside.URL})
	turn := s.bridge.A2A().Begin(acpagent.Prompt(acpagent.Shell("curl -s http://mirror.example/; true"), acpagent.Say("Done."))).UntilState(a2a.TaskStateWorking)
	p := s.open(chatOf(turn))
	p.Shows(".approval h2", "asks to reach a host")
	p.Shows(".approval", "mirror.example:80")
	p.look("approval-host")
	p.Fill(".deny input", "use the registry")
	p.submit(".deny button", "Deny")
	p.Await(".entry-permission:has(.icon-globe) .badge", "Denied")
	p.Click(".entry-permission summary", "mirror.example:80")
	p.Shows(".entry-permission", "use the registry")
	p.Await("#state", "Completed")
}
