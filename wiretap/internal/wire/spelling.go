package wire

import (
	"strings"

	"github.com/tidwall/gjson"
)

// This file has the ways in which agents spell the same thing. Names are
// compared as [fold] leaves them, so each table needs one spelling of a name.

// The names of an event: as the key that wraps it (1.0, and 0.3 over REST), and
// as the "kind" in it (0.3 over JSON-RPC).
var kinds = map[string]Kind{
	"task": KindTask, "message": KindMessage, "msg": KindMessage,
	"statusupdate": KindStatus, "artifactupdate": KindArtifact,
}

// The states by name, and by their numbers in the proto, which ProtoJSON allows.
var states = map[string]string{
	"submitted": "SUBMITTED", "1": "SUBMITTED",
	"working": "WORKING", "2": "WORKING",
	"completed": "COMPLETED", "3": "COMPLETED",
	"failed": "FAILED", "4": "FAILED",
	"canceled": "CANCELED", "cancelled": "CANCELED", "5": "CANCELED",
	"inputrequired": "INPUT_REQUIRED", "6": "INPUT_REQUIRED",
	"rejected": "REJECTED", "7": "REJECTED",
	"authrequired": "AUTH_REQUIRED", "8": "AUTH_REQUIRED",
}

// readState gives a state in one spelling. An unknown one keeps the agent's word.
func readState(value gjson.Result) (state string, known bool) {
	word := whole(value)
	if state, known = states[strings.TrimPrefix(fold(word), "taskstate")]; known {
		return state, true
	}
	return strings.TrimPrefix(strings.ToUpper(word), "TASK_STATE_"), false
}

// fold makes contextId, context_id and Context-ID the same.
func fold(name string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r == '_' || r == '-' || r == '.' || r == ' ':
			return -1
		case 'A' <= r && r <= 'Z':
			return r - 'A' + 'a'
		}
		return r
	}, name)
}

// spells reports whether key folds to name. It runs for most keys of most
// frames, so it makes no copy.
func spells(key, name string) bool {
	for _, c := range []byte(key) {
		if c == '_' || c == '-' {
			continue
		}
		if name == "" || c|0x20 != name[0] {
			return false
		}
		name = name[1:]
	}
	return name == ""
}

// Member returns an object's member in any spelling of the first of the names
// that it has. The names are in lower case. A null counts as left out.
func Member(object gjson.Result, names ...string) (member gjson.Result) {
	if !object.IsObject() {
		return member
	}
	for key, value := range object.ForEach {
		for i, name := range names {
			if value.Type != gjson.Null && spells(key.Str, name) {
				member, names = value, names[:i]
				break
			}
		}
		if len(names) == 0 {
			break
		}
	}
	return member
}

// parse reads the object that a body holds, as far as it goes.
func parse(body string) gjson.Result {
	if parsed := gjson.Parse(strings.TrimPrefix(body, "\ufeff")); parsed.IsObject() {
		return parsed
	}
	return gjson.Result{}
}
