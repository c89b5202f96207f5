package question

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/ambassy/ambassy/shared/safetext"
)

// agentForm is the data part of acpbridge's questions. A2A itself has no forms.
type agentForm struct {
	Question string  `json:"question"`
	Fields   []field `json:"fields"`
}

type field struct {
	Name        string `json:"name"`
	Type        string `json:"type"`
	Title       string `json:"title"`
	Description string `json:"description"`
	Required    bool   `json:"required"`
	Choices     []struct {
		Value       string `json:"value"`
		Title       string `json:"title"`
		Description string `json:"description"`
	} `json:"choices"`
	Minimum *float64 `json:"minimum"`
	Maximum *float64 `json:"maximum"`
	Pattern string   `json:"pattern"`
	Format  string   `json:"format"`
	Default any      `json:"default"`
}

// lead cuts a question's text where it begins to spell out the fields. What comes
// before the question stays: it says why the last reply did not fit.
func (f agentForm) lead(text string) string {
	if before, _, found := strings.Cut("\n\n"+text, "\n\n"+f.Question); found {
		return strings.TrimSpace(before + "\n\n" + f.Question)
	}
	return text
}

// schema returns nil if a field does not fit a form of that version.
func (f agentForm) schema(version string) *jsonschema.Schema {
	schema := &jsonschema.Schema{Type: "object", Properties: map[string]*jsonschema.Schema{}}
	for _, field := range f.Fields {
		property := field.schema(version >= mcp.ProtocolVersion20251125)
		if property == nil || field.Name == "" || field.Name != safetext.Line(field.Name) || schema.Properties[field.Name] != nil {
			return nil
		}
		schema.Properties[field.Name], schema.PropertyOrder = property, append(schema.PropertyOrder, field.Name)
		if field.Required {
			schema.Required = append(schema.Required, field.Name)
		}
	}
	return schema
}

// schema has lists, titled choices and most defaults only in the newer forms, those of 2025-11-25.
func (f field) schema(newer bool) *jsonschema.Schema {
	s := &jsonschema.Schema{Type: f.Type, Title: safetext.Line(f.Title), Description: safetext.Block(f.Description)}
	var values, titles []any
	var titled []*jsonschema.Schema
	for _, choice := range f.Choices {
		title := safetext.Line(strings.TrimSuffix(cmp.Or(choice.Title, choice.Value)+" - "+choice.Description, " - "))
		values, titles = append(values, choice.Value), append(titles, title)
		titled = append(titled, &jsonschema.Schema{Const: new(any(choice.Value)), Title: title})
	}
	var defaultFits bool
	switch hasChoices := len(values) > 0; {
	case f.Type == "boolean":
		_, defaultFits = f.Default.(bool)
	case f.Type == "number" || f.Type == "integer":
		s.Minimum, s.Maximum = f.Minimum, f.Maximum
		_, defaultFits = f.Default.(float64)
	case f.Type == "array" && hasChoices && newer:
		s.Items, s.MinItems, s.MaxItems = &jsonschema.Schema{AnyOf: titled}, count(f.Minimum), count(f.Maximum)
		chosen, isList := f.Default.([]any)
		defaultFits = isList && !slices.ContainsFunc(chosen, func(one any) bool { return !slices.Contains(values, one) })
	case f.Type != "string":
		return nil
	case hasChoices && newer:
		s.OneOf, defaultFits = titled, slices.Contains(values, f.Default)
	case hasChoices:
		s.Enum, s.Extra = values, map[string]any{"enumNames": titles}
	default:
		s.MinLength, s.MaxLength = count(f.Minimum), count(f.Maximum)
		if slices.Contains([]string{"email", "uri", "date", "date-time"}, f.Format) {
			s.Format = f.Format
		}
		if f.Pattern != "" { // forms have no such keyword
			s.Description = strings.TrimSpace(s.Description + " It must match " + safetext.Line(f.Pattern))
		}
		text, isText := f.Default.(string)
		defaultFits = isText && text == safetext.Block(text)
	}
	if f.Default != nil {
		shown, _ := json.Marshal(f.Default) // it came from JSON
		if defaultFits && (newer || f.Type == "boolean") {
			s.Default = shown
		} else {
			s.Description = strings.TrimSpace(s.Description + " Default: " + safetext.Line(string(shown)))
		}
	}
	return s
}

func count(bound *float64) *int {
	if bound == nil || *bound < 0 || *bound > 1<<30 {
		return nil
	}
	return new(int(*bound))
}
