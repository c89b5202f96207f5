package tap_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/ambassy/ambassy/e2e/internal/harness"
)

const (
	titles       = ".thread .title"
	titlesStates = ".thread .title, .thread .chip:not(.bare)"
	problemsOnly = "header label"
	cardPath     = "/.well-known/agent-card.json"
)

func TestProblemsAreFailedTasksAndBrokenExchanges(t *testing.T) {
	s := newScene(t)
	s.get(cardPath, reply{body: `{"name":"healthy card","skills":[]}`})
	s.get("/nowhere", reply{status: http.StatusNotFound, body: "no such page"})
	for _, state := range []string{"COMPLETED", "FAILED", "CANCELED", "REJECTED", "INPUT_REQUIRED"} {
		s.send(strings.ToLower(state), state, "")
	}
	s.call(`{"method":"GetTask","params":{"id":"failed"}}`, reply{body: task("failed", "FAILED", "")})
	cut := stream(task("cut", "WORKING", ""))
	cut.cut = true
	s.call(message("", "cut"), cut)
	s.call(`{"method":"GetTask","params":{"id":"cut"}}`, reply{body: task("cut", "COMPLETED", "")})

	page := s.open()
	page.Click(problemsOnly, "")
	page.Await(titlesStates, "Cards, lists and other calls|1 problem|cut|COMPLETED|1 problem|rejected|REJECTED|1 problem|failed|FAILED|1 problem")
	page.Await(".exchange .name, .note", "The filter hides 1 call.|SendMessage")
	page.Click(".thread", "Cards")
	page.Await(".request .label", "GET /nowhere")
}

func TestPromptsAndAnswersAreReadableInFull(t *testing.T) {
	prompt := "Which tide is it?\n\n  1. high\n  2. low\n" + strings.Repeat("Think it over. ", 60) + "The end."
	const answer = "High tide.\nSail at six."
	log := strings.Repeat("a line of the log\n", 500) + "the last line"
	s := newScene(t)
	s.call(message("", prompt), stream(task("t", "SUBMITTED", ""), update("WORKING", "one\ntwo"), chunk(log, false), update("COMPLETED", answer)))

	page := s.open()
	page.Resize(390, 844)
	page.Shows("main", prompt)
	page.Shows("main", answer)
	page.Shows("main", "one\ntwo")
	page.Await("#title", "Which tide is it? …")
	page.Click(".artifact button", "Show all 9,013 characters")
	page.Shows("main", log)
	page.Until(`[...document.querySelectorAll("html, main, main *")].filter(e => e.clientWidth && e.scrollWidth > e.clientWidth + 1).map(e => e.className)`, "")

	s.call(message("", strings.Repeat("word ", 300)), reply{body: `{"error":{"code":-1,"message":` + quoted(prompt) + `}}`})
	page.Click("button", "Follow")
	page.Await("#title", strings.Repeat("word ", 15)+"word…")
	page.Await(".message.error .words", prompt)
}

func TestEverySendIsATaskWithItsState(t *testing.T) {
	large := strings.Repeat("0123456789 ", 9000)
	s := newScene(t)
	page := s.open()

	var sending sync.WaitGroup
	release := make(chan struct{})
	sending.Go(func() { s.call(message("", "blocking"), reply{wait: release, body: task("t", "COMPLETED", "")}) })
	defer sending.Wait()
	answer := sync.OnceFunc(func() { close(release) })
	defer answer()
	page.Await(titlesStates, "blocking|WAITING")
	answer()
	page.Await(titlesStates, "blocking|COMPLETED")

	for _, c := range []struct {
		prompt string
		reply  reply
		want   string
	}{
		{"refused", reply{body: `{"error":{"code":-32602,"message":"no"}}`}, "SEND_FAILED|1 problem"},
		{"overloaded", reply{status: http.StatusServiceUnavailable, body: "later"}, "SEND_FAILED|1 problem"},
		{"a proxy's page", reply{body: "<html>"}, "SEND_FAILED|1 problem"},
		{"direct", reply{body: `{"result":{"message":{"parts":[{"text":"hello"}]}}}`}, "ANSWERED"},
		{"large\n" + large, reply{body: `{"result":{"task":{"history":[{"parts":[{"text":"` + large + `"}]}],"id":"large",` + status("FAILED", "too long") + `}}}`}, "FAILED|1 problem"},
	} {
		s.call(message("", c.prompt), c.reply)
		page.Await(`[aria-current="true"] :is(.title, .chip:not(.bare))`, strings.Replace(c.prompt, "\n"+large, " …", 1)+"|"+c.want)
	}
	page.Await("#ids, .message.agent .words", "task large|too long")
	page.Shows(".message.client", "TAP_CAPTURE_BYTES")
}

