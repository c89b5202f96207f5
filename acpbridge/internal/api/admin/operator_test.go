package admin

import (
	"errors"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func listen(t *testing.T, dir string) *Server {
	t.Helper()
	server, err := Listen(dir)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Close() })
	server.Handle("POST /shout", JSON(func(_ *http.Request, text string) (string, error) {
		if text == "" {
			return "", errors.New("nothing to shout")
		}
		return strings.ToUpper(text), nil
	}))
	return server
}

func shout(t *testing.T, dir, text string) (string, error) {
	var out string
	err := NewClient(dir).Call(t.Context(), http.MethodPost, "/shout", text, &out)
	return out, err
}

// A socket's address holds about a hundred bytes, and STATE_DIR may be longer.
func TestCallsWorkAtAnyDepth(t *testing.T) {
	for name, sub := range map[string]string{"short": ".", "long": strings.Repeat("a deep folder/", 30)} {
		t.Run(name, func(t *testing.T) {
			dir, temp := filepath.Join(t.TempDir(), sub), t.TempDir()
			t.Setenv("TMPDIR", temp)
			server := listen(t, dir)
			if got, err := shout(t, dir, "hello"); got != "HELLO" || err != nil {
				t.Errorf("got %q, %v", got, err)
			}
			if left, _ := os.ReadDir(temp); len(left) > 0 {
				t.Errorf("left in the temporary folder: %v", left)
			}
			if err := server.Close(); err != nil {
				t.Error(err)
			}
			if _, err := os.Lstat(socketPath(dir)); err == nil {
				t.Error("the socket outlived the server")
			}
		})
	}
}

func TestOnlyTheOwnerCanReachTheSocket(t *testing.T) {
	dir := t.TempDir()
	if err := os.Mkdir(filepath.Dir(socketPath(dir)), 0o755); err != nil {
		t.Fatal(err)
	}
	listen(t, dir)
	for _, path := range []string{socketPath(dir), filepath.Dir(socketPath(dir))} {
		if info, err := os.Stat(path); err != nil || info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s: %v, %v", path, info, err)
		}
	}
}

func TestSocketLeftByACrash(t *testing.T) {
	dir := t.TempDir()
	if _, err := shout(t, dir, "x"); !errors.Is(err, ErrNotRunning) || !strings.Contains(err.Error(), "STATE_DIR") {
		t.Errorf("with no socket: %v", err)
	}
	crashed, err := bind(socketPath(dir))
	if err != nil {
		t.Fatal(err)
	}
	_ = crashed.(*net.UnixListener).Close()
	if _, err := shout(t, dir, "x"); !errors.Is(err, ErrNotRunning) {
		t.Errorf("with a dead socket: %v", err)
	}
	listen(t, dir)
	if _, err := shout(t, dir, "x"); err != nil {
		t.Errorf("after a restart: %v", err)
	}
}

func TestErrorsReachTheClient(t *testing.T) {
	dir := t.TempDir()
	listen(t, dir)
	if _, err := shout(t, dir, ""); err == nil || err.Error() != "nothing to shout" {
		t.Errorf("the handler's error: %v", err)
	}
	client := NewClient(dir)
	if err := client.Call(t.Context(), http.MethodPost, "/shout", 7, nil); err == nil || !strings.Contains(err.Error(), "not the JSON expected") {
		t.Errorf("a wrong body: %v", err)
	}
	if err := client.Call(t.Context(), http.MethodGet, "/other", nil, nil); err == nil || !strings.Contains(err.Error(), "restart") {
		t.Errorf("an unknown route: %v", err)
	}
}

func TestCloseEndsAWaitingHandler(t *testing.T) {
	dir := t.TempDir()
	server, entered, called := listen(t, dir), make(chan struct{}), make(chan error)
	server.Handle("GET /wait", JSON(func(r *http.Request, _ struct{}) (bool, error) {
		close(entered)
		<-r.Context().Done()
		return true, nil
	}))
	go func() { called <- NewClient(dir).Call(t.Context(), http.MethodGet, "/wait", nil, nil) }()
	<-entered
	if err := errors.Join(server.Close(), <-called); err != nil {
		t.Error(err)
	}
}
