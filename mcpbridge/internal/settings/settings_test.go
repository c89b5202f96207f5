package settings

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/ambassy/ambassy/shared/config"
)

const secret = "hush-0123456789"

func load(t *testing.T, environ ...string) (*Config, string, error) {
	var cfg Config
	shown, err := config.NewEnv(append(environ, "HOME="+t.TempDir())...).Load(&cfg)
	return &cfg, fmt.Sprint(shown), err
}

func TestTargets(t *testing.T) {
	const agents = `A2A_AGENTS={"a":"http://a.test","b":{"url":"https://b.test/x","token":"` + secret + `"}}`
	for want, environ := range map[string][]string{
		"default http://127.0.0.1:41241/ ":                                               nil,
		"default http://127.0.0.1:5000/ own":                                             {"PORT=5000", "A2A_TOKEN=own"},
		"a http://a.test/ |b https://b.test/x " + secret:                                 {agents, "A2A_TOKEN=own"}, // which goes to neither
		"a http://a.test/ |b https://b.test/x " + secret + "|default http://c.test/ own": {agents, "A2A_TOKEN=own", "A2A_URL=http://c.test"},
	} {
		cfg, shown, err := load(t, environ...)
		if err != nil || strings.Contains(shown, secret) {
			t.Fatalf("%v: %v\n%s", environ, err, shown)
		}
		var got []string
		for _, target := range cfg.Targets() {
			got = append(got, fmt.Sprint(target.Alias, " ", target.URL, " ", target.Token))
		}
		if slices.Sort(got); strings.Join(got, "|") != want {
			t.Errorf("%v gives %q", environ, got)
		}
	}
}

func TestHeadersReachTheirTargetAndAreNeverShown(t *testing.T) {
	cfg, shown, err := load(t, `A2A_AGENTS={"a":{"url":"http://a.test","headers":{"authorization ":" Basic `+secret+`"}}}`)
	if err != nil {
		t.Fatal(err)
	}
	// The token that acpbridge made must not take the header's place.
	if target := cfg.Targets()[0]; target.Headers["Authorization"] != "Basic "+secret || target.TokenFolder != "" {
		t.Errorf("the target is %+v", target)
	}
	if all := fmt.Sprintf("%s %+v", shown, cfg.Targets()); strings.Contains(all, secret) {
		t.Errorf("the header shows: %s", all)
	}
}

func TestFaultsNameTheirSettingAndNoSecret(t *testing.T) {
	for _, c := range [][]string{
		{"A2A_AGENTS", "A2A_AGENTS=null"},
		{"A2A_AGENTS", "A2A_AGENTS=[]"},
		{"A2A_AGENTS", "A2A_AGENTS={}"},
		{"A2A_AGENTS", `A2A_AGENTS={"a":null}`},
		{"A2A_AGENTS", `A2A_AGENTS={"a":7}`},
		{"A2A_AGENTS", `A2A_AGENTS={"":"http://a.test"}`},
		{"A2A_AGENTS", `A2A_AGENTS={"a":"ftp://a.test"}`},
		{"A2A_AGENTS", `A2A_AGENTS={"a":"` + secret + `"}`},
		{"A2A_AGENTS", `A2A_AGENTS={"a":"http://me:` + secret + `@a.test"}`},
		{"A2A_AGENTS", `A2A_AGENTS={"a":{"token":"` + secret + `"}}`},
		{"A2A_AGENTS", `A2A_AGENTS={"a":{"url":"http://a.test","tokn":"` + secret + `"}}`},
		{"A2A_AGENTS", `A2A_AGENTS={"a":{"url":"http://a.test","token":"` + secret + `\n"}}`},
		{"A2A_AGENTS", `A2A_AGENTS={"default":"http://a.test"}`, "A2A_URL=http://b.test"},
		{"object of strings", `A2A_AGENTS={"a":{"url":"http://a.test","headers":["K: ` + secret + `"]}}`},
		{"header name", `A2A_AGENTS={"a":{"url":"http://a.test","headers":{"K: ` + secret + `":"x"}}}`},
		{"header K is not one line", `A2A_AGENTS={"a":{"url":"http://a.test","headers":{"k":"` + secret + `\r\nB: c"}}}`},
		{"empty", `A2A_AGENTS={"a":{"url":"http://a.test","headers":{"` + secret + `":""}}}`},
		{"twice", `A2A_AGENTS={"a":{"url":"http://a.test","headers":{"k":"` + secret + `","K":"x"}}}`},
		{"sets itself", `A2A_AGENTS={"a":{"url":"http://a.test","headers":{"host":"b.test"}}}`},
		{"keep one", `A2A_AGENTS={"a":{"url":"http://a.test","token":"t","headers":{"authorization":"Basic ` + secret + `"}}}`},
		{"MCP_TOKEN", "MCP_HOST=0.0.0.0", "MCP_ALLOWED_HOSTS=a.test"},
		{"MCP_ALLOWED_HOSTS", "MCP_HOST=0.0.0.0", "MCP_TOKEN=" + secret},
		{"MCP_MAX_RESULT_BYTES", "MCP_MAX_RESULT_BYTES=10"},
		{"MCP_HEARTBEAT_MS", "MCP_HEARTBEAT_MS=0"},
		{"MCP_MAX_WAIT_MS", "MCP_MAX_WAIT_MS=0"},
	} {
		if _, _, err := load(t, c[1:]...); err == nil || !strings.Contains(err.Error(), c[0]) || strings.Contains(err.Error(), secret) {
			t.Errorf("%v: %v", c[1:], err)
		}
	}
}
