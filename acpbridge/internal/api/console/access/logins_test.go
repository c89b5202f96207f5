package access

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ambassy/ambassy/acpbridge/internal/telemetry"
)

func TestALinkSignsInOneBrowserHoweverManyRace(t *testing.T) {
	f := startLocal(t)
	link := f.link("")
	var signedIn atomic.Int32
	var browsers sync.WaitGroup
	for range 20 {
		browsers.Go(func() {
			if len(f.send(http.MethodGet, link).Result().Cookies()) > 0 {
				signedIn.Add(1)
			}
		})
	}
	browsers.Wait()
	if logins, _ := f.List(); signedIn.Load() != 1 || len(logins) != 1 {
		t.Errorf("%d browsers got a cookie, and the logins are %v", signedIn.Load(), logins)
	}
	if page := f.want(http.StatusUnauthorized, http.MethodGet, link).Body.String(); !strings.Contains(page, "acpbridge console") {
		t.Errorf("a used link shows %s", page)
	}
}

func TestOnlyAPersonUsesUpALink(t *testing.T) {
	f := startLocal(t)
	link := f.link("")
	f.want(http.StatusForbidden, http.MethodHead, link)
	for _, header := range []string{
		"Sec-Purpose: prefetch;prerender", "Purpose: prefetch", "X-Purpose: preview", "X-Moz: prefetch", "Sec-Fetch-Dest: image",
		"User-Agent: Slackbot-LinkExpanding 1.0 (+https://api.slack.com/robots)", "User-Agent: TelegramBot (like TwitterBot)",
		"User-Agent: facebookexternalhit/1.1 Facebot Twitterbot/1.0", "User-Agent: WhatsApp/2.23", "Host: rebound.example",
	} {
		f.want(http.StatusForbidden, http.MethodGet, link, header)
	}
	f.want(http.StatusOK, http.MethodGet, link, "Sec-Fetch-Site: cross-site", "Sec-Fetch-Dest: document",
		"User-Agent: Mozilla/5.0 (Linux; Android 13; CUBOT X70) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Mobile Safari/537.36")
	if logins, _ := f.List(); len(logins) != 1 || logins[0].Name != "Chrome on Android" {
		t.Errorf("the logins are %v", logins)
	}
}

func TestLinksAndLoginsExpire(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, began := startLocal(t), time.Now()
		early, late, b := f.link(""), f.link(""), f.signIn("phone")
		time.Sleep(LinkLifetime - time.Second)
		f.want(http.StatusOK, http.MethodGet, early)
		time.Sleep(time.Second)
		f.want(http.StatusUnauthorized, http.MethodGet, late)

		f.want(http.StatusOK, http.MethodGet, "/live", b.cookie)
		if open := time.Since(began); open != loginLifetime {
			t.Errorf("a stream ended after %v", open)
		}
		f.want(http.StatusUnauthorized, http.MethodGet, "/", b.cookie)
		if logins, _ := f.List(); len(logins) != 1 || logins[0].ID == b.id {
			t.Errorf("the logins are %v", logins)
		}
	})
}

func TestARevocationEndsThatLoginsStreamsAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := startLocal(t)
		phone, laptop, unused := f.signIn("phone"), f.signIn("laptop"), f.link("")
		var open atomic.Int32
		for _, b := range []browser{phone, phone, laptop} {
			open.Add(1)
			go func() { f.send(http.MethodGet, "/live", b.cookie); open.Add(-1) }()
		}
		revoke := func(which Revocation, left int32) {
			t.Helper()
			synctest.Wait()
			_, err := f.Revoke("socket", which)
			check(t, err)
			if synctest.Wait(); open.Load() != left {
				t.Errorf("after %+v, %d streams are open", which, open.Load())
			}
		}
		revoke(Revocation{Login: " Phone "}, 1)
		f.want(http.StatusUnauthorized, http.MethodPost, "/act", phone.cookie, phone.key)
		f.want(http.StatusOK, http.MethodPost, "/act", laptop.cookie, laptop.key)
		revoke(Revocation{All: true}, 0)
		f.want(http.StatusUnauthorized, http.MethodGet, unused)
		if got := eventsOf[telemetry.LoginRevoked](f); len(got) != 2 || got[0] != (telemetry.LoginRevoked{Actor: "socket", Login: "console:phone (" + phone.id + ")"}) {
			t.Errorf("the record is %v", got)
		}
	})
}

