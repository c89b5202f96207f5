package clients

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tailscale/hujson"
)

// compact, indented and asObject encode strings, numbers and what is made of them, which cannot fail.
func compact(value any) string {
	encoded, _ := json.Marshal(value)
	return string(encoded)
}

func indented(value any, prefix, indent string) string {
	encoded, _ := json.MarshalIndent(value, prefix, indent)
	return string(encoded)
}

func asObject(value any) (o object) {
	_ = json.Unmarshal([]byte(compact(value)), &o) // what is no object has no keys
	return o
}

// parseJSON allows comments and trailing commas, as the clients do. A file may also be empty.
func parseJSON(text string) (hujson.Value, error) {
	root, err := hujson.Parse([]byte(text + "\n")) // a comment needs its line end
	if err == nil {
		root.AfterExtra = root.AfterExtra[:len(root.AfterExtra)-1]
	} else if padded, emptyErr := hujson.Parse([]byte(text + "{}" + newlineOf(text))); emptyErr == nil {
		return padded, nil
	}
	return root, err
}

func decodeJSON(text string) (settings object, err error) {
	root, err := parseJSON(text)
	if err != nil {
		return nil, err
	}
	root.Minimize()
	return settings, json.Unmarshal(root.Pack(), &settings)
}

// editJSON gives the text with the entry set, or removed if it is nil.
func editJSON(text, section string, want *entry) (string, error) {
	root, err := parseJSON(text)
	if err != nil {
		return "", err
	}
	top, ok := root.Value.(*hujson.Object)
	if !ok {
		return "", errors.New("it holds no JSON object")
	}
	newline, indent := newlineOf(text), "  "
	if len(top.Members) > 0 {
		before := string(top.Members[0].Name.BeforeExtra)
		indent = cmp.Or(before[len(strings.TrimRight(before, " \t")):], indent)
	}
	servers, ok := member(top, section, newline, indent).Value.(*hujson.Object)
	if !ok {
		return "", fmt.Errorf("its %q is no JSON object", section)
	}
	if want == nil {
		for i, m := range slices.Backward(servers.Members) {
			if isNamed(m, serverName) {
				removeMember(servers, i)
			}
		}
		return root.String(), nil
	}
	value, err := hujson.Parse([]byte(strings.ReplaceAll(indented(want, indent+indent, indent), "\n", newline)))
	member(servers, serverName, newline+indent, indent).Value = value.Value
	return root.String(), err
}

func isNamed(m hujson.ObjectMember, name string) bool {
	literal, _ := m.Name.Value.(hujson.Literal)
	return literal.String() == name
}

// member returns the value of a name. If there is none it adds an empty object, in front,
// where no comment or trailing comma is disturbed. margin starts a line at o's own depth.
func member(o *hujson.Object, name, margin, indent string) *hujson.Value {
	for i, m := range slices.Backward(o.Members) { // of two, the last counts
		if isNamed(m, name) {
			return &o.Members[i].Value
		}
	}
	if len(o.Members) == 0 && len(o.AfterExtra) == 0 {
		o.AfterExtra = hujson.Extra(margin)
	}
	o.Members = slices.Insert(o.Members, 0, hujson.ObjectMember{
		Name:  hujson.Value{BeforeExtra: hujson.Extra(margin + indent), Value: hujson.String(name)},
		Value: hujson.Value{BeforeExtra: hujson.Extra(" "), Value: &hujson.Object{}},
	})
	return &o.Members[0].Value
}

// removeMember keeps the comments in front of the member, which may be about its neighbour.
func removeMember(o *hujson.Object, i int) {
	next := &o.AfterExtra
	if i+1 < len(o.Members) {
		next = &o.Members[i+1].Name.BeforeExtra
	}
	if before := o.Members[i].Name.BeforeExtra; strings.TrimSpace(string(before)) != "" {
		*next = slices.Concat(before, *next)
	}
	o.Members = slices.Delete(o.Members, i, i+1)
}
