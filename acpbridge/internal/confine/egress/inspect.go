package egress

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Limits on a request's structure, outside its opaque members.
const (
	maxDepth   = 64
	maxMembers = 128
	maxListed  = 64 // of its hosts, domains and models
	maxName    = 200
)

// lenient lets JSON have the half of a surrogate pair that JavaScript leaves when it cuts a text.
// Duplicate names are found by inspect, which also knows other spellings for them.
var lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

// An inspection is what a request's body asks of the provider.
//
// Providers differ in the spellings that they take: Google reads fileUri and file_uri alike, and a server in Go
// ignores case. So a member that can do harm is known by its folded name, and one that makes a tool safe only by its exact name.
type inspection struct {
	dialect
	body    []byte
	decoder *jsontext.Decoder

	top object
	// models are all that the request names, such as those to fall back on.
	models []string
	// hosts are those that the provider would reach, and domains those that it would reach with every name below them.
	hosts, domains []target
	// unbounded names the first thing that lets the provider reach hosts that cannot be told.
	unbounded string
}

type member struct {
	name, folded string
	value        jsontext.Value
}

type object []member

// exact returns the value of the member with that very name, or nil.
func (o object) exact(name string) jsontext.Value {
	if i := slices.IndexFunc(o, func(m member) bool { return m.name == name }); i >= 0 {
		return o[i].value
	}
	return nil
}

// get returns the value of the member with that folded name, or nil.
func (o object) get(folded string) jsontext.Value {
	if i := slices.IndexFunc(o, func(m member) bool { return m.folded == folded }); i >= 0 {
		return o[i].value
	}
	return nil
}

// isSet reports whether a provider could take the value for true.
func isSet(value jsontext.Value) bool {
	return value != nil && value.Kind() != 'n' && value.Kind() != 'f'
}

// text returns a string's content, nothing for null, and any other value as it is written.
func text(value jsontext.Value) string {
	switch value.Kind() {
	case '"':
		content, _ := jsontext.AppendUnquote(nil, value) // half a surrogate pair becomes U+FFFD
		return string(content)
	case 'n':
		return ""
	}
	return string(value)
}

// fold returns a name in lower case with only its letters and digits, and false if it is not printable ASCII.
func fold(name string) (string, bool) {
	plain := len(name) <= maxName
	return strings.Map(func(r rune) rune {
		switch {
		case 'a' <= r && r <= 'z', '0' <= r && r <= '9':
			return r
		case 'A' <= r && r <= 'Z':
			return r + 'a' - 'A'
		}
		plain = plain && ' ' <= r && r <= '~'
		return -1
	}, name), plain
}

// inspect reads a body. It fails on one that a provider might read in another way.
func inspect(d dialect, body []byte) (*inspection, error) {
	in := &inspection{dialect: d, body: body, decoder: jsontext.NewDecoder(bytes.NewBuffer(body), lenient)}
	if !utf8.Valid(body) || in.decoder.PeekKind() != '{' {
		return nil, errors.New("it is not a JSON object in UTF-8")
	}
	var err error
	if in.top, err = in.readObject(); err != nil {
		return nil, err
	}
	if _, err := in.decoder.ReadToken(); !errors.Is(err, io.EOF) {
		return nil, errors.New("something follows its end")
	}
	for _, m := range in.top {
		// A stored prompt has tools of its own, and the others switch a search on.
		if isSet(m.value) && slices.Contains([]string{"prompt", "websearchoptions", "searchparameters", "plugins", "datasources"}, m.folded) {
			in.refuse(m.name)
		}
	}
	return in, nil
}

