package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/dustin/go-humanize"
	"golang.org/x/sync/errgroup"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/e2e/internal/probe"
)

// largeRequests compares acpbridge's peak of resident memory with the bytes that it was sent.
func largeRequests() benchmark {
	return benchmark{
		name: "memory",
		measures: []measure{
			{label: "Peak memory with one large text, against its size", unit: " MiB", atMost: 10},
			{label: "The same with a data part of too many values", unit: " MiB", atMost: 5},
			{label: "The same with twenty texts at once", unit: " MiB", atMost: 2.5},
			{label: "ListTasks over those, against one text", unit: " MiB", atMost: 8},
			{label: "200 texts at once, against a GOMEMLIMIT of 512 MiB", unit: " MiB", atMost: 1},
		},
		setUp: func(s *setup) (ours, other side) {
			text := `{"text":"` + strings.Repeat("The tide. ", 25*s.large) + `"}`
			data := `{"data":[` + strings.Repeat(`{"a":1},`, max(30*s.large, 200_000)) + `0]}`
			size := func(part string) float64 { return float64(len(part)) / humanize.MiByte }
			return func(ctx context.Context) ([]float64, error) { return s.peaks(ctx, text, data) },
				func(context.Context) ([]float64, error) {
					return []float64{size(text), size(data), 20 * size(text), size(text), 512}, nil
				}
		},
	}
}

// peaks gives each case a process of its own.
func (s *setup) peaks(ctx context.Context, text, data string) (peaks []float64, err error) {
	start := func(env harness.Env) *harness.Service {
		agent := strconv.Quote(harness.Program(s, "fake-acp-agent")) + ` -json '{"turns":[[{"do":"say","text":"Read."}]]}'`
		return s.acpbridge(harness.Env{"ACP_COMMAND": agent}, env)
	}
	note := func(bridge *harness.Service, caseErr error) {
		peak, peakErr := peakResident(bridge)
		peaks, err = append(peaks, peak), errors.Join(err, caseErr, peakErr)
		bridge.Stop()
	}
	bridge := start(nil)
	note(bridge, s.upload(ctx, bridge, 1, text, completed))
	bridge = start(nil)
	note(bridge, s.upload(ctx, bridge, 1, data, "JSON values"))
	bridge = start(nil)
	note(bridge, s.upload(ctx, bridge, 20, text, completed))
	bridge.Restart()
	bridge.AwaitReady()
	s.tokens.Store(bridge.URL, bridge.Token())
	note(bridge, s.call(ctx, bridge.URL, "ListTasks", `{"pageSize":100}`, new(bytes.Buffer), completed, "The tide."))
	bridge = start(harness.Env{"GOMEMLIMIT": "512MiB"})
	note(bridge, s.upload(ctx, bridge, min(s.large/5, 200), text, completed))
	return peaks, err
}

// upload sends a part many times at once. At least one must get the wanted answer, and the others be told to try again.
func (s *setup) upload(ctx context.Context, bridge *harness.Service, times int, part, want string) error {
	var (
		group    errgroup.Group
		answered atomic.Int32
	)
	contextID, token := rand.Text(), bridge.Token()
	for range times {
		group.Go(func() error {
			head := fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"SendMessage","params":{"message":{"messageId":%q,"contextId":%q,"role":"ROLE_USER","parts":[`, rand.Text(), contextID)
			const tail = `]}}}`
			request, err := http.NewRequestWithContext(ctx, http.MethodPost, bridge.URL, io.MultiReader(strings.NewReader(head), strings.NewReader(part), strings.NewReader(tail)))
			if err != nil {
				return err
			}
			request.ContentLength = int64(len(head) + len(part) + len(tail))
			request.Header = http.Header{"Content-Type": {"application/json"}, "A2a-Version": {"1.0"}, "Authorization": {"Bearer " + token}}
			response, err := s.web.Do(request)
			if err != nil {
				return err
			}
			defer response.Body.Close()
			answer, err := io.ReadAll(response.Body)
			if err != nil || response.StatusCode == http.StatusServiceUnavailable && response.Header.Get("Retry-After") != "" {
				return err
			}
			answered.Add(1)
			return contains(answer, want)
		})
	}
	if err := group.Wait(); err != nil || answered.Load() > 0 {
		return err
	}
	return errors.New("every upload was refused")
}

// peakResident is in MiB.
func peakResident(p *harness.Service) (float64, error) {
	peak, err := probe.Peak(p)
	return float64(peak) / humanize.MiByte, err
}
