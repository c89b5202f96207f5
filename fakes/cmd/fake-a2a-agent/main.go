// Command fake-a2a-agent serves a scripted A2A agent until it is signalled.
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/ambassy/ambassy/fakes/a2aagent"
)

const usage = `Usage: fake-a2a-agent [-script FILE]

Serves a scripted A2A agent. Without a script it echoes.
GET /_fake/requests lists what it received; PUT /_fake/gates/NAME opens a gate.

`

func main() { os.Exit(run()) }

func run() int {
	path := flag.String("script", "", "JSON `file` that holds the script")
	flag.Usage = func() {
		fmt.Fprint(os.Stderr, usage)
		flag.PrintDefaults()
	}
	flag.Parse()
	if flag.NArg() > 0 {
		flag.Usage()
		return 2
	}
	script, err := load(*path)
	if err != nil {
		fmt.Fprintln(os.Stderr, "fake-a2a-agent:", err)
		return 2
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	agent, err := a2aagent.Start(script)
	if err != nil {
		fmt.Fprintln(os.Stderr, "fake-a2a-agent:", err)
		return 1
	}
	defer agent.Close()
	fmt.Fprintln(os.Stderr, "fake-a2a-agent listening on", agent.URL)
	if agent.GRPCAddr != "" {
		fmt.Fprintln(os.Stderr, "fake-a2a-agent gRPC listening on", agent.GRPCAddr)
	}
	<-ctx.Done()
	return 0
}

func load(path string) (script a2aagent.Script, err error) {
	if path == "" {
		return script, nil
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return script, err
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&script); err != nil {
		return script, fmt.Errorf("script %s: %w", path, err)
	}
	return script, nil
}
