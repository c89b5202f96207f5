package page

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ambassy/ambassy/wiretap/internal/trace"
)

func fetch(t *testing.T, p *Page, query string) (got struct{ Records []struct{ Number uint64 } }) {
	t.Helper()
	w := httptest.NewRecorder()
	p.ServeHTTP(w, httptest.NewRequestWithContext(t.Context(), http.MethodGet, Prefix+"records?"+query, nil))
	if err := json.Unmarshal(w.Body.Bytes(), &got); err != nil {
		t.Fatal(err)
	}
	return got
}

func TestHistoryIsBoundedByCountAndBySize(t *testing.T) {
	p := New(t.Context(), "run", "", "")
	for i := range uint64(maxRecords + 10) {
		p.Keep(&trace.Record{Number: i + 1})
	}
	if got := fetch(t, p, ""); len(got.Records) != maxRecords || got.Records[0].Number != 11 {
		t.Errorf("%d records", len(got.Records))
	}
	// A refused caller chooses the method too, and the Host that the cause quotes.
	large := strings.Repeat("x", maxBytes/4)
	for field, record := range map[string]*trace.Record{"body": {Body: large}, "method": {Method: large}, "cause": {Cause: large}} {
		for range 10 {
			record.Number = p.last + 1
			p.Keep(record)
		}
		if news, _ := p.after(0); len(news) != 4 {
			t.Errorf("%d records with a large %s", len(news), field)
		}
	}
}

func TestPollWaitsForNewsTheTimeoutOrTheEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, stop := context.WithCancel(t.Context())
		p := New(ctx, "run", "", "")
		expect := func(query string, records int, wait time.Duration) {
			t.Helper()
			start := time.Now()
			if got := fetch(t, p, query); len(got.Records) != records || time.Since(start) != wait {
				t.Errorf("%s: %d records after %v", query, len(got.Records), time.Since(start))
			}
		}
		time.AfterFunc(time.Second, func() { p.Keep(&trace.Record{Number: 1}) })
		expect("wait=true&after=0&run="+p.run, 1, time.Second)
		expect("wait=true&after=1&run="+p.run, 0, pollTimeout)
		expect("wait=true&after=9&run=earlier", 1, 0)
		time.AfterFunc(time.Second, stop)
		expect("wait=true&after=1&run="+p.run, 0, time.Second)
	})
}
