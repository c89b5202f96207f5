package upstream

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

// A card's demands are only explained after a refusal, since many agents do not hold to them.

// adviseKey adds to a denial which API key the card asks for, if we sent none.
func (t Target) adviseKey(e *Endpoint, err error) error {
	denied := errors.Is(err, errDenied) || errors.Is(err, a2a.ErrUnauthenticated) || errors.Is(err, a2a.ErrUnauthorized)
	if !denied || len(e.Card.APIKeys) == 0 {
		return err
	}
	configured, advice := t.headersFor(t.URL), ""
	for _, key := range slices.Backward(e.Card.APIKeys) {
		switch {
		case key.In == "header" && configured.Get(key.Name) != "", key.In == "cookie" && configured.Get("Cookie") != "":
			return err
		case key.In == "header":
			advice = t.howToSet(key.Name, "…")
		case key.In == "cookie":
			advice = t.howToSet("Cookie", key.Name+"=…")
		case advice == "":
			advice = "it wants that in the URL, where the bridge puts no secret"
		}
	}
	return faultf(FaultOf(err), "%w. The card asks for an API key: %s", plain(err), advice)
}

// adviseExtensions adds to a refusal which extensions the card requires, if we did not name them.
func (t Target) adviseExtensions(e *Endpoint, message *a2a.Message, err error) error {
	if err == nil || FaultOf(err) != Refused || errors.Is(err, errDenied) || errors.As(err, new(*busyError)) {
		return err
	}
	configured := t.headersFor(t.URL)
	named := strings.FieldsFunc(configured.Get(a2a.SvcParamExtensions), func(r rune) bool { return r == ',' || r == ' ' })
	var required []string
	lacking := false
	for _, extension := range e.Card.Capabilities.Extensions {
		if extension.Required && !slices.Contains(message.Extensions, extension.URI) {
			required, lacking = append(required, extension.URI), lacking || !slices.Contains(named, extension.URI)
		}
	}
	switch {
	case lacking:
		return faultf(Refused, "%w. The card requires an extension: %s", plain(err), t.howToSet(a2a.SvcParamExtensions, strings.Join(required, ",")))
	case !errors.Is(err, a2a.ErrExtensionSupportRequired):
		return err
	case len(named) > 0 && origin(e.address) != origin(t.URL):
		return faultf(Refused, "%w. The headers were withheld from %s, because they go only to the configured origin %s", err, origin(e.address), origin(t.URL))
	}
	return faultf(Refused, "%w. To name an extension, %s", err, t.howToSet(a2a.SvcParamExtensions, "its URI"))
}

func (t Target) howToSet(header, value string) string {
	return fmt.Sprintf(`set "headers":{%.80q:%.500q} in the entry %q of A2A_AGENTS`, header, value, t.Alias)
}
