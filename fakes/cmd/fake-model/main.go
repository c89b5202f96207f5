// Command fake-model serves a scripted model API until it is signalled.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/ambassy/ambassy/fakes/model"
)

const usage = `Usage: fake-model [-script FILE] [-addr HOST:PORT]

Serves Anthropic Messages, OpenAI Responses and Gemini's generateContent from a
script, and prints each request, headers included, as a line of JSON. A script:

  [{"when": "fix it", "steps": [{"run": "go test"}, {"say": ["It ", "passes."]}]}]

`

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	code := run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	os.Exit(code)
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	flags := flag.NewFlagSet("fake-model", flag.ContinueOnError)
	flags.SetOutput(stderr)
	path := flags.String("script", "", "JSON `file` that holds the scripts")
	addr := flags.String("addr", "127.0.0.1:0", "`address` to listen on")
	flags.Usage = func() {
		fmt.Fprint(stderr, usage)
		flags.PrintDefaults()
	}
	if err := flags.Parse(args); errors.Is(err, flag.ErrHelp) {
		return 0
	} else if err != nil {
		return 2
	}
	if flags.NArg() > 0 {
		flags.Usage()
		return 2
	}
	scripts, err := load(*path)
	if err != nil {
		fmt.Fprintln(stderr, "fake-model:", err)
		return 2
	}
	if err := serve(ctx, *addr, scripts, stdout, stderr); err != nil {
		fmt.Fprintln(stderr, "fake-model:", err)
		return 1
	}
	return 0
}

func load(path string) ([]model.Script, error) {
	if path == "" {
		return nil, nil
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	scripts, err := model.Parse(data)
	if err != nil {
		return nil, fmt.Errorf("script %s: %w", path, err)
	}
	return scripts, nil
}

func serve(ctx context.Context, addr string, scripts []model.Script, stdout, stderr io.Writer) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", addr)
	if err != nil {
		return err
	}
	var mu sync.Mutex
	fake := model.New(scripts...)
	fake.OnRequest = func(request model.Request) {
		mu.Lock()
		defer mu.Unlock()
		_ = json.NewEncoder(stdout).Encode(request)
	}
	server := &http.Server{Handler: fake, ReadHeaderTimeout: 10 * time.Second}
	// Not Shutdown, which would wait for a stalled reply.
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	fmt.Fprintln(stderr, "fake-model listening on http://"+listener.Addr().String())
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
