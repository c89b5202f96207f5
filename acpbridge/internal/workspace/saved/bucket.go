package saved

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v5"
	"golang.org/x/sync/errgroup"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
)

const (
	requestTimeout = 2 * time.Minute
	// parallel is how many requests one save, restore or sweep has under way.
	parallel = 4
)

// Bucket is a blob store. Its errors may reach a caller, so they name no path and no host.
type Bucket interface {
	// Put returns when the blob is durable.
	Put(ctx context.Context, folder, name string, content []byte) error
	// Get wraps fs.ErrNotExist for a blob that is not there.
	Get(ctx context.Context, folder, name string) ([]byte, error)
	List(ctx context.Context, folder string) (names []string, err error)
	// Delete does not mind a blob that is not there.
	Delete(ctx context.Context, folder, name string) error
}

// request tries again for as long as patience lasts.
func request(ctx context.Context, patience time.Duration, do func(context.Context) error) error {
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		ctx, cancel := context.WithTimeout(ctx, requestTimeout)
		defer cancel()
		return struct{}{}, do(ctx)
	}, backoff.WithMaxElapsedTime(max(patience, 1)), // zero would be for ever
		backoff.WithBackOff(&backoff.ExponentialBackOff{InitialInterval: 50 * time.Millisecond, Multiplier: 2, MaxInterval: 2 * time.Second}))
	if err != nil && ctx.Err() == nil {
		err = fmt.Errorf("the blob store failed: %w", err)
	}
	return err
}

// CheckFolder is the one that all processes share.
const CheckFolder = "check"

// Check does to a small blob all that saves do.
func Check(ctx context.Context, bucket Bucket) error {
	name := rand.Text()
	if err := bucket.Put(ctx, CheckFolder, name, []byte(name)); err != nil {
		return fmt.Errorf("cannot write: %w", err)
	}
	_, read := bucket.Get(ctx, CheckFolder, name)
	_, listed := bucket.List(ctx, CheckFolder)
	if err := errors.Join(read, listed, bucket.Delete(ctx, CheckFolder, name)); err != nil {
		return fmt.Errorf("cannot read, list or delete: %w", err)
	}
	return nil
}

// Ledger records the blobs that wait to be deleted.
type Ledger interface {
	// UnneededBlobs returns some of those whose time has come.
	UnneededBlobs(context.Context) ([]domain.UnneededBlob, error)
	ForgetBlobs(context.Context, []domain.UnneededBlob) error
}

// Sweep deletes the blobs that no save needs. Any number of sweeps may run at once.
func Sweep(ctx context.Context, bucket Bucket, ledger Ledger) error {
	for {
		unneeded, err := ledger.UnneededBlobs(ctx)
		if len(unneeded) == 0 {
			return err
		}
		var group errgroup.Group
		group.SetLimit(parallel)
		for _, blob := range unneeded {
			group.Go(func() error { return remove(ctx, bucket, blob) })
		}
		if err := group.Wait(); err != nil {
			return err
		}
		if err := ledger.ForgetBlobs(ctx, unneeded); err != nil {
			return err
		}
	}
}

func remove(ctx context.Context, bucket Bucket, blob domain.UnneededBlob) (err error) {
	names := []string{blob.Name}
	if blob.Name == "" {
		err = request(ctx, 0, func(ctx context.Context) (err error) {
			names, err = bucket.List(ctx, blob.Workspace)
			return err
		})
	}
	for _, name := range names {
		if err == nil {
			err = request(ctx, 0, func(ctx context.Context) error { return bucket.Delete(ctx, blob.Workspace, name) })
		}
	}
	return err
}
