// Package cli puts wiretap together.
//
//	guard ─▶ proxy ─▶ the agent
//	  │        └─▶ trace ─▶ wire.jsonl, console, page
//	  └─▶ page
package cli

import (
	"context"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"golang.org/x/term"

	"github.com/ambassy/ambassy/shared/listen"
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
	}
}

func (f *flags) serve(ctx context.Context, rt *service.Runtime, cfg *settings.Config) error {
	listener, err := listen.Listen(ctx, cfg.Listener())
	if err != nil {
		return err
	}
	log := rt.OpenLog(cfg)
	defer log.Close()

	screen := console.New(rt.Stdout, console.Options{Raw: f.raw, Color: isTerminal(rt.Stdout) && cfg.Env.Get("NO_COLOR") == ""})
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastLines)
		defer cancel()
		screen.Close(ctx)
	}()
	live := page.New(ctx, string(cfg.TargetURL))
	recorder := trace.NewRecorder(int(cfg.CaptureBytes), string(cfg.Token), trace.LogTo(log.Channel("wire")), screen.Show, live.Keep)
	defer recorder.Close()
	forward := proxy.New(ctx, cfg.TargetURL.Parsed(), recorder, !f.noRewrite)
	defer forward.Wait()
	server := listen.NewServer(route(cfg.Listener(), rt.Health, forward, live))
	server.BaseContext = forward.BaseContext

	return rt.Serve(ctx, service.Endpoint{
		Server:   server,
		Listener: listener,
		URL:      listener.URL(),
		Started: func() {
			rt.Narrate("%s forwards to %s", name, cfg.TargetURL)
			rt.Narrate("%s shows its live page at %s%s", name, listener.PublicURL(), page.Prefix[1:])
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
func route(guard listen.Config, health *service.Health, forward *proxy.Proxy, live *page.Page) http.Handler {
	guard.OpenPaths = slices.Concat(wire.CardPaths, page.AssetPaths, []string{page.Prefix + "healthz", page.Prefix + "readyz"})
	guard.Refuse = func(w http.ResponseWriter, r *http.Request, status int, message string) {
		switch {
		case !isOwn(r):
			forward.Refuse(w, r, status, message)
		case status == http.StatusUnauthorized && r.URL.Path == page.Prefix:
			page.Shell(w, status)
		default:
			http.Error(w, message, status)
		}
	}
	own := health.Handler(page.Prefix, live)
	return listen.NewGuard(guard).Wrap(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if isOwn(r) {
			own.ServeHTTP(w, r)
		} else {
			forward.ServeHTTP(w, r)
		}
	}))
}

func isOwn(r *http.Request) bool {
	return strings.HasPrefix(r.URL.Path+"/", page.Prefix)
}

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}
