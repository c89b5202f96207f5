//go:build cluster

package cluster_test

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"sync/atomic"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/e2e/internal/browser"
	"github.com/ambassy/ambassy/e2e/internal/cluster"
	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/acpagent"
	"github.com/ambassy/ambassy/fakes/pgserver"
)

func TestABrowserBehindARoundRobinProxySeesOneBridge(t *testing.T) {
	t.Parallel()
	harness.Need(t, "chromium")
	database, err := pgserver.New("fsync=off")
	must(t, err)
	t.Cleanup(func() { must(t, database.Close()) })
	proxy := httptest.NewUnstartedServer(nil)
	t.Cleanup(proxy.Close)
	site := "http://" + proxy.Listener.Addr().String()
	env := asksOperator.With(harness.Env{"ACP_CONSOLE_URL": site, "ACP_LEASE_MS": "120000"}) // the leases outlast the outage
	c := cluster.Start(t, cluster.Config{Replicas: 2, Server: database, Env: env})
	var requests atomic.Int64
	proxy.Config.Handler = &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme, r.Out.URL.Host = "http", "127.0.0.1:"+c.Replicas[requests.Add(1)%2].Env["ACP_CONSOLE_PORT"]
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	}
	proxy.Start()

	p := browser.Open(t, site+"/")
	p.Go(operate(t, c.Replicas[0], "console", "--link"))
	p.Until(`document.readyState == "complete" && location.pathname`, "/")
	turn := c.Replicas[1].A2A().Begin("Release it " + acpagent.Prompt(acpagent.Say("One. "), acpagent.Wait("go"), asksToRun("npm publish")))
	p.Click("main a", "Release it")
	p.Shows("#timeline", "One.")
	c.Agent.Open("go")
	p.Shows(".approval", "npm publish")
	p.Until("performance.now() > "+p.Eval("performance.now() + 500"), "true") // a button that has just come takes no press
	p.Click(".approve button", "Approve")
	equal(t, "the answer", turn.Finish().Want(a2a.TaskStateCompleted).Answer(), "One. allowed")
	p.Await("#state", "Completed")
	p.Await(".entry-permission .badge", "Approved")

	// With versions that differ between the replicas, a page would ask again and again.
	agree := func() {
		t.Helper()
		p.Eval(`(window.agreed = false, (async () => {
			const version = async () => (await (await fetch(document.getElementById("main").dataset.live)).json()).pageVersion;
			for (let i = 0; i < 100 && !window.agreed; i++) {
				window.agreed = new Set([await version(), await version(), await version(), await version()]).size == 1;
				await new Promise(done => setTimeout(done, 100));
			}
		})(), "")`)
		p.Until("window.agreed", "true")
	}
	agree()

	p.Fill("#message", "half a thought")
	database.Stop()
	p.Shows("#banner", "database does not answer")
	another := p.Another()
	another.Go(site + "/agents")
	another.Shows("h1", "database does not answer")
	another.Screenshot("cluster-outage")
	must(t, database.Start())
	another.Await("#replicas .badge", "Serving|Serving")
	another.Shows("#whose", "The health below is that of")
	another.Screenshot("cluster-agents")
	p.Until(`document.getElementById("banner").textContent`, "")
	p.Until(`document.getElementById("message").value`, "half a thought")
	p.Click("#composer button", "Follow up")
	p.Shows("#timeline", "half a thought")
	p.Await(".entry-ending .badge", "Completed|Completed")
	agree()

	operate(t, c.Replicas[1], "console", "revoke", "--all")
	p.Shows("h1", "Sign in to the console")
}
