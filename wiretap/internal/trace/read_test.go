package trace

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/ambassy/ambassy/shared/jsonlog"
	"github.com/ambassy/ambassy/wiretap/internal/capture"
)

func gzipped(text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return packed.String()
}

func story(records []*Record) string {
	var words []string
	for _, r := range records {
		words = append(words, strings.Fields(fmt.Sprint(r.Type, " ", r.State, " ", r.Fault))...)
	}
	last := records[len(records)-1]
	return strings.Join(append(words, last.Call, last.TaskID), " ")
}

// Sizes on both sides of the limit and of its lookahead.
func TestALargeExchangeKeepsItsCallItsTaskAndItsState(t *testing.T) {
	for _, size := range []int{limit, limit + lookahead, 10_000} {
		parts := `{"parts":[{"text":"` + strings.Repeat("x", size) + `"}]}`
		task := `{"result":{"task":{"history":[` + parts + `],"id":"t","status":{"message":{"parts":[{"text":"no ` + knownToken + `"}]},"state":"failed"}}}}`
		for name, c := range map[string]struct {
			respond func(x *Exchange, sample func(string) capture.Sample)
			want    string
		}{
			"plain": {func(x *Exchange, sample func(string) capture.Sample) { x.End(Complete, "", sample(task)) }, "response FAILED"},
			"gzip": {func(x *Exchange, sample func(string) capture.Sample) {
				x.Response(http.StatusOK, http.Header{"Content-Encoding": {"gzip"}}, false)
				x.End(Complete, "", sample(gzipped(task)))
			}, "response FAILED"},
			"a frame": {func(x *Exchange, sample func(string) capture.Sample) {
				x.Frame(sample("id: \"1\r\ndata: " + task + "\r\n\r\n"))
			}, "frame FAILED"},
		} {
			records := record(t, "/", nil, func(x *Exchange, sample func(string) capture.Sample) {
				x.Request(sample(`{"params":{"message":` + parts + `},"method":"message/send"}`))
				c.respond(x, sample)
			})
			if got := story(records); got != "request "+c.want+" message/send t" || !records[0].Sends || !strings.HasPrefix(records[0].Text, "xxx") || records[1].Text != "no ***" {
				t.Errorf("%s of %d: %s, %q, %q", name, size, got, records[0].Text, records[1].Text)
			}
		}
	}
}

func TestAStreamIsReadWhateverItsHeadersSay(t *testing.T) {
	const task, done = `{"task":{"id":"t","status":{"state":"working"}}}`, `{"statusUpdate":{"status":{"state":"completed"}}}`
	const whole = "response frame WORKING frame COMPLETED end  t"
	for _, c := range []struct{ coding, body, want string }{
		{"", task + "\n" + done, whole},
		{"gzip", gzipped("data: " + task + "\n\ndata: " + done + "\n\n"), whole},
		{"", "data: " + task + "\n\ndata: " + done + "\n", "response frame WORKING fault no_ending end COMPLETED  t"},
		{"", "{\n" + task[1:], "response WORKING  t"},
		{"", "\ufeff" + task, "response WORKING  t"},
		{"", "<html>\n\n</html>", "response  "},
	} {
		if got := story(record(t, "/", nil, func(x *Exchange, sample func(string) capture.Sample) {
			x.Response(http.StatusOK, http.Header{"Content-Encoding": {c.coding}}, false)
			x.End(Complete, "", sample(c.body))
		})); got != c.want {
			t.Errorf("%q: got %q", c.body, got)
		}
	}
}

