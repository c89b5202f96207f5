package settings

import (
	"errors"
	"net/url"
	"strings"

	"github.com/ambassy/ambassy/shared/listen"
)

// Webhook is a URL that is a secret as a whole. It may hold a user name and password.
type Webhook string

// Decode implements envconfig.Decoder. With no scheme it means https, but http on loopback.
func (w *Webhook) Decode(text string) error {
	parsed, err := url.Parse(withScheme(text))
	if err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Hostname() == "" {
		return errors.New("must be an http or https URL, such as https://ntfy.sh/a-topic-that-nobody-can-guess")
	}
	*w = Webhook(parsed.String())
	return nil
}

func withScheme(text string) string {
	bare, err := url.Parse("//" + text)
	switch {
	case err != nil || strings.Contains(text, "://"):
		return text
	case listen.Loopback(bare.Hostname()):
		return "http:" + bare.String()
	}
	return "https:" + bare.String()
}
