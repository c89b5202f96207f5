package console

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/ambassy/ambassy/acpbridge/internal/api/admin"
)

// A page says how much waits, and these paths need no login.
func TestNoPageIsDrawnBelowStatic(t *testing.T) {
	for _, path := range []string{"/static/", "/static/missing.css", "/static/1/", "/static/1/2/3"} {
		response := httptest.NewRecorder()
		New(&admin.API{}).ServeHTTP(response, httptest.NewRequest(http.MethodGet, path, nil))
		if response.Code != http.StatusNotFound || strings.Contains(response.Body.String(), "waiting") {
			t.Errorf("%s gives %d: %.60q", path, response.Code, response.Body)
		}
	}
}
