package dialect

import (
	"testing"

	acp "github.com/coder/acp-go-sdk"
)

func TestOnlyALastingErrorMeansThatASessionIsGone(t *testing.T) {
	for text, want := range map[string]bool{
		"no rollout found for thread id s-1":             true, // Codex
		"thread not found: s-1":                          true,
		"No previous sessions found for this project.":   true, // Gemini
		`Invalid session identifier "s-1".`:              true,
		"No conversation found with session ID: s-1":     true, // Claude
		`Session "s-1" not found`:                        true,
		"Session with ID s-1 does not exist":             true,
		"SESSION_NOT_FOUND":                              true,
		"Unknown session: s-1":                           true,
		"no such session":                                true,
		"database is locked":                             false,
		"could not resume session s-1: model not found":  false,
		"session store unavailable":                      false,
		"no session slots are free, try again":           false,
		"invalid session token":                          false,
		"connect ECONNREFUSED while loading session s-1": false,
	} {
		for _, failure := range []*acp.RequestError{acp.NewRequestError(-32000, text, nil), acp.NewInternalError(map[string]string{"details": text})} {
			if got := SessionIsGone(failure, "s-1"); got != want {
				t.Errorf("%v: got %v", failure, got)
			}
		}
	}
}

func TestOnlyALoginThatPlainlyNeedsNoPersonIsUnattended(t *testing.T) {
	for method, want := range map[string]bool{
		`{"id":"api-key","name":"Log in with an API key"}`:                            true,
		`{"id":"cached_token","description":"Uses the last login, with no browser"}`:  true,
		`{"id":"vendor","type":"env_var"}`:                                            true,
		`{"id":"vendor","_meta":{"api-key":{}}}`:                                      true,
		`{"id":"vendor","name":"Vendor"}`:                                             false,
		`{"id":"oauth-personal","name":"Log in with Google"}`:                         false,
		`{"id":"oauth-token","name":"Sign in"}`:                                       false,
		`{"id":"api-key","type":"terminal"}`:                                          false,
		`{"id":"api-key","_meta":{"terminal-auth":{}}}`:                               false,
		`{"id":"token","description":"Opens a browser to fetch a token"}`:             false,
		`{"id":"login","description":"Signs you in, and keeps the token in a store"}`: false,
		`{"id":"passkey"}`: false,
	} {
		if got := UnattendedLogins([]byte(`{"authMethods":[` + method + `]}`)); (len(got) == 1) != want {
			t.Errorf("%s: got %v", method, got)
		}
	}
}

func TestInvalidParamsMeanALostSessionUnlessTheyNameAnotherCause(t *testing.T) {
	for data, gone := range map[string]bool{
		``: true, `null`: true, `{"id":"s-1"}`: true, `"cannot load that session"`: true, `"the MCP server did not start"`: false,
	} {
		failure := &acp.RequestError{Code: -32602, Message: "Invalid params", Data: []byte(data)}
		if SessionIsGone(failure, "s-1") != gone {
			t.Errorf("%s: want %v", data, gone)
		}
	}
}
