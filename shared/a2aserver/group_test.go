package a2aserver

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/shared/config"
	"github.com/ambassy/ambassy/shared/service"
)

// serveGroup runs the members one and two, each of which answers with its name, and late, which is not open.
func serveGroup(t *testing.T) (_ *testServer, _ *Group, late *Member) {
	group, err := NewGroup(t.Context(), Options{Settings: Settings{Token: "the-token", GRPCPort: config.OptionalPort{On: true}}})
	must(t, err)
	for _, name := range []string{"one", "two", "late"} {
		late, err = group.Add(name, &a2a.AgentCard{Name: name})
		if must(t, err); name != "late" {
			must(t, late.Open(t.Context(), answering(name)))
		}
	}
	exited := make(chan int)
	go func() {
		exited <- service.Run(t.Context(), service.Definition[config.Common]{
			Name: "group", ReadyURL: func(*config.Common) string { return "" },
			Serve: func(ctx context.Context, rt *service.Runtime, _ *config.Common) error { return group.Run(ctx, rt) },
		}, service.Process{Environ: []string{"HOME=" + t.TempDir()}})
	}()
	s := &testServer{Server: &Server{ports: group.ports}, t: t, http: &http.Client{Transport: new(http.Transport)}}
	t.Cleanup(func() { s.http.CloseIdleConnections(); same(t, <-exited, 0) })
	return s, group, late
}

func answering(name string) Options {
	return Options{Executor: script{execute: func(a act) { a.chunk(name); a.status(completed, "") }}}
}

func (s *testServer) interfacesUnder(path string) []*a2a.AgentInterface {
	var served a2a.AgentCard
	must(s.t, json.Unmarshal([]byte(s.fetch("GET", path+"/.well-known/agent-card.json", nil).body), &served))
	if len(served.SupportedInterfaces) != 4 {
		s.t.Fatalf("the card under %q is %+v", path, served)
	}
	return served.SupportedInterfaces
}

func TestEveryInterfaceInAMembersCardReachesThatMember(t *testing.T) {
	s, _, late := serveGroup(t)
	late.SetFault(errors.New("its disk is gone"))
	for _, endpoint := range s.interfacesUnder("/late") {
		_, err := s.client(endpoint, "the-token").SendMessage(t.Context(), request("", "x"))
		mentions(t, fmt.Sprint(err), "its disk is gone")
	}
	must(t, late.Open(t.Context(), answering("late")))
	for path, name := range map[string]string{"": "one", "/one": "one", "/two": "two", "/late": "late"} {
		for _, endpoint := range s.interfacesUnder(path) {
			client := s.client(endpoint, "the-token")
			task, err := client.GetTask(t.Context(), &a2a.GetTaskRequest{ID: sendTask(t, client, request("", "x")).ID})
			must(t, err)
			same(t, describe(task), "task COMPLETED ["+name+"]")
			if _, err := s.client(endpoint, "").SendMessage(t.Context(), request("", "x")); err == nil {
				t.Errorf("%+v took a message with no token", endpoint)
			}
		}
	}
}

func TestAGroupGuardsEveryPathAndRefusesAnUnknownTenant(t *testing.T) {
	s, _, _ := serveGroup(t)
	list := func(path, tenant string, headers ...string) answer {
		return s.fetch("POST", path, strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"ListTasks","params":{"tenant":"`+tenant+`"}}`), headers...)
	}
	mentions(t, list("/two", "", "Authorization", "Bearer the-token").body, `"tasks"`)
	mentions(t, list("/", "three", "Authorization", "Bearer the-token").body, "the agents are one, two, late")
	for _, path := range []string{"/late/", "/two/../one/", "//two/", "/t%77o/", "/two/.well-known/agent-card.json"} {
		same(t, list(path, "").status, http.StatusUnauthorized)
	}
	same(t, list("/two/", "", "Authorization", "Bearer the-token", "Host", "page.example").status, http.StatusForbidden)
}

func TestAGroupIsNotQuietWhileAMessageIsOnItsWayToTheStore(t *testing.T) {
	s, group, late := serveGroup(t)
	arrived, proceed, sent := make(chan struct{}), make(chan struct{}), make(chan a2a.TaskID)
	must(t, late.Open(t.Context(), Options{Executor: script{execute: func(a act) {
		close(arrived)
		<-proceed
		a.status(inputRequired, "Which?")
	}}}))
	client, always := s.client(s.interfacesUnder("/late")[0], "the-token"), func() bool { return true }
	go func() {
		defer close(sent)
		if result, err := client.SendMessage(t.Context(), request("", "x")); err == nil {
			sent <- result.TaskInfo().TaskID
		}
	}()
	<-arrived
	if group.IfQuiet(always) {
		t.Error("the group is quiet, with a task that no store knows yet")
	}
	close(proceed)

	// A subscription to a parked task may last for days.
	next, stop := iter.Pull2(client.SubscribeToTask(t.Context(), &a2a.SubscribeToTaskRequest{ID: <-sent}))
	defer stop()
	_, err, _ := next()
	must(t, err)
	for deadline := time.Now().Add(time.Minute); !group.IfQuiet(always); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the group does not become quiet")
		}
	}
}
