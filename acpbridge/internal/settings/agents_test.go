package settings

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ambassy/ambassy/shared/config"
)

func TestWhatEachAgentGetsOfTheSettings(t *testing.T) {
	for environ, want := range map[string]string{
		"ACP_AGENT=codex":                          "codex m cmd KEY 3",
		"ACP_AGENTS=codex,claude,gemini,opencode":  "claude m cmd KEY 3|codex   KEY 3|gemini   KEY 2|opencode   KEY 0",
		"ACP_AGENTS=claude ACP_AGENT=gemini":       "gemini m cmd KEY 3|claude   KEY 3",
		"ACP_AGENTS=codex,custom ACP_MODE=careful": "codex m   3|custom  cmd KEY 3",
	} {
		var cfg Config
		env := config.NewEnv(strings.Fields("HOME=/home/me ACP_MODEL=m ACP_COMMAND=cmd ACP_PASS_ENV=KEY ACP_WARM=3 " + environ)...)
		if _, err := env.Load(&cfg); err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, own := range cfg.Each() {
			got = append(got, fmt.Sprintf("%s %s %s %s %d", own.Agent, own.Model, own.Command, own.PassEnv, own.Warm))
		}
		if strings.Join(got, "|") != want {
			t.Errorf("%s gives %q, want %s", environ, got, want)
		}
	}
}
