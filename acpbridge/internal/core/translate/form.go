package translate

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
	acp "github.com/coder/acp-go-sdk"

	"github.com/ambassy/ambassy/shared/parts"
)

// Form is one question. Its JSON form is the data part that the caller gets.
type Form struct {
	Question string  `json:"question"`
	Fields   []Field `json:"fields"`
}

const (
	// maxFormBytes bounds a question, since a status message cannot be sent in pieces,
	// and a reply, each item of which is compared with each choice.
	maxFormBytes = 256 << 10
	// maxFields bounds the work on a form, which compares each field with each other.
	maxFields = 100
)

// NewForm reads an elicitation, or says why it is no question for the caller. JSON
// objects have no order, so required fields come first, as the agent listed them,
// and the rest follow by name.
func NewForm(elicitation acp.CreateElicitationRequest) (*Form, error) {
	request := elicitation.Form
	if request == nil {
		return nil, errors.New("only a form can be put to the caller")
	}
	if _, ok := request.Meta["codex_approval_kind"]; ok {
		return nil, errors.New("it asks for an approval, which the caller never gives")
	}
	schema := request.RequestedSchema
	if max(len(schema.Properties), len(schema.Required)) > maxFields {
		return nil, fmt.Errorf("it has more than %d fields", maxFields)
	}
	rank := func(name string) uint { return uint(slices.Index(schema.Required, name)) } // -1 is meant to wrap, and sort last
	names := slices.SortedFunc(maps.Keys(schema.Properties), func(a, b string) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a, b))
	})
	form := &Form{Question: request.Message, Fields: []Field{}}
	for _, name := range names {
		field := newField(schema.Properties[name])
		field.Name, field.Required = name, slices.Contains(schema.Required, name)
		form.Fields = append(form.Fields, field)
	}
	if !form.fits() {
		return nil, fmt.Errorf("it is larger than %d bytes", maxFormBytes)
	}
	return form, nil
}

func (f *Form) fits() bool {
	encoded, err := json.Marshal(f)
	return err == nil && len(encoded) <= maxFormBytes && len(f.Fields) <= maxFields
}

// Deferred reports whether the agent goes on working without the answer, as Codex
// can. A2A has no such question, so it is put when the turn has ended.
func Deferred(elicitation acp.CreateElicitationRequest) bool {
	var codex struct {
		Delivery string `json:"delivery"`
	}
	return elicitation.Form != nil && elicitation.Form.Meta.Get("codex", &codex) == nil && codex.Delivery == "async"
}

// With gathers deferred questions into one form, as many as fit. f may be nil.
func (f *Form) With(next *Form) *Form {
	if f == nil {
		return &Form{Question: joinNonEmpty("\n\n", "The agent has ended its turn with a question.", next.Question), Fields: next.Fields}
	}
	all := &Form{Question: f.Question, Fields: append(slices.Clone(f.Fields), next.Fields...)}
	if !strings.Contains(all.Question, next.Question) {
		all.Question += "\n\n" + next.Question
	}
	if !all.fits() {
		return f
	}
	return all
}

// noteFor finds the free-text field that goes with a list of choices. Claude and
// Codex both add one, named after the choice with a suffix.
func (f *Form) noteFor(choice Field) (Field, bool) {
	for _, field := range f.Fields {
		if len(choice.Choices) > 0 && field.Type == typeString && !field.Required && len(field.Choices) == 0 &&
			strings.HasPrefix(field.Name, choice.Name+"_") {
			return field, true
		}
	}
	return Field{}, false
}

// main lists the fields that a reply in plain text fills: all but the notes.
func (f *Form) main() []Field {
	main := slices.Clone(f.Fields)
	for _, field := range f.Fields {
		if note, ok := f.noteFor(field); ok {
			main = slices.DeleteFunc(main, func(m Field) bool { return m.Name == note.Name })
		}
	}
	return main
}

// String is the question and its choices, for people.
func (f *Form) String() string {
	var b strings.Builder
	b.WriteString(f.Question)
	main := f.main()
	for _, field := range main {
		fmt.Fprintf(&b, "\n\n%s (%s)", joinNonEmpty(": ", field.Name, joinNonEmpty(" - ", field.Title, field.Description)), f.hint(field))
		for i, choice := range field.Choices {
			title := choice.Title
			if title == choice.Value {
				title = ""
			}
			fmt.Fprintf(&b, "\n  %d. %s", i+1, joinNonEmpty(" - ", choice.Value, title, choice.Description))
		}
	}
	switch len(main) {
	case 0:
		b.WriteString("\n\nReply yes or no.")
	case 1:
	default:
		b.WriteString("\n\nReply with one line for each, as \"name: answer\".")
	}
	if f.hasDefaults() {
		fmt.Fprintf(&b, "\n\nTo take a default, reply %q.", useDefault)
	}
	return b.String()
}

func (f *Form) hasDefaults() bool {
	return slices.ContainsFunc(f.Fields, func(field Field) bool { return field.Default != nil })
}

func (f *Form) hint(field Field) string {
	hint := map[string]string{
		typeString: "text", typeNumber: "a number", typeInteger: "a whole number",
		typeBoolean: "yes or no", typeArray: "one or more, with commas between",
	}[field.Type]
	if field.Type == typeString && len(field.Choices) > 0 {
		hint = "choose one"
	}
	if field.Format != "" {
		hint = cmp.Or(formats[field.Format].hint, "text in the format "+field.Format)
	}
	if _, ok := f.noteFor(field); ok {
		hint += ", or answer in your own words"
	}
	if field.Default != nil && !field.Secret {
		hint += "; default: " + cmp.Or(scalar(field.Default), `""`)
	}
	return hint
}

func joinNonEmpty(separator string, texts ...string) string {
	return strings.Join(slices.DeleteFunc(texts, func(s string) bool { return s == "" }), separator)
}

// Parts is the question as the content of a status message. problem, unless nil,
// is what was wrong with the last reply.
func (f *Form) Parts(problem error) []*a2a.Part {
	prose := f.String()
	if problem != nil {
		prose = fmt.Sprintf("That reply does not fit: %v.\n\n%s", problem, prose)
	}
	list := []*a2a.Part{parts.Text(prose)}
	if data, err := parts.Data(f); err == nil {
		list = append(list, data)
	}
	return list
}

// ProblemIn returns what the text of [Form.Parts] says of the last reply, or "".
func (f *Form) ProblemIn(prose string) string {
	return strings.TrimSpace(strings.TrimSuffix(prose, f.String()))
}

// FormOf is the inverse of [Form.Parts]. It returns nil if the parts hold no question.
func FormOf(list []*a2a.Part) *Form {
	var form Form
	if parts.DecodeData(list, &form) != nil || form.Fields == nil {
		return nil
	}
	return &form
}

// Quote opens a new prompt with the question, for a reply that came when the turn
// that asked was gone.
func (f *Form) Quote() string {
	return "Earlier you asked:\n\n> " + strings.ReplaceAll(f.String(), "\n", "\n> ") + "\n\nThe answer:"
}
