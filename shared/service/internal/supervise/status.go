package supervise

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/ambassy/ambassy/shared/safetext"
)

const (
	pollInterval = 200 * time.Millisecond
	probeTimeout = 5 * time.Second
)

// observation is what the manager believes, beside what the port answers.
type observation struct {
	state    state
	settings Settings
	invalid  error // what is wrong with the settings
	port     string
	ready    bool
	// unknowable says that the settings name no port to ask.
	unknowable bool
}

func (o observation) healthy() bool { return o.state.running && (o.ready || o.unknowable) }

func (in *instance) status(ctx context.Context) error { return in.report(in.observe(ctx)) }

func (in *instance) observe(ctx context.Context) observation {
	var o observation
	if in.installed() != nil {
		o.state.text = "not installed"
	} else {
		ctx, cancel := context.WithTimeout(ctx, probeTimeout)
		defer cancel()
		var err error
		if o.state, err = in.manager.state(ctx); err != nil {
			o.state = state{text: "unknown: " + err.Error()}
		}
	}

	o.settings, o.invalid = in.settings()
	switch address, err := url.Parse(o.settings.ReadyURL); {
	case o.invalid != nil:
		o.port = "not asked, since the settings are bad"
	case err != nil || address.Host == "" || address.Port() == "0":
		o.port, o.unknowable = "not asked, since the settings leave the port open; the logs name it", true
	default:
		o.port, o.ready = probe(ctx, address.String())
	}
	return o
}

// await observes until the service is healthy, or patience runs out.
func (in *instance) await(ctx context.Context) observation {
	deadline := time.After(in.host.patience)
	for {
		o := in.observe(ctx)
		if o.healthy() {
			return o
		}
		select {
		case <-time.After(pollInterval):
		case <-deadline:
			return o
		case <-ctx.Done():
			return o
		}
	}
}

func probe(ctx context.Context, address string) (answer string, ready bool) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return err.Error(), false
	}
	// The certificate is for the public name rather than the bound address, and
	// the request carries no token. A bare transport follows no proxy or redirect.
	transport := &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true} //nolint:gosec // see above
	response, err := transport.RoundTrip(request)
	if err != nil {
		return fmt.Sprintf("no answer at %s: %v", address, err), false
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusOK {
		return "ready at " + address, true
	}
	body, _ := io.ReadAll(io.LimitReader(response.Body, 200))
	return fmt.Sprintf("%d at %s: %s", response.StatusCode, address, safetext.Line(strings.TrimSpace(string(body)))), false
}

// report prints an observation, and fails unless the service is healthy.
func (in *instance) report(o observation) error {
	w := tabwriter.NewWriter(in.out, 0, 0, 2, ' ', 0)
	say(w, "service\t%s", in.id)
	say(w, "manager\t%s", o.state.text)
	say(w, "port\t%s", o.port)
	say(w, "env file\t%s", in.envFile)
	say(w, "logs\t%s", o.settings.LogDir)
	if err := w.Flush(); err != nil {
		return err
	}
	switch {
	case o.invalid != nil:
		return o.invalid
	case o.healthy():
		return nil
	case o.ready:
		return errors.New("the port answers, but not for this unit: another supervisor, or a copy started by hand, holds it")
	case o.state.running:
		return fmt.Errorf("it is running but not ready; see %s, and restart it if its settings have changed", in.commandLine("logs"))
	}
	if err := in.installed(); err != nil {
		return err
	}
	return fmt.Errorf("it is not running; see %s, then run %s", in.commandLine("logs"), in.commandLine("start"))
}
