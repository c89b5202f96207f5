// Package request reads what a caller sends, before the SDK does. size.go
// measures a body that is not yet decoded. spelling.go is the one table of the
// ways to write a field. content.go reads a message's parts and metadata.
package request

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2apb/v1"

	"github.com/ambassy/ambassy/shared/a2aserver/internal/a2aerr"

	"github.com/ambassy/ambassy/shared/parts"
)

// A form is what a field holds. read returns the value as the SDK spells it, if it is one.
type form struct {
	name string
	read func(value any) (spelled any, ok bool)
}

var (
	object   = &form{"an object", is[map[string]any]}
	objects  = &form{"a list of objects", is[[]any]}
	text     = &form{"a string", is[string]}
	texts    = &form{"a list of strings", readTexts}
	whole    = &form{"a whole number", readWhole}
	boolean  = &form{"true or false", readBoolean}
	moment   = &form{"a time such as 2026-03-02T14:05:11Z", readMoment}
	binary   = &form{"base64", readBase64}
	role     = &form{"ROLE_USER, or user in A2A 0.3", readRole}
	state    = &form{"a state such as TASK_STATE_WORKING", readState}
	anyValue = &form{"JSON", func(value any) (any, bool) { return value, true }}
	// The names inside metadata are the caller's own, as are those inside data.
	anyObject = &form{"an object", is[map[string]any]}
)

// fields has every field of every request, in 1.0 and 0.3. A name means the same wherever it stands.
var fields = index(map[*form]string{
	object:    "message configuration taskPushNotificationConfig pushNotificationConfig authentication file",
	objects:   "parts",
	text:      "tenant id taskId contextId messageId pageToken pushNotificationConfigId token scheme credentials kind text url uri filename name mediaType mimeType",
	texts:     "extensions referenceTaskIds acceptedOutputModes schemes",
	whole:     "historyLength pageSize",
	boolean:   "returnImmediately blocking includeArtifacts",
	moment:    "statusTimestampAfter",
	binary:    "raw bytes",
	role:      "role",
	state:     "status",
	anyValue:  "data",
	anyObject: "metadata",
})

type field struct {
	name string
	form *form
}

func index(names map[*form]string) map[string]field {
	byFolded := map[string]field{}
	for form, list := range names {
		for name := range strings.FieldsSeq(list) {
			byFolded[fold(name)] = field{name, form}
		}
	}
	return byFolded
}

// fold makes one of contextId, of context_id, which ProtoJSON allows too, and of ContextID, which Go's SDK reads.
func fold(name string) string { return strings.ToLower(strings.ReplaceAll(name, "_", "")) }

// Params returns a request's parameters in the spelling that the SDK reads. It
// leaves out a field that is null or unknown, as ProtoJSON and A2A ask.
func Params(params map[string]any) (map[string]any, error) {
	spelled, err := respell(params)
	if err != nil {
		return nil, a2aerr.New(a2a.ErrInvalidParams, "%v", err)
	}
	return spelled, nil
}

// Query is [Params] for the query of a URL. It keeps parameters that are no fields.
func Query(query url.Values) (url.Values, error) {
	out, spelled := url.Values{}, map[string]any{}
	for _, name := range slices.Sorted(maps.Keys(query)) {
		f, known := fields[fold(name)]
		if !known {
			out[name] = query[name]
			continue
		}
		for _, value := range query[name] {
			if value == "" {
				continue
			}
			if err := f.add(spelled, value); err != nil {
				return nil, a2aerr.New(a2a.ErrInvalidParams, "%v", err)
			}
			out.Set(f.name, fmt.Sprint(spelled[f.name]))
		}
	}
	return out, nil
}

func respell(members map[string]any) (map[string]any, error) {
	spelled := make(map[string]any, min(len(members), 8))
	for name, value := range members {
		if f, known := fields[fold(name)]; known && value != nil {
			if err := f.add(spelled, value); err != nil {
				return nil, err
			}
		}
	}
	return spelled, nil
}

// add puts the field into an object. An error starts with the path to the fault.
func (f field) add(into map[string]any, given any) (err error) {
	value, ok := f.form.read(given)
	switch quoted, isText := given.(string); {
	case !ok && isText:
		return fmt.Errorf("%s must be %s, not %s", f.name, f.form.name, a2aerr.Quote(quoted))
	case !ok:
		return fmt.Errorf("%s must be %s", f.name, f.form.name)
	case f.form == object:
		if value, err = respell(value.(map[string]any)); err != nil {
			return fmt.Errorf("%s.%w", f.name, err)
		}
	case f.form == objects:
		if err := respellEach(value.([]any)); err != nil {
			return fmt.Errorf("%s%w", f.name, err)
		}
	}
	if earlier, twice := into[f.name]; twice && !reflect.DeepEqual(earlier, value) {
		return errors.New(f.name + " is given twice, with different values; give it once")
	}
	into[f.name] = value
	return nil
}

func respellEach(list []any) (err error) {
	for i, item := range list {
		members, ok := item.(map[string]any)
		if !ok {
			return fmt.Errorf("[%d] must be an object", i)
		}
		if list[i], err = respell(members); err != nil {
			return fmt.Errorf("[%d].%w", i, err)
		}
	}
	return nil
}

func is[T any](value any) (any, bool) {
	_, ok := value.(T)
	return value, ok
}

func readTexts(value any) (any, bool) {
	list, ok := value.([]any)
	return value, ok && !slices.ContainsFunc(list, func(item any) bool { _, ok := item.(string); return !ok })
}

// readWhole takes 5, 5.0 and 5e0, bare or in quotes.
func readWhole(value any) (any, bool) {
	number, ok := value.(float64)
	if quoted, isText := value.(string); isText {
		var err error
		number, err = strconv.ParseFloat(quoted, 64)
		ok = err == nil
	}
	return int64(number), ok && number == math.Trunc(number) && math.Abs(number) < 1<<53
}

func readBoolean(value any) (any, bool) {
	if quoted, ok := value.(string); ok {
		parsed, err := strconv.ParseBool(quoted)
		return parsed, err == nil
	}
	return is[bool](value)
}

func readMoment(value any) (any, bool) {
	quoted, _ := value.(string)
	parsed, err := time.Parse(time.RFC3339, strings.Replace(quoted, " ", "+", 1)) // a query reads a plus as a space
	spelled, outOfRange := parsed.UTC().MarshalText()
	return string(spelled), err == nil && outOfRange == nil
}

func readBase64(value any) (any, bool) {
	quoted, ok := value.(string)
	decoded, err := parts.DecodeBase64(quoted)
	return decoded, ok && err == nil
}

func readRole(value any) (any, bool) { return is[string](enumName(value, a2apb.Role_name)) }

// readState is strict because the SDK reads an unknown state as no filter, and would list every task.
func readState(value any) (any, bool) {
	name, ok := enumName(value, a2apb.TaskState_name).(string)
	_, known := a2apb.TaskState_value[name]
	return name, known || ok && name == ""
}

// enumName replaces the number of an enum's value by its name.
func enumName(value any, names map[int32]string) any {
	for number, name := range names {
		if value == float64(number) || value == strconv.Itoa(int(number)) {
			return name
		}
	}
	return value
}
