package trace

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/rs/zerolog"
	"go.uber.org/goleak"

	"github.com/ambassy/ambassy/wiretap/internal/capture"
)

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("gopkg.in/natefinch/lumberjack%2ev2.(*Logger).millRun"))
}

const (
	limit      = 300
	knownToken = "the-tap's-own-token"
	send       = `{"method":"SendStreamingMessage","params":{"message":{"parts":[{"text":"hi"}]}}}`
	subscribe  = `{"method":"SubscribeToTask","params":{"id":"t"}}`
)

// record plays one exchange and returns its records.
func record(t *testing.T, target string, header http.Header, play func(x *Exchange, sample func(string) capture.Sample)) (records []*Record) {
	t.Helper()
	recorder := NewRecorder("run", limit, func() string { return knownToken }, func(r *Record) { records = append(records, r) })
	request := httptest.NewRequestWithContext(t.Context(), http.MethodPost, target, nil)
	request.Header = header
	play(recorder.Begin(request), func(data string) capture.Sample {
		return capture.SampleOf(data, recorder.CaptureLimit())
	})
	recorder.Close()
	return records
}

func faultsOf(records []*Record) string {
	var codes []string
	for _, r := range records {
		if r.Type == TypeFault {
			codes = append(codes, r.Fault)
		}
	}
	return strings.Join(codes, " ")
}

func TestStreamFaults(t *testing.T) {
	status := func(state string) string {
		return `{"statusUpdate":{"taskId":"t","status":{"state":"TASK_STATE_` + state + `"}}}`
	}
	var (
		long    = strings.Repeat("x", 5000)
		task    = `{"task":{"id":"t","status":{"state":"TASK_STATE_SUBMITTED"}}}`
		resumed = `{"task":{"id":"t","artifacts":[{"artifactId":"a"}],"status":{"state":"TASK_STATE_WORKING"}}}`
		start   = `{"artifactUpdate":{"artifact":{"artifactId":"a"}}}`
		extend  = `{"artifactUpdate":{"append":true,"artifact":{"artifactId":"a"}}}`
		message = `{"message":{"parts":[]}}`
		done    = status("COMPLETED")
	)
	for name, c := range map[string]struct {
		request string
		frames  []string
		outcome Outcome
		want    string
	}{
		"a good task":                  {send, []string{task, start, extend, "", done}, Complete, ""},
		"a direct message":             {send, []string{message}, Complete, ""},
		"an error":                     {send, []string{`{"error":{"code":1}}`}, Complete, ""},
		"a parked task":                {send, []string{task, status("INPUT_REQUIRED")}, Complete, ""},
		"followed past a parking":      {subscribe, []string{resumed, status("INPUT_REQUIRED"), extend, done}, Complete, ""},
		"the client hung up":           {send, []string{task}, ClientLeft, ""},
		"opens with an update":         {send, []string{status("WORKING"), done}, Complete, "bad_first_event"},
		"an old task's past is unseen": {subscribe, []string{extend, done}, Complete, "bad_first_event"},
		"after the end":                {send, []string{task, done, start}, Complete, "event_after_end"},
		"after a direct message":       {send, []string{message, message}, Complete, "event_after_end"},
		"after 0.3's final":            {send, []string{task, `{"kind":"status-update","final":true,"status":{"state":"input-required"}}`, start}, Complete, "event_after_end"},
		"closed early":                 {send, []string{task, status("WORKING")}, Complete, "no_ending"},
		"reset after a reply":          {subscribe, []string{task, status("INPUT_REQUIRED"), status("WORKING")}, Broken, "no_ending"},
		"empty":                        {send, nil, Complete, "no_ending"},
		"an orphan append, told once":  {send, []string{task, extend, extend, done}, Complete, "unknown_artifact"},
		"junk":                         {send, []string{"junk", task, done}, Complete, "not_an_event"},
		"a cut snapshot may have it":   {subscribe, []string{`{"task":{"id":"t","history":["` + long + `"],"artifacts":[{"artifactId":"a"}]}}`, extend, done}, Complete, ""},
		"a cut status may be the end":  {send, []string{task, `{"statusUpdate":{"status":{"message":{"parts":[{"text":"` + long + `"}]},"state":"TASK_STATE_FAILED"}}}`}, Complete, ""},
		"a cut artifact is no ending":  {send, []string{task, `{"artifactUpdate":{"artifact":{"artifactId":"a","name":"` + long + `"}}}`}, Complete, "no_ending"},
	} {
		records := record(t, "/", http.Header{"A2a-Version": {"1.0"}}, func(x *Exchange, sample func(string) capture.Sample) {
			x.Request(sample(c.request))
			x.Response(http.StatusOK, nil, true)
			for _, frame := range c.frames {
				x.Frame(sample("data: " + frame + "\n\n"))
			}
			x.End(c.outcome, "", capture.Sample{})
		})
		if got := faultsOf(records); got != c.want {
			t.Errorf("%s: faults %q, want %q", name, got, c.want)
		}
	}
}

