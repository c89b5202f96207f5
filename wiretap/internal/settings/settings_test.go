package settings

import (
	"strings"
	"testing"

	"github.com/ambassy/ambassy/shared/config"
)

func load(t *testing.T, environ string) (*Config, error) {
	t.Helper()
	var c Config
	_, err := config.NewEnv(append(strings.Fields(environ), "HOME="+t.TempDir())...).Load(&c)
	return &c, err
}

func TestTarget(t *testing.T) {
	for environ, want := range map[string]config.URL{
		"":                       "http://127.0.0.1:41241/",
		"TARGET_HOST=::1 PORT=9": "http://[::1]:9/",
		"PORT=0 TARGET_URL=https://a.example/a2a": "https://a.example/a2a",
	} {
		if c, err := load(t, environ); err != nil || c.TargetURL != want {
			t.Errorf("%s: %s, %v", environ, c.TargetURL, err)
		}
	}
}

func TestFaults(t *testing.T) {
	for environ, want := range map[string]string{
		"TAP_HOST=0.0.0.0":                  "set A2A_TOKEN",
		"PORT=0":                            "port 0",
		"PORT=41242":                        "own address",
		"TARGET_URL=http://localhost:41242": "own address",
		"TAP_HOST=:: A2A_TOKEN=secret PORT=41242": "own address",
		"TARGET_URL=http://a.example/?key=x":      "no query",
		"TAP_CAPTURE_BYTES=1GB":                   "at most 16MiB",
	} {
		if _, err := load(t, environ); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", environ, err)
		}
	}
}
