package console

import "net/http"

// routes lists every URL of the console. A GET changes nothing.
func (c *console) routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /static/{name}", c.serveStatic)
	mux.HandleFunc("GET /static/{version}/{name}", c.serveStatic)
	mux.HandleFunc("GET /static/", http.NotFound) // these paths need no login, so none may draw a page
	mux.HandleFunc("GET /live", c.serveStatus)
	mux.Handle("GET /", c.page(unknownPage))
	mux.Handle("GET /{$}", c.page(c.list))

	mux.HandleFunc("GET /task", c.findTask)
	mux.Handle("GET /conversation", c.page(c.conversation))
	mux.Handle("GET /conversation/earlier", c.fragment(c.earlierEntries))
	mux.Handle("GET /conversation/entry", c.fragment(c.entryContent))
	mux.Handle("POST /conversation/answer", c.action(c.answer))
	mux.Handle("POST /conversation/steer", c.action(c.steer))
	mux.Handle("POST /conversation/follow-up", c.action(c.followUp))
	mux.Handle("POST /conversation/cancel", c.action(c.cancel))

	mux.Handle("GET /approval", c.page(c.approval))
	mux.Handle("POST /approval/approve", c.action(c.approve))
	mux.Handle("POST /approval/deny", c.action(c.deny))

	mux.Handle("GET /changes", c.page(c.changes))
	mux.Handle("GET /changes/lines", c.fragment(c.moreLines))
	mux.Handle("GET /patch", download(c.patchFile))
	mux.Handle("GET /file", download(c.scratchFile))
	mux.Handle("GET /compare", c.page(c.compare))

	mux.Handle("GET /new", c.page(c.startForm))
	mux.Handle("POST /new", c.action(c.start))
	mux.Handle("GET /spend", c.page(c.spend))
	mux.Handle("GET /agents", c.page(c.agents))
	mux.Handle("POST /agents", c.action(c.examine))

	mux.Handle("GET /logins", c.page(c.logins))
	mux.Handle("POST /logins/revoke", c.action(c.revoke))
	mux.HandleFunc("POST /logins/sign-out", c.signOut)

	return mux
}
