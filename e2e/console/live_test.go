package console_test

import (
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/acpagent"
)

// openFromList opens the one conversation of a scene.
func (s *scene) openFromList() *tab {
	s.t.Helper()
	p := s.open("/")
	p.Click(".row-title", "")
	p.Until(`document.readyState == "complete" && location.pathname`, "/conversation")
	return p
}

const typedText = `document.getElementById("message").value`

func TestAPageOutlastsALostBridgeWithItsPlaceAndItsDraft(t *testing.T) {
	t.Parallel()
	s := newScene(t, acpagent.Script{})
	s.bridge.A2A().Send(acpagent.Prompt(acpagent.Think("A thought"), acpagent.Say(strings.Repeat("A paragraph.\n\n", 80))), harness.InContext("c"))
	p := s.openFromList()
	p.Fill("#message", "Half a thought")
	p.Reload()
	p.Until(typedText, "Half a thought")

	p.Click("#timeline summary", "")
	p.Until(`document.querySelector("#timeline [aria-busy]")`, "null")
	p.Eval(`(document.getElementById("message").focus(), scrollTo(0, 300), window.notReloaded = true)`)
	const state = `[notReloaded, scrollY, document.activeElement.id, document.querySelectorAll("#timeline details[open]").length, ` + typedText + `]`
	const kept = "true,300,message,1,Half a thought"
	p.Until(state, kept)

	t.Log("a bridge that falls silent is noticed")
	p.Eval(`AbortSignal.timeout = (real => (window.realTimeout = real, () => real(50)))(AbortSignal.timeout.bind(AbortSignal))`)
	s.bridge.Signal(syscall.SIGSTOP)
	p.Eval(`dispatchEvent(new Event("online"))`)
	p.Shows("#banner", "Lost the bridge")
	p.Eval(`AbortSignal.timeout = realTimeout`)
	s.bridge.Signal(syscall.SIGCONT)
	p.Await("#banner", "")

	t.Log("so is one that stops, and the page goes on after its restart")
	s.bridge.Stop()
	p.Shows("#banner", "Lost the bridge")
	p.Screenshot("lost")
	s.restart()
	s.bridge.A2A().Send("After the restart", harness.InContext("c")).Want(a2a.TaskStateCompleted)
	p.Shows("#timeline", "After the restart")
	p.Await("#banner", "")
	p.Until(state, kept)

	t.Log("a message whose answer is lost keeps its text, and arrives once however often it is sent")
	p.Eval(`fetch = (real => async (url, options) => {
		const response = await real(url, options);
		if (options.method == "POST") throw new TypeError("the answer was lost");
		return response;
	})(fetch)`)
	p.Until(`Boolean(document.getElementById("follow-up"))`, "true")
	p.settle()
	p.CtrlEnter()
	p.Shows("#composer .form-error", "The bridge did not answer")
	p.Shows("#timeline", "Half a thought")
	p.Until(typedText, "Half a thought")
	p.Screenshot("form-error")
	p.Reload()
	p.Until(`document.readyState == "complete" && Boolean(document.getElementById("follow-up"))`, "true")
	p.settle()
	p.Eval(`(button => (button.click(), button.click()))(document.getElementById("follow-up"))`)
	p.Until(typedText, "")
	p.Reload()
	p.Until(typedText, "")
	s.bridge.A2A().Send("The last", harness.InContext("c")) // it runs after any that the console has sent
	if prompts := s.agent.Record().Prompts(); !slices.Equal(prompts[1:], []string{"After the restart", "Half a thought", "The last"}) {
		t.Errorf("the agent got %q", prompts)
	}

	t.Log("the end of the login is told")
	s.Run("acpbridge", s.bridge.Env, "console", "revoke", "--all")
	p.Until(`document.querySelector("main").dataset.state`, "signed-out")
}

func TestTabsFollowABusyAgentWithFewRefreshesAndKeepASelection(t *testing.T) {
	t.Parallel()
	s := newScene(t, acpagent.Script{})
	const chunks = 300
	s.bridge.A2A().Begin(acpagent.Prompt(
		acpagent.Say("Counting"), acpagent.Wait("go"), acpagent.Repeat(chunks, acpagent.Say(" more"), acpagent.Sleep(3*time.Millisecond)), acpagent.Say(" and done"),
	)).UntilAnswer("Counting")
	p := s.openFromList()
	p.Shows("#timeline", "Counting")
	other := &tab{p.Another(), s}
	other.visit("/")
	other.Shows(".row", "Running")

	p.Eval(`window.refreshes = [], document.addEventListener("console:updated", () => refreshes.push(performance.now()))`)
	p.Until(`(text => (getSelection().setBaseAndExtent(text, 0, text, 5), getSelection()))([...document.querySelectorAll("#timeline p")].find(p => p.textContent == "Counting").firstChild)`, "Count")
	s.agent.Open("go")
	p.Shows("#timeline", "more and done")
	other.Shows(".row", "Completed")
	p.Until("getSelection()", "Count")
	// A slow machine only makes for fewer.
	p.Until("refreshes.length <= 3 + (refreshes.at(-1) - refreshes[0]) / 300", "true")
}

func TestATapOnAButtonThatHasJustMovedDoesNothing(t *testing.T) {
	t.Parallel()
	s := newScene(t, acpagent.Script{})
	turn := s.bridge.A2A().Begin(acpagent.Prompt(acpagent.Permission(acpagent.EditTool("1", "/etc/npmrc", "registry")), acpagent.Say("{{answer}}")))
	p := s.open("/")
	p.Click(".row-decide", "Review")
	p.Shows(".approve", "Approve")
	p.settle()

	// The change and the tap come in one go, so that no load on the machine can part them.
	p.Eval(`import(document.querySelector("script[src$='console.js']").src.replace("console.js", "place.js")).then(place => {
		const button = document.querySelector(".approve button"), {x, y} = button.getBoundingClientRect();
		const event = new MouseEvent("click", {bubbles: true, cancelable: true, detail: 1, clientX: x + 5, clientY: y + 105});
		place.changePage(() => button.style.translate = "0 100px");
		button.dispatchEvent(event);
	})`)
	p.Shows("#toast", "nothing was done")

	p.settle()
	p.Tap(".deny button", "Deny")
	if answer := s.answer(turn); !strings.Contains(answer, "reject") {
		t.Errorf("the agent was told %q", answer)
	}
}
