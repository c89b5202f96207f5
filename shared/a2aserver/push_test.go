package a2aserver

import (
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/ambassy/ambassy/shared/a2aserver/internal/tasks"
	"github.com/ambassy/ambassy/shared/taskstore"
)

const hookURL = "https://hooks.example/secret-path"

var pushing = Settings{PushHosts: []string{"hooks.example", "127.0.0.1:9000", "::1"}}

// A receiver stands in for the network, so that nothing leaves the test.
type receiver struct {
	lineLog
	answer func(attempt int, r *http.Request) int // nil is 200
}

func (h *receiver) RoundTrip(r *http.Request) (*http.Response, error) {
	body, err := io.ReadAll(r.Body)
	var payload a2a.StreamResponse
	if err == nil && json.Unmarshal(body, &payload) == nil {
		h.add("%s", describe(payload.Event))
	} else {
		h.add("%s", body)
	}
	code := http.StatusOK
	if h.answer != nil {
		code = h.answer(h.count(), r)
	}
	return &http.Response{StatusCode: code, Header: http.Header{"Location": {hookURL + "/moved"}}, Body: http.NoBody}, r.Context().Err()
}

func simulatePush(t *testing.T, hook *receiver, test func(*testing.T, *fixture)) {
	t.Helper()
	simulate(t, Options{Executor: script{execute: simpleAgent}, Settings: pushing}, func(t *testing.T, r *fixture) {
		r.Push.Client.Transport = hook
		test(t, r)
	})
}

func pushed(text string) *a2a.SendMessageRequest {
	req := request("", text)
	req.Config = &a2a.SendMessageConfig{PushConfig: &a2a.PushConfig{
		ID: "hook", URL: hookURL, Token: "token", Auth: &a2a.PushAuthInfo{Scheme: "Basic", Credentials: "abc"},
	}}
	return req
}

func TestPushIsRetriedInOrderWithoutSlowingTheTask(t *testing.T) {
	hook := &receiver{answer: func(attempt int, r *http.Request) int {
		lines(t, []string{r.Header.Get("Authorization"), r.Header.Get("X-A2A-Notification-Token"), r.Header.Get("Content-Type")},
			"Basic abc", "token", "application/a2a+json")
		time.Sleep(time.Second)
		return []int{503, 429, 200, 204, 200}[attempt-1]
	}}
	simulatePush(t, hook, func(t *testing.T, r *fixture) {
		start := time.Now()
		r.do(pushed("echo"))
		same(t, time.Since(start), 0)
		time.Sleep(time.Minute)
		lines(t, hook.read(), "task SUBMITTED", "task SUBMITTED", "task SUBMITTED", "[echo]", "COMPLETED")
		lines(t, r.reports.read())
	})
}

func TestAWebhookThatRefusesANotificationStillGetsTheStates(t *testing.T) {
	for _, code := range []int{404, 307} {
		hook := &receiver{answer: func(attempt int, r *http.Request) int {
			same(t, r.URL.String(), hookURL) // no redirect is followed
			if attempt == 1 {
				return code
			}
			return http.StatusOK
		}}
		simulatePush(t, hook, func(t *testing.T, r *fixture) {
			id := r.do(pushed("ask")).ID
			synctest.Wait()
			r.say(id, "this")
			synctest.Wait()
			lines(t, hook.read(), "task SUBMITTED", "INPUT_REQUIRED which?", "WORKING", "COMPLETED")
			lines(t, r.reports.read(), "task "+string(id)+": a push notification was given up: hooks.example answered "+strconv.Itoa(code))
		})
	}
}

func TestPushIsTriedForADayAndThenGivenUp(t *testing.T) {
	for outage, want := range map[time.Duration][]string{23 * time.Hour: {"task SUBMITTED", "[echo]", "COMPLETED"}, 25 * time.Hour: nil} {
		var (
			back  time.Time
			taken lineLog
		)
		hook := new(receiver)
		hook.answer = func(attempt int, _ *http.Request) int {
			if time.Now().Before(back) {
				return http.StatusServiceUnavailable
			}
			taken.add("%s", hook.read()[attempt-1])
			return http.StatusOK
		}
		simulatePush(t, hook, func(t *testing.T, r *fixture) {
			back = time.Now().Add(outage)
			r.do(pushed("echo"))
			time.Sleep(outage + time.Minute + time.Second)
			lines(t, taken.read(), want...)
			mentions(t, r.reports.read()[0], "is kept for further attempts: hooks.example answered 503")
			same(t, strings.Contains(strings.Join(r.reports.read(), ""), "given up"), want == nil)
		})
	}
}

