package dialect

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	acp "github.com/coder/acp-go-sdk"
)

// SessionIsGone reports whether an error from session/resume or session/load will be the same on any later try.
func SessionIsGone(failure *acp.RequestError, id acp.SessionId) bool {
	said := failure.Message + " " + string(failure.Data)
	if failure.Code == acp.NewInvalidParams(nil).Code && (badSessionID.MatchString(said) || strings.Contains(said, string(id))) {
		return true
	}
	return slices.Contains(lastingCodes, failure.Code) || slices.ContainsFunc([]string{failure.Message, string(failure.Data)}, func(text string) bool {
		return noSession.MatchString(strings.ReplaceAll(text, string(id), ""))
	})
}

// SessionMayBeGone reports whether such an error is one that an agent gives for a lost session and for any other fault.
func SessionMayBeGone(failure *acp.RequestError) bool {
	return vagueFailure.MatchString(failure.Message)
}

// TellsOfFailure reports whether what an agent wrote to its standard error names one.
func TellsOfFailure(stderr string) bool { return errorLike.MatchString(stderr) }

// UnattendedLogins lists the ways to authenticate, in the response to initialize, that plainly need no person.
func UnattendedLogins(response json.RawMessage) (ids []acp.AuthMethodId) {
	var offer struct {
		AuthMethods []struct {
			ID                      acp.AuthMethodId
			Type, Name, Description string
			Meta                    acp.Meta `json:"_meta"`
		}
	}
	_ = json.Unmarshal(response, &offer) // a member of another type is left out
	for _, method := range offer.AuthMethods {
		keys := slices.Sorted(maps.Keys(method.Meta)) // such as "api-key" and "terminal-auth"
		said := strings.Join(append(keys, string(method.ID), method.Type, method.Name, method.Description), " ")
		if method.ID != "" && unattended.MatchString(said) && !attended.MatchString(denials.ReplaceAllString(said, "")) &&
			(!signIn.MatchString(said) || earlier.MatchString(string(method.ID)+" "+method.Name)) {
			ids = append(ids, method.ID)
		}
	}
	return ids
}
