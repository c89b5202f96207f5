package tap_test

import (
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ambassy/ambassy/e2e/internal/harness"
)

// BenchmarkAgainstDirect reports the share of revisor's rate that is left
// through the tap. The sides take turns, so that other load falls on both. The
// client parses nothing, which is the hardest case for the ratio.
func BenchmarkAgainstDirect(b *testing.B) {
	const connections, each = 16, 50
	r := harness.New(b)
	agent := r.Revisor()
	tap := r.Wiretap(agent.URL)
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: connections}}
	defer client.CloseIdleConnections()

	round := func(b *testing.B, url, body string) time.Duration {
		start := time.Now()
		var callers sync.WaitGroup
		for range connections {
			callers.Go(func() {
				for range each {
					request, _ := http.NewRequestWithContext(b.Context(), http.MethodPost, url, strings.NewReader(body))
					request.Header = http.Header{"Content-Type": {"application/json"}, "A2a-Version": {"1.0"}}
					response, err := client.Do(request)
					if err != nil {
						b.Error(err)
						return
					}
					got, err := io.ReadAll(response.Body)
					if _ = response.Body.Close(); err != nil || !strings.Contains(string(got), "TASK_STATE_COMPLETED") {
						b.Errorf("%v after %s", err, got)
						return
					}
				}
			})
		}
		callers.Wait()
		return time.Since(start)
	}
	for _, method := range []string{"SendMessage", "SendStreamingMessage"} {
		body := strings.Replace(streamRequest, "SendStreamingMessage", method, 1)
		b.Run(method, func(b *testing.B) {
			var direct, tapped time.Duration
			for b.Loop() {
				direct += round(b, agent.URL, body)
				tapped += round(b, tap.URL, body)
			}
			b.ReportMetric(float64(b.N*connections*each)/direct.Seconds(), "direct/s")
			b.ReportMetric(float64(b.N*connections*each)/tapped.Seconds(), "tapped/s")
			b.ReportMetric(direct.Seconds()/tapped.Seconds(), "ratio")
		})
	}
}
