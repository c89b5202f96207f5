package access

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"strings"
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

// A pendingLink is kept in memory alone, so a restart ends it.
type pendingLink struct {
	name    string
	expires time.Time
}

func (p pendingLink) expired() bool { return !time.Now().Before(p.expires) }

// NewLink returns a link to a login of that name. With no name, the login is named after its browser.
func (l *Logins) NewLink(actor, name string) (Link, error) {
	if name = strings.TrimSpace(name); utf8.RuneCountInString(name) > maxNameLength || safetext.Line(name) != name {
		return Link{}, fmt.Errorf("a login's name must be one line of at most %d characters", maxNameLength)
	}
	code, expires := rand.Text(), time.Now().Add(LinkLifetime)
	l.mu.Lock()
	defer l.mu.Unlock()
	maps.DeleteFunc(l.links, func(_ string, link pendingLink) bool { return link.expired() })
	l.links[hash(code)] = pendingLink{name, expires}
	l.emit(telemetry.LinkMade{Actor: actor, Name: name})
	return Link{URL: l.URL() + "login?code=" + code, Expires: expires.UTC().Truncate(time.Second), Remote: l.address.remote(), Port: l.address.Port}, nil
}

// redeem uses up a link, and makes its login.
func (l *Logins) redeem(code, userAgent string) (login Login, cookie, key string, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	link, found := l.links[hash(code)]
	if !found || link.expired() {
		return Login{}, "", "", errDeadLink
	}
	if login, cookie, key, err = l.add(cmp.Or(link.name, browserName(userAgent))); err == nil {
		delete(l.links, hash(code))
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
