package serve

import (
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestKeepAlive(t *testing.T) {
	for delay, want := range map[time.Duration]string{
		time.Second:      "application/json {}\n",
		50 * time.Second: eventStream + " : waiting\n\n: waiting\n\nevent: message\ndata: {}\n\n",
	} {
		synctest.Test(t, func(t *testing.T) {
			recorded := httptest.NewRecorder()
			out := &response{w: recorded}
			out.keepAlive(20 * time.Second)
			time.Sleep(delay)
			out.finish(0, nil, []byte("{}"))
			time.Sleep(time.Minute)
			if got := recorded.Header().Get("Content-Type") + " " + recorded.Body.String(); got != want {
				t.Errorf("after %s: %q", delay, got)
			}
		})
	}
}

func TestEndlessLineOnStdioIsRefused(t *testing.T) {
	lines, ended := readLines(t.Context(), strings.NewReader("\ufeff{}\r\n\n"+strings.Repeat("x", maxRequestBytes+3)))
	if first, err := <-lines, <-ended; string(first) != "{}" || err == nil || !strings.Contains(err.Error(), "over 32 MiB") {
		t.Errorf("%q, %v", first, err)
	}
}