func TestALargeSendThatReachesNobodyIsATaskToo(t *testing.T) {
	tap := harness.New(t).Wiretap(deadURL(t))
	// The tap answers before it has read it all, so the client may see a reset.
	if response, err := post(t, tap.URL, strings.NewReader(message("", "nobody there\n"+strings.Repeat("x", 96_000)))); err == nil {
		_ = response.Body.Close()
	}
	page := openPage(t, tap)
	page.Await(`[aria-current="true"] :is(.title, .chip:not(.bare))`, "nobody there …|SEND_FAILED|1 problem")
	page.Shows(".message.error", "wiretap got no response")
}

func TestOtherSpellingsAndFramingsAreTasks(t *testing.T) {
	events := []string{
		`{"result":{"kind":"task","id":"ID","context_id":"c","status":{"state":"working"}}}`,
		`{"result":{"artifact_update":{"task_id":"ID","artifact":{"artifact_id":"a","parts":[{"type":"text","text":"high "}]}}}}`,
		`{"result":{"artifact_update":{"task_id":"ID","append":true,"artifact":{"artifact_id":"a","parts":[{"text":"tide"},{"data":{"n":9007199254740993}}]}}}}`,
		`{"result":{"kind":"status-update","task_id":"ID","status":{"state":"TASK_STATE_COMPLETED"}}}`,
	}
	sse := stream(events...).body
	s := newScene(t)
	page := s.open()
	for name, answer := range map[string]reply{
		"ndjson":      {contentType: "application/x-ndjson", body: strings.Join(events, "\n")},
		"mislabelled": {body: strings.Join(events, "\n")},
		"cr":          {contentType: "text/event-stream", body: strings.ReplaceAll(sse, "\n", "\r")},
		"crlf":        {contentType: "text/event-stream", body: strings.ReplaceAll(sse, "\n", "\r\n")},
	} {
		answer.body = strings.ReplaceAll(answer.body, "ID", name)
		s.call(message("", name), answer)
		page.Await("#title, #timeline .chip, .artifact :is(.words, pre), .problem", name+"|WORKING|COMPLETED|high tide|{\n  \"n\": 9007199254740993\n}")
	}
}

func TestTheFilterMatchesWhatAPersonSees(t *testing.T) {
	s := newScene(t)
	s.call(message("", "ids"), reply{body: task("01a404b2-0404-7a68", "COMPLETED", "1404 ships; the tide is high")})
	s.call(message("", "chunks"), stream(task("t", "WORKING", ""), chunk("It is hi", false), chunk("gh\ntide", true), update("INPUT_REQUIRED", "")))
	s.call(message("", "missing"), reply{status: http.StatusNotFound})
	page := s.open()
	for query, want := range map[string]string{
		"404":              "missing",
		"high tide":        "chunks|ids",
		`"High  Tide"`:     "chunks",
		"“tide is":         "ids",
		`"input required"`: "chunks",
		"01a404b2":         "ids",
		"jsonrpc":          "",
		"raw:artifactId":   "chunks",
	} {
		page.filter(query)
		page.Await(titles, want)
	}
}

func TestRightToLeftTextKeepsItsOrder(t *testing.T) {
	const hebrew, arabic = "מה השעה, Ambassy?", "الساعة السادسة, Ambassy!"
	s := newScene(t)
	s.call(message("", hebrew), stream(task("t", "WORKING", ""), chunk(arabic, false), update("COMPLETED", arabic)))
	page := s.open()
	page.Shows("main", "end of stream")
	page.Until(fmt.Sprintf(`[...new Set([...document.querySelectorAll("#panes *")]
		.filter(e => e.children.length === 0 && [%q, %q].includes(e.textContent)).map(e => getComputedStyle(e).direction))]`, hebrew, arabic), "rtl")
}

func TestTheHeaderIsOneLineOnAPhone(t *testing.T) {
	page := newScene(t).open()
	for _, width := range []int64{320, 390, 800} {
		page.Resize(width, 640)
		page.Until(`(h => h.offsetHeight < 56 && h.scrollWidth <= innerWidth || [h.offsetHeight, h.scrollWidth])(document.querySelector("header"))`, "true")
		for _, control := range []string{"#filter", "#problems", "#pause", "#clear"} {
			page.TabTo(control)
		}
	}
}
