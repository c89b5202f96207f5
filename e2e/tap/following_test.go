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
	page.await(titlesStates, "before|INPUT_REQUIRED")
	page.click("#pause", "")

	s.send("at the stop", "COMPLETED", "") // the page may not get to poll for this one
	s.tap.Stop()
	page.shows("body", "wiretap does not answer")
	s.tap.Restart(s.tap.SamePort())
	page.shows("body", "open its new login link")
	page.await("#status, #title, "+titles, "paused|before|before")
	page.screenshot("restarted")

	s.call(message("before", "this one"), reply{body: task("before", "COMPLETED", "")})
	page.eval(fmt.Sprintf("void fetch(%q)", loginLink(s.tap))) // as if in another tab
	page.await("#status, #resume, "+titlesStates, "paused|Paused · 2 new calls · Resume|before|INPUT_REQUIRED")
	page.shows("#notice", "wiretap restarted")
	page.click("#pause", "")
	page.await("#status, .restart, "+titlesStates, "live|before|COMPLETED|Before wiretap restarted|at the stop|COMPLETED")
	page.await(".message .words", "before|which?|this one")

	// An agent that restarts too may use an id again.
	s.send("at the stop", "FAILED", "")
	page.await(titlesStates, "at the stop|FAILED|1 problem|before|COMPLETED|at the stop|COMPLETED")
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
	page.await(".left-out p", "Not listed: 2,400 older tasks.|Not loaded or searched: 500 older calls.")
	page.until(`document.querySelectorAll("*").length < 2000`, "true")
	page.screenshot("many")
	page.click("#load", "")
	page.await(".left-out p", "Not listed: 2,900 older tasks, 1 with a problem.")
	page.click("#more", "")
	page.until(`document.querySelectorAll(".thread").length`, "600")
	page.click(problemsOnly, "")
	page.await(titlesStates+", .message .words", "the first|SEND_FAILED|1 problem|the first|-32602 no")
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
			page.await("#title, #timeline .chip, .artifact .chip, .left-out p", "Not loaded or searched: the start of a call.|Task t|COMPLETED|only partly captured")
			page.click("#load", "")
			for want := range strings.SplitSeq(c.want, "|") {
				page.shows("#panes", want)
			}
			if c.env == nil {
				page.await(".artifact :is(.chip, .words)", "start"+strings.Repeat(".", 5100))
			}
			page.await(".end .label", "end of stream, 5,103 frames")
			page.until(`document.querySelectorAll(".row").length`, "43")
			page.click(".exchange .more", "earlier rows")
			page.until(`document.querySelectorAll(".row").length`, "443")
		})
	}
}

func TestAFullPageLetsItsOldestCallsGoAndCanTakeThemBack(t *testing.T) {
	page := newScene(t).open()
	page.eval(`void import("./traffic.js").then(({Traffic}) => {
		const traffic = new Traffic(10 * 500);
		const records = Array.from({length: 15}, (_, i) => ({run: "r", number: i + 1, exchange: i + 1, type: "request", sends: true}));
		for (const record of records) traffic.add({run: "r", records: [record]});
		const count = () => [traffic.threads.size, traffic.missingCalls, traffic.gaps.length].join(" ");
		const full = count();
		traffic.fill(traffic.gaps[0], records.slice(0, 8));
		window.counts = [full, count()];
	})`)
	page.until("window.counts", "7 8 1,15 0 0")
}

func TestAReplyToAnOlderTaskComesIntoView(t *testing.T) {
	s := newScene(t)
	page := s.open()
	s.send("older", "INPUT_REQUIRED", strings.Repeat("Which one?\n", 55))
	for i := range 30 {
		s.send("newer "+strconv.Itoa(i), "COMPLETED", "")
	}
	page.await("#title", "newer 29")
	s.call(message("older", "the reply"), reply{body: task("older", "COMPLETED", "")})
	page.await("#status, #title", "live|older")
	page.until(inView(titles, "older"), "true")
	page.until(inView(".message .words", "the reply"), "true")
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
	page.await("#title, #timeline .chip", "first29|COMPLETED")

	page.eval(`document.querySelector("main").scrollBy(0, 200)`)
	page.await("#status", "held")
	send("second")
	page.await("#resume, #title", "Held · 30 new · Follow the newest|first29")
	page.until(`document.querySelector("main").scrollTop`, "200")
	page.click("#resume", "")
	page.await("#status, #title, #timeline .chip", "live|second29|COMPLETED")

	page.eval(`document.querySelectorAll(".thread")[40].scrollIntoView()`)
	page.await("#status", "held")
	before := page.eval(positions)
	send("third")
	page.await("#resume", "Held · 30 new · Follow the newest")
	page.until(positions, before)

	page.click("#resume", "")
	page.await("#status, #title, #timeline .chip", "live|third29|COMPLETED")
	page.click("#pause", "")
	before = page.eval(positions)
	send("fourth")
	page.await("#status, #resume", "paused|Paused · 30 new calls · Resume")
	page.until(positions, before)
}