func TestMissingVersion(t *testing.T) {
	for _, c := range []struct{ target, body, want string }{
		{"/", send, "missing_version"},
		{"/message:send", "{}", "missing_version"},
		{"/?A2A-Version=1.0", send, ""},
		{"/", `{"method":"message/send"}`, ""}, // 0.3 has no such header
		{"/v1/message:send", "{}", ""},
	} {
		records := record(t, c.target, nil, func(x *Exchange, sample func(string) capture.Sample) { x.Request(sample(c.body)) })
		if got := faultsOf(records); got != c.want {
			t.Errorf("%s %s: %q", c.target, c.body, got)
		}
	}
}

func TestCredentialsAreMasked(t *testing.T) {
	header := http.Header{
		"Authorization": {"Bearer SECRET-bearer"}, "Proxy-Authorization": {"SECRET with no scheme"},
		"Cookie": {"id=SECRET"}, "X-Goog-Api-Key": {"SECRET"}, "X-Note": {knownToken},
	}
	records := record(t, "/?key=SECRET&pageToken=cursor", header, func(x *Exchange, sample func(string) capture.Sample) {
		x.Request(sample(`{"method":"SendMessage","params":{"configuration":{"push":{"token":"SECRET","authentication":{"credentials":"SECRET"}}}}}`))
		x.Response(http.StatusOK, http.Header{"Set-Cookie": {"a=SECRET"}}, true)
		x.Frame(sample(`data: {"message":{"parts":[{"text":"you sent SECRET-bearer"}]}}`))
		x.End(Broken, "because of "+knownToken, capture.Sample{})
	})
	all, _ := json.Marshal(records)
	if bytes.Contains(all, []byte("SECRET")) || bytes.Contains(all, []byte("own-token")) {
		t.Errorf("a secret shows in %s", all)
	}
	for _, kept := range []string{"Bearer ***", "pageToken=cursor", "you sent ***"} {
		if !bytes.Contains(all, []byte(kept)) {
			t.Errorf("%q is missing from %s", kept, all)
		}
	}
}

// A gateway copies the URL into a header, and an error quotes the key that it refuses.
func TestCredentialIsMaskedWhereverItIsRepeated(t *testing.T) {
	for name, c := range map[string]struct {
		target string
		header http.Header
		body   string
	}{
		"in a header before its own": {"/", http.Header{"Referer": {"/?k=a-SECRET-1"}, "X-Api-Key": {"a-SECRET-1"}}, ""},
		"from the query in a header": {"/?key=a-SECRET-1", http.Header{"X-Original-Uri": {"/?key=a-SECRET-1"}}, ""},
		"from the query in the path": {"/a-SECRET-1?key=a-SECRET-1", nil, ""},
		"decoded":                    {"/?key=a%2FSECRET%3D", nil, "a/SECRET= is wrong"},
		"escaped for a URL":          {"/", http.Header{"X-Api-Key": {"a/SECRET="}}, "see /login?k=a%2FSECRET%3D"},
		"escaped for JSON":           {"/", http.Header{"X-Api-Key": {"a&SECRET-1"}}, `{"error":"a\u0026SECRET-1 is wrong"}`},
		"with half a known shape":    {"/", http.Header{"Authorization": {"Bearer 1234|SECRET"}}, "Bearer 1234|SECRET is wrong"},
	} {
		all, _ := json.Marshal(record(t, c.target, c.header, func(x *Exchange, sample func(string) capture.Sample) {
			x.Request(capture.Sample{})
			x.Response(http.StatusUnauthorized, nil, false)
			x.End(Complete, "", sample(c.body))
		}))
		if bytes.Contains(all, []byte("SECRET")) {
			t.Errorf("%s: it shows in %s", name, all)
		}
	}
}

