package mcpfile

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func variable(name string) string {
	return map[string]string{"API_TOKEN": "opensesame\n", "PROJECT": "my-project"}[name]
}

func TestAFileAsPeopleSaveIt(t *testing.T) {
	servers, err := Parse([]byte("\uFEFF"+strings.ReplaceAll(`{
		// shared with an editor
		"mcpServers": {
			"local": {"command": "npx", "args": ["${PROJECT}", "${UNSET:-fallback}${UNSET:-}", "$HOME"], "env": {"DB_PASSWORD": "hunter2hunter2"}, "timeout": 5},
			"off": {"type": "sse", "disabled": true},
			"remote": {"url": " https://${HOST:-mcp.example}/s/a1b2c3d4e5f6a7b8c9/mcp?key=query-secret&v=2",
				"headers": {"authorization": "Bearer ${API_TOKEN}", "X-Project": "${PROJECT}"}},
			"typed": {"type": "Streamable-HTTP", "url": "http://me:pass-word@localhost:3000/mcp"},
		},
	}`, "\n", "\r\n")), variable)
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, s := range servers {
		got = append(got, fmt.Sprint(s.Name, " ", s.Command, s.Env, s.URL, s.Header, slices.Compact(slices.Sorted(slices.Values(s.Secrets)))))
	}
	want := []string{
		"local [npx my-project fallback $HOME] map[DB_PASSWORD:hunter2hunter2] <nil> map[] [hunter2hunter2]",
		"remote [] map[] https://mcp.example/s/a1b2c3d4e5f6a7b8c9/mcp?key=query-secret&v=2 " +
			"map[Authorization:[Bearer opensesame] X-Project:[my-project]] [a1b2c3d4e5f6a7b8c9 opensesame query-secret]",
		"typed [] map[] http://localhost:3000/mcp map[Authorization:[Basic bWU6cGFzcy13b3Jk]] [bWU6cGFzcy13b3Jk pass-word]",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestAFaultIsNamedAndNoValueQuoted(t *testing.T) {
	server := func(entry string) string { return `{"mcpServers":{"a":` + entry + `}}` }
	for text, want := range map[string]string{
		"{\n\"a\": SECRET}":                                         "line 2, column 6",
		`{"servers":{}}`:                                            `{"mcpServers"`,
		`{"mcpServers":{"a b":{"url":"x"}}}`:                        "needs a name",
		server(`"SECRET"`):                                          "must be an object",
		server(`{}`):                                                `either a "command" or a "url"`,
		server(`{"command":"x","url":"y"}`):                         `either a "command" or a "url"`,
		server(`{"command":"x","args":"y"}`):                        `wrong type in "args"`,
		server(`{"command":"x","cwd":"y"}`):                         `"cwd"`,
		server(`{"type":"sse","url":"y"}`):                          `use "http"`,
		server(`{"type":"stdio","url":"y"}`):                        `use "stdio" with a "command"`,
		server(`{"url":"host/SECRET"}`):                             "starts with https://",
		server(`{"url":"${BASE}/SECRET"}`):                          "needs ${BASE}",
		server(`{"url":"http://h","headers":{"A":"SECRET\nB: c"}}`): "line break",
	} {
		if _, err := Parse([]byte(text), variable); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%s gave %v, want %q", text, err, want)
		}
	}
}