func TestPushPausesDoubleAndAShutdownCutsOneShort(t *testing.T) {
	var (
		start time.Time
		times lineLog
	)
	hook := &receiver{answer: func(int, *http.Request) int { times.add("%v", time.Since(start)); return 500 }}
	simulatePush(t, hook, func(t *testing.T, r *fixture) {
		start = time.Now()
		r.do(pushed("echo"))
		time.Sleep(5 * time.Second)
		must(t, r.Close(t.Context()))
		same(t, time.Since(start), 5*time.Second)
		lines(t, times.read(), "0s", "500ms", "1.5s", "3.5s", "5s")
		lines(t, r.reports.read(), "at the shutdown, 1 webhook(s) had push notifications waiting")
	})
}

func TestUndeliveredPushOutlastsARestartAndALongStop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var ids lineLog
		hook := &receiver{answer: func(attempt int, r *http.Request) int {
			ids.add("%s", r.Header.Get("X-A2A-Notification-Id"))
			return []int{200, 500, 500, 500, 200, 200}[attempt-1]
		}}
		through := func(c *tasks.Config) { c.Push.Client.Transport = hook }
		options := Options{Executor: script{execute: simpleAgent}, Settings: pushing, Store: taskstore.NewMemory(taskstore.Limits{})}
		r := newFixture(t, options, through)
		req := pushed("echo")
		req.Config.PushConfig.ID = ""
		r.do(req)
		synctest.Wait()
		must(t, r.Close(t.Context()))

		time.Sleep(48 * time.Hour)
		newFixture(t, options, through).do(req)
		time.Sleep(time.Second)
		lines(t, hook.read(), "task SUBMITTED", "[echo]", "[echo]", "[echo]", "[echo]", "COMPLETED")
		same(t, len(slices.Compact(ids.read())), 3)
	})
}

func TestARepeatedMessageAddsNoSecondWebhook(t *testing.T) {
	hook := new(receiver)
	simulatePush(t, hook, func(t *testing.T, r *fixture) {
		req := pushed("ask")
		req.Config.PushConfig.ID = ""
		r.do(req)
		r.say(r.do(req).ID, "this")
		synctest.Wait()
		lines(t, hook.read(), "task SUBMITTED", "INPUT_REQUIRED which?", "WORKING", "[this]", "COMPLETED")
	})
}

func TestNothingIsPushedThatTheStoreRefused(t *testing.T) {
	store, hook := newFailingStore(func(u taskstore.Update) bool { return u.Status != nil }), new(receiver)
	simulate(t, Options{Executor: script{execute: simpleAgent}, Settings: pushing, Store: store}, func(t *testing.T, r *fixture) {
		r.Push.Client.Transport = hook
		r.do(pushed("echo"))
		time.Sleep(time.Second)
		lines(t, hook.read(), "task SUBMITTED", "[echo]")
		store.refuse(nil)
		time.Sleep(time.Minute)
		lines(t, hook.read()[2:], "FAILED The task could not")
	})
}

func TestAReceiverThatHangsHoldsUpNoOtherAndIsBounded(t *testing.T) {
	const maxAtReceiver = 4096
	var delivered lineLog
	var back chan struct{}
	hook := &receiver{answer: func(_ int, r *http.Request) int {
		if r.URL.Path == "/alive" {
			delivered.add("%s", r.URL.Host)
		} else {
			<-back
		}
		return http.StatusOK
	}}
	simulatePush(t, hook, func(t *testing.T, r *fixture) {
		back = make(chan struct{})
		to := func(url string) *a2a.SendMessageRequest {
			req := pushed("ask")
			req.Config.PushConfig.URL = url
			return req
		}
		for range maxAtReceiver - 1 {
			r.do(pushed("echo"))
		}
		r.do(to("https://hooks.example/alive"))
		synctest.Wait()
		r.do(pushed("echo"))
		_, err := r.SendMessage(t.Context(), pushed("echo"))
		refused(t, err, a2a.ErrServerError, "4096 webhooks at hooks.example")
		r.do(to("https://hooks.example:8443/alive"))
		synctest.Wait()
		lines(t, delivered.read(), "hooks.example", "hooks.example", "hooks.example:8443", "hooks.example:8443")
		close(back)
		synctest.Wait()
		r.do(pushed("echo"))
	})
}

