package telemetry

import "github.com/ambassy/ambassy/shared/safetext"

// LinkMade is a one-time link to the console. The link itself is in no event.
type LinkMade struct{ Actor, Name string }

func (e LinkMade) log(r record) {
	r.call().Str("actor", e.Actor).Str("name", e.Name).Msg("console.link")
}

// LoggedIn is a link that has become the login Actor.
type LoggedIn struct{ Actor, Peer, UserAgent string }

func (e LoggedIn) log(r record) {
	r.call().Str("actor", e.Actor).Str("peer", e.Peer).Str("userAgent", r.brief(e.UserAgent)).Msg("console.login")
}

// LoginRevoked is a login that Actor has ended.
type LoginRevoked struct{ Actor, Login string }

func (e LoginRevoked) log(r record) {
	r.call().Str("actor", e.Actor).Str("login", e.Login).Msg("console.revoke")
}

// ConsoleRefused is a request that the console's guards did not pass.
type ConsoleRefused struct {
	Status                     int
	Reason, Method, Path, Peer string
	Actor                      string // empty unless it had a login's cookie
}

func (e ConsoleRefused) log(r record) {
	line := r.trouble().Int("status", e.Status).Str("reason", r.brief(e.Reason)).Str("method", r.brief(e.Method)).Str("path", r.brief(e.Path)).Str("peer", e.Peer)
	if e.Actor != "" {
		line = line.Str("actor", e.Actor)
	}
	line.Msg("console.refused")
}

// brief is for text that anybody who reaches the port can choose.
func (r record) brief(text string) string { return safetext.Shorten(r.Quote(text), maxIDBytes) }
