package admin

import (
	"context"
	"errors"
	"net/http"

	"github.com/ambassy/ambassy/acpbridge/internal/api/console/access"
)

var errNoConsole = errors.New("the running acpbridge has no console, since it was started with ACP_CONSOLE_PORT=off")

type linkRequest struct {
	Name string `json:"name"`
}

func (api *API) serveLogins(mux *http.ServeMux, actor string) {
	if api.Logins == nil {
		mux.Handle("/console/", route(func(*http.Request, any) (any, error) { return nil, errNoConsole }))
		return
	}
	mux.Handle("GET /console/url", route(func(*http.Request, struct{}) (string, error) { return api.Logins.URL(), nil }))
	mux.Handle("POST /console/links", route(func(_ *http.Request, request linkRequest) (access.Link, error) {
		return api.Logins.NewLink(actor, request.Name)
	}))
	mux.Handle("GET /console/logins", route(func(*http.Request, struct{}) ([]access.Login, error) {
		return api.Logins.List()
	}))
	mux.Handle("POST /console/revoke", route(func(_ *http.Request, which access.Revocation) ([]access.Login, error) {
		return api.Logins.Revoke(actor, which)
	}))
}

// ConsoleURL returns where browsers find the console.
func (c *Client) ConsoleURL(ctx context.Context) (url string, err error) {
	err = c.call(ctx, callTimeout, http.MethodGet, "/console/url", nil, &url)
	return url, err
}

// ConsoleLink returns a one-time link to a login of that name, which may be empty.
func (c *Client) ConsoleLink(ctx context.Context, name string) (link access.Link, err error) {
	err = c.call(ctx, callTimeout, http.MethodPost, "/console/links", linkRequest{name}, &link)
	return link, err
}

// Logins returns the console's logins.
func (c *Client) Logins(ctx context.Context) (logins []access.Login, err error) {
	err = c.call(ctx, callTimeout, http.MethodGet, "/console/logins", nil, &logins)
	return logins, err
}

// Revoke ends logins, and returns them.
func (c *Client) Revoke(ctx context.Context, which access.Revocation) (revoked []access.Login, err error) {
	err = c.call(ctx, callTimeout, http.MethodPost, "/console/revoke", which, &revoked)
	return revoked, err
}
