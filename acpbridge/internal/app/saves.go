package app

import (
	"context"
	"fmt"
	"path/filepath"
	"time"

	"github.com/ambassy/ambassy/acpbridge/internal/agent/launch"
	"github.com/ambassy/ambassy/acpbridge/internal/core/conversation"
	"github.com/ambassy/ambassy/acpbridge/internal/store/blobs"
	"github.com/ambassy/ambassy/acpbridge/internal/workspace"
	"github.com/ambassy/ambassy/acpbridge/internal/workspace/saved"
)

const (
	blobCheckTimeout = 20 * time.Second
	// cacheTime is how long a replica keeps the folder of a conversation that it has let go.
	cacheTime = time.Hour
)

// checkBlobs keeps a replica from doing work that it could not save.
func (b *bridge) checkBlobs(ctx context.Context) (_ finding, err error) {
	if !b.cfg.Replica() {
		return finding{}, nil
	}
	if b.blobs, err = blobs.Open(string(b.cfg.BlobURL), b.cfg.Env.Get); err != nil {
		return operatorsFault(err)
	}
	ctx, cancel := context.WithTimeout(ctx, blobCheckTimeout)
	defer cancel()
	if err := saved.Check(ctx, b.blobs); err != nil {
		return finding{}, fmt.Errorf("the blob store of ACP_BLOB_URL: %w", err)
	}
	return good.because("a blob was written, read and deleted"), nil
}

// sweepBlobs deletes those that no save needs.
func (b *bridge) sweepBlobs(ctx context.Context) error { return saved.Sweep(ctx, b.blobs, b.db) }

// saves is nil for a lone bridge.
func (a *agent) saves() *conversation.Saves {
	if !a.cfg.Replica() {
		return nil
	}
	return &conversation.Saves{
		Store: a.bridge.db.Store(a.cfg.Agent), TiedToFolder: a.cfg.Profile().TiedToFolder,
		Blobs: workspace.Blobs{Bucket: a.bridge.blobs, Keep: launch.Saved, Patience: a.cfg.Lease.Duration()},
	}
}

// workspacesDir keeps a replica, which replaces and removes folders, away from those of an earlier lone bridge.
func (a *agent) workspacesDir() string {
	if a.cfg.Replica() {
		return filepath.Join(a.cfg.Dir(), "cache")
	}
	return a.cfg.Dir()
}

// trimCache runs at a replica until ctx ends.
func (a *agent) trimCache(ctx context.Context) {
	for tick := time.Tick(cacheTime / 10); a.cfg.Replica(); {
		if err := a.workspaces.TrimCache(time.Now().Add(-cacheTime)); err != nil {
			a.report(fmt.Errorf("remove cached workspaces: %w", err))
		}
		select {
		case <-tick:
		case <-ctx.Done():
			return
		}
	}
}
