package result

import "github.com/jellydator/ttlcache/v3"

const (
	cacheBytes   = 64 << 20
	cacheEntries = 256
)

// Cache keeps the reports that callers may come back to, by their digest. The
// pages of a running task add up only if they come from one moment, and a direct
// message cannot be read from its agent at all.
type Cache struct {
	items *ttlcache.Cache[string, *Pages]
}

// NewCache returns an empty cache.
func NewCache() Cache {
	return Cache{ttlcache.New(
		ttlcache.WithCapacity[string, *Pages](cacheEntries),
		ttlcache.WithMaxCost(cacheBytes, func(item ttlcache.CostItem[string, *Pages]) uint64 {
			size := 1 << 10
			for _, p := range item.Value.pieces {
				size += 2*len(p.content) + 256
			}
			return uint64(min(size, cacheBytes)) // the newest stays whatever its size
		}),
	)}
}

// Put drops the reports that were used longest ago, if it needs their room.
func (c Cache) Put(pages *Pages) { c.items.Set(pages.Digest(), pages, ttlcache.NoTTL) }

// Get returns nil for a report that is gone.
func (c Cache) Get(digest string) *Pages {
	if item := c.items.Get(digest); item != nil {
		return item.Value()
	}
	return nil
}