// Wherever the capture or its lookahead stops in a secret, no start of it shows.
func TestSecretAcrossTheLimitIsMasked(t *testing.T) {
	for pad := range len(knownToken) {
		for _, body := range []string{strings.Repeat(" ", limit-pad) + knownToken, strings.Repeat(" ", pad) + strings.Repeat(knownToken, 500)} {
			r := record(t, "/", nil, func(x *Exchange, sample func(string) capture.Sample) { x.Request(sample(body)) })[0]
			if strings.Trim(r.Body, " *") != "" || len(r.Body) > limit {
				t.Fatalf("kept %q", r.Body)
			}
		}
	}
}

func TestGzipIsUnpackedWithinTheLimit(t *testing.T) {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write([]byte(`{"task":{"id":"t","history":"` + strings.Repeat("x", 100_000) + `"}}`))
	_ = w.Close()
	r := record(t, "/", nil, func(x *Exchange, sample func(string) capture.Sample) {
		x.Response(http.StatusOK, http.Header{"Content-Encoding": {"gzip"}}, false)
		x.End(Complete, "", sample(packed.String()))
	})[0]
	if r.TaskID != "t" || len(r.Body) != limit || !r.Truncated {
		t.Errorf("got %+v", r)
	}
}

func TestStalledSinkHoldsTheTrafficAndLosesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const frames = 5 * maxBacklog / stepCost
		release, seen := make(chan struct{}), 0
		recorder := NewRecorder("run", limit, func() string { return "" }, func(*Record) { <-release; seen++ })
		sent := make(chan struct{})
		go func() {
			defer close(sent)
			x := recorder.Begin(httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", nil))
			for range frames {
				x.Frame(capture.Sample{})
			}
		}()
		synctest.Wait()
		select {
		case <-sent:
			t.Error("the backlog has no bound")
		default:
		}
		close(release)
		<-sent
		recorder.Close()
		if seen != frames {
			t.Errorf("saw %d of %d", seen, frames)
		}
	})
}

func BenchmarkFrame(b *testing.B) {
	const frame = `id: 0199b2a4-7c1e-7000-8000-000000000000` + "\n" + `data: {"jsonrpc":"2.0","id":1,"result":{"statusUpdate":{` +
		`"contextId":"0199b2a4-7c1e-7000-8000-000000000001","status":{"message":{"messageId":"0199b2a4-7c1e-7000-8000-000000000002",` +
		`"parts":[{"text":"Counting the words.","mediaType":"text/plain"}],"role":"ROLE_AGENT"},"state":"TASK_STATE_WORKING",` +
		`"timestamp":"2026-01-02T15:04:05.000Z"},"taskId":"0199b2a4-7c1e-7000-8000-000000000003"}}}` + "\n\n"
	recorder := NewRecorder("run", 1<<16, func() string { return "" }, LogTo(zerolog.New(io.Discard)))
	x := recorder.Begin(httptest.NewRequestWithContext(b.Context(), http.MethodPost, "/", nil))
	for b.Loop() {
		x.Frame(capture.Sample{Data: frame, Size: int64(len(frame))})
	}
	recorder.Close()
}
