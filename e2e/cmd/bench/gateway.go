package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"time"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/acpagent"
)

const (
	providerKey = "dummy-key-for-the-benchmark"
	modelChunks = 100

	firstEvent = `data: {"type":"message_start","message":{"usage":{"input_tokens":100}}}` + "\n\n"
	textEvent  = `data: {"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"word "}}` + "\n\n"
	lastEvents = `data: {"type":"message_delta","usage":{"output_tokens":10}}` + "\n\n" + `data: {"type":"message_stop"}` + "\n\n"
)

// gatewayAgainstDirect makes one model request at a time, to a provider that answers at once.
func gatewayAgainstDirect() benchmark {
	return benchmark{
		name: "gateway", warmUps: 1,
		measures: []measure{
			{label: "A model request of 100 KB through the gateway against direct: p50", unit: " ms", addsAtMost: 1},
			{label: "Chunks of 100 that arrive before the next is sent", atLeast: 1},
		},
		setUp: func(s *setup) (ours, other side) {
			next := make(chan struct{})
			provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { provide(w, r, next) }))
			s.Cleanup(provider.Close)

			// With an open network the gateway listens on this machine's loopback. It does the same work there.
			bridge := s.ready(harness.New(s).Start("acpbridge", harness.Env{
				"ACP_AGENT": "claude", "ACP_COMMAND": strconv.Quote(harness.Program(s, "fake-acp-agent")), "ACP_NETWORK": "open",
				"ANTHROPIC_API_KEY": providerKey, "ANTHROPIC_BASE_URL": provider.URL,
			}))
			prompt := acpagent.Prompt(acpagent.Shell(`echo "$ANTHROPIC_BASE_URL $ANTHROPIC_API_KEY"`), acpagent.SayResult())
			turn, err := harness.Collect(bridge.A2A().SendStreamingMessage(s.Context(), harness.Message(prompt)))
			harness.Check(s, err)
			given := strings.Fields(turn.Answer())
			if len(given) != 2 || !strings.HasPrefix(given[0], "http://127.0.0.1:") || given[1] == providerKey {
				s.Fatalf("the task is %s, and the agent was given %q", turn.State(), given)
			}
			return s.askModel(given[0], given[1], next), s.askModel(provider.URL, providerKey, next)
		},
	}
}

// provide streams a reply. For a request with ?beta=true, each chunk waits for next.
func provide(w http.ResponseWriter, r *http.Request, next <-chan struct{}) {
	if _, err := io.Copy(io.Discard, r.Body); err != nil || r.Header.Get("X-Api-Key") != providerKey {
		http.Error(w, "no key", http.StatusUnauthorized)
		return
	}
	send := func(event string) { _, _ = io.WriteString(w, event); _ = http.NewResponseController(w).Flush() }
	w.Header().Set("Content-Type", "text/event-stream")
	send(firstEvent)
	for i := 0; i < modelChunks && r.URL.Query().Has("beta"); i++ {
		send(textEvent)
		select {
		case <-next:
		case <-time.After(5 * time.Second): // the chunk is held back
			return
		}
	}
	send(textEvent + lastEvents)
}

func (s *setup) askModel(base, key string, next chan<- struct{}) side {
	message := `{"role":"user","content":[{"type":"text","text":"` + strings.Repeat(`\tfmt.Println(\"a line of a file\")\n`, 53) + `"}]}`
	body := `{"model":"claude-sonnet-5","stream":true,"messages":[` + strings.Repeat(message+",", 49) + message + `]}`
	post := func(ctx context.Context, path string) (*http.Response, error) {
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, base+path, strings.NewReader(body))
		if err != nil {
			return nil, err
		}
		request.Header.Set("X-Api-Key", key)
		return s.web.Do(request)
	}
	whole := &load{workers: 1, do: func(ctx context.Context, _, _ int, answer *bytes.Buffer) error {
		response, err := post(ctx, "/v1/messages")
		if err != nil {
			return err
		}
		defer response.Body.Close()
		answer.Reset()
		if _, err := answer.ReadFrom(response.Body); err != nil || answer.String() != firstEvent+textEvent+lastEvents {
			return fmt.Errorf("the model's reply is %.200q, with the error %v", answer, err) //nolint:errorlint // it may be nil
		}
		return nil
	}}
	return func(ctx context.Context) ([]float64, error) {
		t, err := whole.during(ctx, s.spell)
		if err != nil {
			return nil, err
		}
		response, err := post(ctx, "/v1/messages?beta=true")
		if err != nil {
			return nil, err
		}
		defer response.Body.Close()
		arrived := 0
		for want := firstEvent + textEvent; arrived < modelChunks; want = textEvent {
			got := make([]byte, len(want))
			if _, err := io.ReadFull(response.Body, got); err != nil || string(got) != want {
				break
			}
			select {
			case next <- struct{}{}:
				arrived++
			case <-time.After(5 * time.Second): // the provider has given up, so the chunk came late
			}
		}
		_, err = io.Copy(io.Discard, response.Body)
		return []float64{t.p50, float64(arrived)}, err
	}
}
