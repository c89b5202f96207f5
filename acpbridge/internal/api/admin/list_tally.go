package admin

import (
	"cmp"
	"maps"
	"slices"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
)

// tally counts the conversations that match a query, and those that would with another value for one filter.
type tally struct {
	sections                   [3]int
	repo, agent, caller, state filter
}

type filter struct {
	chosen string
	counts map[string]int
}

func newFilter(chosen string, always ...string) filter {
	f := filter{chosen, map[string]int{}}
	for _, value := range append(always, chosen) {
		f.counts[value] = 0
	}
	delete(f.counts, "")
	return f
}

func newTally(q ListQuery, agents []string) *tally {
	return &tally{repo: newFilter(q.Repo), agent: newFilter(q.Agent, agents...), caller: newFilter(q.Caller), state: newFilter(q.State)}
}

// add counts conversations, and reports whether they pass every filter.
func (t *tally) add(agent string, c domain.SummaryCount) bool {
	filters := [...]filter{t.repo, t.agent, t.caller, t.state}
	values := [...]string{cmp.Or(c.Repo, None), agent, cmp.Or(c.Owner, None), string(c.State)}
	fails := func(i int) bool { return filters[i].chosen != "" && filters[i].chosen != values[i] }
	failed := 0
	for i := range filters {
		if fails(i) {
			failed++
		}
	}
	for i, f := range filters {
		if failed == 0 || failed == 1 && fails(i) {
			f.counts[values[i]] += c.N
		}
	}
	if failed == 0 {
		t.sections[c.State.Section()] += c.N
	}
	return failed == 0
}

func (t *tally) fill(list *List) {
	list.Sections, list.Total = t.sections, t.sections[domain.NeedsPerson]+t.sections[domain.AtWork]+t.sections[domain.Ended]
	list.Repos, list.Agents, list.Callers = t.repo.choices(), t.agent.choices(), t.caller.choices()
	for _, state := range states {
		if n, offered := t.state.counts[string(state)]; offered {
			list.States = append(list.States, Choice{string(state), n})
		}
	}
}

func (f filter) choices() (choices []Choice) {
	for _, value := range slices.Sorted(maps.Keys(f.counts)) {
		choices = append(choices, Choice{value, f.counts[value]})
	}
	return choices
}