func TestTheHeaderThatACardNamesIsMasked(t *testing.T) {
	for _, schemes := range []string{
		`"securitySchemes":{"k":{"apiKeySecurityScheme":{"location":"header","name":"X-Door"}}}`,
		`"security_schemes":{"k":{"type":"apiKey","in":"header","name":"x-door"}}`,
	} {
		all, _ := json.Marshal(record(t, "/?x-door=SECRET", http.Header{"X-Door": {"SECRET"}, "X-Api-Key": {"SECRET"}, "X-Jwt": {"SECRET"}}, func(x *Exchange, sample func(string) capture.Sample) {
			x.recorder.Begin(x.request).End(Complete, "", sample(`{"skills":[],`+schemes+`}`))
			x.Request(capture.Sample{})
		}))
		if bytes.Contains(all, []byte("SECRET")) {
			t.Errorf("it shows in %s", all)
		}
	}
}

// logged records one exchange many times, in a log that rotates.
func logged(t *testing.T, dir, run string, times int, request, frame, body string) (logDir string, records []*Record) {
	log := jsonlog.Open(jsonlog.Options{Dir: dir, Service: "wiretap", MaxBytes: 8000, MaxFiles: 3})
	defer log.Close()
	recorder := NewRecorder(run, limit, func() string { return "" }, LogTo(log.Channel(LogChannel)), func(r *Record) { records = append(records, r) })
	for range times {
		x := recorder.Begin(httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/?a=1", nil))
		x.Request(capture.SampleOf(request, recorder.CaptureLimit()))
		x.Response(http.StatusOK, http.Header{"Server": {"one"}}, frame != "")
		if frame != "" {
			x.Frame(capture.SampleOf(frame, recorder.CaptureLimit()))
		}
		x.End(Complete, "", capture.SampleOf(body, recorder.CaptureLimit()))
	}
	recorder.Close()
	return log.Dir(), records
}

func asThePageGetsThem(records []*Record) string {
	for _, r := range records {
		r.Time, r.Elapsed = time.Time{}, 0
	}
	all, _ := json.MarshalIndent(records, "", " ")
	return string(all)
}

func TestTheLogGivesRecordsBackUntilItHasLostThem(t *testing.T) {
	const chunk = `data: {"artifactUpdate":{"taskId":"t","append":true,"artifact":{"artifactId":"a","parts":[{"text":"x\ny"}]}}}` + "\n\n"
	state := t.TempDir()
	logged(t, state, "earlier", 1, send, chunk, "")
	dir, records := logged(t, state, "now", 40, send, chunk, "")
	total := uint64(len(records))
	read := func(run string, after, before uint64, maxBytes int) []*Record {
		t.Helper()
		got, err := ReadLog(dir, run, after, before, maxBytes)
		if err != nil {
			t.Fatal(err)
		}
		return got
	}
	if diff := cmp.Diff(asThePageGetsThem(records[total-40:total-1]), asThePageGetsThem(read("now", total-40, total, 1<<20))); diff != "" {
		t.Error(diff)
	}
	if got := read("now", 0, total, 1); len(got) != 1 || got[0].Number != total-1 {
		t.Errorf("within one byte: %d records", len(got))
	}
	if lost, other := read("now", 0, 5, 1<<20), read("earlier", 0, total, 1<<20); len(lost)+len(other) > 0 {
		t.Errorf("%d lost records, and %d of another run", len(lost), len(other))
	}
}

// Whatever passes can be shown, and read back from the log.
func FuzzExchange(f *testing.F) {
	f.Add(send, `data: {"task":{"id":"t","status":{"state":3}}}`, "")
	f.Add(subscribe, "", `{"message":{"parts":[{"text":"`+strings.Repeat("x", 2000)+`"}]}}`+"\n{}")
	f.Fuzz(func(t *testing.T, request, frame, body string) {
		dir, records := logged(t, t.TempDir(), "run", 1, request, frame, body)
		last := uint64(len(records))
		got, err := ReadLog(dir, "run", last-1, last+1, 1<<20)
		if _, shown := json.Marshal(append(records, got...)); err != nil || shown != nil || len(got) != 1 || got[0].Type != records[last-1].Type || got[0].Kind != records[last-1].Kind {
			t.Errorf("%v, %v, %d records", err, shown, len(got))
		}
	})
}
