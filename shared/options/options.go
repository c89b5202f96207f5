// Package options is the A2A extension with which a caller chooses what a conversation runs.
// [Options] travel in a message's metadata, and the Agent Card holds the [Offer].
package options

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"unicode"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/shared/giturl"
	"github.com/ambassy/ambassy/shared/unpushed"
)

// URI names the extension in the card, in the A2A-Extensions header, and as a key of a message's metadata.
const URI = "https://github.com/ambassy/ambassy/options/v1"

// maxTextBytes is the length of the longest path.
const maxTextBytes = 4096

// Options are a caller's choices. One that is left out stays as the conversation has it.
type Options struct {
	// Repo is a path in a repository, a name from [Offer.Repos], or a URL under one of [Offer.URLs].
	Repo string `json:"repo,omitempty"`
	// Ref is a branch, tag or commit to start from, in place of the work tree.
	Ref      string `json:"ref,omitempty"`
	ReadOnly *bool  `json:"readOnly,omitempty"`
	Model    string `json:"model,omitempty"`
	Effort   string `json:"effort,omitempty"`
	// MaxCostUSD is the most that a task may spend.
	MaxCostUSD *float64 `json:"maxCostUsd,omitempty"`
	// Update takes the owner's newer work into the conversation before the turn.
	Update bool `json:"update,omitempty"`
	// Checkout goes with a URL in Repo. It travels as a part, so [ReadCheckout] reads it.
	Checkout *unpushed.Checkout `json:"-"`
}

// WithoutCredential drops a password or a token from a URL in Repo. Call it before [Options.Attach], since
// a message is stored as it was sent. A URL that may have one and cannot be read gives an [*Error].
func (o Options) WithoutCredential() (Options, error) {
	if !giturl.Is(o.Repo) || !strings.ContainsAny(o.Repo, "@?") {
		return o, nil
	}
	url, err := giturl.Parse(o.Repo)
	if err != nil {
		return Options{}, Refuse("repo", "the URL cannot be used: %v", err)
	}
	o.Repo = url.String()
	return o, nil
}

// Error says why an option is refused.
type Error struct {
	Option string // its key
	Reason string // a clause
}

func (e *Error) Error() string {
	return fmt.Sprintf("the option %s is refused: %s", e.Option, e.Reason)
}

// Refuse returns an [*Error] with a formatted reason.
func Refuse(option, format string, args ...any) error {
	return &Error{Option: option, Reason: fmt.Sprintf(format, args...)}
}

// Read returns the options in a message's metadata. A null counts as left out. An unknown
// key or a bad value gives an [*Error].
func Read(metadata map[string]any) (Options, error) {
	var o Options
	var given map[string]json.RawMessage
	if recode(metadata[URI], &given) != nil {
		return o, Refuse(URI, `it must be an object, such as {"readOnly": true}`)
	}
	for _, key := range slices.Sorted(maps.Keys(given)) {
		if err := o.set(key, given[key]); err != nil {
			return Options{}, err
		}
	}
	return o, o.Check()
}

// set matches the key exactly, as encoding/json would not.
func (o *Options) set(key string, value json.RawMessage) error {
	field := map[string]any{
		"repo": &o.Repo, "ref": &o.Ref, "readOnly": &o.ReadOnly, "model": &o.Model, "effort": &o.Effort, "maxCostUsd": &o.MaxCostUSD, "update": &o.Update,
	}[key]
	if field == nil {
		return Refuse(fmt.Sprintf("%.60q", key), "there is no such option; there are repo, ref, readOnly, model, effort, maxCostUsd and update")
	}
	if string(value) == "null" {
		return nil
	}
	err := json.Unmarshal(value, field)
	switch field := field.(type) {
	case *string:
		if *field = strings.TrimSpace(*field); err != nil || *field == "" {
			return Refuse(key, "it must be a string that is not empty")
		}
	case **float64:
		if err != nil {
			return Refuse(key, "it must be a number, such as 2.5")
		}
	default:
		if err != nil {
			return Refuse(key, "it must be true or false")
		}
	}
	return nil
}

// Check returns an [*Error] for a value that no agent would take.
func (o Options) Check() error {
	var err error
	for _, text := range [][2]string{{"repo", o.Repo}, {"ref", o.Ref}, {"model", o.Model}, {"effort", o.Effort}} {
		if err == nil && (len(text[1]) > maxTextBytes || strings.ContainsFunc(text[1], unicode.IsControl)) {
			err = Refuse(text[0], "it must be one line of at most %d bytes", maxTextBytes)
		}
	}
	if cost := o.MaxCostUSD; err == nil && cost != nil && (!(*cost > 0) || math.IsInf(*cost, 1)) {
		err = Refuse("maxCostUsd", "it must be an amount above 0")
	}
	return err
}

// Keys lists the options that are given, in alphabetical order.
func (o Options) Keys() []string { return slices.Sorted(maps.Keys(o.object())) }

// Attach puts the options into a message, unless none is given. Call [Options.Check] first.
func (o Options) Attach(message *a2a.Message) {
	if o == (Options{}) {
		return
	}
	if message.Metadata == nil {
		message.Metadata = map[string]any{}
	}
	message.Metadata[URI] = o.object()
	if o.Checkout != nil {
		message.Parts = append(slices.Clip(message.Parts), checkoutPart(o.Checkout))
	}
	if !slices.Contains(message.Extensions, URI) {
		message.Extensions = append(message.Extensions, URI)
	}
}

// object has only the plain types that every binding can carry.
func (o Options) object() (object map[string]any) {
	if err := recode(o, &object); err != nil {
		return map[string]any{"maxCostUsd": fmt.Sprint(*o.MaxCostUSD)} // JSON has no NaN, and as text it is refused
	}
	return object
}

func recode(from, to any) error {
	text, err := json.Marshal(from)
	return errors.Join(err, json.Unmarshal(text, to))
}
