package egress

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
)

const (
	// maxEventBytes is the most of one event, or of a plain reply, that is read for its usage.
	maxEventBytes = 64 << 20
	// bytesPerToken gives the estimate for a reply that does not say what it used.
	bytesPerToken = 4

	providerError = "provider_error"
)

// A meter reads the usage from a reply as it passes.
type meter struct {
	request *modelRequest
	end     func(Usage, string)
	failure string
	// billed says that the provider took the request.
	billed bool

	// begun says that the reply's first byte has come, and plain that it began JSON and not events.
	begun, plain bool
	pending      []byte

	model, mode string
	usage       usage
	// final says that the usage is that of the whole reply, and failed that the provider reported an error.
	final, failed bool
	outputBytes   int
	finished      bool
}

// A reply has the members that matter here of every API's plain replies and events.
type reply struct {
	Type         string         `json:"type"`
	Model        string         `json:"model"`
	ModelVersion string         `json:"modelVersion"`
	ServiceTier  string         `json:"service_tier"`
	Error        jsontext.Value `json:"error"`

	Usage         *usage `json:"usage"`
	UsageMetadata *usage `json:"usageMetadata"`
	// Message is an object in Anthropic's first event, and a text in OpenAI's error.
	Message  jsontext.Value `json:"message"`
	Response *reply         `json:"response"`

	Delta   jsontext.Value `json:"delta"`
	Choices []struct {
		Delta jsontext.Value `json:"delta"`
	} `json:"choices"`
	Candidates []struct {
		Content      jsontext.Value `json:"content"`
		FinishReason string         `json:"finishReason"`
	} `json:"candidates"`
}

// usage has each API's names for the counts.
type usage struct {
	// Anthropic's input leaves out what was cached. OpenAI's responses have the first two names too.
	Input         uint32 `json:"input_tokens"`
	Output        uint32 `json:"output_tokens"`
	CacheRead     uint32 `json:"cache_read_input_tokens"`
	CacheWrite    uint32 `json:"cache_creation_input_tokens"`
	CacheCreation struct {
		Hour uint32 `json:"ephemeral_1h_input_tokens"`
	} `json:"cache_creation"`
	Speed string `json:"speed"`
	// Iterations has the compactions and the calls of other models, which the counts above leave out.
	Iterations []usage `json:"iterations"`
	Model      string  `json:"model"`

	// OpenAI's details are parts of its counts.
	InputDetails      details `json:"input_tokens_details"`
	OutputDetails     details `json:"output_tokens_details"`
	Prompt            uint32  `json:"prompt_tokens"`
	Completion        uint32  `json:"completion_tokens"`
	PromptDetails     details `json:"prompt_tokens_details"`
	CompletionDetails details `json:"completion_tokens_details"`

	// Gemini's prompt includes what was cached, and its candidates leave out the thoughts.
	PromptCount     uint32 `json:"promptTokenCount"`
	ToolPromptCount uint32 `json:"toolUsePromptTokenCount"`
	CachedCount     uint32 `json:"cachedContentTokenCount"`
	CandidatesCount uint32 `json:"candidatesTokenCount"`
	ThoughtsCount   uint32 `json:"thoughtsTokenCount"`
}

type details struct {
	Cached     uint32 `json:"cached_tokens"`
	CacheWrite uint32 `json:"cache_write_tokens"`
	Reasoning  uint32 `json:"reasoning_tokens"`
	Thinking   uint32 `json:"thinking_tokens"`
}

// update takes a later event's counts. They are totals so far, and Anthropic leaves out those that stay the same.
func (u *usage) update(later usage) {
	later.Input, later.Output = cmp.Or(later.Input, u.Input), cmp.Or(later.Output, u.Output)
	later.CacheRead, later.CacheWrite = cmp.Or(later.CacheRead, u.CacheRead), cmp.Or(later.CacheWrite, u.CacheWrite)
	later.CacheCreation, later.Speed = cmp.Or(later.CacheCreation, u.CacheCreation), cmp.Or(later.Speed, u.Speed)
	*u = later
}

// tokens returns counts that do not overlap.
func (u usage) tokens() domain.Budget {
	in, out := cmp.Or(u.InputDetails, u.PromptDetails), cmp.Or(u.OutputDetails, u.CompletionDetails)
	input, output := int64(cmp.Or(u.Input, u.Prompt, u.PromptCount)), int64(cmp.Or(u.Output, u.Completion, u.CandidatesCount))
	cached, thought := int64(cmp.Or(in.Cached, u.CachedCount)), int64(cmp.Or(out.Reasoning, out.Thinking))
	return domain.Budget{
		InputTokens:       max(0, input-cached-int64(in.CacheWrite)) + int64(u.ToolPromptCount),
		OutputTokens:      max(0, output-thought),
		CachedReadTokens:  cmp.Or(cached, int64(u.CacheRead)),
		CachedWriteTokens: int64(cmp.Or(in.CacheWrite, u.CacheWrite)),
		ThoughtTokens:     thought + int64(u.ThoughtsCount),
	}
}

