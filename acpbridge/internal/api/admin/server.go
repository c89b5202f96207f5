// Package admin is the channel between a running bridge and the commands of
// the person who runs it: JSON over HTTP, on a Unix socket in the state folder.
//
// The socket has no token. What guards it is that only its owner can enter its
// folder, that it has no network address, and that confinement hides the state
// folder from the agent. An unconfined agent that may run commands is the same
// user as the operator, and can reach it.
package admin

import (
	"context"
	"encoding/json"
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
)

// Server serves the operator's socket.
type Server struct {
	path   string
	mux    *http.ServeMux
	http   *http.Server
	cancel context.CancelFunc
	served chan struct{}
}

// Listen serves the socket of the state folder dir until Close. The caller must
// hold that folder's lock, since a socket found there is taken for a leftover.
func Listen(dir string) (*Server, error) {
	path := socketPath(dir)
	listener, err := bind(path)
	if err != nil {
		return nil, fmt.Errorf("cannot make the operator's socket: %w; STATE_DIR must be writable, on a file system that can hold sockets", err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	s := &Server{path: path, mux: http.NewServeMux(), cancel: cancel, served: make(chan struct{})}
	s.http = &http.Server{
		Handler:           http.MaxBytesHandler(s.mux, maxRequestBytes),
		ReadHeaderTimeout: readTimeout,
		BaseContext:       func(net.Listener) context.Context { return ctx },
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

// Handle adds a route, as http.ServeMux does. It may be called while serving.
func (s *Server) Handle(pattern string, handler http.Handler) {
	s.mux.Handle(pattern, handler)
}

// Close ends the contexts of the requests in flight, waits a little for their
// handlers, and removes the socket.
func (s *Server) Close() error {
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

// JSON makes a handler of a function, for [Client.Call] to call. The request's
// body, if it has one, is decoded into In. An error reaches the client as text.
func JSON[In, Out any](handle func(r *http.Request, in In) (Out, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var in In
		if r.ContentLength != 0 {
			if err := json.NewDecoder(r.Body).Decode(&in); err != nil {
				http.Error(w, "the request is not the JSON expected: "+err.Error(), http.StatusBadRequest)
				return
			}
		}
		out, err := handle(r, in)
		if err != nil {
			http.Error(w, err.Error(), http.StatusUnprocessableEntity)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(out) // the client sees a cut answer for what it is
	})
}
