package serve

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/dustin/go-humanize"
	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"
	"golang.org/x/sync/errgroup"

	"github.com/ambassy/ambassy/mcpbridge/internal/rpc"
	"github.com/ambassy/ambassy/mcpbridge/internal/settings"
	"github.com/ambassy/ambassy/mcpbridge/internal/tools"
	"github.com/ambassy/ambassy/shared/service"
	"github.com/ambassy/ambassy/shared/tracing/export"
)

const (
	// maxOpenStdio is how many messages are served at once before reading pauses.
	// Few of them may wait on tasks, so a cancel never queues for long.
	maxOpenStdio    = 1000
	maxWaitingStdio = 80
)

// Stdio serves MCP on standard input and output, until the input or ctx ends.
func Stdio(ctx context.Context, rt *service.Runtime, cfg *settings.Config) error {
	logs := rt.OpenLog(cfg)
	defer logs.Close()
	traces, flush := export.Start(ctx, rt.Name, cfg.Env, rt.Report)
	defer flush()
	relay := NewRelay(rt, cfg, logs.Channel("calls"))

	mcpServer := tools.NewServer(relay, toolOptions(rt, cfg, traces, maxWaitingStdio))
	relay.Log.Info().Str("transport", "stdio").Strs("agents", relay.Agents.Aliases()).Msg("mcp.listen")

	// On a signal the relay closes first, so that calls end with its reason.
	listening, stopListening := context.WithCancel(context.WithoutCancel(ctx))
	defer stopListening()
	context.AfterFunc(ctx, func() {
		mcpServer.Close(rt.Grace())
		stopListening()
	})
	done := make(chan error, 1)
	go func() {
		err := serveLines(listening, mcpServer, rt.Stdin, rt.Stdout)
		rt.Stop()
		<-listening.Done()
		done <- err
	}()
	select {
	case err := <-done:
		return err
	case <-rt.Grace().Done():
		// A client that has stopped reading blocks our writes, and only the end
		// of the process interrupts those.
		rt.Narrate("%s cut its remaining work short: %v", rt.Name, context.Cause(rt.Grace()))
		return nil
	}
}

// serveLines stands in for mcp-go's stdio transport, which takes no batch, answers a
// cancelled request, and has no place for a method of ours.
func serveLines(ctx context.Context, s *tools.Server, in io.Reader, out io.Writer) error {
	var writing sync.Mutex
	send := func(message []byte) error {
		if message == nil {
			return nil
		}
		writing.Lock()
		defer writing.Unlock()
		_, err := out.Write(append(message, '\n'))
		return err
	}
	session := server.NewInProcessSession("stdio", nil)
	ctx, hangUp := context.WithCancel(s.MCP.WithContext(ctx, session))
	var serving errgroup.Group
	serving.SetLimit(maxOpenStdio)
	defer serving.Wait() //nolint:errcheck // a client that takes no response has left
	defer hangUp()

	client := rpc.Client{Transport: rpc.Pipe, Session: session.SessionID(), Send: send}
	lines, ended := readLines(ctx, in)
	for {
		select {
		case <-ctx.Done():
			return nil
		case err := <-ended:
			return err
		case notification := <-session.ClientNotifications():
			_ = send(encode(notification))
		case line := <-lines:
			input, refusal := rpc.Parse(line, client.Version)
			serve := func() []byte { return refusal }
			if refusal == nil {
				if first := input.Messages[0]; first.Method == mcp.MethodInitialize && !input.IsBatch {
					client = client.With(first)
				}
				serve = s.Accept(ctx, client, input, func(ctx context.Context, m *rpc.Message) []byte { return encode(s.MCP.HandleMessage(ctx, m.Raw)) })
			}
			serving.Go(func() error { return send(serve()) })
		}
	}
}

// readLines reads apart from its caller, because nothing interrupts a read of standard input.
func readLines(ctx context.Context, in io.Reader) (<-chan []byte, <-chan error) {
	lines, ended := make(chan []byte), make(chan error, 1)
	go func() {
		scanner := bufio.NewScanner(in)
		scanner.Buffer(nil, maxRequestBytes+len("\r\n"))
		for scanner.Scan() {
			if line := bytes.TrimSpace(bytes.TrimPrefix(scanner.Bytes(), []byte("\ufeff"))); len(line) > 0 {
				select {
				case lines <- bytes.Clone(line):
				case <-ctx.Done():
					return
				}
			}
		}
		if errors.Is(scanner.Err(), bufio.ErrTooLong) {
			ended <- fmt.Errorf("a message on standard input is over %s", humanize.IBytes(maxRequestBytes))
			return
		}
		ended <- scanner.Err()
	}()
	return lines, ended
}

// encode returns nil for no message.
func encode(message mcp.JSONRPCMessage) []byte {
	if message == nil {
		return nil
	}
	encoded, err := json.Marshal(message)
	if response, ok := message.(mcp.JSONRPCResponse); ok && err != nil {
		return encode(mcp.NewJSONRPCError(response.ID, mcp.INTERNAL_ERROR, err.Error(), nil))
	}
	return encoded
}
