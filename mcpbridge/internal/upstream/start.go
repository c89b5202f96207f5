package upstream

import (
	"context"
	"errors"
	"io"
	"strings"
	"syscall"
	"time"
)

// errStopping is an agent's answer while it shuts down, given before it reads the request.
var errStopping = errors.New("it is shutting down")

// discoverOrStart discovers the agent, and first starts it if it is ours to start and is not there.
func (a *Agent) discoverOrStart(ctx context.Context) (*Endpoint, error) {
	endpoint, err := a.discover(ctx)
	if !a.target.Startable {
		return endpoint, err
	}
	// One that is on its way out must let go of its port first.
	for deadline := time.Now().Add(a.opts.DiscoveryTimeout); leaving(err) && time.Now().Before(deadline) && a.lifetime.Err() == nil; {
		time.Sleep(50 * time.Millisecond)
		endpoint, err = a.discover(ctx)
	}
	if !errors.Is(err, syscall.ECONNREFUSED) {
		return endpoint, err
	}
	_, address, _ := strings.Cut(origin(a.target.URL), "://")
	if err := a.opts.Start(a.lifetime, address); err != nil {
		return nil, err
	}
	return a.discover(ctx)
}

func leaving(err error) bool {
	return errors.Is(err, errStopping) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, io.EOF)
}
