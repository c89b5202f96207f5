package a2aagent_test

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	fake "github.com/ambassy/ambassy/fakes/a2aagent"
)

// Each script goes through its JSON form first, as the command's would.
func TestStreamsAreAsScripted(t *testing.T) {
	snapshot := &a2a.Task{
		Status:    a2a.TaskStatus{State: a2a.TaskStateWorking},
		Artifacts: []*a2a.Artifact{{ID: "s", Parts: a2a.ContentParts{a2a.NewTextPart("kept")}}},
	}
	for want, steps := range map[string][]fake.Step{
		"":                                   {},
		"message hi":                         {fake.Message("hi")},
		"task SUBMITTED":                     {fake.Task(), fake.End(), fake.Completed()},
		"COMPLETED, a+=late":                 {fake.Completed(), fake.Append("a", "late")},
		"a=old, a=new, task SUBMITTED a=new": {fake.Artifact("a", "old"), fake.Artifact("a", "new"), fake.Task()},
		"task WORKING s=kept, s+=!, task WORKING s=kept!": {fake.Event(snapshot), fake.Append("s", "!"), fake.Task()},
		"f=n0\n, f+=n1\n":       {fake.Flood("f", 2, "n")},
		"WORKING, COMPLETED":    {fake.Working("x"), fake.Junk(": a comment\n\n"), fake.Sleep(1), fake.Completed()},
		"WORKING, error":        {fake.Working("x"), fake.Junk("data: {nonsense\n\n"), fake.Completed()},
		"task SUBMITTED, error": {fake.Task(), fake.Error(a2a.ErrInternalError, "oops")},
	} {
		data, err := json.Marshal(fake.Script{OnSend: fake.Always(steps...)})
		var script fake.Script
		if err = errors.Join(err, json.Unmarshal(data, &script)); err != nil {
			t.Fatal(err)
		}
		wantStream(t, connect(t, fake.New(t, script)).SendStreamingMessage(bounded(t), message("go")), want)
	}
}

func TestAgentThatDoesNotStreamIsPolled(t *testing.T) {
	agent := fake.New(t, fake.Script{
		NoStreaming: true,
		OnSend:      fake.Always(fake.Task(), fake.Working("")),
		OnGet:       [][]fake.Step{{fake.Error(a2a.ErrTaskNotFound, "not yet")}, nil, {fake.Artifact("a", "x"), fake.Completed()}},
	})
	client, request := connect(t, agent), message("go")
	request.Config = &a2a.SendMessageConfig{ReturnImmediately: true}
	if first, err := client.SendMessage(bounded(t), request); err != nil || describe(first) != "task SUBMITTED" {
		t.Fatalf("got %v, %v", first, err)
	}
	if _, err := client.GetTask(bounded(t), &a2a.GetTaskRequest{ID: "task-1"}); !errors.Is(err, a2a.ErrTaskNotFound) {
		t.Fatalf("first read: %v", err)
	}
	for i, done := range []bool{false, true, true} {
		task, err := client.GetTask(bounded(t), &a2a.GetTaskRequest{ID: "task-1"})
		if err != nil || task.Status.State.Terminal() != done {
			t.Fatalf("read %d: %+v, %v", i+2, task, err)
		}
	}
	if _, body, _ := post(t, agent, "SendStreamingMessage"); !strings.Contains(body, "does not stream") {
		t.Errorf("a streaming call got %s", body)
	}
}

func post(t *testing.T, agent *fake.Agent, method string) (*http.Response, string, error) {
	return fetch(bounded(t), t, http.MethodPost, agent.URL,
		`{"jsonrpc":"2.0","id":1,"method":"`+method+`","params":{"message":{"messageId":"m","role":"ROLE_USER","parts":[{"text":"go"}]}}}`)
}

func fetch(ctx context.Context, t *testing.T, method, url, body string) (*http.Response, string, error) {
	request, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	if err != nil {
		t.Error(err)
	}
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return nil, "", err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	return response, string(data), err
}

