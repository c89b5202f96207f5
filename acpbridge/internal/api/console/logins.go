package console

import (
	"net/http"
	"time"

	"github.com/ambassy/ambassy/acpbridge/internal/api/console/access"
)

type loginsView struct {
	Logins []access.Login
	OwnID  string
}

func (c *console) logins(r *http.Request) (page, error) {
	logins, err := c.api.Logins.List()
	return page{Template: "logins", Title: "Logins", Live: liveEvery(5 * time.Second), Data: loginsView{logins, access.LoginID(r.Context())}}, err
}

func (c *console) revoke(r *http.Request) (next string, err error) {
	_, err = c.api.Logins.Revoke(access.Actor(r.Context()), access.Revocation{Login: r.PostFormValue("id")})
	return "", err
}

// signOut also has the browser drop its key and its drafts, since the next person at it may be another.
func (c *console) signOut(w http.ResponseWriter, r *http.Request) {
	c.action(func(r *http.Request) (next string, err error) {
		if _, err = c.api.Logins.Revoke(access.Actor(r.Context()), access.Revocation{Login: access.LoginID(r.Context())}); err == nil {
			w.Header().Set("Clear-Site-Data", `"storage"`)
		}
		return "/", err
	}).ServeHTTP(w, r)
}
