package console

import (
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ambassy/ambassy/acpbridge/internal/api/admin"
	"github.com/ambassy/ambassy/acpbridge/internal/api/console/access"
	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/shared/options"
)

// otherRepo is the choice after which a repository is typed in. No listed path can be this.
const otherRepo = "other"

// startView is the dot of start.html.
type startView struct {
	Offers []admin.Offer
	// Place is the offer of the first agent that serves. All have the same places to work in.
	Place admin.Offer
	// Chosen is the agent that is ticked at first.
	Chosen  string
	Callers []string
	CapUSD  float64
}

// startForm is the page on which a new conversation begins.
func (c *console) startForm(r *http.Request) (page, error) {
	view := startView{Offers: c.api.Offers(r.Context()), Callers: c.api.Owners(r.Context()), CapUSD: c.api.Caps.Task}
	p := page{Template: "start", Title: "New task", Styles: []string{"start.css"}}
	for _, offer := range slices.Backward(view.Offers) {
		if offer.Default.Kind != "" {
			view.Place = offer
		}
		if offer.Fault == "" {
			view.Chosen = offer.Agent
		}
		if offer.Fault != "" || offer.Starting { // its models are still to come
			p.Live = liveEvery(2 * time.Second)
		}
	}
	p.Data = view
	return p, nil
}

// DefaultPlace says where a task works that names no repository.
func (v startView) DefaultPlace() string {
	switch source := v.Place.Default; source.Kind {
	case domain.Clone:
		return repoName(source.Path) + ", at its last commit"
	case domain.Shared:
		return source.Path + ", in place"
	}
	return "None: an empty folder"
}

// start leads to the new conversation or, for two agents, to both side by side.
func (c *console) start(r *http.Request) (string, error) {
	task, err := newTaskIn(r.PostForm)
	if err != nil {
		return "", err
	}
	started, err := c.api.Start(r.Context(), access.Actor(r.Context()), task)
	switch {
	case err != nil && len(started) > 0:
		return "", fmt.Errorf("the task has begun with %s, but not with %s: %w", started[0].Agent, task.Tries[1].Agent, err)
	case err != nil:
		return "", err
	case len(started) == 1:
		return refURL("/conversation", started[0]), nil
	}
	return refURL("/compare", started[0]) + "&" + strings.TrimPrefix(refURL("", started[1]), "?"), nil
}

func newTaskIn(form url.Values) (task admin.NewTask, err error) {
	field := func(name string) string { return strings.TrimSpace(form.Get(name)) }
	shared := options.Options{Repo: form.Get("repo"), Ref: field("ref")}
	if shared.Repo == otherRepo {
		if shared.Repo = field("otherRepo"); shared.Repo == "" {
			return task, badRequest("say where the other repository is")
		}
	}
	if shared, err = shared.WithoutCredential(); err != nil {
		return task, badRequest(err.Error())
	}
	if form.Has("readOnly") {
		shared.ReadOnly = new(true)
	}
	if shared.MaxCostUSD, err = dollarsIn(field("cap")); err != nil {
		return task, err
	}
	if len(form["agent"]) > 2 {
		return task, badRequest("choose one agent, or two to compare")
	}
	task = admin.NewTask{Message: admin.Message{ID: form.Get("messageId"), Text: form.Get("text")}, Caller: form.Get("caller")}
	for _, agent := range form["agent"] {
		own := shared
		own.Model, own.Effort = field("model."+agent), field("effort."+agent)
		task.Tries = append(task.Tries, admin.Try{Agent: agent, Options: own})
	}
	return task, nil
}

// dollarsIn returns nil for no text. It takes a comma before cents, which is all that some phones
// offer, but not before three digits, where it may part thousands.
func dollarsIn(text string) (*float64, error) {
	if text == "" {
		return nil, nil
	}
	number := strings.Trim(text, "$ ")
	amount, err := strconv.ParseFloat(strings.Replace(number, ",", ".", 1), 64)
	if err != nil || amount == 0 || !regexp.MustCompile(`^\d*(\.\d*|,\d\d?)?$`).MatchString(number) {
		return nil, badRequest("the cap must be an amount of dollars above 0, such as 2.50")
	}
	return &amount, nil
}
