package relay

import (
	"context"
	"errors"
	"time"

	"github.com/ambassy/ambassy/mcpbridge/internal/result"
)

// First returns the first page of a report, and keeps the rest for Page.
func (r *Relay) First(report *result.Report) *result.Result {
	book := result.NewBook(report)
	page := book.First(r.MaxResultBytes)
	if page.NextCursor != "" {
		r.shelf.Put(book)
	}
	return page
}

// Page returns a later page: from the shelf, or else by reading the task again.
func (r *Relay) Page(ctx context.Context, ids result.IDs, cursor string) *result.Result {
	at, err := result.ParseCursor(cursor)
	if err != nil {
		return r.First(failure(ids, err))
	}
	book := r.shelf.Get(at.Edition)
	switch {
	case book != nil && ids.TaskID != "" && ids.TaskID != book.TaskID:
		return r.First(failure(ids, errors.New("that cursor belongs to another task")))
	case book != nil:
		r.record("mcp.task", time.Now(), book.Report)
	case ids.TaskID == "" && ids.RequestID == "":
		return r.First(failure(ids, errors.New("that cursor has expired; repeat the call that gave it")))
	default:
		report := r.Task(ctx, Read{IDs: ids})
		if report.Error != "" {
			return r.First(report)
		}
		if book = result.NewBook(report); book.Edition() != at.Edition {
			return r.First(failure(report.IDs, errors.New("the task has changed since that cursor was given; read it again without a cursor")))
		}
		r.shelf.Put(book)
	}
	page, err := book.Page(at, r.MaxResultBytes)
	if err != nil {
		return r.First(failure(book.IDs, err))
	}
	return page
}
