package admin

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"strings"
	"syscall"
	"time"

	"github.com/ambassy/ambassy/acpbridge/internal/core/approval"
	"github.com/ambassy/ambassy/acpbridge/internal/core/retention"
)

const (
	callTimeout  = 30 * time.Second
	pruneTimeout = time.Hour
)

// ErrNotRunning is wrapped by the error of a call that found no bridge.
var ErrNotRunning = errors.New("no acpbridge is running")

// Client calls the bridge that owns a state folder.
type Client struct {
	dir  string // for messages
	http *http.Client
}

// NewClient returns a client for the first of the agents' state folders on which a bridge
// runs. It holds no connection between calls, so there is nothing to close.
func NewClient(dirs ...string) *Client {
	dialFirst := func(ctx context.Context, _, _ string) (net.Conn, error) {
		for _, dir := range dirs {
			if conn, err := dial(ctx, dir); !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ECONNREFUSED) {
				return conn, err
			}
		}
		return nil, ErrNotRunning
	}
	return &Client{dir: strings.Join(dirs, " or "), http: &http.Client{Transport: &http.Transport{DialContext: dialFirst, DisableKeepAlives: true}}}
}

func dial(ctx context.Context, dir string) (net.Conn, error) {
	address, release, err := shortAddress(socketPath(dir))
	if err != nil {
		return nil, err
	}
	defer release()
	return new(net.Dialer).DialContext(ctx, "unix", address)
}

// Approvals returns what waits. Given the version of an earlier snapshot rather than
// zero, it first waits a while for a change.
func (c *Client) Approvals(ctx context.Context, after uint64) (snapshot approval.Snapshot, err error) {
	err = c.call(ctx, holdFor+callTimeout, http.MethodGet, fmt.Sprint("/approvals?after=", after), nil, &snapshot)
	return snapshot, err
}

// Answer approves or denies a request, and returns it.
func (c *Client) Answer(ctx context.Context, answer approval.Answer) (pending approval.Pending, err error) {
	err = c.call(ctx, callTimeout, http.MethodPost, "/approvals", answer, &pending)
	return pending, err
}

// Prune has the bridge make a sweep, since it alone knows what is in use.
func (c *Client) Prune(ctx context.Context, request retention.Request) (report retention.Report, err error) {
	err = c.call(ctx, pruneTimeout, http.MethodPost, "/prune", request, &report)
	return report, err
}

// call sends in to a route, and decodes the answer into out.
func (c *Client) call(ctx context.Context, timeout time.Duration, method, path string, in, out any) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	body, err := json.Marshal(in)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, method, "http://acpbridge"+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	response, err := c.http.Do(request)
	if errors.Is(err, ErrNotRunning) {
		return fmt.Errorf("%w on %s: start it, or give this command the same STATE_DIR and ACP_AGENT (or --env-file)", ErrNotRunning, c.dir)
	} else if err != nil {
		return fmt.Errorf("cannot reach the acpbridge on %s: %w", c.dir, errors.Unwrap(err))
	}
	defer response.Body.Close()

	if response.StatusCode/100 != 2 {
		text, _ := io.ReadAll(io.LimitReader(response.Body, 4096))
		if response.StatusCode == http.StatusNotFound {
			return errors.New("the running acpbridge does not know this command: it is another version, and needs a restart")
		}
		return errors.New(strings.TrimSpace(string(text)))
	}
	if err := json.NewDecoder(response.Body).Decode(out); err != nil {
		return fmt.Errorf("cannot read the answer of the acpbridge on %s: %w", c.dir, err)
	}
	return nil
}
