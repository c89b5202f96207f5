package sqlite

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"sync/atomic"

	"github.com/google/renameio/v2"
)

const reserveBytes = 2 << 20

// reserve is a file that holds a little of the disk back. When the disk fills, deleting it makes room to
// record that the running tasks have failed, and to prune.
type reserve struct {
	path  string
	short atomic.Bool // the disk has been full, and has not been seen with room since
}

func newReserve(dir string) *reserve {
	r := &reserve{path: filepath.Join(dir, "reserve")}
	info, err := os.Stat(r.path)
	r.short.Store(err != nil || info.Size() != reserveBytes)
	_ = r.refill() // a bridge on a full disk can still show its tasks
	return r
}

func (r *reserve) release() { _ = os.Remove(r.path) }

// refill writes the file anew if the disk was short, which also shows whether it still is.
func (r *reserve) refill() error {
	if !r.short.Load() {
		return nil
	}
	filler := make([]byte, reserveBytes)
	_, _ = rand.Read(filler) // zeros would take no room on a file system that compresses
	err := renameio.WriteFile(r.path, filler, 0o600, renameio.WithTempDir(filepath.Dir(r.path)))
	r.short.Store(err != nil)
	return err
}
