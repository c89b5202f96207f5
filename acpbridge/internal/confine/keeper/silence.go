package keeper

import (
	"sync/atomic"
	"time"
)

var longestSilence atomic.Int64 // a time.Duration

// KillIfFrozenFor has the keepers that start from now on kill their trees when this process has given no sign
// for that long. It is for a replica, whose work goes on elsewhere by then.
func KillIfFrozenFor(d time.Duration) { longestSilence.Store(int64(d)) }

// firstOrder is the line that a keeper reads first.
type firstOrder struct {
	Command
	// Silence is how long the keeper waits for each further order. Zero is for ever.
	Silence time.Duration
}

// giveSigns returns when the tree is gone.
func (p *Process) giveSigns(silence time.Duration) {
	for tick := time.Tick(min(silence/10, time.Second/2)); ; {
		select {
		case <-tick:
			p.order(orderNothing)
		case <-p.gone:
			return
		}
	}
}

func (p *Process) order(order byte) {
	_ = p.orders.SetWriteDeadline(time.Now().Add(time.Second))
	_, _ = p.orders.Write([]byte{order}) // fails only when the keeper is gone or already killing
}
