package domain

import "context"

type actorKey struct{}

// WithActor marks a request as one that an operator makes in a caller's place. The
// mark is no part of the message, so no caller can set it.
func WithActor(ctx context.Context, actor string) context.Context {
	return context.WithValue(ctx, actorKey{}, actor)
}

// ActorOf returns the operator who made a request, or "" if the caller did.
func ActorOf(ctx context.Context) string {
	actor, _ := ctx.Value(actorKey{}).(string)
	return actor
}
