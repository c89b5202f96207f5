package console

import (
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ambassy/ambassy/acpbridge/internal/api/admin"
	"github.com/ambassy/ambassy/acpbridge/internal/domain"
)

func askStatus(t *testing.T, pages http.Handler, url, version string) (s status) {
	request, response := httptest.NewRequest(http.MethodGet, url, nil), httptest.NewRecorder()
	request.Header.Set("Ambassy-Version", version)
	pages.ServeHTTP(response, request)
	if err := json.Unmarshal(response.Body.Bytes(), &s); err != nil {
		t.Errorf("%v in %q", err, response.Body)
	}
	return s
}

func TestOnlyAFewTabsAreHeldAndAChangeAnswersThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api := &admin.API{}
		pages := New(api)
		first := askStatus(t, pages, "/live", "")
		const tabs = 10
		answers := make(chan status, tabs)
		for range tabs {
			go func() { answers <- askStatus(t, pages, "/live", first.Version) }()
		}
		synctest.Wait()
		if held := tabs - len(answers); held != maxHeld {
			t.Fatalf("%d requests are held", held)
		}
		for len(answers) > 0 {
			<-answers
		}

		api.Feed.Changed(domain.Ref{})
		for range maxHeld {
			if next := <-answers; next.Version == first.Version || next.Now != first.Now {
				t.Errorf("after a change the answer is %+v; it was %+v", next, first)
			}
		}

		now := askStatus(t, pages, "/live", "")
		if late := askStatus(t, pages, "/live", now.Version); late.Now-now.Now != holdFor.Milliseconds() {
			t.Errorf("with no change the answer took %d ms", late.Now-now.Now)
		}
	})
}

func TestAPagesVersionChangesWithItsConversationAndWithARestart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api := &admin.API{}
		pages, ref := New(api), domain.Ref{Agent: "claude", Key: domain.Key{Owner: "a&b", ContextID: "#1 /?"}}
		first := askStatus(t, pages, liveIn(ref).URL, "")
		if askStatus(t, pages, liveIn(ref).URL, "").PageVersion != first.PageVersion {
			t.Error("the version changed by itself")
		}
		time.Sleep(time.Second)
		if askStatus(t, New(api), liveIn(ref).URL, "").PageVersion == first.PageVersion {
			t.Error("a restart keeps the version")
		}
		api.Feed.Changed(ref)
		if askStatus(t, pages, liveIn(ref).URL, "").PageVersion == first.PageVersion {
			t.Error("a change keeps the version")
		}
	})
}

func TestAnErrorIsShownAsASentence(t *testing.T) {
	for text, want := range map[string]string{
		"the task has ended":  "The task has ended.",
		"maxCostUsd: too low": "maxCostUsd: too low.",
		"Is it there?\n":      "Is it there?",
	} {
		if got := sentence(errors.New(text)); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