func TestARevocationMustNameOneLogin(t *testing.T) {
	f := startLocal(t)
	first, second := f.signIn("phone"), f.signIn("phone")
	for name, want := range map[string]string{"phone": second.id, "tablet": "no login", "": "no login"} {
		if revoked, err := f.Revoke("socket", Revocation{Login: name}); revoked != nil || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q revoked %v: %v", name, revoked, err)
		}
	}
	_, err := f.Revoke("socket", Revocation{Login: strings.ToUpper(first.id)})
	check(t, err)
	f.want(http.StatusUnauthorized, http.MethodGet, "/", first.cookie)
	f.want(http.StatusOK, http.MethodGet, "/", second.cookie)
}

func TestANameIsOneShortLine(t *testing.T) {
	f := startLocal(t)
	for name, fits := range map[string]bool{"Zoë’s iPhone 📱": true, "הטלפון": true, "a\nb": false, "\x1b[2J": false, strings.Repeat("x", 41): false} {
		if _, err := f.NewLink("socket", name); (err == nil) != fits {
			t.Errorf("%q: %v", name, err)
		}
	}
}

func TestLoginsOutlastARestartAndNoSecretIsKept(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "logins")
	f := start(t, localURL, Folder(dir))
	b, unused := f.signIn("phone"), f.link("")
	f.want(http.StatusForbidden, http.MethodHead, unused)
	stored, err := os.ReadFile(Folder(dir).path(b.id))
	check(t, err)
	for _, secret := range []string{b.cookie, b.key, unused} {
		if kept := fmt.Sprint(string(stored), f.events); strings.Contains(kept, secretOf(secret)) {
			t.Errorf("%s is in %s", secret, kept)
		}
	}
	check(t, os.WriteFile(Folder(dir).path("damaged2"), []byte("{"), 0o600))

	f = start(t, localURL, Folder(dir))
	f.want(http.StatusOK, http.MethodPost, "/act", b.cookie, b.key)
	f.want(http.StatusUnauthorized, http.MethodGet, "/", "Cookie: "+b.setCookie.Name+"="+hash(b.setCookie.Value))
	if logins, err := f.List(); len(logins) != 1 || err != nil {
		t.Errorf("the logins are %v: %v", logins, err)
	}
}

func TestALinkWhoseLoginCannotBeStoredWorksOnceItCan(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "logins")
	check(t, os.WriteFile(dir, nil, 0o600))
	f := start(t, localURL, Folder(dir))
	link := f.link("")
	if cookies := f.want(http.StatusInternalServerError, http.MethodGet, link).Result().Cookies(); len(cookies) > 0 {
		t.Errorf("it set %v", cookies)
	}
	check(t, os.Remove(dir))
	f.want(http.StatusOK, http.MethodGet, link)
}

func TestABrowserHasOneLoginAtEachConsoleOfAHost(t *testing.T) {
	f, other := startLocal(t), start(t, "http://127.0.0.1:50000/", Folder(t.TempDir()))
	here := f.signIn("old")
	there := other.signIn("other", here.cookie)
	if here.setCookie.Name == there.setCookie.Name {
		t.Errorf("both cookies are named %s", here.setCookie.Name)
	}
	other.want(http.StatusUnauthorized, http.MethodGet, "/", here.cookie)
	f.want(http.StatusOK, http.MethodGet, "/", there.cookie, "Cookie: "+here.setCookie.Name+"=planted", here.cookie)
	f.want(http.StatusSeeOther, http.MethodGet, "/login?code=USED", here.cookie)

	f.signIn("new", there.cookie, here.cookie)
	if logins, _ := f.List(); len(logins) != 1 || logins[0].Name != "new" {
		t.Errorf("the logins are %v", logins)
	}
}
