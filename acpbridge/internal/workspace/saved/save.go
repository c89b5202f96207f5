package saved

import (
	"context"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

// Folder is a local folder and its last save. It is not safe for concurrent use.
type Folder struct {
	Bucket Bucket
	Name   string // of its blobs' folder, which is its alone
	Dir    string
	// Keep says whether a slash-separated path belongs in a save. What lies in a folder that does not is not looked at.
	Keep func(path string) bool
	// Patience is how long a request that fails is tried again.
	Patience time.Duration

	last   index
	stored map[string]bool // the packs that may be in the bucket, and were not dropped; nil until they have been listed
}

// index is a save, and how its files looked on this machine.
type index struct {
	Root   string
	Pages  []page
	Packs  map[string]int
	Stamps map[string]stamp // of the files that need no reading while they look the same
}

// Result is a save whose blobs are all durable.
type Result struct {
	Root  string // for Restore
	Bytes int64
	// LeftOut is the paths that could not be read, or lie too deep.
	LeftOut []string
	// Dropped is the blobs that nobody needs once this save is recorded, also those of attempts that failed.
	Dropped []string
}

// Save stores what has changed, and calls record. If either fails, the last save stays the last.
func (f *Folder) Save(ctx context.Context, record func(Result) error) error {
	if err := f.list(ctx); err != nil {
		return err
	}
	uploads, uploading := errgroup.WithContext(ctx)
	uploads.SetLimit(parallel)
	p := f.last.packer(f.last.wasteful())
	p.send = func(name string, content []byte) {
		f.stored[name] = true
		uploads.Go(func() error { return f.putPack(uploading, name, content) })
	}
	next, leftOut, err := f.scan(uploading, p)
	if err == nil {
		p.flush()
	}
	if failed := uploads.Wait(); failed != nil {
		return failed
	} else if err != nil {
		return err
	}

	result := Result{Root: next.Root, LeftOut: leftOut}
	for e := range next.entries {
		for _, piece := range e.Pieces {
			result.Bytes += int64(piece.Chunk.Size)
		}
	}
	for name := range f.stored {
		if _, needed := next.Packs[name]; !needed {
			result.Dropped = append(result.Dropped, name)
		}
	}
	if err := record(result); err != nil {
		return err
	}
	for _, name := range result.Dropped {
		delete(f.stored, name)
	}
	f.last = next
	return nil
}

// list finds what earlier processes have left. It comes before a save is recorded, which
// works only while no later process has begun. So it never names a blob of such a one.
func (f *Folder) list(ctx context.Context) error {
	if f.stored != nil {
		return nil
	}
	return request(ctx, f.Patience, func(ctx context.Context) error {
		names, err := f.Bucket.List(ctx, f.Name)
		if err == nil {
			f.stored = map[string]bool{}
			for _, name := range names {
				f.stored[name] = true
			}
		}
		return err
	})
}

// scan hands p the chunks of the folder as it is now, then its pages, then its root.
func (f *Folder) scan(ctx context.Context, p *packer) (next index, leftOut []string, err error) {
	w := newWalk(f, p)
	if err := w.top(ctx, f.Dir); err != nil {
		return next, nil, err
	}
	before := map[string]page{}
	for _, page := range f.last.Pages {
		before[page.Entries[0].Path] = page
	}
	next.Stamps = w.stamps
	for rest := w.entries; len(rest) > 0; {
		length := slices.IndexFunc(rest[:len(rest)-1], entry.endsPage) + 1
		if length == 0 {
			length = len(rest)
		}
		was, now := before[rest[0].Path], page{Entries: rest[:length]}
		if now.Chunk = p.known[was.Chunk.Sum]; now.Chunk.Pack == "" || !slices.EqualFunc(was.Entries, now.Entries, entry.equal) {
			if now.Chunk, err = p.add(encode(now.Entries)); err != nil {
				return next, nil, err
			}
		}
		next.Pages, rest = append(next.Pages, now), rest[length:]
	}
	if f.last.Root != "" && slices.EqualFunc(next.Pages, f.last.Pages, func(a, b page) bool { return a.Chunk == b.Chunk }) {
		next.Root, next.Packs = f.last.Root, f.last.Packs
		return next, w.leftOut, nil
	}

	next.Packs = map[string]int{}
	for c := range next.chunks {
		next.Packs[c.Pack] = p.sizes[c.Pack]
	}
	top := root{Version: version, Packs: next.Packs}
	for _, page := range next.Pages {
		top.Pages = append(top.Pages, page.Chunk)
	}
	c, err := p.add(encode(top))
	next.setRoot(c)
	return next, w.leftOut, err
}

// setRoot notes the root's pack too, which may hold nothing else.
func (x *index) setRoot(c chunk) {
	x.Root = c.String()
	if _, listed := x.Packs[c.Pack]; !listed {
		x.Packs[c.Pack] = 0
	}
}

func (x *index) entries(yield func(*entry) bool) {
	for _, page := range x.Pages {
		for i := range page.Entries {
			if !yield(&page.Entries[i]) {
				return
			}
		}
	}
}

// chunks gives those of the pages and of the files.
func (x *index) chunks(yield func(chunk) bool) {
	for _, page := range x.Pages {
		if !yield(page.Chunk) {
			return
		}
	}
	for e := range x.entries {
		for _, piece := range e.Pieces {
			if !yield(piece.Chunk) {
				return
			}
		}
	}
}

// wasteful returns the packs of which less than half is still needed. That part is
// sent again, which costs less than the changes that made the rest unneeded.
func (x *index) wasteful() map[string]bool {
	needed, seen := map[string]int{}, map[digest]bool{}
	for c := range x.chunks {
		if !seen[c.Sum] {
			seen[c.Sum] = true
			needed[c.Pack] += c.Size
		}
	}
	packs := map[string]bool{}
	for name, size := range x.Packs {
		packs[name] = 2*needed[name] < size
	}
	return packs
}

// packer returns one that knows the save's chunks, but for those in some packs.
func (x *index) packer(without map[string]bool) *packer {
	p := &packer{known: make(map[digest]chunk, len(x.Stamps)), sizes: map[string]int{}}
	maps.Copy(p.sizes, x.Packs)
	for c := range x.chunks {
		if !without[c.Pack] {
			p.known[c.Sum] = c
		}
	}
	return p
}
