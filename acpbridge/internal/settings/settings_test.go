package settings

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ambassy/ambassy/shared/config"
)

func load(env ...string) (*Config, error) {
	var cfg Config
	_, err := config.NewEnv(append(env, "HOME=/home/operator")...).Load(&cfg)
	return &cfg, err
}

// Package keeper is tested with whatever grace it is given. This holds the grace itself.
func TestTheKillGraceIsFiveSecondsUnlessSet(t *testing.T) {
	for setting, want := range map[string]time.Duration{"": 5 * time.Second, "1000": time.Second} {
		if cfg, err := load("ACP_FORCE_KILL_AFTER_MS=" + setting); err != nil || cfg.ForceKillAfter.Duration() != want {
			t.Errorf("%q gave %v, %v", setting, cfg.ForceKillAfter.Duration(), err)
		}
	}
}

func TestCommandIsSplitWithoutAShell(t *testing.T) {
	cfg, err := load(`ACP_COMMAND="/opt/my agent" --name 'a $b' *.go`)
	if want := []string{"/opt/my agent", "--name", "a $b", "*.go"}; err != nil || !slices.Equal(cfg.Command, want) {
		t.Errorf("got %q, %v", cfg.Command, err)
	}
}

func TestFaultsNameTheirSetting(t *testing.T) {
	dir := t.TempDir()
	for env, want := range map[string]string{
		"ACP_COMMAND=agent|tee":                "ACP_COMMAND must",
		"ACP_COMMAND=$(agent)":                 "ACP_COMMAND must",
		"ACP_COMMAND='agent":                   "ACP_COMMAND must",
		"ACP_AGENT=custom\nACP_MODE=none":      "ACP_COMMAND is needed",
		"ACP_AGENT=custom\nACP_COMMAND=agent":  "ACP_MODE is needed",
		"ACP_MODE=bypassPermissions":           "ACP_MODE is for",
		"ACP_REPO=" + dir + "/missing":         "ACP_REPO must name a folder",
		"ACP_CWD=" + dir + "\nACP_REPO=" + dir: "ACP_REPO cannot go with ACP_CWD",
		"ACP_WARM=9":                           "ACP_WARM must not be more",
	} {
		if _, err := load(strings.Split(env, "\n")...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", env, err, want)
		}
	}
}

func TestAProxyBeyondLoopbackExposesTheBridge(t *testing.T) {
	for env, want := range map[string]bool{
		"HOST=::1": false, "PUBLIC_URL=http://localhost:8080/": false, "HOST=0.0.0.0": true, "PUBLIC_URL=https://agent.example.com/": true,
	} {
		if cfg, err := load(env, "A2A_TOKEN=a-token-that-is-long-enough"); err != nil || cfg.Exposed() != want {
			t.Errorf("%s: exposed %v, %v", env, cfg.Exposed(), err)
		}
	}
}

func TestDollarsAreReadAsPeopleWriteThem(t *testing.T) {
	for text, want := range map[string]Dollars{"2.50": 2.5, "$5": 5, "0.5 USD": 0.5, ".25": 0.25, "010": 10, "2,50": 0, "1,000": 0, "0": 0, "-1": 0, "NaN": 0, "1e3": 0, "5 EUR": 0} {
		if cfg, err := load("ACP_MAX_COST_USD=" + text); cfg.MaxCost != want || (err == nil) != (want > 0) {
			t.Errorf("%q gave %v, %v", text, cfg.MaxCost, err)
		}
	}
}
