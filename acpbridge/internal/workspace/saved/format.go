// Package saved copies a folder to a blob store, by what has changed, and back.
//
// Everything is cut into chunks, which are known by their SHA-256 and stored once. A file is a list
// of chunks. A page is a chunk that lists some of the folder's entries, and the root is a chunk that
// lists the pages. Chunks travel in packs, and each pack is one compressed blob.
//
// A pack has a random name and is written once, and a save refers only to its own packs and to those
// of the save before it. So a process that has been replaced cannot damage a later save, and a pack
// that one recorded save has dropped is never needed again.
package saved

import (
	"bytes"
	"crypto/sha256"
	"encoding/gob"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"slices"
)

const (
	version    = 1
	chunkBytes = 256 << 10
	packBytes  = 8 << 20
	// pageEntries is the mean length of a page.
	pageEntries = 256
)

// ErrDamaged is wrapped when the blobs are not what was saved.
var ErrDamaged = errors.New("a blob is missing or damaged")

type digest = [sha256.Size]byte

// The next four types are stored with encoding/gob, so their fields keep their names.

// A chunk says where some bytes lie in a pack, once that is unpacked.
type chunk struct {
	Pack         string
	Offset, Size int
	Sum          digest
}

type piece struct {
	At    int64 // in the file
	Chunk chunk
}

// An entry is a folder, a file, a symlink, or another name of a file.
type entry struct {
	Path     string
	Mode     fs.FileMode
	Modified int64 // in Unix nanoseconds
	Size     int64
	Pieces   []piece // what they leave out is zeros
	Target   string  // of a symlink; for a file, the Path of an earlier entry that it is a hard link to
}

type root struct {
	Version int
	Pages   []chunk
	Packs   map[string]int // those that the save needs, with their sizes unpacked
}

func (e entry) equal(other entry) bool {
	return e.Path == other.Path && e.Mode == other.Mode && e.Modified == other.Modified && e.Size == other.Size &&
		e.Target == other.Target && slices.Equal(e.Pieces, other.Pieces)
}

// A page is a run of entries, each after its folder's.
type page struct {
	Chunk   chunk
	Entries []entry
}

// endsPage goes by the path alone, so that a new or deleted entry changes only its own page.
func (e entry) endsPage() bool { return crc32.ChecksumIEEE([]byte(e.Path))%pageEntries == 0 }

func (c chunk) String() string { return fmt.Sprintf("%s %d %d %x", c.Pack, c.Offset, c.Size, c.Sum) }

func parseChunk(text string) (c chunk, err error) {
	var sum []byte
	if _, err := fmt.Sscanf(text, "%s %d %d %x", &c.Pack, &c.Offset, &c.Size, &sum); err != nil {
		return c, fmt.Errorf("%q points to no save: %w", text, err)
	}
	copy(c.Sum[:], sum)
	return c, nil
}

func encode(value any) []byte {
	var data bytes.Buffer
	_ = gob.NewEncoder(&data).Encode(value) // it takes all of this package's types
	return data.Bytes()
}

func decode(data []byte, into any) error { return gob.NewDecoder(bytes.NewReader(data)).Decode(into) }
