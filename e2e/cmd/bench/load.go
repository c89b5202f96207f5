package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// The two ways of sending a message.
const (
	streaming = "SendStreamingMessage"
	blocking  = "SendMessage"
)

const completed = `"TASK_STATE_COMPLETED"`

// An operation is one checked request. n is unique, and buffer is the worker's own.
type operation func(ctx context.Context, worker, n int, buffer *bytes.Buffer) error

// A load is workers that each make one request after another.
type load struct {
	workers int
	do      operation
	sent    atomic.Int64
}

// timing is what a spell of load gave.
type timing struct {
	perSecond float64
	p50, p99  float64 // milliseconds
}

// during keeps the load up for a time, and for one request at least.
func (l *load) during(ctx context.Context, spell time.Duration) (timing, error) {
	end, first := time.Now().Add(spell), int(l.sent.Load())+1
	return l.while(ctx, func(n int) bool { return n == first || time.Now().Before(end) })
}

func (l *load) while(ctx context.Context, more func(n int) bool) (timing, error) {
	group, ctx := errgroup.WithContext(ctx)
	latencies := make([][]float64, l.workers)
	began := time.Now()
	for worker := range l.workers {
		group.Go(func() error {
			var buffer bytes.Buffer
			for n := int(l.sent.Add(1)); more(n); n = int(l.sent.Add(1)) {
				sent := time.Now()
				if err := l.do(ctx, worker, n, &buffer); err != nil {
					return err
				}
				latencies[worker] = append(latencies[worker], milliseconds(time.Since(sent)))
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return timing{}, err
	}
	took, all := time.Since(began), slices.Concat(latencies...)
	return timing{float64(len(all)) / took.Seconds(), quantile(all, 0.5), quantile(all, 0.99)}, nil
}

// under makes a side of a load. Its sample is the figures that pick chooses.
func (s *setup) under(workers int, do operation, pick func(timing) []float64) side {
	load := &load{workers: workers, do: do}
	return func(ctx context.Context) ([]float64, error) {
		t, err := load.during(ctx, s.spell)
		return pick(t), err
	}
}

func rate(t timing) []float64 { return []float64{t.perSecond} }

// call posts a JSON-RPC request and looks for phrases in the answer. It parses
// nothing, so that the client takes little of the processor from the servers.
func (s *setup) call(ctx context.Context, url, method, params string, answer *bytes.Buffer, want ...string) error {
	if err := s.fetch(ctx, url, `{"jsonrpc":"2.0","id":1,"method":"`+method+`","params":`+params+`}`, answer); err != nil {
		return err
	}
	return contains(answer.Bytes(), want...)
}

// fetch posts the body or, if there is none, gets the URL.
func (s *setup) fetch(ctx context.Context, url, body string, answer *bytes.Buffer) error {
	method := http.MethodPost
	if body == "" {
		method = http.MethodGet
	}
	request, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	if err != nil {
		return err
	}
	request.Header = http.Header{"Content-Type": {"application/json"}, "A2a-Version": {"1.0"}}
	if token, ok := s.tokens.Load(url); ok {
		request.Header.Set("Authorization", "Bearer "+token.(string))
	}
	response, err := s.web.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	answer.Reset()
	_, err = answer.ReadFrom(response.Body)
	return err
}

func contains(answer []byte, phrases ...string) error {
	for _, phrase := range phrases {
		if !bytes.Contains(answer, []byte(phrase)) {
			return fmt.Errorf("no %s in the answer: %.2000s", phrase, answer)
		}
	}
	return nil
}

// messageParams takes text that needs no escaping. The context may be empty.
func messageParams(contextID, text string) string {
	if contextID != "" {
		contextID = `"contextId":"` + contextID + `",`
	}
	return fmt.Sprintf(`{"message":{"messageId":"%s",%s"role":"ROLE_USER","parts":[{"text":"%s"}]}}`, rand.Text(), contextID, text)
}
