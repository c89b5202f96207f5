package console

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strconv"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/acpbridge/internal/api/admin"
	"github.com/ambassy/ambassy/acpbridge/internal/api/console/diff"
	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/shared/patches"
)

// These are sizes as diff.Size counts them.
const (
	firstLinesSize = 48 << 10
	moreLinesSize  = 256 << 10
)

// work is what a task returned, file by file.
type work struct {
	admin.Changes
	Ref domain.Ref
	// Shown is the patch that the files are of: all the work so far, or with Alone only this task's. A scratch workspace has none.
	Shown *admin.Patch
	Alone bool
	List  []diff.File
}

// workIn reads the work that a URL names.
func (c *console) workIn(r *http.Request) (*work, error) {
	ref, err := refOf(r)
	if err != nil {
		return nil, err
	}
	return c.work(r.Context(), ref, taskOf(r), r.URL.Query().Has("alone"))
}

func (c *console) work(ctx context.Context, ref domain.Ref, task a2a.TaskID, alone bool) (*work, error) {
	changes, err := c.api.Changes(ctx, ref, task)
	if err != nil {
		return nil, err
	}
	w := &work{Changes: changes, Ref: ref, Shown: changes.Patch}
	if alone && changes.Turn != nil {
		w.Shown, w.Alone = changes.Turn, true
	}
	if w.Shown != nil {
		w.List = filesOfPatch(w.Shown)
	} else if changes.Files != nil {
		for _, file := range changes.Files.Files {
			w.List = append(w.List, diff.Whole(file.Name, string(file.Content)))
		}
		for _, name := range changes.Files.Deleted {
			w.List = append(w.List, diff.File{File: patches.File{Path: name, Status: patches.Deleted}})
		}
	}
	return w, nil
}

func filesOfPatch(patch *admin.Patch) []diff.File {
	files := diff.Parse(string(patch.Content))
	protected := map[string]bool{}
	for _, listed := range patch.Files {
		protected[listed.Path] = listed.Protected
		if patch.Withheld {
			files = append(files, diff.File{File: listed, Notes: []string{"not kept"}})
		}
	}
	for i := range files {
		files[i].Protected = protected[files[i].Path] || patches.Protected(files[i].Path)
	}
	return files
}

// URL is that of a page about this very work, whatever the conversation does next.
func (w *work) URL(path string, more ...string) string {
	if w.Alone {
		more = append(more, "alone", "1")
	}
	return refURL(path, w.Ref, append(more, "task", string(w.Task))...)
}

// Total adds up the lines of all files.
func (w *work) Total() (total patches.File) {
	for _, file := range w.List {
		total.Added += file.Added
		total.Deleted += file.Deleted
	}
	return total
}

// Count is the number of files, of which List may lack some.
func (w *work) Count() int {
	switch {
	case w.Shown != nil && w.Shown.Withheld:
		return max(w.Shown.FileCount, len(w.List))
	case w.Files != nil:
		return len(w.Files.Files) + w.Files.DeletedCount
	}
	return len(w.List)
}

// fileView is a file with a run of its lines.
type fileView struct {
	diff.File
	Index int
	Rows  []diff.Line
	// Rest counts the lines after Rows.
	Rest int
	// LinesURL loads its first lines, and RestURL those after Rows. PageURL shows the file on the page of changes.
	LinesURL, RestURL, PageURL, DownloadURL string
}

// file shows as many lines of a file, from one on, as fit into size.
func (w *work) file(index, from, size int) fileView {
	file, number := w.List[index], strconv.Itoa(index)
	rows := diff.Fit(file.Lines[from:], size)
	next := from + len(rows)
	view := fileView{
		File: file, Index: index, Rows: rows, Rest: len(file.Lines) - next,
		LinesURL: w.URL("/changes/lines", "file", number), RestURL: w.URL("/changes/lines", "file", number, "line", strconv.Itoa(next)),
		PageURL: w.URL("/changes", "from", number) + "#file-" + number,
	}
	if w.Files != nil && index < len(w.Files.Files) {
		view.DownloadURL = w.URL("/file", "file", number)
	}
	return view
}

var errNoSuchPart = fmt.Errorf("that part of the task's work was %w", admin.ErrNotFound)

// moreLines is what a file's fold holds, or what takes the place of the link to its further lines.
func (c *console) moreLines(r *http.Request) (page, error) {
	w, err := c.workIn(r)
	index, badIndex := wholeNumber(r, "file")
	from, badLine := wholeNumber(r, "line")
	if err := cmp.Or(err, badIndex, badLine); err != nil {
		return page{}, err
	}
	if index < 0 || index >= len(w.List) || from < 0 || from > len(w.List[index].Lines) {
		return page{}, errNoSuchPart
	}
	return page{Template: "changes", Fragment: "file-lines", Data: w.file(index, from, moreLinesSize)}, nil
}
