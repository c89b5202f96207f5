package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/ambassy/ambassy/shared/taskstore"
)

// explain says which of the store's errors a fault is. ctx is the caller's, so a deadline of our own counts as an outage.
func explain(ctx context.Context, err error) error {
	refusal, refused := errors.AsType[*pgconn.PgError](err)
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(err, pgx.ErrNoRows):
		return taskstore.ErrNotFound
	case refused && refusal.Code == "53100":
		return fmt.Errorf("%w: the database's disk has no room", taskstore.ErrFull)
	case refused && passing(refusal.Code), !refused && disconnected(err):
		return outage{err}
	case errors.As(err, new(*pgconn.ConnectError)):
		return refusedLogin{err}
	}
	return err
}

// passing matches a broken connection, a deadlock, a lack of resources, a shutdown or start, and a standby after a failover.
func passing(code string) bool {
	return slices.ContainsFunc([]string{"08", "40", "53", "57", "25006", "25P03", "55P03"}, func(prefix string) bool { return strings.HasPrefix(code, prefix) })
}

func disconnected(err error) bool {
	_, network := errors.AsType[net.Error](err)
	_, connecting := errors.AsType[*pgconn.ConnectError](err)
	return network || connecting || pgconn.SafeToRetry(err) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, pgconn.ErrConnClosed)
}

// An outage may reach a caller, so its text names no host. The operator's messages unwrap it.
type outage struct{ cause error }

func (outage) Error() string        { return "the database does not answer" }
func (outage) Is(target error) bool { return target == taskstore.ErrUnavailable }
func (o outage) Unwrap() error      { return o.cause }

// A refusedLogin does not pass by itself. It too names no host or user to a caller.
type refusedLogin struct{ cause error }

func (refusedLogin) Error() string { return "the database refuses the connection" }

// Detailed is for the operator: it adds the driver's words to those two. They name no password.
func Detailed(err error) error {
	away, _ := errors.AsType[outage](err)
	refused, _ := errors.AsType[refusedLogin](err)
	if cause := cmp.Or(away.cause, refused.cause); cause != nil {
		return fmt.Errorf("%w: %s", err, strings.Join(strings.Fields(cause.Error()), " "))
	}
	return err
}
