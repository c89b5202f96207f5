package access

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/ambassy/ambassy/acpbridge/internal/telemetry"
	"github.com/ambassy/ambassy/shared/safetext"
)

// LinkLifetime is how long a link can be used.
const LinkLifetime = 10 * time.Minute

const maxNameLength = 40

var errDeadLink = errors.New("the link is used, expired or wrong")

// A Link signs in the first browser that opens it.
type Link struct {
	URL     string    `json:"url"`
	Expires time.Time `json:"expires"`
	// Remote is whether another device can open it.
	Remote bool `json:"remote"`
	// Port is the one that a proxy would forward to.
	Port int `json:"port"`
}

// A linkStore keeps the links that are not yet used, by the hashes of their codes.
type linkStore interface {
	put(codeHash, name string, lifetime time.Duration) error
	// take removes a link, and returns the time that it had left, which is none for a dead one.
	take(codeHash string) (name string, left time.Duration, err error)
	clear() error
}

// memoryLinks are those of a lone bridge, so a restart ends them.
type memoryLinks struct {
	mu    sync.Mutex
	links map[string]pendingLink
}

type pendingLink struct {
	name    string
	expires time.Time
}

func (m *memoryLinks) put(codeHash, name string, lifetime time.Duration) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	maps.DeleteFunc(m.links, func(_ string, link pendingLink) bool { return time.Until(link.expires) <= 0 })
	m.links[codeHash] = pendingLink{name, time.Now().Add(lifetime)}
	return nil
}

func (m *memoryLinks) take(codeHash string) (string, time.Duration, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	link := m.links[codeHash]
	delete(m.links, codeHash)
	return link.name, time.Until(link.expires), nil
}

func (m *memoryLinks) clear() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	clear(m.links)
	return nil
}

// NewLink returns a link to a login of that name. With no name, the login is named after its browser.
func (l *Logins) NewLink(actor, name string) (Link, error) {
	if name = strings.TrimSpace(name); utf8.RuneCountInString(name) > maxNameLength || safetext.Line(name) != name {
		return Link{}, fmt.Errorf("a login's name must be one line of at most %d characters", maxNameLength)
	}
	code, expires := rand.Text(), time.Now().Add(LinkLifetime)
	if err := l.links.put(hash(code), name, LinkLifetime); err != nil {
		return Link{}, err
	}
	l.emit(telemetry.LinkMade{Actor: actor, Name: name})
	return Link{URL: l.URL() + "login?code=" + code, Expires: expires.UTC().Truncate(time.Second), Remote: l.address.remote(), Port: l.address.Port}, nil
}

// redeem uses up a link, and makes its login.
func (l *Logins) redeem(code, userAgent string) (login Login, cookie, key string, err error) {
	l.writing.Lock()
	defer l.writing.Unlock()
	name, left, err := l.links.take(hash(code))
	if left <= 0 {
		return Login{}, "", "", cmp.Or(err, errDeadLink)
	}
	if login, cookie, key, err = l.add(cmp.Or(name, browserName(userAgent))); err != nil {
		_ = l.links.put(hash(code), name, left) // or a new link is needed
	}
	return login, cookie, key, err
}

// browserName tells a person's devices apart, as in "Safari on iPhone". Each
// browser also names those that it descends from, so the order matters.
func browserName(userAgent string) string {
	first := func(marksAndNames ...string) string {
		for i := 0; i < len(marksAndNames); i += 2 {
			if strings.Contains(userAgent, marksAndNames[i]) {
				return marksAndNames[i+1]
			}
		}
		return ""
	}
	browser := cmp.Or(first("Edg", "Edge", "Firefox", "Firefox", "FxiOS", "Firefox", "Chrome", "Chrome", "CriOS", "Chrome", "Safari", "Safari"), "browser")
	if system := first("iPhone", "iPhone", "iPad", "iPad", "Android", "Android", "Macintosh", "Mac", "Windows", "Windows", "Linux", "Linux"); system != "" {
		return browser + " on " + system
	}
	return browser
}