func (in *inspection) readObject() (members object, err error) {
	if _, err := in.decoder.ReadToken(); err != nil {
		return nil, err
	}
	members = make(object, 0, 4)
	for in.decoder.PeekKind() != '}' {
		token, err := in.decoder.ReadToken()
		if err != nil {
			return nil, err
		}
		name := token.String()
		folded, plain := fold(name)
		switch {
		case !plain:
			return nil, fmt.Errorf("the name %.50q is not short, printable ASCII", name)
		case members.get(folded) != nil:
			return nil, fmt.Errorf("an object has %q twice, or in two spellings", name)
		case len(members) == maxMembers:
			return nil, fmt.Errorf("an object has more than %d members", maxMembers)
		}
		start := in.decoder.InputOffset()
		if in.isOpaque(folded) {
			_, err = in.decoder.ReadValue()
		} else {
			err = in.readValue(folded)
		}
		if err != nil {
			return nil, err
		}
		members = append(members, member{name, folded, bytes.TrimLeft(in.body[start:in.decoder.InputOffset()], ": \t\r\n")})
	}
	_, err = in.decoder.ReadToken()
	return members, err
}

// readValue judges a value by its member's name, wherever that is: tools and files also come inside messages.
// A list counts as each of its elements, as it does for Google.
func (in *inspection) readValue(name string) error {
	switch {
	case in.decoder.StackDepth() > maxDepth:
		return fmt.Errorf("it is more than %d levels deep", maxDepth)
	case len(in.hosts)+len(in.domains)+len(in.models) > maxListed:
		return fmt.Errorf("it names more than %d hosts and models", maxListed)
	}
	isTool := name == "tools" || name == "definition"
	switch in.decoder.PeekKind() {
	case '{':
		members, err := in.readObject()
		if err == nil && isTool {
			in.judgeTool(in, members)
		}
		return err
	case '[':
		_, err := in.decoder.ReadToken()
		for err == nil && in.decoder.PeekKind() != ']' {
			err = in.readValue(name)
		}
		if err == nil {
			_, err = in.decoder.ReadToken()
		}
		return err
	}
	value, err := in.decoder.ReadValue()
	if err != nil || value.Kind() != '"' {
		return err
	}
	switch singular := strings.TrimSuffix(name, "s"); {
	case name == "tools":
		in.refuse("the tool " + text(value))
	case singular == "model":
		return in.addModel(text(value))
	case strings.HasSuffix(singular, "url"), strings.HasSuffix(singular, "uri"), name == "apibase":
		in.addURL(text(value))
	case name == "filedata" && strings.Contains(text(value), ":"): // base64 has no colon
		in.addURL(text(value))
	}
	return nil
}

func (in *inspection) refuse(what string) {
	if in.unbounded == "" {
		in.unbounded = fmt.Sprintf("%.100s", what)
	}
}

// searchingModel matches the models that search the web with no tool.
var searchingModel = regexp.MustCompile(`(?i)search|:online|sonar|compound`)

func (in *inspection) addModel(name string) error {
	if len(name) > maxName {
		return errors.New("the model's name is too long")
	}
	if searchingModel.MatchString(name) {
		in.refuse("the searching model " + name)
	}
	in.models = appendNew(in.models, name)
	return nil
}

// plainURL has no user, backslash, escape or space in its host, over which parsers disagree.
var plainURL = regexp.MustCompile(`^https?://[\w.:\[\]-]+(/[^\x00-\x20\\]*)?$`)

func (in *inspection) addURL(link string) {
	if link == "" || strings.HasPrefix(link, "data:") {
		return
	}
	if u, err := url.Parse(link); err == nil && plainURL.MatchString(link) {
		if t, err := urlTarget(u); err == nil {
			in.hosts = appendNew(in.hosts, t)
			return
		}
	}
	in.refuse("a URL whose host is not plain")
}

func appendNew[T comparable](list []T, element T) []T {
	if slices.Contains(list, element) {
		return list
	}
	return append(list, element)
}

// withUsage returns the body of a streamed chat completion, asking for the usage that it otherwise lacks.
func (in *inspection) withUsage() []byte {
	body := []byte(`{"stream_options":{"include_usage":true}`)
	for _, m := range in.top {
		if m.folded != "streamoptions" {
			body, _ = jsontext.AppendQuote(append(body, ','), m.name) // the name is ASCII
			body = append(append(body, ':'), m.value...)
		}
	}
	return append(body, '}')
}
