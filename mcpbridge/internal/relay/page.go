package relay

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/ambassy/ambassy/mcpbridge/internal/result"
)

// FirstPage returns the first page of a report in its brief form, and keeps the rest for Page.
func (r *Relay) FirstPage(report *result.Report) *result.Result { return r.FirstPageOf(report, "") }

// FirstPageOf is FirstPage for one artifact of a report, unless that is empty.
func (r *Relay) FirstPageOf(report *result.Report, artifact string) *result.Result {
	pages := layOut(report, artifact)
	page := pages.First(r.MaxResultBytes)
	if page.NextCursor != "" {
		r.cache.Put(pages)
	}
	return page
}

func layOut(report *result.Report, artifact string) *result.Pages {
	if artifact == "" || report.Outcome == "" {
		return report.Brief()
	}
	pages, err := report.Only(artifact)
	if err != nil {
		missing := *report
		missing.Artifacts, missing.Error = nil, cmp.Or(report.Error, err.Error())
		return missing.Brief()
	}
	return pages
}

// Page returns a later page: from the cache, or else by reading the task again.
func (r *Relay) Page(ctx context.Context, ids result.IDs, artifact, cursor string) *result.Result {
	at, err := result.ParseCursor(cursor)
	if err != nil {
		return r.FirstPage(result.Failure(ids, err))
	}
	pages := r.cache.Get(at.Digest)
	switch {
	case pages != nil && ids.TaskID != "" && ids.TaskID != pages.TaskID:
		return r.FirstPage(result.Failure(ids, errors.New("that cursor belongs to another task")))
	case pages != nil:
		r.logReport(ctx, "mcp.task", time.Now(), pages.Report)
	case ids.TaskID == "" && ids.RequestID == "":
		return r.FirstPage(result.Failure(ids, errors.New("that cursor has expired; repeat the call that gave it")))
	default:
		report := r.Task(ctx, Call{IDs: ids})
		if report.Error != "" {
			return r.FirstPage(report)
		}
		if pages = layOut(report, artifact); pages.Digest() != at.Digest {
			return r.FirstPage(result.Failure(report.IDs, errors.New("the task has changed since that cursor was given; read it again without a cursor")))
		}
		r.cache.Put(pages)
	}
	page, err := pages.Page(at, r.MaxResultBytes)
	if err != nil {
		return r.FirstPage(result.Failure(pages.IDs, err))
	}
	return page
}
