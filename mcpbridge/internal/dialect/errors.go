package dialect

import (
	"bytes"
	"cmp"
	"errors"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/errordetails"
)

// Error reads the body of an HTTP error. It returns the agent's words, and an
// error only if the body holds one of the protocol's.
func Error(body []byte) (text string, named error) {
	for frame := range frames(bytes.NewReader(body), MaxBytes) {
		value, outer := frame.value, objectOf(frame.value)
		wrapped := objectOf(outer["error"]) != nil
		if wrapped {
			value = outer["error"]
		}
		o := objectOf(value)
		if text = word(o.get(fieldErrorText)); nameOf(o) != nil || wrapped && outer["jsonrpc"] != nil {
			named = errorOf(value)
		} else if noSuchTaskText.MatchString(text) {
			named = a2a.NewError(a2a.ErrTaskNotFound, text)
		}
		break
	}
	return cmp.Or(text, strings.TrimSpace(string(body))), named
}

// errorOf reads a JSON-RPC error, a google.rpc.Status, or whatever stands in their place.
func errorOf(value any) error {
	o := objectOf(value)
	text, named := word(o.get(fieldErrorText)), nameOf(o)
	if text == "" && named == nil {
		text = quote(value)
	}
	if errors.Is(named, a2a.ErrInvalidRequest) && text == unknownMethodText {
		named = a2a.ErrMethodNotFound
	}
	err := a2a.NewError(cmp.Or(named, a2a.ErrInternalError), text)
	for _, detail := range detailsOf(o) {
		typeURL := word(detail["@type"])
		delete(detail, "@type")
		content(detail)
		if typeURL != errordetails.ErrorInfoType && err.Details == nil {
			err.Details = detail
		}
		err.TypedDetails = append(err.TypedDetails, errordetails.NewTyped(cmp.Or(typeURL, errordetails.StructType), detail))
	}
	return err
}

// nameOf gives nil for an error that is not the protocol's.
func nameOf(o object) error {
	if named := errorCodes[word(o["code"])]; named != nil {
		return named
	}
	// The reason is in an ErrorInfo (1.0), or ends the type of an RFC 9457 problem (drafts of 1.0).
	problem := word(o["type"])
	reasons := []string{problem[strings.LastIndex(problem, "/")+1:], word(o["code"])}
	for _, detail := range detailsOf(o) {
		reasons = append(reasons, word(detail["reason"]))
	}
	for _, reason := range reasons {
		for _, named := range errorCodes {
			if fold(a2a.ErrorReason(named)) == fold(reason) {
				return named
			}
		}
	}
	return nil
}

func detailsOf(o object) (details []map[string]any) {
	for _, value := range list(o.get(field{"data", "details"})) {
		if detail, ok := value.(map[string]any); ok {
			details = append(details, detail)
		}
	}
	return details
}
