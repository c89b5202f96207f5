package console

import (
	"strings"

	"github.com/ambassy/ambassy/acpbridge/internal/api/admin"
)

// listFilter is one of the menus above the list. Name is its key in the URL.
type listFilter struct {
	Name, Label string
	Options     []listOption
}

type listOption struct {
	admin.Choice
	Label  string
	Chosen bool
}

func filtersOf(query admin.ListQuery, list admin.List) []listFilter {
	asTyped := func(value string) string { return strings.ToLower(strings.TrimSpace(value)) }
	return []listFilter{
		{"repo", "Repository", listOptions(list.Repos, query.Repo, repoLabels(list.Repos))},
		{"agent", "Agent", listOptions(list.Agents, asTyped(query.Agent), func(agent string) string { return agent })},
		{"caller", "Caller", listOptions(list.Callers, query.Caller, callerLabel)},
		{"state", "State", listOptions(list.States, asTyped(query.State), func(state string) string { return badgeOf(state).Label })},
	}
}

func listOptions(choices []admin.Choice, chosen string, label func(string) string) (options []listOption) {
	for _, choice := range choices {
		options = append(options, listOption{choice, label(choice.Value), choice.Value == chosen})
	}
	return options
}

func callerLabel(caller string) string {
	if caller == admin.None {
		return "No name"
	}
	return caller
}

// repoLabels calls a repository by its last element, unless another has the same.
func repoLabels(repos []admin.Choice) func(string) string {
	uses := map[string]int{}
	for _, repo := range repos {
		uses[repoName(repo.Value)]++
	}
	return func(repo string) string {
		switch {
		case repo == admin.None:
			return "No repository"
		case uses[repoName(repo)] > 1:
			return repo
		}
		return repoName(repo)
	}
}
