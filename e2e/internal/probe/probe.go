// Package probe looks inside a running service: its goroutines, heap and profiles.
//
// The services ship with no such endpoint. A build overlay adds inside/probe.go to
// their main packages, which serves net/http/pprof on a Unix socket in STATE_DIR.
package probe

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"

	"github.com/ambassy/ambassy/e2e/internal/harness"
)

// Build builds the programs, with a probe in each service.
func Build(t harness.T, names ...string) {
	root, added := harness.Root(t), map[string]string{}
	for _, service := range []string{"acpbridge", "mcpbridge", "revisor", "wiretap"} {
		added[filepath.Join(root, service, "probe.go")] = filepath.Join(root, "e2e", "internal", "probe", "inside", "probe.go")
	}
	overlay, err := os.CreateTemp("", "ambassy-overlay-")
	harness.Check(t, err)
	defer os.Remove(overlay.Name())
	harness.Check(t, errors.Join(json.NewEncoder(overlay).Encode(map[string]any{"Replace": added}), overlay.Close()))
	harness.Build(t, []string{"-tags=probe", "-overlay=" + overlay.Name()}, names...)
}

// Level is what a service holds after a garbage collection.
type Level struct {
	Goroutines, Descriptors int
	// Connections are those that it has made with net/http, in use or pooled.
	Connections int
	// Heap and Resident are in bytes. SQLite's memory is only in the second.
	Heap, Resident int
}

// Read gives a service's level.
func Read(ctx context.Context, p *harness.Service) (level Level, err error) {
	body, err := get(ctx, p, "/level")
	if err != nil {
		return level, err
	}
	level.Resident, err = Resident(ctx, p)
	return level, errors.Join(err, json.Unmarshal(body, &level))
}

// Save writes a profile, such as "heap" or "profile?seconds=5", to a file.
func Save(ctx context.Context, p *harness.Service, profile, path string) error {
	body, err := get(ctx, p, "/debug/pprof/"+profile)
	if err != nil {
		return err
	}
	return os.WriteFile(path, body, 0o600)
}

func get(ctx context.Context, p *harness.Service, path string) ([]byte, error) {
	socket := filepath.Join(p.Env["STATE_DIR"], fmt.Sprint("probe-", p.PID()))
	web := &http.Client{Transport: &http.Transport{
		DisableKeepAlives: true,
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", socket)
		},
	}}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://localhost"+path, nil)
	if err != nil {
		return nil, err
	}
	response, err := web.Do(request)
	if err != nil {
		return nil, fmt.Errorf("probe %s: %w", p.Name, err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("probe %s: %s: %s", p.Name, response.Status, body)
	}
	return body, err
}
