package console

import (
	"context"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"time"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
)

const (
	compareEvery = 2 * time.Second
	// compareEndedEvery is for two conversations that have ended, since either may get a further task.
	compareEndedEvery = 10 * time.Second
	// answersCompared is how many of the last task's answers each side shows. An agent speaks between its tool calls too.
	answersCompared = 3
)

// side is one of two conversations that are compared.
type side struct {
	heading
	// Name tells it from the other.
	Name    string
	Answers domain.Transcript
	Work    *work
}

// comparedFile is a path that either side changed. It has nil for a side that did not.
type comparedFile struct {
	Path  string
	Sides [2]*fileView
}

// compareView is the dot of compare.html.
type compareView struct {
	Sides     [2]side
	Files     []comparedFile
	MoreFiles int
}

func (c *console) compare(r *http.Request) (page, error) {
	query := r.URL.Query()
	agents, callers, contexts := query["agent"], query["caller"], query["context"]
	if len(agents) != 2 || len(callers) != 2 || len(contexts) != 2 {
		return page{}, badRequest("the address must name two conversations, each by an agent, a caller and a context")
	}
	var view compareView
	p := page{Template: "compare", Title: "Compare", Styles: []string{"text.css", "diff.css", "changes.css"}, Wide: true, Data: &view}
	p.Live = liveEvery(compareEndedEvery)
	for i := range view.Sides {
		s, err := c.side(r.Context(), domain.Ref{Agent: agents[i], Key: domain.Key{Owner: callers[i], ContextID: contexts[i]}})
		if err != nil {
			return page{}, err
		}
		if agents[0] == agents[1] {
			s.Name += []string{" A", " B"}[i]
		}
		if s.State.Section() != domain.Ended {
			p.Live = liveEvery(compareEvery)
		}
		view.Sides[i] = s
	}
	view.pairFiles()
	return p, nil
}

func (c *console) side(ctx context.Context, ref domain.Ref) (s side, err error) {
	if s.heading, err = c.describe(ctx, ref); err != nil {
		return s, err
	}
	s.Name = ref.Agent
	s.Answers, err = c.transcript(ctx, ref, domain.TranscriptQuery{TaskID: s.TaskID, Kinds: []domain.EntryKind{domain.EntryAnswer}, Limit: answersCompared})
	if err != nil {
		return s, err
	}
	s.Work, err = c.work(ctx, ref, "", false)
	return s, err
}

// Time is how long its tasks took from their arrival to their end, or "" if that is not known.
func (s side) Time() string {
	var total time.Duration
	var counted time.Time // tasks that queue overlap
	for _, task := range s.Tasks {
		if task.Created.IsZero() {
			return ""
		}
		if task.State.Section() != domain.Ended {
			task.Updated = time.Now()
		}
		if task.Updated.After(counted) {
			total += min(task.Updated.Sub(task.Created), task.Updated.Sub(counted))
			counted = task.Updated
		}
	}
	return max(total.Round(time.Second), time.Second).String()
}

func (v *compareView) pairFiles() {
	indexes := map[string][2]int{} // each one more than the index, so that 0 is none
	for i, s := range v.Sides {
		for index, file := range s.Work.List {
			pair := indexes[file.Path]
			pair[i] = index + 1
			indexes[file.Path] = pair
		}
	}
	paths := slices.Sorted(maps.Keys(indexes))
	for _, path := range paths[:min(len(paths), filesAtOnce)] {
		file := comparedFile{Path: path}
		for i, index := range indexes[path] {
			if index > 0 {
				file.Sides[i] = new(v.Sides[i].Work.file(index-1, 0, 0))
			}
		}
		v.Files = append(v.Files, file)
	}
	v.MoreFiles = len(paths) - len(v.Files)
}

// Same reports whether both sides are known to have made the same change.
func (f comparedFile) Same() bool {
	left, right := f.Sides[0], f.Sides[1]
	return left != nil && right != nil && len(left.Lines) > 0 && reflect.DeepEqual(left.File, right.File)
}
