package admin

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"time"
)

const (
	maxRequestBytes = 1 << 20
	readTimeout     = 10 * time.Second
	closeTimeout    = 5 * time.Second
	// socketActor is whoever can open the socket.
	socketActor = "socket"
)

// Socket serves the API on a Unix socket in the state folder.
//
// It has no token. What guards it is that only its owner can enter its folder,
// that it has no network address, and that confinement hides the state folder
// from the agent. An unconfined agent that may run commands is the same user as
// the operator, and can reach it.
type Socket struct {
	path   string
	http   *http.Server
	cancel context.CancelFunc
	served chan struct{}
}

// Listen serves the socket in dir, the state folder of agent, until Close. The caller must
// hold that folder's lock, since a socket found there is taken for a leftover.
func Listen(ctx context.Context, dir string, api *API, agent string) (*Socket, error) {
	path := socketPath(dir)
	listener, err := bind(path)
	if err != nil {
		return nil, fmt.Errorf("cannot make the operator's socket: %w; STATE_DIR must be writable, on a file system that can hold sockets", err)
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	s := &Socket{path: path, cancel: cancel, served: make(chan struct{})}
	s.http = &http.Server{
		Handler:     http.MaxBytesHandler(api.handler(socketActor, agent), maxRequestBytes),
		ReadTimeout: readTimeout,
		BaseContext: func(net.Listener) context.Context { return ctx },
	}
	go func() {
		defer close(s.served)
		_ = s.http.Serve(listener) // it retries passing faults, and returns on Close
	}()
	return s, nil
}

func bind(path string) (net.Listener, error) {
	// A socket is made with whatever mode the umask leaves, so the folder is
	// closed first.
	folder := filepath.Dir(path)
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return nil, err
	}
	if err := os.Chmod(folder, 0o700); err != nil {
		return nil, err
	}
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	address, release, err := shortAddress(path)
	if err != nil {
		return nil, err
	}
	defer release()
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: address, Net: "unix"})
	if err != nil {
		return nil, err
	}
	listener.SetUnlinkOnClose(false) // by then, address may lead nowhere
	if err := os.Chmod(path, 0o600); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return listener, nil
}

// Close ends the contexts of the requests in flight, waits a little for their
// handlers, and removes the socket.
func (s *Socket) Close() error {
	err := os.Remove(s.path)
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	s.cancel()
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	if s.http.Shutdown(ctx) != nil {
		err = errors.Join(err, s.http.Close())
	}
	<-s.served
	return err
}
