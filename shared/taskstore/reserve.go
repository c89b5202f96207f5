package taskstore

import "context"

type reserveKey struct{}

// WithReserve returns a context in which [Reserve] calls reserve.
func WithReserve(ctx context.Context, reserve func(bytes int) error) context.Context {
	return context.WithValue(ctx, reserveKey{}, reserve)
}

// Reserve asks the server whether a read has room for content of this size. A
// store that decodes what it reads may call it in Get and List before it loads a
// large task, and then returns any error as it is.
func Reserve(ctx context.Context, bytes int) error {
	if reserve, ok := ctx.Value(reserveKey{}).(func(int) error); ok {
		return reserve(bytes)
	}
	return nil
}
