package console

import (
	"net/http"
	"slices"
	"time"

	"github.com/ambassy/ambassy/acpbridge/internal/api/admin"
	"github.com/ambassy/ambassy/acpbridge/internal/api/console/access"
	"github.com/ambassy/ambassy/acpbridge/internal/domain"
)

// agentsView is the dot of agents.html.
type agentsView struct {
	Agents []agentView
	// Replica names the one whose agents these are. It and Replicas are empty for a lone bridge.
	Replica  string
	Replicas []domain.Replica
}

// agentView is one card of agents.html.
type agentView struct {
	admin.Health
	// Problems are the findings that ask for something to be done, and Others the rest.
	Problems, Others []findingView
}

type findingView struct {
	admin.Finding
	Badge badge
}

var gradeBadges = map[string]badge{
	"ok":   {"Passed", "ok", "check"},
	"skip": {"Skipped", "", "circle"},
	"warn": {"Warning", "warn", "alert"},
	"FAIL": {"Failed", "bad", "alert"},
}

// agents is the page of each agent's health.
func (c *console) agents(r *http.Request) (_ page, err error) {
	var all agentsView
	if cluster := c.api.Cluster; cluster != nil {
		all.Replica = cluster.Name
		all.Replicas, err = cluster.Replicas(r.Context())
	}
	pace := 5 * time.Second
	for _, health := range c.api.Health(r.Context()) {
		view := agentView{Health: health}
		for _, finding := range health.Checkup.Findings {
			if shown := (findingView{finding, gradeBadges[finding.Grade]}); finding.Grade == "warn" || finding.Grade == "FAIL" {
				view.Problems = append(view.Problems, shown)
			} else {
				view.Others = append(view.Others, shown)
			}
		}
		if health.Checkup.Running || health.Starting {
			pace = time.Second
		}
		all.Agents = append(all.Agents, view)
	}
	return page{Template: "agents", Title: "Agents", Styles: []string{"agents.css"}, Live: liveEvery(pace), Data: all}, err
}

// Badge sums the agent up. An adapter may start well and still lack a login.
func (v agentView) Badge() badge {
	switch {
	case v.Fault != "":
		return badge{"Not ready", "bad", "alert"}
	case v.Starting:
		return badge{"Starting", "info", "working"}
	case slices.ContainsFunc(v.Problems, func(f findingView) bool { return f.Grade == "FAIL" }):
		return badge{"Needs attention", "warn", "alert"}
	}
	return badge{"Ready", "ok", "check"}
}

// examine has the doctor check an agent again.
func (c *console) examine(r *http.Request) (string, error) {
	return "", c.api.Examine(access.Actor(r.Context()), r.PostFormValue("agent"))
}
