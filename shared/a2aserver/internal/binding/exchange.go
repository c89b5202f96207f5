package binding

import (
	"context"
	"iter"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/ambassy/ambassy/shared/a2aserver/internal/budget"
	"github.com/ambassy/ambassy/shared/listen"
	"github.com/ambassy/ambassy/shared/parts"
	"github.com/ambassy/ambassy/shared/taskstore"
)

// largeAnswer is the size from which an answer is not left to the SDK's encoder,
// which holds it whole once for each type round a part.
const largeAnswer = 64 << 10

// An exchange is one request and its answer. It travels in the context, from the
// code before the SDK's transport to the [adapter] behind it. A task keeps that
// context, so nothing large may stay in here.
type exchange struct {
	request, answer *budget.Claim
	overGRPC        bool
	direct          bool // the SDK does not write the answer

	// complete gives a message the content that the SDK has not seen.
	complete func(*a2a.SendMessageRequest)
	// large is the answer, if the SDK has only been given a stand-in.
	large any
	// refusal is an error that the SDK cannot spell.
	refusal error
}

type exchangeKey struct{}

func beginExchange(ctx context.Context, memory *budget.Budget) (context.Context, *exchange) {
	caller := listen.Caller(ctx)
	x := &exchange{request: memory.ForRequest(caller), answer: memory.ForAnswer(caller)}
	return context.WithValue(ctx, exchangeKey{}, x), x
}

func exchangeIn(ctx context.Context) *exchange { return ctx.Value(exchangeKey{}).(*exchange) }

func (x *exchange) release() {
	x.request.Release()
	x.answer.Release()
}

// reserve makes room for an answer that may be refused, because nothing has been done for it.
func (x *exchange) reserve(size int) error {
	x.refusal = x.answer.Grow(budget.AnswerCost(size))
	return x.refusal
}

func (x *exchange) completed(req *a2a.SendMessageRequest) *a2a.SendMessageRequest {
	x.complete(req)
	x.complete = nil
	return req
}

// forSDK returns what the SDK should encode for an answer.
func forSDK[T any](x *exchange, answer T, size int, standIn T) T {
	x.answer.Force(budget.AnswerCost(size))
	switch {
	case x.overGRPC:
		return forProto(answer).(T)
	case size > largeAnswer && !x.direct:
		x.large = answer
		return standIn
	}
	return answer
}

// An adapter stands between the SDK's transports and the request handler, in the operations that carry content.
type adapter struct{ a2asrv.RequestHandler }

func (a adapter) SendMessage(ctx context.Context, req *a2a.SendMessageRequest) (a2a.SendMessageResult, error) {
	x := exchangeIn(ctx)
	result, err := a.RequestHandler.SendMessage(ctx, x.completed(req))
	if err != nil {
		return nil, err
	}
	var size int
	switch result := result.(type) {
	case *a2a.Task:
		size = parts.TaskMemory(result)
	case *a2a.Message:
		size = parts.MessageMemory(result)
	}
	x.request.Release() // the answer's claim takes its place
	if result = forSDK[a2a.SendMessageResult](x, result, size, &a2a.Task{}); x.large != nil {
		x.large = a2a.StreamResponse{Event: x.large.(a2a.Event)}
	}
	return result, nil
}

func (a adapter) CancelTask(ctx context.Context, req *a2a.CancelTaskRequest) (*a2a.Task, error) {
	x := exchangeIn(ctx)
	task, err := a.RequestHandler.CancelTask(taskstore.WithReserve(ctx, x.reserve), req)
	if err != nil {
		return nil, err
	}
	return forSDK(x, task, parts.TaskMemory(task), &a2a.Task{}), nil
}

func (a adapter) GetTask(ctx context.Context, req *a2a.GetTaskRequest) (*a2a.Task, error) {
	x := exchangeIn(ctx)
	task, err := a.RequestHandler.GetTask(taskstore.WithReserve(ctx, x.reserve), req)
	if err != nil {
		return nil, x.failedRead(err)
	}
	size := parts.TaskMemory(task)
	if err := x.reserve(size); err != nil {
		return nil, err
	}
	return forSDK(x, task, size, &a2a.Task{}), nil
}

func (a adapter) ListTasks(ctx context.Context, req *a2a.ListTasksRequest) (*a2a.ListTasksResponse, error) {
	x := exchangeIn(ctx)
	page, err := a.RequestHandler.ListTasks(taskstore.WithReserve(ctx, x.reserve), req)
	if err != nil {
		return nil, x.failedRead(err)
	}
	size := 0
	for _, task := range page.Tasks {
		size += parts.TaskMemory(task)
	}
	if err := x.reserve(size); err != nil {
		return nil, err
	}
	return forSDK(x, page, size, &a2a.ListTasksResponse{}), nil
}

func (a adapter) SendStreamingMessage(ctx context.Context, req *a2a.SendMessageRequest) iter.Seq2[a2a.Event, error] {
	x := exchangeIn(ctx)
	return x.stream(a.RequestHandler.SendStreamingMessage(ctx, x.completed(req)))
}

func (a adapter) SubscribeToTask(ctx context.Context, req *a2a.SubscribeToTaskRequest) iter.Seq2[a2a.Event, error] {
	x := exchangeIn(ctx)
	// The SDK's writer runs beside this, so the refusal reaches it only as the stream's error.
	reserve := func(size int) error { return x.answer.Grow(budget.AnswerCost(size)) }
	return x.stream(a.RequestHandler.SubscribeToTask(taskstore.WithReserve(ctx, reserve), req))
}

// stream holds no claim after its first event. Events are small, and the task answers for its message.
func (x *exchange) stream(events iter.Seq2[a2a.Event, error]) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		defer x.release() // the request may have ended before the store was read
		first := true
		for event, err := range events {
			if first {
				x.release()
				first = false
			}
			if x.overGRPC && err == nil {
				event = forProto(event).(a2a.Event)
			}
			if !yield(event, err) {
				return
			}
		}
	}
}
