// Package budget bounds the memory that large requests and answers take
// together. Whatever does not fit is refused at once, and nobody waits.
package budget

import (
	"math"
	"runtime/debug"
	"sync"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/shared/a2aserver/internal/a2aerr"
	"github.com/ambassy/ambassy/shared/parts"
)

const (
	// Content is in memory several times over on its way: as it came, decoded,
	// encoded for the store and inside the store. Values are decoded twice, and
	// the garbage collector lags behind by as much again.
	byteCopies, valueCopies = 6, 4

	// What costs no more than small is never refused, so large ones cannot shut it out.
	small = 1 << 20

	maxDefault = 1 << 30

	// RetryAfter is when a caller that was refused should try again.
	RetryAfter = time.Second
)

// ErrFull is the refusal. No work has begun.
var ErrFull = a2aerr.New(a2a.ErrServerError, "the agent has no memory free for anything this large now, and has done nothing; try again later")

// RequestCost is the memory that a request with so many bytes and JSON values may take.
func RequestCost(bytes, values int) int {
	return byteCopies*bytes + valueCopies*parts.ValueBytes*values
}

// AnswerCost is the memory that reading and sending content of this size may take.
func AnswerCost(size int) int { return 4 * size }

// ProcessMemory is the least of GOMEMLIMIT, the cgroup's limit and the machine's memory.
func ProcessMemory() int { return int(min(uint64(debug.SetMemoryLimit(-1)), systemMemory())) }

var systemMemory = sync.OnceValue(func() uint64 {
	least := uint64(math.MaxInt)
	for _, source := range []memlimit.Provider{memlimit.FromCgroup, memlimit.FromSystem} {
		if limit, err := source(); err == nil {
			least = min(least, limit)
		}
	}
	return least
})

// LimitHeap has the garbage collector keep within the cgroup's limit, unless GOMEMLIMIT
// is set. It leaves a share for what is not Go's: SQLite, and child processes.
func LimitHeap() { _, _ = memlimit.Set(memlimit.WithRatio(0.7)) } // with no cgroup there is nothing to do

// A Budget is shared by all the ports and agents of a server.
type Budget struct {
	total int

	mu   sync.Mutex
	used int
	held map[holder]int
}

// A caller's answers count apart from its requests, so that it can read its tasks while its messages wait.
type holder struct {
	caller  string
	answers bool
}

// New returns a budget of total bytes. For 0 it takes half of the process's memory, and 1 GiB at most.
func New(total int) *Budget {
	if total == 0 {
		total = min(ProcessMemory()/2, maxDefault)
	}
	return &Budget{total: total, held: map[holder]int{}}
}

// A Claim is one request's or one answer's part of a [Budget]. It starts empty.
type Claim struct {
	budget *Budget
	holder holder
	cost   int
}

// ForRequest returns a claim for what a caller sends.
func (b *Budget) ForRequest(caller string) *Claim { return &Claim{b, holder{caller, false}, 0} }

// ForAnswer returns a claim for what a caller reads.
func (b *Budget) ForAnswer(caller string) *Claim { return &Claim{b, holder{caller, true}, 0} }

// Fits reports whether [Claim.Grow] would succeed now.
func (c *Claim) Fits(cost int) bool {
	c.budget.mu.Lock()
	defer c.budget.mu.Unlock()
	return c.fits(c.counted(cost))
}

// Grow raises the claim to cost, or returns [ErrFull].
func (c *Claim) Grow(cost int) error {
	c.budget.mu.Lock()
	defer c.budget.mu.Unlock()
	if cost = c.counted(cost); !c.fits(cost) {
		return ErrFull
	}
	c.set(cost)
	return nil
}

// Force raises the claim whether or not there is room, for work that has been accepted.
func (c *Claim) Force(cost int) {
	c.budget.mu.Lock()
	defer c.budget.mu.Unlock()
	c.set(max(c.cost, min(cost, c.budget.largest())))
}

// Release empties the claim.
func (c *Claim) Release() {
	c.budget.mu.Lock()
	defer c.budget.mu.Unlock()
	c.set(0)
}

// largest is the most that one claim counts for, so that whatever the body limit allows can be served, one at a time.
func (b *Budget) largest() int { return b.total / 3 * 2 }

func (c *Claim) counted(cost int) int {
	if cost <= small {
		return c.cost
	}
	return max(c.cost, min(cost, c.budget.largest()))
}

// fits has a caller leave as much free as its other claims hold, up to a
// quarter of the budget. So there is room for the next caller.
func (c *Claim) fits(cost int) bool {
	b := c.budget
	free := b.total - b.used - (cost - c.cost)
	return cost == c.cost || free >= min(b.held[c.holder]-c.cost, b.total/4)
}

func (c *Claim) set(cost int) {
	if more := cost - c.cost; more != 0 {
		c.budget.used += more
		c.budget.held[c.holder] += more // the callers are those of the settings, so the map stays small
		c.cost = cost
	}
}
