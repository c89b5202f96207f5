package telemetry

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"go.opentelemetry.io/otel/attribute"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace/noop"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
)

func recordTraces() (*Traces, *Stream, *tracetest.SpanRecorder) {
	spans := tracetest.NewSpanRecorder()
	traces := NewTraces(TracesConfig{Provider: sdk.NewTracerProvider(sdk.WithSpanProcessor(spans)), Agent: "a"})
	return traces, NewStream(Secrets{}, traces.Before(func(IDs, Event) {})), spans
}

func emitAll(events *Stream, task string, all ...Event) {
	for _, event := range all {
		events.For(IDs{TaskID: task}).Emit(event)
	}
}

func named(spans *tracetest.SpanRecorder, name string) []sdk.ReadOnlySpan {
	return slices.DeleteFunc(spans.Ended(), func(s sdk.ReadOnlySpan) bool { return s.Name() != name })
}

var completed = TaskEnded{State: "TASK_STATE_COMPLETED"}

func TestAnAgentMakesNeitherUnboundedSpansNorNames(t *testing.T) {
	traces, events, spans := recordTraces()
	emitAll(events, "t", MessageArrived{}, TurnStarted{})
	var agent sync.WaitGroup
	for _, flood := range []func(string) Event{
		func(id string) Event { return ToolChanged{ID: id, Kind: id, Begins: true} },
		func(id string) Event { return ModelRequestBegan{&ModelRequest{Model: id}} },
		func(id string) Event { return ApprovalAsked{Permission{ApprovalID: id}} },
	} {
		agent.Go(func() {
			for i := range maxSpans {
				emitAll(events, "t", flood(fmt.Sprint(i)))
			}
		})
	}
	agent.Wait()
	emitAll(events, "t", completed)
	traces.Close()

	names := map[string]bool{}
	for _, span := range spans.Ended() {
		names[span.Name()] = true
	}
	if started, ended := len(spans.Started()), len(spans.Ended()); started != maxSpans+2 || ended != started || len(names) > maxModels+5 {
		t.Errorf("%d spans started and %d ended, with %d names", started, ended, len(names))
	}
	if got := named(spans, "invoke_agent a")[0].Attributes(); !slices.Contains(got, attribute.Int("ambassy.dropped_spans", 2*maxSpans)) {
		t.Errorf("the task has %v", got)
	}
}

func TestAModelRequestStaysInTheTraceOfTheTaskThatBeganIt(t *testing.T) {
	_, events, spans := recordTraces()
	late, idle := &ModelRequest{API: "gemini", Model: "m"}, &ModelRequest{}
	used := domain.Budget{InputTokens: 1, CachedReadTokens: 10, CachedWriteTokens: 100, OutputTokens: 2, ThoughtTokens: 20}
	emitAll(events, "first", MessageArrived{}, TurnStarted{}, ModelRequestBegan{late}, TurnEnded{StopReason: "end_turn"}, completed)
	emitAll(events, "", ModelRequestBegan{idle})
	emitAll(events, "second", MessageArrived{}, TurnStarted{}, ModelRequested{Request: late, Usage: used}, ModelRequested{Request: idle}, completed)

	requests := named(spans, "generate_content m")
	if len(spans.Ended()) != 5 || len(requests) != 1 || !requests[0].Parent().Equal(named(spans, "turn")[0].SpanContext()) {
		t.Fatalf("%d spans, %d of them requests", len(spans.Ended()), len(requests))
	}
	for name, count := range map[string]int{"input_tokens": 111, "output_tokens": 22, "cache_write.input_tokens": 100} {
		if !slices.Contains(requests[0].Attributes(), attribute.Int("gen_ai.usage."+name, count)) {
			t.Errorf("no %s of %d in %v", name, count, requests[0].Attributes())
		}
	}
}

func TestEverySpanEndsAndNoFailurePassesForASuccess(t *testing.T) {
	for want, course := range map[string][]Event{
		"invoke_agent a=unfinished":                                    {MessageDone{}}, // it could not be stored
		"turn=not_sent turn= invoke_agent a=":                          {TurnStarted{}, TurnStarted{}, TurnEnded{StopReason: "max_tokens"}, completed},
		"turn=refusal invoke_agent a=TASK_STATE_FAILED":                {TurnStarted{}, TurnEnded{StopReason: "refusal"}, TaskEnded{State: "TASK_STATE_FAILED"}},
		"turn=agent_error invoke_agent a=unfinished":                   {TurnStarted{}, TurnEnded{StopReason: "made up"}, MessageDone{}},
		"start adapter=failed invoke_agent a=unfinished":               {StageEnded{Stage: StartingAdapter, Failed: true}, MessageDone{}},
		"wait for reply=unfinished invoke_agent a=TASK_STATE_CANCELED": {TaskParked{}, MessageDone{}, TaskEnded{State: "TASK_STATE_CANCELED"}},
		"wait for approval=denied execute_tool edit=tool_error turn=unfinished invoke_agent a=TASK_STATE_CANCELED": {
			TurnStarted{}, ToolChanged{ID: "1", Begins: true}, ApprovalAsked{Permission{ApprovalID: "x"}}, Permission{ApprovalID: "x", Outcome: "denied"},
			ToolChanged{ID: "1", Kind: "edit", Status: "failed"}, ToolChanged{ID: "1", Status: "failed"}, TaskEnded{State: "TASK_STATE_CANCELED"},
		},
	} {
		traces, events, spans := recordTraces()
		emitAll(events, "t", append([]Event{MessageArrived{}}, course...)...)
		var got []string
		for _, span := range spans.Ended() {
			got = append(got, span.Name()+"="+span.Status().Description)
		}
		if strings.Join(got, " ") != want || len(spans.Started()) != len(got) || len(traces.tasks) != 0 {
			t.Errorf("of %d spans these ended: %q; want %q", len(spans.Started()), got, want)
		}
	}
}

func BenchmarkAnEventWithNoCollector(b *testing.B) {
	events := NewStream(Secrets{}, NewTraces(TracesConfig{Provider: noop.NewTracerProvider()}).Before(func(IDs, Event) {})).For(IDs{TaskID: "t"})
	events.Emit(MessageArrived{})
	b.ReportAllocs()
	for b.Loop() {
		events.Emit(Said{Text: "x"})
	}
}
