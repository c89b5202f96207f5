// Package access decides who may use the console. It has the listener, the guards
// round the console's pages, and the logins.
//
// A one-time link becomes a login, which gives a browser two secrets. The cookie opens
// the pages. The key is needed as well for each action. A browser sends a cookie to
// every port of a host, but keeps the key in storage that only the console's origin has.
package access

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ambassy/ambassy/acpbridge/internal/telemetry"
)

const (
	idLength      = 8
	loginLifetime = 30 * 24 * time.Hour
	// lastUseStep is how far a login's time of last use may lag, so that not every request is a write.
	lastUseStep = 5 * time.Minute
)

// errNoLogin is the answer to a cookie that opens nothing.
var errNoLogin = errors.New("no such login")

// A Login is one browser that is signed in.
type Login struct {
	ID       string    `json:"id"`
	Name     string    `json:"name"`
	Created  time.Time `json:"created"`
	LastUsed time.Time `json:"lastUsed"`
	Expires  time.Time `json:"expires"`
}

// Actor names the login on the record of what it does.
func (l Login) Actor() string { return fmt.Sprintf("console:%s (%s)", l.Name, l.ID) }

// A Record is a login as it is stored, with the hashes of its two secrets.
type Record struct {
	Login
	CookieHash string `json:"cookieHash"`
	KeyHash    string `json:"keyHash"`
}

// Store keeps logins. Get's error for an unknown id wraps [fs.ErrNotExist].
type Store interface {
	Put(Record) error
	// Update brings back no login that another replica has deleted.
	Update(Record) error
	Get(id string) (Record, error)
	List() ([]Record, error)
	Delete(id string) error
}

// Logins are those of one console, and the links that lead to new ones.
type Logins struct {
	store   Store
	links   linkStore
	address Address
	emit    func(telemetry.Event)

	writing sync.Mutex // keeps a use from bringing back a login that is being revoked

	mu   sync.Mutex
	open map[*openRequest]struct{}
}

// An openRequest is one that a login has made, and that has not been answered in full.
type openRequest struct {
	loginID string
	end     context.CancelFunc
}

// NewLogins returns the logins of the console at an address.
func NewLogins(store Store, address Address, emit func(telemetry.Event)) *Logins {
	return &Logins{store: store, address: address, emit: emit, links: &memoryLinks{links: map[string]pendingLink{}}, open: map[*openRequest]struct{}{}}
}

// URL returns where browsers find the console.
func (l *Logins) URL() string { return l.address.URL.String() }

// hash needs no salt and no slowness, since each secret is 130 random bits.
// Nor does the time that comparing two hashes takes tell anything of a secret.
func hash(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

// add makes a login, and returns the only copy of its secrets.
func (l *Logins) add(name string) (login Login, cookie, key string, err error) {
	now := time.Now().UTC().Truncate(time.Second)
	login = Login{ID: strings.ToLower(rand.Text()[:idLength]), Name: name, Created: now, LastUsed: now, Expires: now.Add(loginLifetime)}
	cookie, key = rand.Text(), rand.Text()
	return login, cookie, key, l.store.Put(Record{login, hash(cookie), hash(key)})
}

// enter checks a cookie. The context that it returns ends with the login, or at leave.
func (l *Logins) enter(ctx context.Context, id, cookie string) (_ context.Context, _ Record, leave func(), _ error) {
	// The request is open before the login is read, so a revocation in between ends it too.
	ctx, end := context.WithCancel(ctx)
	request := &openRequest{id, end}
	l.locked(func() { l.open[request] = struct{}{} })
	forget := func() {
		l.locked(func() { delete(l.open, request) })
		end()
	}
	record, err := l.store.Get(id)
	if errors.Is(err, fs.ErrNotExist) || err == nil && (record.CookieHash != hash(cookie) || record.expired()) {
		err = errNoLogin
	}
	if err != nil {
		forget()
		return nil, Record{}, nil, err
	}
	if time.Since(record.LastUsed) >= lastUseStep && l.writing.TryLock() { // or a later request does it
		record.LastUsed = time.Now().UTC().Truncate(time.Second)
		_ = l.store.Update(record) // a full disk must not lock the operator out
		l.writing.Unlock()
	}
	ctx, expire := context.WithDeadline(WithLogin(ctx, record.Login), record.Expires)
	return ctx, record, func() { expire(); forget() }, nil
}

func (l *Logins) locked(do func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	do()
}

func (l Login) expired() bool { return !time.Now().Before(l.Expires) }

// List returns the logins, the newest first. It removes those that have expired.
func (l *Logins) List() ([]Login, error) {
	records, err := l.store.List()
	logins := []Login{}
	for _, record := range records {
		if record.expired() {
			_ = l.store.Delete(record.ID) // it opens nothing either way
		} else {
			logins = append(logins, record.Login)
		}
	}
	slices.SortFunc(logins, func(a, b Login) int { return cmp.Or(b.Created.Compare(a.Created), cmp.Compare(a.ID, b.ID)) })
	return logins, err
}

// A Revocation says which logins to end.
type Revocation struct {
	// Login is an id, or else a name that only one login has.
	Login string `json:"login"`
	// All ends every login, and every link that is not yet used.
	All bool `json:"all"`
}

// Revoke ends logins, with the requests that they have open, and returns them.
func (l *Logins) Revoke(actor string, which Revocation) (revoked []Login, err error) {
	l.writing.Lock()
	defer l.writing.Unlock()
	if which.All {
		if err := l.links.clear(); err != nil {
			return nil, err
		}
	}
	logins, err := l.List()
	if err == nil && !which.All {
		logins, err = choose(logins, strings.TrimSpace(which.Login))
	}
	if err != nil {
		return nil, err
	}
	for i, login := range logins {
		if err := l.store.Delete(login.ID); err != nil {
			return logins[:i], fmt.Errorf("cannot revoke the login %s: %w", login.ID, err)
		}
		l.locked(func() {
			for request := range l.open {
				if request.loginID == login.ID {
					request.end()
				}
			}
		})
		l.emit(telemetry.LoginRevoked{Actor: actor, Login: login.Actor()})
	}
	return logins, nil
}

func choose(logins []Login, idOrName string) (named []Login, _ error) {
	var ids []string
	for _, login := range logins {
		if strings.EqualFold(login.ID, idOrName) {
			return []Login{login}, nil
		}
		if strings.EqualFold(login.Name, idOrName) {
			named, ids = append(named, login), append(ids, login.ID)
		}
	}
	switch len(named) {
	case 0:
		return nil, fmt.Errorf("no login has the id or name %.60q; `acpbridge console logins` lists them", idOrName)
	case 1:
		return named, nil
	}
	return nil, fmt.Errorf("%d logins are named %q; give one of their ids: %s", len(named), idOrName, strings.Join(ids, ", "))
}

type loginKey struct{}

// WithLogin returns the context of a request that a login makes.
func WithLogin(ctx context.Context, login Login) context.Context {
	return context.WithValue(ctx, loginKey{}, login)
}

// Actor names who makes a request, for the record.
func Actor(ctx context.Context) string { return loginOf(ctx).Actor() }

// LoginID returns the id of the login that makes a request.
func LoginID(ctx context.Context) string { return loginOf(ctx).ID }

func loginOf(ctx context.Context) Login {
	login, _ := ctx.Value(loginKey{}).(Login)
	return login
}