func TestFewLargeNotificationsAreInFlightAtOnce(t *testing.T) {
	var back chan struct{}
	hook := &receiver{answer: func(int, *http.Request) int { <-back; return http.StatusOK }}
	simulatePush(t, hook, func(t *testing.T, r *fixture) {
		back = make(chan struct{})
		for range 10 {
			r.do(pushed(strings.Repeat("x", 20<<10)))
		}
		synctest.Wait()
		same(t, hook.count(), 4)
		close(back)
		synctest.Wait()
		same(t, hook.count(), 30)
	})
}

func TestAMendedConfigGetsWhatWasWaiting(t *testing.T) {
	hook := &receiver{answer: func(_ int, r *http.Request) int {
		return map[bool]int{true: 500, false: 200}[r.URL.String() == hookURL]
	}}
	simulatePush(t, hook, func(t *testing.T, r *fixture) {
		id := r.do(pushed("echo")).ID
		synctest.Wait()
		_, err := r.CreateTaskPushConfig(t.Context(), &a2a.PushConfig{TaskID: id, ID: "hook", URL: hookURL + "/mended"})
		must(t, err)
		synctest.Wait()
		lines(t, hook.read()[1:], "task SUBMITTED", "[echo]", "COMPLETED")
	})
}

func TestALegacyWebhookHearsOfEveryStateHoweverLate(t *testing.T) {
	execute := func(a act) {
		for range 3 {
			a.status(working, "busy")
		}
		simpleAgent(a)
	}
	var back chan struct{}
	hook := &receiver{answer: func(int, *http.Request) int { <-back; return http.StatusOK }}
	simulate(t, Options{Executor: script{execute: execute}, Settings: pushing}, func(t *testing.T, r *fixture) {
		r.Push.Client.Transport = hook
		back = make(chan struct{})
		legacy, call := a2asrv.NewCallContext(t.Context(), nil)
		call.ProtocolVersion = a2av0.Version
		parked, err := r.SendMessage(legacy, pushed("ask"))
		must(t, err)
		r.say(parked.TaskInfo().TaskID, "this")
		close(back)
		synctest.Wait()
		var states []string
		for _, body := range hook.read() {
			var task struct{ Status struct{ State string } }
			must(t, json.Unmarshal([]byte(body), &task))
			states = append(states, task.Status.State)
		}
		lines(t, states, "submitted", "working", "input-required", "working", "completed")
		mentions(t, hook.read()[4], `"text":"this"`)
	})
}

func TestDeletingAConfigStopsItsRetries(t *testing.T) {
	hook := &receiver{answer: func(int, *http.Request) int { return 500 }}
	simulatePush(t, hook, func(t *testing.T, r *fixture) {
		id := r.do(pushed("ask")).ID
		synctest.Wait()
		for range 2 {
			must(t, r.DeleteTaskPushConfig(t.Context(), &a2a.DeleteTaskPushConfigRequest{TaskID: id, ID: "hook"}))
		}
		r.say(id, "this")
		time.Sleep(time.Hour)
		lines(t, hook.read(), "task SUBMITTED")
		_, err := r.GetTaskPushConfig(t.Context(), &a2a.GetTaskPushConfigRequest{TaskID: id, ID: "hook"})
		refused(t, err, a2a.ErrTaskNotFound, `"hook"`)
	})
}

func TestPushSurvivesARestartInItsOwnVersion(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		options := Options{Executor: script{execute: simpleAgent}, Settings: pushing, Store: newFailingStore(nil)}
		r := newFixture(t, options)
		id := r.launch("ask")
		legacy, call := a2asrv.NewCallContext(t.Context(), nil)
		call.ProtocolVersion = a2av0.Version
		for _, url := range []string{hookURL, "http://127.0.0.1:9000/no-longer-listed"} {
			_, err := r.CreateTaskPushConfig(legacy, &a2a.PushConfig{TaskID: id, URL: url})
			must(t, err)
		}
		must(t, r.Close(t.Context()))

		options.Settings.PushHosts = []string{"hooks.example"}
		r = newFixture(t, options)
		hook := &receiver{answer: func(_ int, r *http.Request) int { same(t, r.URL.String(), hookURL); return 200 }}
		r.Push.Client.Transport = hook
		r.say(id, "this")
		synctest.Wait()
		got := hook.read()
		mentions(t, got[len(got)-1], `"kind":"task"`)
		mentions(t, got[len(got)-1], `"state":"completed"`)
	})
}

