package sqlite

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"net/http/httptest"
	"runtime"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/ambassy/ambassy/shared/a2aserver"
	"github.com/ambassy/ambassy/shared/parts"
	"github.com/ambassy/ambassy/shared/taskstore"
)

// A mirror ends each task with the caller's message as its status, and keeps the last one.
type mirror struct {
	a2asrv.AgentExecutor
	got chan *a2a.Message
}

func (m mirror) Execute(_ context.Context, call *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		m.got <- call.Message
		yield(a2a.NewStatusUpdateEvent(call, a2a.TaskStateCompleted, call.Message), nil)
	}
}

func FuzzWhatIsAcceptedIsReadBackTheSame(f *testing.F) {
	for _, part := range []string{
		`{"data":null}`, `null`, `{"text":"a","data":null}`, `{"text":""}`, `{"raw":""}`, `{"url":""}`, `{"raw":"-_8","filename":"\u0000"}`,
		`{"data":false}`, `{"data":""}`, `{"data":[]}`, `{"data":{}}`, `{"data":[null,-0,1e-400,1e18,9007199254740993,1e300]}`, `{"data":1e400}`,
		`{"text":"\ud800\u0000` + "\xff" + `<\u2028"}`, `{"data":{"":{"a":1,"a":2}},"metadata":{"byteOffset":18446744073709551615}}`,
		`{"kind":"data","data":{},"metadata":{"data_part_compat":true}}`, `{"kind":"file","file":{"bytes":""}}`,
		`{"data":` + strings.Repeat("[", 64) + strings.Repeat("]", 64) + `}`,
	} {
		f.Add(part, true)
		f.Add(part, false)
	}
	database, err := Open(f.Context(), f.TempDir(), "custom")
	if err != nil {
		f.Fatal(err)
	}
	f.Cleanup(func() { _ = database.Close() })
	executor := mirror{got: make(chan *a2a.Message, 1)}
	var handlers []*a2aserver.Handler
	for _, store := range []taskstore.Store{database, taskstore.NewMemory(taskstore.Limits{})} {
		handler, err := a2aserver.NewHandler(f.Context(), a2aserver.Options{
			Settings: a2aserver.Settings{PublicURL: "http://localhost/"}, Card: &a2a.AgentCard{}, Executor: executor, Store: store,
		})
		if err != nil {
			f.Fatal(err)
		}
		f.Cleanup(func() { _ = handler.Shutdown(context.Background()) })
		handlers = append(handlers, handler)
	}

	f.Fuzz(func(t *testing.T, part string, legacy bool) {
		version, method, role := "1.0", "SendMessage", "ROLE_USER"
		if legacy {
			version, method, role = "0.3", "message/send", "user"
		}
		for _, handler := range handlers {
			call := func(verb, path, version, body string) []byte {
				req, recorder := httptest.NewRequestWithContext(t.Context(), verb, "http://localhost"+path, strings.NewReader(body)), httptest.NewRecorder()
				req.Header.Set("Content-Type", "application/json")
				req.Header.Set("A2A-Version", version)
				handler.ServeHTTP(recorder, req)
				return recorder.Body.Bytes()
			}
			answer := call("POST", "/", version, fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":%q,"params":{"message":{"messageId":%q,"role":%q,"parts":[%s]}}}`,
				method, a2a.NewMessageID(), role, part))
			if len(executor.got) == 0 {
				if !strings.Contains(string(answer), `"error"`) {
					t.Fatalf("no work was done, and the answer is %s", answer)
				}
				continue
			}
			accepted := <-executor.got
			stored := call("GET", "/tasks/"+string(accepted.TaskID), "1.0", "")
			var task a2a.Task
			if err := errors.Join(json.Unmarshal(stored, new(a2a.Task)), parts.Unmarshal(stored, &task)); err != nil || len(task.History) != 1 {
				t.Fatalf("%s is read back as %s (%v)", part, stored, err)
			}
			want, _ := json.Marshal(accepted)
			for _, message := range []*a2a.Message{task.History[0], task.Status.Message} {
				got, _ := json.Marshal(message)
				equal(t, "the message", string(got), string(want))
			}
		}
	})
}

func TestALargeTaskIsLoadedOnlyOnceThereIsRoom(t *testing.T) {
	s := open(t, t.TempDir())
	create(t, s, "large", "c", a2a.TaskStateWorking)
	apply(t, s, "large", chunk(strings.Repeat("x", maxPageBytes)), become(a2a.TaskStateCompleted))
	create(t, s, "small", "c", a2a.TaskStateWorking)
	noRoom := errors.New("no room")
	ctx := taskstore.WithReserve(t.Context(), func(bytes int) error {
		if bytes > 1<<20 {
			return noRoom
		}
		return nil
	})

	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := s.Get(ctx, owner, "large", taskstore.View{})
	if runtime.ReadMemStats(&after); !errors.Is(err, noRoom) || after.TotalAlloc-before.TotalAlloc > 1<<20 {
		t.Errorf("%v, after %d bytes were allocated", err, after.TotalAlloc-before.TotalAlloc)
	}
	first, err := s.List(ctx, owner, taskstore.Query{Limit: 10})
	must(t, err)
	second, err := s.List(t.Context(), owner, taskstore.Query{Limit: 10, After: first.Next})
	must(t, err)
	equal(t, "the pages", []int{len(first.Tasks), len(second.Tasks), len(parts.TextOf(second.Tasks[0].Artifacts[0].Parts))}, []int{1, 1, maxPageBytes})
}
