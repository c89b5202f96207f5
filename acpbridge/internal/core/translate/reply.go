package translate

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/a2aproject/a2a-go/v2/a2a"
	acp "github.com/coder/acp-go-sdk"

	"github.com/ambassy/ambassy/shared/parts"
	"github.com/ambassy/ambassy/shared/safetext"
)

// Declined is the answer that says no.
func Declined() acp.CreateElicitationResponse {
	return acp.CreateElicitationResponse{Decline: &acp.CreateElicitationDecline{Action: "decline"}}
}

// NoAnswer tells the agent that no answer will come.
func NoAnswer() acp.CreateElicitationResponse {
	return acp.CreateElicitationResponse{Cancel: &acp.CreateElicitationCancel{Action: "cancel"}}
}

type formValues = map[string]acp.ElicitationContentValue

func accept(values formValues) acp.CreateElicitationResponse {
	return acp.CreateElicitationResponse{Accept: &acp.CreateElicitationAccept{Action: "accept", Content: values}}
}

// Answer reads a reply: a data part keyed by field name, or plain text. The error
// tells the caller why a reply does not fit.
func (f *Form) Answer(reply []*a2a.Part) (acp.CreateElicitationResponse, error) {
	var none acp.CreateElicitationResponse
	if files := parts.FilesOf(reply); len(files) > 0 {
		return none, fmt.Errorf("an answer cannot carry the file %s", quoted(cmp.Or(files[0].Filename, string(files[0].URL()))))
	}
	if parts.Blank(reply) && !f.hasDefaults() {
		return none, errors.New("it is empty")
	}
	if parts.Size(reply...) > maxFormBytes {
		return none, fmt.Errorf("it is larger than %d bytes", maxFormBytes)
	}
	prose := strings.TrimSpace(parts.MessageText(&a2a.Message{Parts: reply}))
	if len(f.Fields) == 0 {
		yes, err := boolean(prose)
		if !yes {
			return Declined(), err
		}
		return accept(formValues{}), nil
	}
	given, err := f.given(reply, prose)
	if err != nil {
		return none, err
	}

	values := formValues{}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		i := slices.IndexFunc(f.Fields, func(field Field) bool { return field.Name == name })
		if i < 0 {
			return none, fmt.Errorf("there is no field %s", quoted(name))
		}
		if err := f.fill(values, f.Fields[i], given[name]); err != nil {
			return none, fmt.Errorf("%s: %w", name, err)
		}
	}
	for _, field := range f.Fields {
		note, hasNote := f.noteFor(field)
		_, ownWords := values[note.Name]
		if _, ok := values[field.Name]; !ok && field.Default != nil && (field.Required || !hasNote || !ownWords) {
			values[field.Name], _ = field.value(field.Default) // checked when the form was read
		}
		if _, ok := values[field.Name]; field.Required && !ok {
			return none, fmt.Errorf("%s needs an answer", field.Name)
		}
	}
	return accept(values), nil
}

// given sorts a reply by field name. Its values are JSON values, not yet checked.
func (f *Form) given(reply []*a2a.Part, prose string) (map[string]any, error) {
	main := f.main()
	given := map[string]any{}
	if data := parts.DataOf(reply); len(data) > 0 {
		if parts.DecodeData(reply, &given) == nil {
			return given, nil
		}
		if len(main) == 1 {
			return map[string]any{main[0].Name: data[len(data)-1]}, nil
		}
		return nil, errors.New("the data must be an object with a key for each field")
	}
	if parts.Unmarshal([]byte(prose), &given) == nil && slices.ContainsFunc(f.Fields, func(field Field) bool { return given[field.Name] != nil }) {
		return given, nil
	}

	return f.givenInLines(prose)
}

// useDefault is the answer in plain text that takes a field's default, or all of them.
const useDefault = "default"

func (f *Form) givenInLines(prose string) (map[string]any, error) {
	main, given := f.main(), map[string]any{}
	lines := slices.DeleteFunc(strings.Split(prose, "\n"), func(line string) bool { return strings.TrimSpace(line) == "" })
	var unnamed []string
	for _, line := range lines {
		name, value, _ := strings.Cut(line, ":")
		if name = strings.TrimSpace(name); slices.ContainsFunc(f.Fields, func(field Field) bool { return field.Name == name }) && value != "" {
			given[name] = strings.TrimSpace(value)
		} else {
			unnamed = append(unnamed, strings.TrimSpace(line))
		}
	}
	required := slices.DeleteFunc(slices.Clone(main), func(field Field) bool { return !field.Required || field.Default != nil })
	switch {
	case len(unnamed) == 0:
	case len(main) == 1:
		given = map[string]any{main[0].Name: prose}
	case strings.EqualFold(prose, useDefault) && f.hasDefaults():
	case len(given) == 0 && len(unnamed) == len(main):
		for i, field := range main {
			given[field.Name] = unnamed[i]
		}
	case len(given) == 0 && len(required) == 1:
		given[required[0].Name] = prose
	default:
		return nil, fmt.Errorf("it is not clear which of the %d fields each line answers", len(main))
	}
	for _, field := range f.Fields {
		if text, _ := given[field.Name].(string); field.Default != nil && strings.EqualFold(text, useDefault) {
			if _, err := field.choose(text); err != nil { // unless it is the name of a choice
				delete(given, field.Name)
			}
		}
	}
	return given, nil
}

