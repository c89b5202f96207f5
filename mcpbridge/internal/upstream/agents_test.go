package upstream

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"testing"
	"testing/synctest"
	"time"
)

// Node closes an idle connection after five seconds, and a message that is on its way just then is lost.
func TestIdleConnectionIsDroppedBeforeTheAgentDropsIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, far := net.Pipe()
		kept := make(chan time.Duration)
		go func() {
			_, _ = http.ReadRequest(bufio.NewReader(far))
			_, _ = io.WriteString(far, "HTTP/1.1 204 No Content\r\n\r\n")
			answered := time.Now()
			_, _ = io.Copy(io.Discard, far)
			kept <- time.Since(answered)
		}()
		transport := newTransport()
		transport.DialContext = func(context.Context, string, string) (net.Conn, error) { return near, nil }

		response, err := (&http.Client{Transport: transport}).Get("http://localhost/")
		if err != nil {
			t.Fatal(err)
		}
		response.Body.Close()
		if idle := <-kept; idle == 0 || idle >= 5*time.Second {
			t.Errorf("the connection was kept for %v", idle)
		}
	})
}
