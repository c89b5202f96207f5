package console

import (
	"errors"
	"net/http"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/ambassy/ambassy/acpbridge/internal/api/admin"
)

// badRequest is a fault in a URL or a form.
type badRequest string

func (b badRequest) Error() string { return string(b) }

var errNoPage = errors.New("the console has no page at this address")

func unknownPage(*http.Request) (page, error) { return page{}, errNoPage }

func codeOf(err error) int {
	if _, bad := errors.AsType[badRequest](err); bad {
		return http.StatusBadRequest
	}
	if errors.Is(err, admin.ErrNotFound) || errors.Is(err, errNoPage) {
		return http.StatusNotFound
	}
	return http.StatusInternalServerError
}

// errorView is the dot of error.html.
type errorView struct {
	Heading, Cause string
	MayBePruned    bool
}

func errorPage(err error) page {
	p := page{Template: "error"}
	switch codeOf(err) {
	case http.StatusBadRequest:
		p.Title = "This address cannot be used"
	case http.StatusNotFound:
		p.Title = "Not found"
	default:
		// The cause may pass, as when an agent is still starting.
		p.Title, p.Live = "This page cannot be shown now", liveEvery(retryErrorEvery)
	}
	p.Data = errorView{Heading: p.Title, Cause: sentence(err), MayBePruned: errors.Is(err, admin.ErrNotFound)}
	return p
}

// sentence gives an error's text a capital and a full stop. A first word that may be a name stays as it is.
func sentence(err error) string {
	text := strings.TrimSpace(err.Error())
	word, _, _ := strings.Cut(text, " ")
	if first, size := utf8.DecodeRuneInString(text); size > 0 && !strings.ContainsFunc(word, func(r rune) bool { return !unicode.IsLower(r) }) {
		text = string(unicode.ToUpper(first)) + text[size:]
	}
	if last, _ := utf8.DecodeLastRuneInString(text); !strings.ContainsRune(".?!", last) {
		text += "."
	}
	return text
}
