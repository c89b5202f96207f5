package taskstoretest

import (
	"cmp"
	"slices"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/shared/taskstore"
)

func ids(page taskstore.Page) []a2a.TaskID {
	found := []a2a.TaskID{}
	for _, task := range page.Tasks {
		found = append(found, task.ID)
	}
	return found
}

func paging(s subject) {
	for id, milli := range map[a2a.TaskID]int{"a": 5, "b": 5, "B": 5, "c": 1, "d": 9, "e": 0} {
		s.create(id, milli)
	}
	s.apply("e", become(a2a.TaskStateWorking, 7))
	s.apply("c", chunk("a", "only a status moves a task"))

	query := taskstore.Query{Limit: 2}
	for i, want := range [][]a2a.TaskID{{"d", "e"}, {"b", "a"}, {"B", "c"}} {
		page := s.list(query)
		s.equal("the page", ids(page), want)
		s.equal("the total", page.Total, 6)
		s.equal("whether the page is the last", page.Next.IsZero(), i == 2)
		query.After = page.Next
	}
}

func stablePaging(s subject) {
	for i, id := range []a2a.TaskID{"a", "b", "c", "d"} {
		s.create(id, i)
	}
	first := s.list(taskstore.Query{Limit: 2})
	s.equal("the cursor", first.Next, taskstore.Cursor{UnixMilli: at(2).UnixMilli(), ID: "c"})
	s.create("e", 8)
	s.apply("c", become(a2a.TaskStateCompleted, 9))
	s.equal("the second page", ids(s.list(taskstore.Query{Limit: 2, After: first.Next})), []a2a.TaskID{"b", "a"})
}

func filters(s subject) {
	s.create("a", 1)
	s.create("b", 2)
	s.ok(s.Create(s.t.Context(), owner, newTask("c", "other", 3)))
	s.apply("b", become(a2a.TaskStateCompleted, 4))
	s.apply("c", become(a2a.TaskStateWorking, 5))
	for _, c := range []struct {
		query taskstore.Query
		want  []a2a.TaskID
	}{
		{taskstore.Query{}, []a2a.TaskID{"c", "b", "a"}},
		{taskstore.Query{ContextID: "context"}, []a2a.TaskID{"b", "a"}},
		{taskstore.Query{ContextID: "unknown"}, []a2a.TaskID{}},
		{taskstore.Query{State: a2a.TaskStateSubmitted}, []a2a.TaskID{"a"}},
		{taskstore.Query{State: a2a.TaskStateWorking}, []a2a.TaskID{"c"}},
		{taskstore.Query{Since: at(4)}, []a2a.TaskID{"c", "b"}},
		{taskstore.Query{Since: at(5)}, []a2a.TaskID{"c"}},
		{taskstore.Query{ContextID: "context", State: a2a.TaskStateCompleted, Since: at(1)}, []a2a.TaskID{"b"}},
		{taskstore.Query{ContextID: "other", State: a2a.TaskStateCompleted}, []a2a.TaskID{}},
	} {
		c.query.Limit = 10
		page := s.list(c.query)
		s.equal("the page", ids(page), c.want)
		s.equal("the total", page.Total, len(c.want))
	}
}

func unfinished(s subject) {
	s.equal("the unfinished tasks of an empty store", s.unfinished(), []a2a.TaskID{})
	question := become(a2a.TaskStateInputRequired, 1)
	question.Status.Message = message("question")
	s.create("a", 0)
	s.apply("a", question)
	s.ok(s.Create(s.t.Context(), "bob", newTask("b", "other", 2)))
	s.create("c", 0)
	s.apply("c", become(a2a.TaskStateFailed, 3))
	s.equal("the summaries", s.summaries(), []taskstore.Summary{
		{Owner: owner, ID: "a", ContextID: "context", Status: *question.Status},
		{Owner: "bob", ID: "b", ContextID: "other", Status: newTask("b", "other", 2).Status},
	})
}

func (s subject) summaries() []taskstore.Summary {
	s.t.Helper()
	summaries, err := s.Unfinished(s.t.Context())
	s.ok(err)
	slices.SortFunc(summaries, func(a, b taskstore.Summary) int { return cmp.Compare(a.ID, b.ID) })
	return summaries
}

func (s subject) unfinished() []a2a.TaskID {
	s.t.Helper()
	found := []a2a.TaskID{}
	for _, summary := range s.summaries() {
		found = append(found, summary.ID)
	}
	return found
}
