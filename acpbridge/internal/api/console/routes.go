package console

import "net/http"

// routes lists every URL of the console. A GET changes nothing.
func (c *console) routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /static/{name}", serveStatic)
	mux.HandleFunc("GET /live", c.serveStatus)
	mux.Handle("GET /", c.page(unknownPage))
	mux.Handle("GET /{$}", c.page(c.list))

	mux.Handle("GET /logins", c.page(c.logins))
	mux.Handle("POST /logins/revoke", c.action(c.revoke))
	mux.HandleFunc("POST /logins/sign-out", c.signOut)

	return mux
}
