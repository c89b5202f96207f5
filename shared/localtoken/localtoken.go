// Package localtoken is the token that acpbridge makes when none is set, and
// the way in which the same user's other programs find it.
//
// A loopback address says nothing of who listens there: another user may have
// taken the port first, or it may be a tunnel to another machine. So a server
// announces its address in the state folder while it holds the port, and a
// client sends the token to an announced address alone.
//
// An announcement is the file listeners/<ip>-<port>, locked by its server. Its
// one line has the server's process id, for scripts that cannot test a lock.
// That of a proxy also has the host:port to which it forwards.
package localtoken

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	"github.com/gofrs/flock"

	"github.com/ambassy/ambassy/shared/config"
)

// None is the value of A2A_TOKEN that asks for no token.
const None = "none"

// maxHops ends the search through proxies that forward to each other.
const maxHops = 4

// Given returns the token that a value of A2A_TOKEN gives, which for [None] is "".
func Given(setting config.Secret) string {
	if strings.EqualFold(string(setting), None) { // "None" would otherwise be a token that anybody can guess
		return ""
	}
	return string(setting)
}

// A Folder is a STATE_DIR. The zero value has no token and no announcements.
type Folder string

// Path returns the file that holds the token.
func (f Folder) Path() string { return filepath.Join(string(f), "a2a-token") }

// Make returns the token, and makes it on first use.
func (f Folder) Make() (string, error) { return config.KeepToken(f.Path(), "A2A_TOKEN") }

// Read returns the token, or "" if none has been made. To send it, use [Folder.Find].
func (f Folder) Read() string {
	if f == "" {
		return ""
	}
	content, _ := os.ReadFile(f.Path()) // the server's 401 says what is missing
	return strings.TrimSpace(string(content))
}

// Find returns the token and the host:port to send it to, if an announced
// server is at u. The answer holds for one request: servers come and go.
func (f Folder) Find(u *url.URL) (token, address string) {
	if address = f.Address(u); address == "" {
		return "", ""
	}
	return f.Read(), address
}

// Address returns the host:port of the announced server at u, or "". A proxy
// counts only if it leads to one. localhost becomes 127.0.0.1, since anybody
// may listen on the same port of ::1.
func (f Folder) Address(u *url.URL) string {
	first, ok := loopback(hostPort(u))
	for at, hop := first, 0; ok && f != "" && hop < maxHops; hop++ {
		next, announced := f.announced(at)
		if !announced {
			break
		}
		if next == "" {
			return first.String()
		}
		at, ok = loopback(next)
	}
	return ""
}

func hostPort(u *url.URL) string {
	return net.JoinHostPort(strings.ToLower(u.Hostname()), cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme]))
}

func loopback(hostPort string) (netip.AddrPort, bool) {
	if port, ok := strings.CutPrefix(hostPort, "localhost:"); ok {
		hostPort = "127.0.0.1:" + port
	}
	at, err := netip.ParseAddrPort(hostPort)
	return at, err == nil && at.Addr().IsLoopback() && at.Addr().Zone() == ""
}

func (f Folder) announcement(at netip.AddrPort) string {
	return filepath.Join(string(f), "listeners", fmt.Sprintf("%s-%d", at.Addr(), at.Port()))
}

// announced tests the lock, because a server that was killed leaves its file behind.
func (f Folder) announced(at netip.AddrPort) (next string, ok bool) {
	lock := flock.New(f.announcement(at), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	if free, err := lock.TryRLock(); free || err != nil {
		return "", false
	}
	line, err := os.ReadFile(lock.Path())
	_, next, _ = strings.Cut(strings.TrimSpace(string(line)), " ")
	return next, err == nil
}

// Announce tells clients that the token may go to l, until the listener that it
// returns is closed. A proxy gives the URL to which it forwards, and a server
// that takes the token gives nil. A listener beyond loopback is not announced.
func (f Folder) Announce(l net.Listener, forwardsTo *url.URL) (net.Listener, error) {
	at, ok := loopback(l.Addr().String())
	if !ok || f == "" {
		return l, nil
	}
	line := fmt.Sprint(os.Getpid())
	if forwardsTo != nil {
		line += " " + hostPort(forwardsTo)
	}
	lock := flock.New(f.announcement(at))
	err := os.MkdirAll(filepath.Dir(lock.Path()), 0o700)
	if err == nil {
		// With a file of its own, Lock waits at most for a client's test.
		_ = os.Remove(lock.Path())
		err = os.WriteFile(lock.Path(), []byte(line+"\n"), 0o600)
	}
	if forwardsTo == nil && (errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)) {
		err = nil // a server must start on a full disk, and an empty file can be locked
	}
	if err == nil {
		err = lock.Lock()
	}
	if err != nil {
		return l, fmt.Errorf("cannot announce %s to the clients that find the token by themselves: %w; check STATE_DIR", at, err)
	}
	return &listener{l, sync.OnceValue(func() error {
		_ = os.Remove(lock.Path()) // without its lock it says nothing
		return lock.Close()
	})}, nil
}

type listener struct {
	net.Listener
	withdraw func() error
}

// Close withdraws the announcement before anybody else can take the port.
func (l *listener) Close() error { return errors.Join(l.withdraw(), l.Listener.Close()) }
