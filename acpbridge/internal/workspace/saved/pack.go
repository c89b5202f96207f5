package saved

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"sync"

	"github.com/cenkalti/backoff/v5"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/sync/errgroup"
)

// maxPackBytes leaves room for a page that lists very large files.
const maxPackBytes = 256 << 20

// These fail only for a bad option.
var (
	compressor = sync.OnceValue(func() *zstd.Encoder {
		encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(parallel))
		return encoder
	})
	decompressor = sync.OnceValue(func() *zstd.Decoder {
		decoder, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(maxPackBytes))
		return decoder
	})
)

// packer stores the chunks that it does not know yet.
type packer struct {
	known map[digest]chunk
	sizes map[string]int // of the packs, the earlier ones too
	// send takes each pack that is full. With none, a new chunk is errChanged.
	send func(name string, content []byte)

	name    string
	content []byte
}

var errChanged = errors.New("the folder has changed")

func (p *packer) add(data []byte) (chunk, error) {
	sum := sha256.Sum256(data)
	if known, ok := p.known[sum]; ok {
		return known, nil
	} else if p.send == nil {
		return chunk{}, errChanged
	} else if len(data) > maxPackBytes-packBytes {
		return chunk{}, errors.New("its files are too large")
	}
	if len(p.content) >= packBytes {
		p.flush()
	}
	if p.name == "" {
		p.name = rand.Text()
	}
	c := chunk{Pack: p.name, Offset: len(p.content), Size: len(data), Sum: sum}
	p.content = append(p.content, data...)
	p.known[sum], p.sizes[p.name] = c, len(p.content)
	return c, nil
}

func (p *packer) flush() {
	if p.name != "" {
		p.send(p.name, p.content)
	}
	p.name, p.content = "", nil
}

func (f *Folder) putPack(ctx context.Context, name string, content []byte) error {
	blob := compressor().EncodeAll(content, nil)
	return request(ctx, f.Patience, func(ctx context.Context) error { return f.Bucket.Put(ctx, f.Name, name, blob) })
}

func (f *Folder) getPack(ctx context.Context, name string) (content []byte, err error) {
	err = request(ctx, f.Patience, func(ctx context.Context) (err error) {
		if content, err = f.Bucket.Get(ctx, f.Name, name); errors.Is(err, fs.ErrNotExist) {
			return backoff.Permanent(err)
		}
		return err
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil, f.damaged(name)
	} else if err != nil {
		return nil, err
	}
	if content, err = decompressor().DecodeAll(content, nil); err != nil {
		return nil, f.damaged(name)
	}
	return content, nil
}

func (f *Folder) damaged(pack string) error {
	return fmt.Errorf("%w (%s/%s)", ErrDamaged, f.Name, pack)
}

// read fetches each pack once, and gives use the checked content of each chunk, from several goroutines.
func (f *Folder) read(ctx context.Context, chunks []chunk, use func(i int, data []byte) error) error {
	byPack := map[string][]int{}
	for i, c := range chunks {
		byPack[c.Pack] = append(byPack[c.Pack], i)
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallel)
	for name, wanted := range byPack {
		group.Go(func() error {
			pack, err := f.getPack(ctx, name)
			if err != nil {
				return err
			}
			for _, i := range wanted {
				c := chunks[i]
				if c.Offset < 0 || c.Size < 0 || c.Size > len(pack)-c.Offset || sha256.Sum256(pack[c.Offset:][:c.Size]) != c.Sum {
					return f.damaged(name)
				}
				if err := errors.Join(context.Cause(ctx), use(i, pack[c.Offset:][:c.Size])); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}
