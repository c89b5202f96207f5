package console

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/acpbridge/internal/api/console/diff"
	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/shared/patches"
)

const (
	filesAtOnce = 200
	// pageLinesSize is for the files that are open at first. The rest load when they are opened.
	pageLinesSize = 384 << 10
)

// changesView is the dot of changes.html.
type changesView struct {
	Head heading
	// Task returned the work. Work is nil if there is none, or if the browser has it already.
	Task  a2a.TaskID
	Work  *work
	Files []fileView
	// From and To say which files are shown, counting from 1.
	From, To                int
	EarlierFiles, NextFiles string
}

// changes never replaces the work under its reader: a refresh only brings the heading up to date.
func (c *console) changes(r *http.Request) (page, error) {
	head, err := c.heading(r)
	from, badFrom := wholeNumber(r, "from")
	if err := cmp.Or(err, badFrom); err != nil {
		return page{}, err
	}
	view := changesView{Head: head, Task: a2a.TaskID(cursorOf(r))}
	if view.Task == "" {
		w, err := c.workIn(r)
		if err != nil {
			return page{}, err
		} else if w.Task != "" {
			view.show(w, max(0, min(from, len(w.List)-1))/filesAtOnce*filesAtOnce)
		}
	}
	return page{
		Template: "changes", Title: "Changes · " + head.Title, Styles: []string{"text.css", "diff.css", "conversation.css", "changes.css"},
		Live: liveIn(head.Ref), Cursor: string(view.Task), Wide: true, Data: view,
	}, nil
}

func (v *changesView) show(w *work, from int) {
	v.Task, v.Work, v.From, v.To = w.Task, w, from+1, min(from+filesAtOnce, len(w.List))
	room := pageLinesSize
	for i := from; i < v.To; i++ {
		size := firstLinesSize
		if room <= 0 || w.List[i].Status == patches.Deleted {
			size = 0
		}
		file := w.file(i, 0, size)
		v.Files, room = append(v.Files, file), room-diff.Size(file.Rows)
	}
	if from > 0 {
		v.EarlierFiles = w.URL("/changes", "from", strconv.Itoa(from-filesAtOnce))
	}
	if v.To < len(w.List) {
		v.NextFiles = w.URL("/changes", "from", strconv.Itoa(v.To))
	}
}

// Newer reports whether a later task has changed something.
func (v changesView) Newer() bool {
	changed := v.Head.Changed()
	at := slices.IndexFunc(changed, func(task domain.TaskSummary) bool { return task.ID == string(v.Task) })
	return at >= 0 && at < len(changed)-1
}