// otherChoice is what Codex wants chosen when the answer is in the note.
const otherChoice = "None of the above"

// fill checks one value. Text that matches no choice goes into the field's note, if it has one.
func (f *Form) fill(values formValues, field Field, given any) error {
	if given == nil {
		return nil
	}
	value, err := field.value(given)
	if err == nil {
		values[field.Name] = value
		return nil
	}
	prose, isText := given.(string)
	note, hasNote := f.noteFor(field)
	if !isText || !hasNote {
		return err
	}
	if field.Required {
		if values[field.Name], err = field.value(otherChoice); err != nil {
			return noSuchChoice(prose)
		}
	}
	values[note.Name] = acp.NewElicitationContentValueString(prose)
	return nil
}

func (f Field) value(given any) (acp.ElicitationContentValue, error) {
	prose := scalar(given)
	switch f.Type {
	case typeBoolean:
		yes, err := boolean(prose)
		return acp.NewElicitationContentValueBoolean(yes), err
	case typeNumber, typeInteger:
		return f.number(prose)
	case typeArray:
		return f.list(given)
	}
	if len(f.Choices) > 0 {
		choice, err := f.choose(prose)
		return acp.NewElicitationContentValueString(choice), err
	}
	value := acp.NewElicitationContentValueString(prose)
	if matched, _ := regexp.MatchString(f.Pattern, prose); !matched {
		return value, fmt.Errorf("%s does not match %s", quoted(prose), f.Pattern)
	}
	if format, known := formats[f.Format]; known && !format.valid(prose) {
		return value, fmt.Errorf("%s is not %s", quoted(prose), format.hint)
	}
	return value, f.within(float64(utf8.RuneCountInString(prose)), "the length")
}

func (f Field) number(prose string) (acp.ElicitationContentValue, error) {
	if whole, err := strconv.ParseInt(prose, 10, 64); err == nil { // exact, also past 2^53
		return acp.NewElicitationContentValueInteger(whole), f.within(float64(whole), "the number")
	}
	n, err := strconv.ParseFloat(prose, 64)
	switch {
	case err != nil || math.IsNaN(n) || math.IsInf(n, 0):
		return acp.ElicitationContentValue{}, fmt.Errorf("%s is not a number", quoted(prose))
	case f.Type == typeNumber:
		return acp.NewElicitationContentValueNumber(n), f.within(n, "the number")
	case math.Abs(n) >= 1<<53:
		return acp.ElicitationContentValue{}, fmt.Errorf("%s is too large", quoted(prose))
	case n != math.Trunc(n):
		return acp.ElicitationContentValue{}, fmt.Errorf("%s is not a whole number", quoted(prose))
	}
	return acp.NewElicitationContentValueInteger(int64(n)), f.within(n, "the number")
}

func (f Field) list(given any) (acp.ElicitationContentValue, error) {
	var items []string
	if list, ok := given.([]string); ok {
		items = slices.Clone(list)
	} else if list, ok := given.([]any); ok {
		for _, item := range list {
			items = append(items, scalar(item))
		}
	} else if whole, err := f.choose(scalar(given)); err == nil {
		items = []string{whole} // a choice may have a comma of its own
	} else {
		items = strings.FieldsFunc(scalar(given), func(r rune) bool { return r == ',' || r == '\n' })
	}
	for i, item := range items {
		items[i] = strings.TrimSpace(item)
		if len(f.Choices) > 0 {
			var err error
			if items[i], err = f.choose(items[i]); err != nil {
				return acp.ElicitationContentValue{}, err
			}
		}
	}
	return acp.NewElicitationContentValueStringArray(items...), f.within(float64(len(items)), "the count")
}

// choose matches a choice by its value, then by value or title in any case, then by its number.
func (f Field) choose(prose string) (string, error) {
	loose := strings.TrimRight(prose, ".!")
	for _, matches := range []func(int, Choice) bool{
		func(_ int, c Choice) bool { return c.Value == prose },
		func(_ int, c Choice) bool {
			return loose != "" && (strings.EqualFold(c.Value, loose) || strings.EqualFold(c.Title, loose) || strings.EqualFold(c.Title, prose))
		},
		func(i int, _ Choice) bool { return strconv.Itoa(i+1) == loose },
	} {
		for i, choice := range f.Choices {
			if matches(i, choice) {
				return choice.Value, nil
			}
		}
	}
	return "", noSuchChoice(prose)
}

func noSuchChoice(prose string) error {
	return fmt.Errorf("%s is not one of the choices", quoted(prose))
}

func (f Field) within(n float64, what string) error {
	if f.Minimum != nil && n < *f.Minimum {
		return fmt.Errorf("%s must be at least %v", what, *f.Minimum)
	}
	if f.Maximum != nil && n > *f.Maximum {
		return fmt.Errorf("%s must be at most %v", what, *f.Maximum)
	}
	return nil
}

func boolean(prose string) (bool, error) {
	switch strings.ToLower(strings.TrimRight(prose, ".!")) {
	case "yes", "y", "true":
		return true, nil
	case "no", "n", "false":
		return false, nil
	}
	return false, fmt.Errorf("%s is neither yes nor no", quoted(prose))
}

// scalar writes a JSON value as a person would have typed it.
func scalar(value any) string {
	if s, ok := value.(string); ok {
		return s
	}
	encoded, _ := json.Marshal(value)
	return string(encoded)
}

func quoted(s string) string { return strconv.Quote(safetext.Shorten(s, 80)) }
