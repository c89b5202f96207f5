package saved

import (
	"context"
	"slices"
)

// Verify fetches all of a save, and checks each chunk against its SHA-256.
func (f *Folder) Verify(ctx context.Context, pointer string) error {
	if err := f.Follow(ctx, pointer); err != nil {
		return err
	}
	return f.read(ctx, slices.Collect(f.last.chunks), func(int, []byte) error { return nil })
}
