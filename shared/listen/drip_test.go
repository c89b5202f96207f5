package listen_test

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestABodyThatDripsIsCutOffAndASlowOneIsNot(t *testing.T) {
	const size = 1 << 20
	for framing, header := range map[string]string{
		"sized":   fmt.Sprintf("Content-Length: %d\r\n\r\n", size),
		"chunked": fmt.Sprintf("Transfer-Encoding: chunked\r\n\r\n%x\r\n", size),
	} {
		for name, c := range map[string]struct {
			atOnce, eachSecond int
			pause              time.Duration // before the handler reads
			cut                bool
		}{
			"a byte a second":           {0, 1, 0, true},
			"a drip after a fast start": {size / 2, 100, 0, true},
			"a slow line":               {0, 2 << 10, 0, false},
			"a slow handler":            {0, 2 << 10, time.Hour, false},
		} {
			synctest.Test(t, func(t *testing.T) {
				start, ended := time.Now(), make(chan error, 1)
				client := connect(t, "POST / HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"+header, func(_ http.ResponseWriter, r *http.Request) {
					time.Sleep(c.pause)
					_, err := io.ReadFull(r.Body, make([]byte, size))
					ended <- err
				})
				go func() { _, _ = io.Copy(io.Discard, client) }()
				for sent, n := 0, c.atOnce; sent < size && len(ended) == 0 && time.Since(start) < c.pause+10*time.Minute; n = min(c.eachSecond, size-sent) {
					_, _ = client.Write(make([]byte, n))
					sent += n
					time.Sleep(time.Second)
					if framing == "chunked" && sent == size {
						_, _ = io.WriteString(client, "\r\n0\r\n\r\n")
					}
				}
				if err := <-ended; (err != nil) != c.cut || c.cut && time.Since(start) > 45*time.Second {
					t.Errorf("%s, %s: %v after %v", name, framing, err, time.Since(start))
				}
			})
		}
	}
}

func TestEventsAreMarkedAsNotToBeBuffered(t *testing.T) {
	for name, begin := range map[string]func(http.ResponseWriter){
		"status": func(w http.ResponseWriter) { w.WriteHeader(http.StatusOK) },
		"write":  func(w http.ResponseWriter) { _, _ = io.WriteString(w, ": hello\n\n") },
		"flush":  func(w http.ResponseWriter) { w.(http.Flusher).Flush() },
	} {
		for _, kind := range []string{"text/event-stream; charset=utf-8", "application/json"} {
			client := connect(t, postOfTwo+"{}", func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Content-Type", kind)
				begin(w)
			})
			response, err := http.ReadResponse(bufio.NewReader(client), nil)
			if err != nil || (response.Header.Get("X-Accel-Buffering") == "no") != strings.HasPrefix(kind, "text/") {
				t.Errorf("%s, %s: %v (%v)", name, kind, response, err)
			}
		}
	}
}