func TestPushGoesOnlyToListedHosts(t *testing.T) {
	simulatePush(t, new(receiver), func(t *testing.T, r *fixture) {
		id := r.launch("echo")
		set := func(config a2a.PushConfig) error {
			config.TaskID = id
			_, err := r.CreateTaskPushConfig(t.Context(), &config)
			return err
		}
		for _, url := range []string{"http://HOOKS.example:8080/a", "http://127.0.0.1:9000", "https://[::1]:1/"} {
			must(t, set(a2a.PushConfig{ID: "one", URL: url}))
		}
		for _, url := range []string{
			"", "hooks.example", "ftp://hooks.example/", "http://hooks.example.other.example/", "http://sub.hooks.example/",
			"http://hooks.example@other.example/", "http://user@hooks.example/", "http://127.0.0.1/", "http://127.0.0.1:9001/",
			"http://localhost:9000/", "http://hoo\u212As.example/",
		} {
			refused(t, set(a2a.PushConfig{URL: url}), a2a.ErrInvalidParams, "push")
		}
		refused(t, set(a2a.PushConfig{URL: hookURL, Token: "a\r\nX-Other: b"}), a2a.ErrInvalidParams, "printable")
		refused(t, set(a2a.PushConfig{URL: hookURL, Token: strings.Repeat("x", maxPushConfigBytes)}), a2a.ErrInvalidParams, "at most")

		for range maxPushConfigs - 1 {
			must(t, set(a2a.PushConfig{URL: hookURL}))
		}
		refused(t, set(a2a.PushConfig{URL: hookURL}), a2a.ErrInvalidParams, "delete one")
		must(t, set(a2a.PushConfig{ID: "one", URL: hookURL}))

		// A message with a refused config starts nothing.
		req := pushed("echo")
		req.Config.PushConfig.URL = "https://other.example/"
		_, err := r.SendMessage(t.Context(), req)
		refused(t, err, a2a.ErrInvalidParams, "A2A_PUSH_HOSTS")
		lines(t, r.outcomes.read(), "COMPLETED")
	})
}

func TestPushIsOffByDefault(t *testing.T) {
	simulate(t, Options{Executor: script{execute: simpleAgent}}, func(t *testing.T, r *fixture) {
		_, err := r.SendMessage(t.Context(), pushed("echo"))
		refused(t, err, a2a.ErrPushNotificationNotSupported, "A2A_PUSH_HOSTS")
		_, err = r.ListTaskPushConfigs(t.Context(), &a2a.ListTaskPushConfigRequest{TaskID: "t"})
		refused(t, err, a2a.ErrPushNotificationNotSupported, "A2A_PUSH_HOSTS")
	})
}

func TestWebhookThatFallsFarBehindGetsTheEndingAndIsReported(t *testing.T) {
	execute := func(a act) {
		a.status(working, "")
		time.Sleep(time.Millisecond) // the webhook is now busy with the opening
		chunk := strings.Repeat("x", frameBytes/2)
		for range 2*maxBacklog/frameBytes + 4 {
			a.chunk(chunk)
		}
		a.status(completed, "")
	}
	hook := &receiver{answer: func(int, *http.Request) int { time.Sleep(time.Second); return http.StatusOK }}
	simulate(t, Options{Executor: script{execute: execute}, Settings: pushing}, func(t *testing.T, r *fixture) {
		r.Push.Client.Transport = hook
		start := time.Now()
		id := r.do(pushed("flood")).ID
		same(t, time.Since(start), time.Millisecond)
		time.Sleep(time.Hour)
		got := hook.read()
		same(t, got[len(got)-1], "COMPLETED")
		if slices.ContainsFunc(got, func(line string) bool { return strings.HasPrefix(line, "[") }) {
			t.Error("the webhook was sent an artifact with a hole in it")
		}
		lines(t, r.reports.read(), "task "+string(id)+": a push notification was given up: its webhook fell too far behind")
	})
}