func TestBreaksHTTP(t *testing.T) {
	for _, method := range []string{"SendMessage", "SendStreamingMessage"} {
		try := func(steps ...fake.Step) (*http.Response, string, error) {
			return post(t, fake.New(t, fake.Script{OnSend: fake.Always(steps...)}), method)
		}
		if response, body, err := try(fake.HTTPError(503, "busy")); err != nil || response.StatusCode != http.StatusServiceUnavailable || body != "busy" {
			t.Errorf("%s, HTTPError: %v %q %v", method, response, body, err)
		}
		if response, _, err := try(fake.Redirect("/moved")); err != nil || response.StatusCode != http.StatusTemporaryRedirect || response.Header.Get("Location") != "/moved" {
			t.Errorf("%s, Redirect: %v %v", method, response, err)
		}
		if _, body, err := try(fake.Junk("<html>")); err != nil || body != "<html>" {
			t.Errorf("%s, Junk: %q %v", method, body, err)
		}
		if _, _, err := try(fake.Task(), fake.Cut()); !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("%s, Cut: %v", method, err)
		}
		if _, _, err := try(fake.Task(), fake.Reset()); !errors.Is(err, syscall.ECONNRESET) {
			t.Errorf("%s, Reset: %v", method, err)
		}
	}
}

func TestStalledCardHoldsItsCallerUntilItLeaves(t *testing.T) {
	agent := fake.New(t, fake.Script{
		OnCard:   [][]fake.Step{{fake.Stall()}, nil},
		EditCard: func(card *a2a.AgentCard) { card.Description = "edited" },
	})
	ctx, hangUp := context.WithCancel(bounded(t))
	ended := make(chan error)
	go func() {
		_, _, err := fetch(ctx, t, http.MethodGet, agent.CardURL, "")
		ended <- err
	}()
	_, arrived := agent.Await(ctx, fake.Card, 1)
	_, card, second := fetch(ctx, t, http.MethodGet, agent.CardURL, "")
	hangUp()
	if err := <-ended; !errors.Is(err, context.Canceled) {
		t.Errorf("the stalled request gave %v", err)
	}
	if err := errors.Join(arrived, second, agent.Idle(bounded(t))); err != nil || !strings.Contains(card, "edited") {
		t.Errorf("card %s: %v", card, err)
	}
}

func TestListsNewestFirstInPages(t *testing.T) {
	client := connect(t, fake.New(t, fake.Script{Tasks: []*a2a.Task{{ID: "a", ContextID: "x"}, {ID: "b", ContextID: "y"}, {ID: "c", ContextID: "x"}}}))
	request := &a2a.ListTasksRequest{ContextID: "x", PageSize: 1}
	for _, want := range []a2a.TaskID{"c", "a"} {
		page, err := client.ListTasks(bounded(t), request)
		if err != nil || len(page.Tasks) != 1 || page.Tasks[0].ID != want || (page.NextPageToken == "") != (want == "a") {
			t.Fatalf("want %s, got %+v, %v", want, page, err)
		}
		request.PageToken = page.NextPageToken
	}
}

func TestRespondChoosesByRequestAndControlsWorkOverHTTP(t *testing.T) {
	agent := fake.New(t, fake.Script{Respond: func(r fake.Request) []fake.Step {
		if r.Method != fake.Send {
			return nil
		}
		return []fake.Step{fake.Wait("g"), fake.Message("you said " + r.Text())}
	}})
	_, _, opened := fetch(bounded(t), t, http.MethodPut, agent.URL+"_fake/gates/g", "")
	wantStream(t, connect(t, agent).SendStreamingMessage(bounded(t), message("this")), "message you said this")
	_, body, read := fetch(bounded(t), t, http.MethodGet, agent.URL+"_fake/requests", "")
	var requests []fake.Request
	if err := errors.Join(opened, read, json.Unmarshal([]byte(body), &requests)); err != nil || len(requests) != 2 || requests[1].Text() != "this" {
		t.Fatalf("the record is %s: %v", body, err)
	}
}

func TestCallsThatAreNotPlayedAreRefused(t *testing.T) {
	agent := fake.New(t, fake.Script{})
	for method, code := range map[string]string{"GetExtendedAgentCard": "-32007", "ListTaskPushNotificationConfigs": "-32003"} {
		if _, body, err := post(t, agent, method); err != nil || !strings.Contains(body, code) {
			t.Errorf("%s gave %s, %v", method, body, err)
		}
	}
}

func TestMistakesInAScriptAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		`{"onSend":[[{"do":"dance"}]]}`:          "dance",
		`{"onSend":[[{"do":"task","txt":"x"}]]}`: "txt",
		`{"onSend":[[{"do":"event"}]]}`:          "missing",
		`{"onGet":[[{"do":"httpError"}]]}`:       "200 to 599",
		`{"version":"2"}`:                        "1.0 or 0.3",
		`{"transports":["SMTP"]}`:                "SMTP",
	} {
		var script fake.Script
		err := json.Unmarshal([]byte(text), &script)
		if err == nil {
			_, err = fake.Start(script)
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v", text, err)
		}
	}
}
