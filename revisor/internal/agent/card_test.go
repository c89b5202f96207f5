package agent

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/rs/zerolog"

	"github.com/ambassy/ambassy/shared/a2aserver"
)

// Execute reads any file's bytes as text, and relies on the card to keep other
// files out. A card that lists no input type would let everything in.
func TestTheCardAdmitsOnlyText(t *testing.T) {
	handler, err := a2aserver.NewHandler(t.Context(), a2aserver.Options{
		Settings: a2aserver.Settings{PublicURL: "http://localhost/"},
		Card:     Card("Revisor", "1.0.0"),
		Executor: &Agent{Calls: zerolog.Nop()},
	})
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = handler.Shutdown(t.Context()) }()
	call := func(method, path, body string) *httptest.ResponseRecorder {
		request := httptest.NewRequestWithContext(t.Context(), method, "http://localhost"+path, strings.NewReader(body))
		request.Header = http.Header{"A2a-Version": {"1.0"}, "Content-Type": {"application/json"}}
		recorder := httptest.NewRecorder()
		handler.ServeHTTP(recorder, request)
		return recorder
	}

	var card a2a.AgentCard
	if err := json.NewDecoder(call("GET", "/.well-known/agent-card.json", "").Body).Decode(&card); err != nil {
		t.Fatal(err)
	}
	for _, modes := range [][]string{card.DefaultInputModes, card.Skills[0].InputModes} {
		if strings.Join(modes, " ") != "text/plain" {
			t.Errorf("the card takes %q", modes)
		}
	}

	const read, refused = "TASK_STATE_COMPLETED", "CONTENT_TYPE_NOT_SUPPORTED"
	for part, want := range map[string]string{
		`{"text":"one"}`: read,
		`{"raw":"b25l","mediaType":"text/plain; charset=utf-8"}`: read,
		`{"raw":"b25l"}`: refused,
		`{"raw":"b25l","mediaType":"application/pdf"}`: refused,
		`{"raw":"b25l","mediaType":"image/png"}`:       refused,
		`{"data":{"text":"one"}}`:                      refused,
	} {
		got := call("POST", "/message:send", `{"message":{"messageId":"`+a2a.NewMessageID()+`","role":"ROLE_USER","parts":[`+part+`]}}`).Body.String()
		if !strings.Contains(got, want) {
			t.Errorf("%s got %s, want %s", part, got, want)
		}
	}
}
