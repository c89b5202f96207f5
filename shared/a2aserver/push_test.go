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

func TestWebhookThatWasGivenUpStillGetsTheEnding(t *testing.T) {
	for code, attempts := range map[int]int{500: pushAttempts, 404: 1, 307: 1} {
		hook := &receiver{answer: func(attempt int, r *http.Request) int {
			same(t, r.URL.String(), hookURL) // no redirect is followed
			if attempt <= attempts {
				return code
			}
			return http.StatusOK
		}}
		simulatePush(t, hook, func(t *testing.T, r *fixture) {
			id := r.do(pushed("echo")).ID
			time.Sleep(time.Hour)
			lines(t, hook.read()[attempts-1:], "task SUBMITTED", "COMPLETED")
			lines(t, r.reports.read(), "task "+string(id)+": a push notification was given up: hooks.example answered "+strconv.Itoa(code))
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
		lines(t, times.read()[:5], "0s", "500ms", "1.5s", "3.5s", "5s")
		mentions(t, r.reports.read()[0], "answered 500")
		same(t, hook.read()[len(hook.read())-1], "COMPLETED")
	})
}

func TestWebhooksAreBoundedAndGiveBackTheirRoom(t *testing.T) {
	const maxWebhooks = 4096
	simulatePush(t, &receiver{answer: func(int, *http.Request) int { time.Sleep(time.Second); return 404 }}, func(t *testing.T, r *fixture) {
		for range maxWebhooks {
			r.do(pushed("echo"))
		}
		_, err := r.SendMessage(t.Context(), pushed("echo"))
		refused(t, err, a2a.ErrServerError, "4096 webhooks")
		time.Sleep(time.Minute)
		r.do(pushed("echo"))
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
