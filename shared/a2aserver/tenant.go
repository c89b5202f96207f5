package a2aserver

import (
	"context"
	"iter"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
)

// byTenant is the [a2asrv.RequestHandler] that passes each request on to the handler of its tenant.
type byTenant func(tenant string) (a2asrv.RequestHandler, error)

func call[In, Out any](ctx context.Context, find byTenant, tenant string, req In, method func(a2asrv.RequestHandler, context.Context, In) (Out, error)) (none Out, _ error) {
	handler, err := find(tenant)
	if err != nil {
		return none, err
	}
	return method(handler, ctx, req)
}

func subscribe[In any](ctx context.Context, find byTenant, tenant string, req In, method func(a2asrv.RequestHandler, context.Context, In) iter.Seq2[a2a.Event, error]) iter.Seq2[a2a.Event, error] {
	handler, err := find(tenant)
	if err != nil {
		return func(yield func(a2a.Event, error) bool) { yield(nil, err) }
	}
	return method(handler, ctx, req)
}

func (f byTenant) GetTask(ctx context.Context, req *a2a.GetTaskRequest) (*a2a.Task, error) {
	return call(ctx, f, req.Tenant, req, a2asrv.RequestHandler.GetTask)
}

func (f byTenant) ListTasks(ctx context.Context, req *a2a.ListTasksRequest) (*a2a.ListTasksResponse, error) {
	return call(ctx, f, req.Tenant, req, a2asrv.RequestHandler.ListTasks)
}

func (f byTenant) CancelTask(ctx context.Context, req *a2a.CancelTaskRequest) (*a2a.Task, error) {
	return call(ctx, f, req.Tenant, req, a2asrv.RequestHandler.CancelTask)
}

func (f byTenant) SendMessage(ctx context.Context, req *a2a.SendMessageRequest) (a2a.SendMessageResult, error) {
	return call(ctx, f, req.Tenant, req, a2asrv.RequestHandler.SendMessage)
}

func (f byTenant) GetTaskPushConfig(ctx context.Context, req *a2a.GetTaskPushConfigRequest) (*a2a.PushConfig, error) {
	return call(ctx, f, req.Tenant, req, a2asrv.RequestHandler.GetTaskPushConfig)
}

func (f byTenant) ListTaskPushConfigs(ctx context.Context, req *a2a.ListTaskPushConfigRequest) (*a2a.ListTaskPushConfigResponse, error) {
	return call(ctx, f, req.Tenant, req, a2asrv.RequestHandler.ListTaskPushConfigs)
}

func (f byTenant) CreateTaskPushConfig(ctx context.Context, req *a2a.PushConfig) (*a2a.PushConfig, error) {
	return call(ctx, f, req.Tenant, req, a2asrv.RequestHandler.CreateTaskPushConfig)
}

func (f byTenant) GetExtendedAgentCard(ctx context.Context, req *a2a.GetExtendedAgentCardRequest) (*a2a.AgentCard, error) {
	return call(ctx, f, req.Tenant, req, a2asrv.RequestHandler.GetExtendedAgentCard)
}

func (f byTenant) SendStreamingMessage(ctx context.Context, req *a2a.SendMessageRequest) iter.Seq2[a2a.Event, error] {
	return subscribe(ctx, f, req.Tenant, req, a2asrv.RequestHandler.SendStreamingMessage)
}

func (f byTenant) SubscribeToTask(ctx context.Context, req *a2a.SubscribeToTaskRequest) iter.Seq2[a2a.Event, error] {
	if answered, overHTTP := ctx.Value(answeredKey{}).(func()); overHTTP {
		answered()
	}
	return subscribe(ctx, f, req.Tenant, req, a2asrv.RequestHandler.SubscribeToTask)
}

func (f byTenant) DeleteTaskPushConfig(ctx context.Context, req *a2a.DeleteTaskPushConfigRequest) error {
	handler, err := f(req.Tenant)
	if err != nil {
		return err
	}
	return handler.DeleteTaskPushConfig(ctx, req)
}
