package console

import (
	"net/http"
	"net/url"
	"slices"

	"github.com/ambassy/ambassy/acpbridge/internal/api/admin"
	"github.com/ambassy/ambassy/acpbridge/internal/domain"
)

// findTask leads from a task's id, which is all that a notice carries, to its conversation.
// Where that is not certain it leads to the search, which says what there is.
func (c *console) findTask(w http.ResponseWriter, r *http.Request) {
	id := r.URL.Query().Get("id")
	next := "/?" + url.Values{"q": {id}}.Encode()
	list, _ := c.api.List(r.Context(), admin.ListQuery{Search: id}) // the search shows the fault
	if at := slices.IndexFunc(list.Rows, func(row domain.Summary) bool { return row.TaskID == id }); at >= 0 {
		next = refURL("/conversation", list.Rows[at].Ref)
	}
	http.Redirect(w, r, next, http.StatusSeeOther)
}
