package egress

import (
	"bytes"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
)

func events(data ...string) string {
	return "event: e\r\ndata: " + strings.Join(data, "\n\ndata:") + "\n\n"
}

// used gives input, output, cached reads, cached writes and thoughts.
func used(model string, usd float64, n ...int64) Usage {
	n = append(n, make([]int64, 5)...)
	return Usage{model, domain.Budget{
		InputTokens: n[0], OutputTokens: n[1], CachedReadTokens: n[2], CachedWriteTokens: n[3], ThoughtTokens: n[4],
		TotalTokens: n[0] + n[1] + n[2] + n[3] + n[4], CostUSD: usd,
	}, isPriced(model, "")}
}

const (
	opus         = `{"model":"claude-opus-5"}`
	messageStart = `{"type":"message_start","message":{"model":"claude-opus-5","usage":{"input_tokens":1000,"output_tokens":1,` +
		`"cache_read_input_tokens":2000,"cache_creation_input_tokens":400,"cache_creation":{"ephemeral_1h_input_tokens":100}}}}`
	messageEnd = `{"type":"message_delta","usage":{"input_tokens":null,"output_tokens":200}}`
	geminiEnd  = `{"candidates":[{"finishReason":"STOP"}],"usageMetadata":{"promptTokenCount":1000,"cachedContentTokenCount":200,"candidatesTokenCount":30,"thoughtsTokenCount":70}}`
)

var wholeMessage = used("claude-opus-5", 0.013875, 1000, 200, 2000, 400)

var replies = []struct {
	name, path, request, reply string
	want                       Usage
}{
	{"a stream of Anthropic's", messages, opus, events(messageStart, messageEnd, `{"type":"message_stop"}`), wholeMessage},
	{"the fast mode", messages, opus, `{"usage":{"input_tokens":1000,"output_tokens":100,"speed":"fast"}}`, used("claude-opus-5", 0.015, 1000, 100)},
	{"a compaction and an advisor", messages, opus, `{"usage":{"input_tokens":1000,"iterations":[{"input_tokens":1000},{"input_tokens":3000},` +
		`{"model":"claude-fable-5","output_tokens":100}]}}`, used("claude-opus-5", 0.025, 4000, 100)},
	{"a model fallen back on", messages, opus, `{"model":"claude-sonnet-5","usage":{"input_tokens":1000}}`, used("claude-sonnet-5", 0.002, 1000)},
	{"an unknown model", messages, `{"model":"claude-opus-5-9"}`, `{"usage":{"input_tokens":1000}}`, used("claude-opus-5-9", 0, 1000)},
	{"a stream that ends early", messages, opus, events(messageStart, `{"delta":"`+strings.Repeat("x", 798)+`"}`), wholeMessage},
	{"no usage at all", messages, opus, `{"id":1}`, used("claude-opus-5", 0.000085, 7, 2)},
	{"a stream of responses", responses, `{"model":"gpt-5"}`, events(`{"type":"response.created","response":{"usage":null,"error":null}}`,
		`{"type":"response.completed","response":{"model":"gpt-5-2025-08-07","service_tier":"default","usage":{"input_tokens":1000,"output_tokens":100,`+
			`"input_tokens_details":{"cached_tokens":200},"output_tokens_details":{"reasoning_tokens":70}}}}`), used("gpt-5", 0.002025, 800, 30, 200, 0, 70)},
	{"a long prompt with priority", responses, `{"model":"gpt-6-sol","service_tier":"priority"}`, `{"usage":{"input_tokens":300000}}`, used("gpt-6-sol", 2.4, 300000)},
	{"an error in the stream", responses, `{"model":"gpt-5"}`, events(`{"type":"error","message":"slow down"}`), used("gpt-5", 0)},
	{"a stream of chat", completions, `{"model":"gpt-5"}`, events(`{"choices":[{"delta":{"content":"hi"}}],"usage":null}`,
		`{"choices":[],"usage":{"prompt_tokens":1000,"completion_tokens":100,"prompt_tokens_details":{"cached_tokens":200}}}`, `[DONE]`), used("gpt-5", 0.002025, 800, 100, 200)},
	{"a stream of Gemini's", generate, `{}`, events(`{"usageMetadata":{"promptTokenCount":1000}}`, geminiEnd), used("gemini-2.5-pro", 0.002025, 800, 30, 200, 0, 70)},
	{"a list of Gemini's", generate, `{}`, "[{},\n" + geminiEnd + "]", used("gemini-2.5-pro", 0.002025, 800, 30, 200, 0, 70)},
}

