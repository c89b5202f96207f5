package translate

import (
	"net/mail"
	"net/url"
	"regexp"
	"time"

	acp "github.com/coder/acp-go-sdk"
)

// Field is one value that the agent asks for.
type Field struct {
	Name        string   `json:"name"`
	Type        string   `json:"type"`
	Title       string   `json:"title,omitempty"`
	Description string   `json:"description,omitempty"`
	Required    bool     `json:"required"`
	Choices     []Choice `json:"choices,omitempty"`
	// Minimum and Maximum bound a number, the length of a string, or the count of an array.
	Minimum *float64 `json:"minimum,omitempty"`
	Maximum *float64 `json:"maximum,omitempty"`
	Pattern string   `json:"pattern,omitempty"`
	Format  string   `json:"format,omitempty"`
	// Default is the value of a field that a reply leaves out.
	Default any `json:"default,omitempty"`
	// Secret says that the value should not be shown.
	Secret bool `json:"secret,omitempty"`
}

// Choice is one of the values that a field allows.
type Choice struct {
	Value       string `json:"value"`
	Title       string `json:"title,omitempty"`
	Description string `json:"description,omitempty"`
}

const (
	typeString  = "string"
	typeNumber  = "number"
	typeInteger = "integer"
	typeBoolean = "boolean"
	typeArray   = "array"
)

// formats are those that ACP defines for text. Any other is shown by name, and the agent checks it.
var formats = map[string]struct {
	hint  string
	valid func(string) bool
}{
	"email":     {"an email address", func(s string) bool { a, err := mail.ParseAddress(s); return err == nil && a.Address == s }},
	"uri":       {"a URI, such as https://example.com", func(s string) bool { u, err := url.Parse(s); return err == nil && u.IsAbs() }},
	"date":      {"a date, such as 2030-01-31", func(s string) bool { _, err := time.Parse(time.DateOnly, s); return err == nil }},
	"date-time": {"a date and time, such as 2030-01-31T09:30:00Z", func(s string) bool { _, err := time.Parse(time.RFC3339, s); return err == nil }},
}

func newField(schema acp.ElicitationPropertySchema) Field {
	field := Field{Type: typeString}
	describe := func(kind string, title, description *string, least, most *float64) {
		field = Field{Type: kind, Title: orZero(title), Description: orZero(description), Minimum: least, Maximum: most}
	}
	if s := schema.String; s != nil {
		describe(typeString, s.Title, s.Description, float(s.MinLength), float(s.MaxLength))
		field.Choices, field.Pattern = choices(s.Enum, s.OneOf), orZero(s.Pattern)
		field.Format, field.Default = string(orZero(s.Format)), optional(s.Default)
		var codex struct{ IsSecret bool }
		_ = s.Meta.Get("codex", &codex)
		field.Secret = codex.IsSecret || field.Format == "password"
	} else if s := schema.Number; s != nil {
		describe(typeNumber, s.Title, s.Description, s.Minimum, s.Maximum)
		field.Default = optional(s.Default)
	} else if s := schema.Integer; s != nil {
		describe(typeInteger, s.Title, s.Description, float(s.Minimum), float(s.Maximum))
		field.Default = optional(s.Default)
	} else if s := schema.Boolean; s != nil {
		describe(typeBoolean, s.Title, s.Description, nil, nil)
		field.Default = optional(s.Default)
	} else if s := schema.Array; s != nil {
		describe(typeArray, s.Title, s.Description, float(s.MinItems), float(s.MaxItems))
		field.Choices = choices(orZero(s.Items.String).Enum, orZero(s.Items.Titled).AnyOf)
		if s.Default != nil {
			field.Default = s.Default
		}
	}
	if _, err := regexp.Compile(field.Pattern); err != nil {
		field.Pattern = "" // ECMAScript syntax that Go lacks: the agent checks it itself
	}
	if _, err := field.value(field.Default); err != nil {
		field.Default = nil // it could never be sent
	}
	return field
}

func optional[T any](p *T) any {
	if p == nil {
		return nil
	}
	return *p
}

func choices(plain []string, titled []acp.EnumOption) []Choice {
	var list []Choice
	for _, value := range plain {
		list = append(list, Choice{Value: value})
	}
	for _, option := range titled {
		list = append(list, Choice{Value: option.Const, Title: option.Title, Description: orZero(option.Description)})
	}
	return list
}

func float(n *int64) *float64 {
	if n == nil {
		return nil
	}
	return new(float64(*n))
}
