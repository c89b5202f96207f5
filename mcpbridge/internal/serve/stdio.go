package serve

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"

	"github.com/dustin/go-humanize"
	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/ambassy/ambassy/mcpbridge/internal/settings"
	"github.com/ambassy/ambassy/mcpbridge/internal/tools"
	"github.com/ambassy/ambassy/shared/service"
)

// mcp-go runs calls on a pool of at most 100 workers, and of 5 by default.
// Waiting calls may not take them all, or a cancel would queue behind them.
const (
	stdioWorkers    = 100
	stdioQueue      = 1000
	maxWaitingStdio = 80
)

// Stdio serves MCP on standard input and output, until the input or ctx ends.
func Stdio(ctx context.Context, rt *service.Runtime, cfg *settings.Config) error {
	logs := rt.OpenLog(cfg)
	defer logs.Close()
	relay := NewRelay(rt, cfg, logs.Channel("calls"))

	opts := toolOptions(rt, cfg, maxWaitingStdio)
	// From mcp-go's queue, progress can come after its call's result, which clients
	// take for an error. A message is one write, and a file takes one at a time.
	opts.Notify = func(_ context.Context, method string, params map[string]any) error {
		return json.NewEncoder(rt.Stdout).Encode(map[string]any{"jsonrpc": mcp.JSONRPC_VERSION, "method": method, "params": params})
	}
	transport := server.NewStdioServer(tools.NewServer(relay, opts))
	server.WithWorkerPoolSize(stdioWorkers)(transport)
	server.WithQueueSize(stdioQueue)(transport)
	transport.SetErrorLogger(log.New(rt.Stderr, rt.Name+": ", 0))
	relay.Log.Info().Str("transport", "stdio").Strs("agents", relay.Agents.Aliases()).Msg("mcp.listen")

	// On a signal the relay closes first, so that calls end with its reason.
	listening, stopListening := context.WithCancel(context.WithoutCancel(ctx))
	defer stopListening()
	context.AfterFunc(ctx, func() {
		relay.Close(rt.Grace())
		stopListening()
	})
	done := make(chan error, 1)
	go func() {
		err := transport.Listen(listening, &lineLimiter{in: rt.Stdin}, rt.Stdout)
		rt.Stop()
		<-listening.Done()
		done <- err
	}()
	select {
	case err := <-done:
		if errors.Is(err, context.Canceled) {
			return nil
		}
		return err
	case <-rt.Grace().Done():
		// A client that has stopped reading blocks our writes, and only the end
		// of the process interrupts those.
		rt.Narrate("%s cut its remaining work short: %v", rt.Name, context.Cause(rt.Grace()))
		return nil
	}
}

// lineLimiter bounds a message, which mcp-go would read into memory whole.
type lineLimiter struct {
	in     io.Reader
	length int
}

func (l *lineLimiter) Read(p []byte) (int, error) {
	n, err := l.in.Read(p)
	if last := bytes.LastIndexByte(p[:n], '\n'); last >= 0 {
		l.length = n - last - 1
	} else if l.length += n; l.length > maxRequestBytes {
		return 0, fmt.Errorf("a message on standard input is over %s", humanize.IBytes(maxRequestBytes))
	}
	return n, err
}