func TestUsageIsReadFromEachKindOfReply(t *testing.T) {
	for _, c := range replies {
		f := start(t, "", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, c.reply) })
		if _, body := f.post(c.path, c.request); body != c.reply || len(f.usage) != 1 {
			t.Fatalf("%s: counted %d times, and passed on %s", c.name, len(f.usage), body)
		}
		if got := <-f.usage; got != c.want {
			t.Errorf("%s: got %+v, want %+v", c.name, got, c.want)
		}
	}
}

func TestARequestIsPricedOnlyIfAllThatItNamesIs(t *testing.T) {
	f := start(t, "", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTooManyRequests) })
	for more, want := range map[string]string{
		`"speed":"fast"`: "", `"fallbacks":[{"model":"claude-sonnet-5"}]`: "", `"speed":"warp"`: " unpriced", `"fallbacks":[{"model":"other"}]`: " unpriced",
	} {
		f.post(messages, `{"model":"claude-opus-5",`+more+`}`)
		f.expect("begin claude-opus-5"+want, "arrived /base/v1/messages")
		if got := <-f.usage; got.Budget != (domain.Budget{}) {
			t.Errorf("a request that the provider refused used %+v", got)
		}
	}
}

func TestAStreamedChatIsAskedForItsUsage(t *testing.T) {
	f := start(t, "", func(w http.ResponseWriter, r *http.Request) { _, _ = io.Copy(w, r.Body) })
	_, got := f.post(completions, `{"stream" : true, "stream_options":{"include_usage":false},"n":1}`)
	if want := `{"stream_options":{"include_usage":true},"stream":true,"n":1}`; got != want {
		t.Errorf("the provider got %s", got)
	}
}

func TestHangingUpDoesNotDodgeTheCount(t *testing.T) {
	hungUp := make(chan struct{})
	f := start(t, "", func(w http.ResponseWriter, _ *http.Request) {
		send(w, events(messageStart))
		<-hungUp
		// More than the sockets hold, so that the gateway's writes fail before the usage comes.
		send(w, strings.Repeat(": "+strings.Repeat("x", 1<<20)+"\n", 8)+events(messageEnd))
	})
	_ = f.open(f.request("POST", messages, opus)).Body.Close()
	close(hungUp)
	if got := <-f.usage; got != wholeMessage {
		t.Errorf("got %+v", got)
	}
}

func TestACutReplyIsCountedAndStaysCut(t *testing.T) {
	for _, byProvider := range []bool{true, false} {
		f := start(t, "", func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			if send(w, events(messageStart)); !byProvider {
				<-r.Context().Done()
			}
			panic(http.ErrAbortHandler)
		})
		body := f.open(f.request("POST", messages, opus)).Body
		_, err := io.ReadFull(body, make([]byte, len(events(messageStart))))
		if check(t, err); !byProvider {
			f.Close()
		}
		if _, err := io.ReadAll(body); err == nil || len(f.usage) != 1 {
			t.Fatalf("the reply ended with %v, and was counted %d times", err, len(f.usage))
		}
		if got := <-f.usage; got.InputTokens != 1000 || got.CostUSD == 0 {
			t.Errorf("got %+v", got)
		}
	}
}

func FuzzMeter(f *testing.F) {
	for _, c := range replies {
		f.Add([]byte(c.reply), uint8(6))
	}
	f.Fuzz(func(t *testing.T, reply []byte, size uint8) {
		var got []Usage
		for _, size := range []int{int(size) + 1, len(reply) + 1} {
			m := &meter{request: &modelRequest{model: "gpt-6-sol"}, billed: true, end: func(u Usage, _ string) { got = append(got, u) }}
			for piece := range slices.Chunk(reply, size) {
				m.read(piece)
			}
			m.finish()
		}
		if len(got) != 2 || got[0] != got[1] || !(got[0].CostUSD >= 0) || min(got[0].InputTokens, got[0].OutputTokens) < 0 {
			t.Errorf("in pieces and whole: %+v", got)
		}
	})
}

func FuzzMask(f *testing.F) {
	f.Add([]byte("a sk-sk-real"), []byte("sk-r"), uint8(2))
	f.Add([]byte(realKey), []byte("\n\n"), uint8(0))
	f.Fuzz(func(t *testing.T, before, after []byte, size uint8) {
		m, reply := newMask(http.Header{"X-Api-Key": {realKey}}), slices.Concat(before, []byte(realKey), after)
		var got []byte
		for piece := range slices.Chunk(reply, int(size)+1) {
			if got = append(got, m.next(piece, false)...); piece[len(piece)-1] == '\n' && len(m.held) > 0 {
				t.Errorf("%q is held after a whole line", m.held)
			}
		}
		if got = append(got, m.next(nil, true)...); bytes.Contains(got, []byte(realKey)) || !bytes.Equal(got, m.replace(reply)) {
			t.Errorf("%q became %q", reply, got)
		}
	})
}
