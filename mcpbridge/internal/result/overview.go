package result

import "encoding/json"

// Overview is what a result says of a coding agent's work, on its first page.
type Overview struct {
	Changes  *Changes  `json:"changes,omitempty" jsonschema:"What a coding agent changed in its copy of the project."`
	Activity *Activity `json:"activity,omitempty" jsonschema:"What a coding agent did."`
}

func (r *Report) overview() Overview { return Overview{r.Changes(), r.Activity()} }

// size is what the overview costs in the larger of its two forms.
func (o Overview) size() int {
	if o == (Overview{}) {
		return 0
	}
	w := writer{mark: "[ABCDEF] "}
	o.write(&w)
	encoded, _ := json.Marshal(o) // it was decoded from JSON
	return max(w.Len(), len(encoded))
}

// within drops files and steps, and at last whole halves, until the overview fits.
func (o Overview) within(limit int) Overview {
	for o.size() > limit {
		switch {
		case o.Changes != nil && len(o.Changes.Files) > 0 && (o.Activity == nil || len(o.Changes.Files) >= len(o.Activity.Steps)):
			changes := *o.Changes
			changes.Files, o.Changes = changes.Files[:len(changes.Files)-1], &changes
		case o.Activity != nil && len(o.Activity.Steps) > 0:
			activity := *o.Activity
			activity.Steps, o.Activity = activity.Steps[1:], &activity
		case o.Activity != nil:
			o.Activity = nil
		default:
			o.Changes = nil
		}
	}
	return o
}

func (o Overview) write(w *writer) {
	if o.Changes != nil {
		w.ownSection("changes", o.Changes.Lines())
	}
	if o.Activity != nil {
		w.ownSection("activity", o.Activity.Lines())
	}
}
