//go:build unix

// Package pgserver runs the machine's own PostgreSQL programs on loopback, with a data folder that goes when it is closed.
package pgserver

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const (
	// nobody runs the server for root, whom PostgreSQL refuses.
	nobody  = 65534
	timeout = 2 * time.Minute
)

// ErrNotInstalled says that the machine has no PostgreSQL server.
var ErrNotInstalled = errors.New("PostgreSQL's initdb is neither on PATH nor under /usr/lib/postgresql; install Debian's or conda-forge's package postgresql")

// Server is one PostgreSQL. Only NewDatabase is safe for concurrent use.
type Server struct {
	// Address is its host and port.
	Address string

	bin, dir, password string
	settings           []string
	process            *exec.Cmd
	exited             chan struct{}
}

// New makes a server and starts it. Each setting is name=value, as in postgresql.conf.
func New(settings ...string) (_ *Server, err error) {
	s := &Server{password: rand.Text(), settings: settings}
	if s.bin, err = findPrograms(); err != nil {
		return nil, err
	}
	if s.dir, err = os.MkdirTemp("", "postgres-"); err != nil {
		return nil, err
	}
	passwordFile := filepath.Join(s.dir, "password")
	err = os.WriteFile(passwordFile, []byte(s.password), 0o600)
	if err == nil && os.Geteuid() == 0 {
		err = errors.Join(os.Chown(s.dir, nobody, nobody), os.Chown(passwordFile, nobody, nobody))
	}
	if err == nil {
		err = s.run("initdb", "--no-sync", "--encoding=UTF8", "--locale=C", "--username=ambassy", "--auth=scram-sha-256", "--pwfile="+passwordFile)
	}
	if err == nil {
		s.Address, err = freeAddress()
	}
	if err == nil {
		err = s.Start()
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Installed returns [ErrNotInstalled] or nil.
func Installed() error {
	_, err := findPrograms()
	return err
}

func findPrograms() (dir string, err error) {
	if initdb, err := exec.LookPath("initdb"); err == nil {
		initdb, err = filepath.EvalSymlinks(initdb)
		return filepath.Dir(initdb), err
	}
	debian, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb") // the pattern is valid
	if len(debian) == 0 {
		return "", ErrNotInstalled
	}
	return filepath.Dir(debian[len(debian)-1]), nil
}

// freeAddress picks a port below those that the system hands out, so that it is still free at a restart.
func freeAddress() (address string, err error) {
	for range 100 {
		var listener net.Listener
		if listener, err = net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(10000+mathrand.IntN(5000))); err == nil {
			return listener.Addr().String(), listener.Close()
		}
	}
	return "", err
}

// Command prepares one of PostgreSQL's programs, such as pg_dump, to connect to this server.
func (s *Server) Command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, filepath.Join(s.bin, program), args...)
	host, port, _ := net.SplitHostPort(s.Address)
	cmd.Dir, cmd.SysProcAttr = s.dir, endWithParent()
	cmd.Env = []string{"PGDATA=" + filepath.Join(s.dir, "data"), "PGHOST=" + host, "PGUSER=ambassy", "PGPASSWORD=" + s.password}
	if port != "" {
		cmd.Env = append(cmd.Env, "PGPORT="+port)
	}
	if os.Geteuid() == 0 {
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	}
	return cmd
}

func (s *Server) run(program string, args ...string) error {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	if output, err := s.Command(ctx, program, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", program, err, output)
	}
	return nil
}

// Start returns once a stopped server takes connections again.
func (s *Server) Start() error {
	log, err := os.OpenFile(filepath.Join(s.dir, "log"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	args := []string{"--listen_addresses=127.0.0.1", "--unix_socket_directories=", "--dynamic_shared_memory_type=mmap", "--shared_buffers=64MB"}
	for _, setting := range s.settings {
		args = append(args, "--"+setting)
	}
	process, exited := s.Command(context.Background(), "postgres", args...), make(chan struct{})
	process.Stdout, process.Stderr = log, log
	if err := process.Start(); err != nil {
		return err
	}
	s.process, s.exited = process, exited
	go func() {
		defer close(exited)
		_ = process.Wait() // its log says more
	}()
	for deadline := time.After(timeout); s.run("pg_isready", "--dbname=postgres") != nil; {
		select {
		case <-time.After(20 * time.Millisecond):
		case <-exited:
			return fmt.Errorf("PostgreSQL has exited:\n%s", s.Log())
		case <-deadline:
			return fmt.Errorf("PostgreSQL takes no connections:\n%s", s.Log())
		}
	}
	return nil
}

// Stop ends the server as a crash would, so the next start recovers from the write-ahead log.
func (s *Server) Stop() {
	if s.process == nil {
		return
	}
	_ = s.process.Process.Signal(syscall.SIGQUIT) // it may have exited
	select {
	case <-s.exited:
	case <-time.After(timeout):
		_ = s.process.Process.Kill()
	}
	s.process = nil
}

// Close stops the server and deletes its data.
func (s *Server) Close() error {
	s.Stop()
	return os.RemoveAll(s.dir)
}

// Log returns what the server has printed.
func (s *Server) Log() string {
	text, _ := os.ReadFile(filepath.Join(s.dir, "log")) // there may be none
	return string(text)
}

// NewDatabase makes an empty database, and returns its URL.
func (s *Server) NewDatabase() (url string, err error) {
	name := "d" + strings.ToLower(rand.Text()[:12])
	return fmt.Sprintf("postgres://ambassy:%s@%s/%s?sslmode=disable", s.password, s.Address, name), s.run("createdb", "--maintenance-db=postgres", name)
}
