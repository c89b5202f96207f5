// Package cli puts wiretap together.
//
//	guard ─▶ proxy ─▶ the agent
//	  │        └─▶ trace ─▶ wire.jsonl, console, page
//	  └─▶ login ─▶ page
package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"io"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"golang.org/x/term"

	"github.com/ambassy/ambassy/shared/listen"
	"github.com/ambassy/ambassy/shared/localtoken"
	"github.com/ambassy/ambassy/shared/service"
	"github.com/ambassy/ambassy/wiretap/internal/console"
	"github.com/ambassy/ambassy/wiretap/internal/page"
	"github.com/ambassy/ambassy/wiretap/internal/proxy"
	"github.com/ambassy/ambassy/wiretap/internal/settings"
	"github.com/ambassy/ambassy/wiretap/internal/trace"
	"github.com/ambassy/ambassy/wiretap/internal/wire"
)

const (
	name = "wiretap"
	// lastLines is how long the exit waits for a terminal that is not reading.
	lastLines = time.Second
	// runLength is that of the random name of a run, which is in every line of the log.
	runLength = 8
)

type flags struct {
	raw, noRewrite bool
}

// Definition describes wiretap to package service.
func Definition() service.Definition[settings.Config] {
	var f flags
	return service.Definition[settings.Config]{
		Name:    name,
		Summary: "A proxy that shows the A2A traffic between a client and an agent.",
		Flags: func(set *pflag.FlagSet) {
			set.BoolVar(&f.raw, "raw", false, "also show the headers and bytes of each request, response and frame")
			set.BoolVar(&f.noRewrite, "no-rewrite", false, "pass the Agent Card on without pointing its URLs at the tap")
		},
		Serve:    f.serve,
		ReadyURL: func(cfg *settings.Config) string { return cfg.Listener().LocalURL(page.Prefix + "readyz").String() },

		HeapReserve: 16 << 20,
	}
}

func (f *flags) serve(ctx context.Context, rt *service.Runtime, cfg *settings.Config) error {
	listener, err := listen.Listen(ctx, cfg.Listener())
	if err != nil {
		return err
	}
	folder := localtoken.Folder(cfg.StateDir)
	if listener.Listener, err = folder.Announce(listener.Listener, cfg.TargetURL.Parsed()); err != nil {
		rt.Report(err) // a client that is given its token still gets through
	}
	log := rt.OpenLog(cfg)
	defer log.Close()

	screen := console.New(rt.Stdout, console.Options{Raw: f.raw, Color: isTerminal(rt.Stdout) && cfg.Env.Get("NO_COLOR") == ""})
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastLines)
		defer cancel()
		screen.Close(ctx)
	}()
	run := rand.Text()[:runLength]
	live := page.New(ctx, run, string(cfg.TargetURL), log.Dir())
	showLink := func(link string) { rt.Narrate("%s shows its live page at %s", name, link) }
	login := page.NewLogin(listener.PublicURL(), showLink)
	masked := func() string { return cmp.Or(localtoken.Given(cfg.Token), folder.Read()) }
	recorder := trace.NewRecorder(run, int(cfg.CaptureBytes), masked, trace.LogTo(log.Channel(trace.LogChannel)), screen.Show, live.Keep)
	recorder.Batch = func(describe func()) { log.Batch(trace.LogChannel, describe) }
	defer recorder.Close()
	forward := proxy.New(ctx, cfg.TargetURL.Parsed(), recorder, !f.noRewrite)
	forward.TokenFolder = folder
	defer forward.Wait()
	server := listen.NewServer(route(cfg.Listener(), rt.Health, forward, login.Wrap(live)))
	server.BaseContext = forward.BaseContext

	return rt.Serve(ctx, service.Endpoint{
		Server:   server,
		Listener: listener,
		URL:      listener.URL(),
		Started: func() {
			rt.Narrate("%s forwards to %s", name, cfg.TargetURL)
			showLink(login.Link())
		},
		Drain: func(grace context.Context) error {
			// Half the time is for exchanges to end by themselves, as they will if the
			// agent is stopping too. The rest is for telling the others why they end.
			half, cancel := context.WithTimeout(grace, cfg.ShutdownTimeout.Duration()/2)
			defer cancel()
			forward.Stop(half)
			return nil
		},
	})
}

// route does without a ServeMux, which would clean paths and redirect.
func route(calls listen.Config, health *service.Health, forward *proxy.Proxy, live http.Handler) http.Handler {
	own := calls
	own.Token = "" // the page has its login, which no caller's token opens
	own.Refuse = func(w http.ResponseWriter, _ *http.Request, status int, message string) {
		http.Error(w, message, status)
	}
	calls.OpenPaths, calls.Refuse = wire.CardPaths, forward.Refuse
	toPage, toAgent := listen.NewGuard(own).Wrap(health.Handler(page.Prefix, live)), listen.NewGuard(calls).Wrap(forward)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path+"/", page.Prefix) {
			toPage.ServeHTTP(w, r)
		} else {
			toAgent.ServeHTTP(w, r)
		}
	})
}

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}