func promptTokens(b domain.Budget) int64 {
	return b.InputTokens + b.CachedReadTokens + b.CachedWriteTokens
}

// read takes the next piece of the reply, before the client gets it.
func (m *meter) read(piece []byte) {
	if !m.billed || m.finished {
		return
	}
	if start := bytes.TrimSpace(piece); !m.begun && len(start) > 0 {
		m.begun, m.plain = true, start[0] == '{' || start[0] == '['
	}
	for line := range bytes.Lines(piece) {
		if m.pending = append(m.pending, line...); len(m.pending) > maxEventBytes {
			m.outputBytes, m.pending = m.outputBytes+len(m.pending), nil
		}
		if !m.plain && line[len(line)-1] == '\n' && m.readLine() {
			// The client acts on the last event, and does not wait for the stream's end.
			m.finish()
			return
		}
	}
}

// readLine reads the pending line of a stream, and reports whether it is the last event.
func (m *meter) readLine() (last bool) {
	data, isData := bytes.CutPrefix(m.pending, []byte("data:"))
	m.pending = m.pending[:0]
	var event reply
	switch {
	case !isData:
		return false
	case string(bytes.TrimSpace(data)) == "[DONE]":
		return true
	case json.Unmarshal(data, &event, lenient) != nil:
		m.outputBytes += len(data)
		return false
	}
	m.note(event)
	return slices.Contains([]string{"message_stop", "response.completed", "response.incomplete", "response.failed"}, event.Type)
}

func (m *meter) readPlain() {
	replies := make([]reply, 1)
	var into any = &replies[0]
	if jsontext.Value(m.pending).Kind() == '[' { // Gemini's stream, unless events were asked for
		into = &replies
	}
	err := json.Unmarshal(m.pending, into, lenient)
	for _, r := range replies {
		m.note(r)
	}
	m.final, m.outputBytes = err == nil && promptTokens(m.usage.tokens()) > 0, m.outputBytes+len(m.pending)
}

func (m *meter) note(r reply) {
	m.outputBytes += len(r.Delta)
	for _, choice := range r.Choices {
		m.outputBytes += len(choice.Delta)
	}
	// Anthropic's first event and Gemini's early ones have only the usage so far.
	final := r.Type != "message_start" && r.UsageMetadata == nil
	for _, candidate := range r.Candidates {
		m.outputBytes += len(candidate.Content)
		final = final || candidate.FinishReason != ""
	}
	m.failed = m.failed || r.Type == "error" || r.Type == "response.failed" || isSet(r.Error)
	if message := new(reply); r.Type == "message_start" && json.Unmarshal(r.Message, message, lenient) == nil {
		r = *message
	} else if r.Response != nil {
		r = *r.Response
	}
	if u := cmp.Or(r.Usage, r.UsageMetadata); u != nil {
		m.usage.update(*u)
		m.final = m.final || final
	}
	m.model, m.mode = cmp.Or(r.Model, r.ModelVersion, m.model), cmp.Or(m.usage.Speed, r.ServiceTier, m.mode)
}

// finish reports the usage, once.
func (m *meter) finish() {
	if m.finished {
		return
	}
	m.finished = true
	if m.plain {
		m.readPlain()
	} else {
		m.readLine()
	}
	// A reply may name a snapshot that the table lacks, for a model that it has.
	model, mode := cmp.Or(m.model, m.request.model), cmp.Or(m.mode, m.request.mode)
	if !isPriced(model, "") {
		model = m.request.model
	}
	if !isPriced(model, mode) {
		mode = m.request.mode
	}

	total := Usage{Model: model, Priced: isPriced(model, mode)}
	parts := []usage{m.usage}
	if m.final && len(m.usage.Iterations) > 0 {
		parts = m.usage.Iterations
	}
	for _, part := range parts {
		tokens := part.tokens()
		if m.billed && !m.final && (!m.failed || m.outputBytes > 0) {
			tokens = m.estimate(tokens)
		}
		tokens.TotalTokens = promptTokens(tokens) + tokens.OutputTokens + tokens.ThoughtTokens
		if isPriced(part.Model, "") && part.Model != model {
			tokens.CostUSD = cost(part.Model, "", tokens, int64(part.CacheCreation.Hour))
		} else if total.Priced {
			tokens.CostUSD = cost(model, mode, tokens, int64(part.CacheCreation.Hour))
		}
		total.Budget = total.Plus(tokens)
	}
	if !total.Priced {
		total.CostUSD = 0
	}
	if m.failed {
		m.failure = cmp.Or(m.failure, providerError)
	}
	m.end(total, m.failure)
}

// estimate fills in what a reply did not say, from the sizes of the request and of what was generated.
func (m *meter) estimate(tokens domain.Budget) domain.Budget {
	if promptTokens(tokens) == 0 {
		tokens.InputTokens = int64(len(m.request.body)+bytesPerToken-1) / bytesPerToken
	}
	tokens.OutputTokens = max(tokens.OutputTokens, int64(m.outputBytes+bytesPerToken-1)/bytesPerToken)
	return tokens
}
