package supervise

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/ambassy/ambassy/shared/safetext"
)

const (
	pollInterval = 200 * time.Millisecond
	probeTimeout = 5 * time.Second
)

const statusTable = `service   %s
manager   %s
port      %s
env file  %s
logs      %s
`

func (in *instance) status(ctx context.Context) error {
	table, err := in.observe(ctx)
	fmt.Fprint(in.out, table)
	return err
}

func (in *instance) awaitReady(ctx context.Context) error {
	table, err := backoff.Retry(ctx, func() (string, error) { return in.observe(ctx) },
		backoff.WithBackOff(backoff.NewConstantBackOff(pollInterval)), backoff.WithMaxElapsedTime(in.host.readyTimeout))
	fmt.Fprint(in.out, table)
	return err
}

// observe sets what the manager believes beside what the port answers, and
// fails unless the service runs and is ready.
func (in *instance) observe(ctx context.Context) (table string, err error) {
	state, running := in.askManager(ctx)
	port, ready := "not asked, since the settings leave the port open; the logs name it", running
	if in.invalid != nil {
		port = "not asked, since the settings are bad"
	} else if address, err := url.Parse(in.settings.ReadyURL); err == nil && address.Host != "" && address.Port() != "0" {
		port, ready = probe(ctx, address)
	}

	switch {
	case in.invalid != nil:
		err = in.invalid
	case running && ready:
	case ready:
		err = errors.New("the port answers, but not for this unit: another supervisor, or a copy started by hand, holds it")
	case running:
		err = fmt.Errorf("it is running but not ready; see %s, and restart it if its settings have changed", in.commandLine("logs"))
	default:
		err = cmp.Or(in.installed(), fmt.Errorf("it is not running; see %s, then run %s", in.commandLine("logs"), in.commandLine("start")))
	}
	return fmt.Sprintf(statusTable, in.unit.ID, state, port, in.unit.EnvFile, in.settings.LogDir), err
}

func (in *instance) askManager(ctx context.Context) (state string, running bool) {
	if missing(in.manager.file) {
		return "not installed", false
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	state, running, err := in.manager.state(ctx)
	if err != nil {
		return "unknown: " + err.Error(), false
	}
	return state, running
}

func probe(ctx context.Context, address *url.URL) (answer string, ready bool) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	// The certificate is for the public name rather than the bound address, and
	// the request carries no token. A bare transport follows no proxy or redirect.
	transport := &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true}
	response, err := transport.RoundTrip((&http.Request{URL: address, Header: http.Header{}}).WithContext(ctx))
	if err != nil {
		return fmt.Sprintf("no answer at %s: %v", address, err), false
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusOK {
		return "ready at " + address.String(), true
	}
	body, _ := io.ReadAll(io.LimitReader(response.Body, 200))
	return fmt.Sprintf("%d at %s: %s", response.StatusCode, address, safetext.Line(strings.TrimSpace(string(body)))), false
}
