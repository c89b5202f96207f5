package tap_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/ambassy/ambassy/e2e/internal/harness"
)

// inView is an expression: the last element with this text is where a person can see it.
func inView(selector, text string) string {
	return fmt.Sprintf(`(e => { const r = e?.getBoundingClientRect(); return Boolean(r) && e.contains(document.elementFromPoint(r.x + 4, r.y + 4)) })(
		[...document.querySelectorAll(%q)].findLast(e => e.textContent === %q))`, selector, text)
}

func TestWhatWasShownOutlastsARestartAndSoDoesAPause(t *testing.T) {
	s := newScene(t)
	page := s.open()
	s.send("before", "INPUT_REQUIRED", "which?")
	page.Await(titlesStates, "before|INPUT_REQUIRED")
	page.Click("#pause", "")

	s.send("at the stop", "COMPLETED", "") // the page may not get to poll for this one
	s.tap.Stop()
	page.Shows("body", "wiretap does not answer")
	s.tap.Restart(s.tap.SamePort())
	page.Shows("body", "open its new login link")
	page.Await("#status, #title, "+titles, "paused|before|before")
	page.Screenshot("restarted")

	s.call(message("before", "this one"), reply{body: task("before", "COMPLETED", "")})
	page.Eval(fmt.Sprintf("void fetch(%q)", loginLink(s.tap))) // as if in another tab
	page.Await("#status, #resume, "+titlesStates, "paused|Paused · 2 new calls · Resume|before|INPUT_REQUIRED")
	page.Shows("#notice", "wiretap restarted")
	page.Click("#pause", "")
	page.Await("#status, .restart, "+titlesStates, "live|before|COMPLETED|Before wiretap restarted|at the stop|COMPLETED")
	page.Await(".message .words", "before|which?|this one")

	// An agent that restarts too may use an id again.
	s.send("at the stop", "FAILED", "")
	page.Await(titlesStates, "at the stop|FAILED|1 problem|before|COMPLETED|at the stop|COMPLETED")
}

func TestOlderCallsAreCountedAndCanBeLoaded(t *testing.T) {
	const calls = 3000
	s := newScene(t)
	s.call(message("", "the first"), reply{body: `{"error":{"code":-32602,"message":"no"}}`})
	for i := 2; i <= calls; i++ {
		s.send("call "+strconv.Itoa(i), "COMPLETED", "")
	}
	s.tap.AwaitLog("wire", "response", calls)

	// The tap has 5,000 records in memory, which is 2,500 calls.
	page := s.open()
	page.Await(".left-out p", "Not listed: 2,400 older tasks.|Not loaded or searched: 500 older calls.")
	page.Until(`document.querySelectorAll("*").length < 2000`, "true")
	page.Screenshot("many")
	page.Click("#load", "")
	page.Await(".left-out p", "Not listed: 2,900 older tasks, 1 with a problem.")
	page.Click("#more", "")
	page.Until(`document.querySelectorAll(".thread").length`, "600")
	page.Click(problemsOnly, "")
	page.Await(titlesStates+", .message .words", "the first|SEND_FAILED|1 problem|the first|-32602 no")
}

func TestALongStreamSaysWhatIsLeftOutOfIt(t *testing.T) {
	events := []string{task("t", "WORKING", ""), chunk("start", false)}
	for range 5100 {
		events = append(events, chunk(".", true))
	}
	long := stream(append(events, update("COMPLETED", ""))...)
	for name, c := range map[string]struct {
		env  harness.Env
		want string
	}{
		"the log has it":      {nil, "long"},
		"the log has lost it": {harness.Env{"LOG_MAX_BYTES": "100000"}, "Task t|The log no longer has them|only partly captured"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, c.env)
			s.call(message("", "long"), long)
			s.tap.AwaitLog("wire", "end", 1)
			page := s.open()
			page.Await("#title, #timeline .chip, .artifact .chip, .left-out p", "Not loaded or searched: the start of a call.|Task t|COMPLETED|only partly captured")
			page.Click("#load", "")
			for want := range strings.SplitSeq(c.want, "|") {
				page.Shows("#panes", want)
			}
			if c.env == nil {
				page.Await(".artifact :is(.chip, .words)", "start"+strings.Repeat(".", 5100))
			}
			page.Await(".end .label", "end of stream, 5,103 frames")
			page.Until(`document.querySelectorAll(".row").length`, "43")
			page.Click(".exchange .more", "earlier rows")
			page.Until(`document.querySelectorAll(".row").length`, "443")
		})
	}
}

func TestAFullPageLetsItsOldestCallsGoAndCanTakeThemBack(t *testing.T) {
	page := newScene(t).open()
	page.Eval(`void import("./traffic.js").then(({Traffic}) => {
		const traffic = new Traffic(10 * 500);
		const records = Array.from({length: 15}, (_, i) => ({run: "r", number: i + 1, exchange: i + 1, type: "request", sends: true}));
		for (const record of records) traffic.add({run: "r", records: [record]});
		const count = () => [traffic.threads.size, traffic.missingCalls, traffic.gaps.length].join(" ");
		const full = count();
		traffic.fill(traffic.gaps[0], records.slice(0, 8));
		window.counts = [full, count()];
	})`)
	page.Until("window.counts", "7 8 1,15 0 0")
}

func TestAReplyToAnOlderTaskComesIntoView(t *testing.T) {
	s := newScene(t)
	page := s.open()
	s.send("older", "INPUT_REQUIRED", strings.Repeat("Which one?\n", 55))
	for i := range 30 {
		s.send("newer "+strconv.Itoa(i), "COMPLETED", "")
	}
	page.Await("#title", "newer 29")
	s.call(message("older", "the reply"), reply{body: task("older", "COMPLETED", "")})
	page.Await("#status, #title", "live|older")
	page.Until(inView(titles, "older"), "true")
	page.Until(inView(".message .words", "the reply"), "true")
}

func TestTheViewStaysPutAndSaysSo(t *testing.T) {
	const positions = `[...document.querySelectorAll("#title, .thread .title")].map(e => e.textContent + e.getBoundingClientRect().y)`
	s := newScene(t)
	page := s.open()
	send := func(name string) {
		for i := range 30 {
			s.send(fmt.Sprint(name, i), "COMPLETED", strings.Repeat("a line\n", 55))
		}
	}
	send("first")
	page.Await("#title, #timeline .chip", "first29|COMPLETED")

	page.Eval(`document.querySelector("main").scrollBy(0, 200)`)
	page.Await("#status", "held")
	send("second")
	page.Await("#resume, #title", "Held · 30 new · Follow the newest|first29")
	page.Until(`document.querySelector("main").scrollTop`, "200")
	page.Click("#resume", "")
	page.Await("#status, #title, #timeline .chip", "live|second29|COMPLETED")

	page.Eval(`document.querySelectorAll(".thread")[40].scrollIntoView()`)
	page.Await("#status", "held")
	before := page.Eval(positions)
	send("third")
	page.Await("#resume", "Held · 30 new · Follow the newest")
	page.Until(positions, before)

	page.Click("#resume", "")
	page.Await("#status, #title, #timeline .chip", "live|third29|COMPLETED")
	page.Click("#pause", "")
	before = page.Eval(positions)
	send("fourth")
	page.Await("#status, #resume", "paused|Paused · 30 new calls · Resume")
	page.Until(positions, before)
}
