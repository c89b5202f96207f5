package cluster

import (
	"context"
	"io"
	"net"
	"sync"

	"github.com/ambassy/ambassy/e2e/internal/harness"
)

// A Link carries TCP connections to one address, as a network does.
type Link struct {
	// Address is where it listens.
	Address string

	open context.Context

	mu     sync.Mutex
	healed chan struct{} // nil unless it is cut
	conns  context.Context
	reset  context.CancelFunc
}

// NewLink listens on loopback until the test ends.
func NewLink(t harness.T, to string) *Link {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	harness.Check(t, err)
	open, end := context.WithCancel(context.Background())
	l := &Link{Address: listener.Addr().String(), open: open}
	l.conns, l.reset = context.WithCancel(open)
	var carrying sync.WaitGroup
	carrying.Go(func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			carrying.Go(func() { l.carry(near, to) })
		}
	})
	t.Cleanup(func() {
		end()
		_ = listener.Close()
		carrying.Wait()
	})
	return l
}

// Cut makes the link silent: nothing passes, and neither end is told.
func (l *Link) Cut() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.healed == nil {
		l.healed = make(chan struct{})
	}
}

// Heal ends a cut. What was sent meanwhile arrives late.
func (l *Link) Heal() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.healed != nil {
		close(l.healed)
		l.healed = nil
	}
}

// Reset closes the connections that there are now.
func (l *Link) Reset() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.reset()
	l.conns, l.reset = context.WithCancel(l.open)
}

func (l *Link) carry(near net.Conn, to string) {
	defer near.Close()
	l.mu.Lock()
	ctx, end := context.WithCancel(l.conns)
	l.mu.Unlock()
	defer end()
	l.awaitHealed(ctx)
	far, err := new(net.Dialer).DialContext(ctx, "tcp", to)
	if err != nil {
		return
	}
	defer far.Close()
	for _, ends := range [][2]net.Conn{{near, far}, {far, near}} {
		go func() {
			defer end()
			_, _ = io.Copy(ends[0], held{ctx, l, ends[1]}) // either way the connection is over
		}()
	}
	<-ctx.Done()
}

func (l *Link) awaitHealed(ctx context.Context) {
	l.mu.Lock()
	healed := l.healed
	l.mu.Unlock()
	if healed != nil {
		select {
		case <-healed:
		case <-ctx.Done():
		}
	}
}

// held keeps what it has read, an end too, for as long as the link is cut.
type held struct {
	ctx  context.Context
	link *Link
	from io.Reader
}

func (h held) Read(p []byte) (int, error) {
	defer h.link.awaitHealed(h.ctx)
	return h.from.Read(p)
}
