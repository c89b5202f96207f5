package main

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func script(t *testing.T, text string) []string {
	file := filepath.Join(t.TempDir(), "script.json")
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return []string{"-script", file}
}

func TestServesAScriptAndPrintsTheRequests(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	args := script(t, `[{"steps":[{"status":503}]}]`)
	narration, stderr := io.Pipe()
	printed, stdout := io.Pipe()
	code := make(chan int, 1)
	go func() { code <- run(ctx, args, stdout, stderr) }()
	request := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(printed).ReadString('\n')
		request <- line
	}()

	line, _ := bufio.NewReader(narration).ReadString('\n')
	url := strings.TrimSpace(strings.TrimPrefix(line, "fake-model listening on "))
	response, err := http.Post(url+"/v1/responses", "application/json", strings.NewReader(`{"input":"hi","tools":[{"name":"x"}]}`))
	if err != nil {
		t.Fatal(err)
	}
	_ = response.Body.Close()
	if line := <-request; response.StatusCode != http.StatusServiceUnavailable || !strings.Contains(line, `"text":"hi"`) {
		t.Errorf("got %s, and printed %s", response.Status, line)
	}
	if stop(); <-code != 0 {
		t.Error("a signal should be a clean stop")
	}
}

func TestABadScriptIsBadUsage(t *testing.T) {
	var stderr bytes.Buffer
	if code := run(t.Context(), script(t, `[{"stpes":[]}]`), io.Discard, &stderr); code != 2 || !strings.Contains(stderr.String(), "stpes") {
		t.Errorf("exit %d: %s", code, &stderr)
	}
}
