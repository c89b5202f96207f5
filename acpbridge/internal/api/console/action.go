package console

import (
	"encoding/json"
	"net/http"
)

// action makes a handler for a form, which static/forms.js posts. The browser goes on to
// the URL next, or stays if that is empty. It shows an error inside the form.
func (c *console) action(act func(*http.Request) (next string, err error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := r.ParseForm(); err != nil {
			http.Error(w, "The form cannot be read: "+err.Error(), http.StatusBadRequest)
			return
		}
		next, err := act(r)
		if err != nil {
			http.Error(w, sentence(err), http.StatusUnprocessableEntity)
			return
		}
		writeJSON(w, map[string]string{"next": next})
	})
}

func writeJSON(w http.ResponseWriter, value any) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(value) // a browser that has left needs no answer
}
