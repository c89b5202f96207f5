package notify

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ambassy/ambassy/acpbridge/internal/telemetry"
)

const console = "https://console.example/"

// webhook stands in for the network. Status 0 is a broken connection, and -1 no answer.
type webhook struct {
	t    *testing.T
	emit telemetry.Subscriber

	mu             sync.Mutex
	status         int
	texts, reports []string
}

func (w *webhook) RoundTrip(request *http.Request) (*http.Response, error) {
	var body struct{ Text string }
	if err := json.NewDecoder(request.Body).Decode(&body); err != nil {
		w.t.Error(err)
	}
	w.mu.Lock()
	status := w.status
	if status == http.StatusOK {
		w.texts = append(w.texts, body.Text)
	}
	w.mu.Unlock()
	switch status {
	case -1:
		<-request.Context().Done()
		return nil, request.Context().Err()
	case 0:
		return nil, errors.New("connection reset")
	}
	return &http.Response{StatusCode: status, Body: http.NoBody, Header: http.Header{"Location": {"/elsewhere"}}}, nil
}

func (w *webhook) answer(status int) {
	synctest.Wait()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.status = status
}

// expect checks what has been delivered since the last call.
func (w *webhook) expect(texts ...string) {
	w.t.Helper()
	synctest.Wait()
	w.mu.Lock()
	defer w.mu.Unlock()
	if !slices.Equal(w.texts, texts) {
		w.t.Errorf("got %q, want %q", w.texts, texts)
	}
	w.texts = nil
}

func (w *webhook) ask(id, kind string) {
	w.emit(telemetry.IDs{Caller: "<!channel>", ContextID: "secret", TaskID: "t"},
		telemetry.ApprovalAsked{Permission: telemetry.Permission{ApprovalID: id, Kind: kind, Title: "secret", Command: "secret"}})
}

func simulate(t *testing.T, console string, test func(*testing.T, *webhook)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		w := &webhook{t: t, status: http.StatusOK}
		n := New(Config{URL: "https://hooks.example/secret", Console: console, Transport: w, Report: func(err error) { w.reports = append(w.reports, err.Error()) }})
		w.emit = n.Subscriber("claude")
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		go n.Run(ctx)
		test(t, w)
	})
}

func TestANoticeHasOnlyOurWordsAndALink(t *testing.T) {
	simulate(t, console, func(_ *testing.T, w *webhook) {
		w.ask("a1", "execute")
		w.expect("claude waits for your approval to run a command. " + console + "approval?id=a1")
		w.ask("a2", "<!channel> {{.secret}}")
		w.expect("claude waits for your approval. " + console + "approval?id=a2")
		w.emit(telemetry.IDs{TaskID: "t"}, telemetry.TaskParked{})
		w.expect("claude has a question. " + console + "task?id=t")
		time.Sleep(time.Hour)
		w.expect()
	})
	simulate(t, "", func(_ *testing.T, w *webhook) {
		w.ask("a1", "edit")
		w.expect("claude waits for your approval to change a file.")
	})
}

func TestAFloodSharesANoticeAndWhatIsSettledIsLeftOut(t *testing.T) {
	simulate(t, "", func(_ *testing.T, w *webhook) {
		for i := range burst {
			w.ask(fmt.Sprint("first", i), "")
			w.expect("claude waits for your approval.")
		}
		for i := range 100 {
			w.ask(fmt.Sprint(i), "")
		}
		w.emit(telemetry.IDs{}, telemetry.Permission{ApprovalID: "7"})
		for _, settled := range []telemetry.Event{telemetry.MessageArrived{Reply: true}, telemetry.TaskEnded{}} {
			ids := telemetry.IDs{TaskID: fmt.Sprintf("%T", settled)}
			w.emit(ids, telemetry.TaskParked{})
			w.emit(ids, settled)
		}
		w.expect()
		time.Sleep(every)
		w.expect("99 approvals or questions wait for you.")
	})
}

func TestANoticeOutlastsAnOutageButNotARefusal(t *testing.T) {
	for status, delivered := range map[int][]string{
		-1: {"claude waits for your approval."}, 0: {"claude waits for your approval."},
		429: {"claude waits for your approval."}, 502: {"claude waits for your approval."},
		301: nil, 404: nil,
	} {
		simulate(t, "", func(t *testing.T, w *webhook) {
			w.answer(status)
			w.ask("a1", "")
			time.Sleep(time.Hour)
			w.answer(http.StatusOK)
			time.Sleep(maxRetryWait + postTimeout)
			w.expect(delivered...)
			if len(w.reports) != 1 || strings.Contains(w.reports[0], "secret") {
				t.Errorf("status %d was reported as %q", status, w.reports)
			}
		})
	}
}
