package launch_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
)

// steady replaces what differs from one sandbox to the next.
func steady(env []string) []string {
	text := regexp.MustCompile(`ambassy-placeholder-\w+`).ReplaceAllString(strings.Join(env, "\n"), "placeholder")
	return strings.Split(regexp.MustCompile(`//127\.0\.0\.1:\d+`).ReplaceAllString(text, "//gateway"), "\n")
}

func TestTheOperatorsProxyStaysOutside(t *testing.T) {
	w := confinedWorld(t, "claude")
	w.Environ = append(w.Environ, "ANTHROPIC_API_KEY=dummy", "https_proxy=http://u:SECRET@proxy", "ALL_PROXY=socks5://SECRET", "NO_PROXY=SECRET")
	box := w.scratch()
	for _, env := range [][]string{steady(box.AdapterCommand().Env), steady(box.TerminalCommand(nil, "", nil).Env)} {
		for _, want := range []string{"https_proxy=http://gateway", "HTTP_PROXY=http://gateway", "NO_PROXY=localhost,127.0.0.1,::1", "NODE_USE_ENV_PROXY=1"} {
			if !slices.Contains(env, want) {
				t.Errorf("no %s in %v", want, env)
			}
		}
		if text := strings.Join(env, " "); strings.Contains(text, "SECRET") || !strings.Contains(text, "-Dhttps.proxyHost=127.0.0.1") {
			t.Errorf("the agent gets %s", text)
		}
	}
}

func TestALoginThatComesLaterIsNotLentToSeveralCallers(t *testing.T) {
	w := newWorld(t, "claude")
	w.Shared = "has several callers"
	launcher := w.launcher()
	w.put("home/.claude/.credentials.json", `{"claudeAiOauth":{}}`)
	_, err := launcher.Prepare(t.Context(), w.spec(domain.Scratch), w.at("state/work"), w.at("state/private"), nil)
	w.wantError(err, "a subscription", "has several callers", "use an API key")
}

func TestTheTokensOfACloudLoginAreKnown(t *testing.T) {
	w := newWorld(t, "claude")
	w.Environ = append(w.Environ, "CLAUDE_CODE_USE_BEDROCK=1", "AWS_SESSION_TOKEN=from-a-variable")
	w.put("home/.aws/credentials", "[default]\naws_secret_access_key = from/the+ini=file\nregion = not-a-secret-at-all\n")
	launcher := w.launcher()
	_, err := launcher.Credential("")
	w.must(err)
	w.put("home/.aws/sso/cache/a.json", `{"accessToken": "from-a-later-file!", "private_key": "-----BEGIN KEY-----\nthe-line-of-a-private-key\n"}`)
	want := []string{"the-line-of-a-private-key", "from-a-later-file!", "from/the+ini=file", "from-a-variable"}
	if got := launcher.LentTokens(); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
