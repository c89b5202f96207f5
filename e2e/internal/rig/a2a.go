package rig

import (
	"context"
	"iter"
	"net/http"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"

	"github.com/ambassy/ambassy/shared/parts"
)

// HTTPClient gives a client with connections of its own, no proxy and no
// timeout. It sends the token, unless that is empty.
func HTTPClient(token string) *http.Client {
	// It lets go of an idle connection before a server would, or a POST could meet that close.
	return &http.Client{Transport: bearer{&http.Transport{MaxIdleConnsPerHost: 64, IdleConnTimeout: 4 * time.Second}, token}}
}

type bearer struct {
	*http.Transport
	token string
}

func (b bearer) RoundTrip(request *http.Request) (*http.Response, error) {
	// A request with a Response follows a redirect, which may lead anywhere.
	if b.token != "" && request.Response == nil {
		request = request.Clone(request.Context())
		request.Header.Set("Authorization", "Bearer "+b.token)
	}
	return b.Transport.RoundTrip(request)
}

// DialA2A gives the stock A2A 1.0 client for JSON-RPC at exactly this URL.
func DialA2A(ctx context.Context, url string, web *http.Client) (*a2aclient.Client, error) {
	endpoints := []*a2a.AgentInterface{a2a.NewAgentInterface(url, a2a.TransportProtocolJSONRPC)}
	return a2aclient.NewFromEndpoints(ctx, endpoints, a2aclient.WithDefaultsDisabled(), a2aclient.WithJSONRPCTransport(web))
}

// Turn is what a caller has seen of a task.
type Turn struct {
	TaskID    a2a.TaskID
	ContextID string
	// Status is the last one seen.
	Status a2a.TaskStatus
	Events []a2a.Event

	artifacts parts.Gatherer
}

// Collect reads a stream to its end. On an error it still gives what came.
func Collect(stream iter.Seq2[a2a.Event, error]) (*Turn, error) {
	turn := &Turn{}
	for event, err := range stream {
		if err != nil {
			return turn, err
		}
		turn.Add(event)
	}
	return turn, nil
}

// Add takes in one event.
func (t *Turn) Add(event a2a.Event) {
	t.Events = append(t.Events, event)
	t.TaskID, t.ContextID = event.TaskInfo().TaskID, event.TaskInfo().ContextID
	switch event := event.(type) {
	case *a2a.Task:
		t.Status = event.Status
		t.artifacts.Put(event.Artifacts...)
	case *a2a.TaskStatusUpdateEvent:
		t.Status = event.Status
	case *a2a.TaskArtifactUpdateEvent:
		t.artifacts.Add(event)
	}
}

// State gives the last state seen.
func (t *Turn) State() a2a.TaskState { return t.Status.State }

// StatusText gives the text of the last status.
func (t *Turn) StatusText() string { return parts.MessageText(t.Status.Message) }

// Course gives the events as words, with repeats left out, such as
// "SUBMITTED WORKING artifact COMPLETED".
func (t *Turn) Course() string {
	var words []string
	for _, event := range t.Events {
		word := "message"
		switch event := event.(type) {
		case *a2a.Task:
			word = ShortState(event.Status.State)
		case *a2a.TaskStatusUpdateEvent:
			word = ShortState(event.Status.State)
		case *a2a.TaskArtifactUpdateEvent:
			word = "artifact"
		}
		if len(words) == 0 || words[len(words)-1] != word {
			words = append(words, word)
		}
	}
	return strings.Join(words, " ")
}

// ShortState gives a state without its TASK_STATE_ prefix.
func ShortState(state a2a.TaskState) string { return strings.TrimPrefix(string(state), "TASK_STATE_") }

// Progress gives the messages of the WORKING updates whose metadata, or whose
// message's, has this kind: "tool", "plan" or "thought". An empty kind gives all.
func (t *Turn) Progress(kind string) []*a2a.Message {
	var messages []*a2a.Message
	for _, event := range t.Events {
		update, ok := event.(*a2a.TaskStatusUpdateEvent)
		if !ok || update.Status.State != a2a.TaskStateWorking || update.Status.Message == nil {
			continue
		}
		if message := update.Status.Message; kind == "" || update.Metadata["kind"] == kind || message.Metadata["kind"] == kind {
			messages = append(messages, message)
		}
	}
	return messages
}

// Artifacts gives the artifacts, put together from their updates.
func (t *Turn) Artifacts() []*a2a.Artifact { return t.artifacts.Artifacts() }

// Artifact gives the last artifact with this name, or nil.
func (t *Turn) Artifact(name string) (found *a2a.Artifact) {
	for _, artifact := range t.Artifacts() {
		if artifact.Name == name {
			found = artifact
		}
	}
	return found
}

// Answer gives the text of acpbridge's artifact acp-answer.
func (t *Turn) Answer() string {
	if artifact := t.Artifact("acp-answer"); artifact != nil {
		return parts.TextOf(artifact.Parts)
	}
	return ""
}

// AnswerData decodes the data part that ends acp-answer.
func (t *Turn) AnswerData(into any) error {
	artifact := t.Artifact("acp-answer")
	if artifact == nil {
		return parts.ErrNoData
	}
	return parts.DecodeData(artifact.Parts, into)
}
