package relay

import (
	"bytes"
	"mime"
	"net/http"
	"path"
	"strings"
	"unicode/utf8"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/shared/parts"
)

// File returns the part for an attached file. Without a media type it guesses one.
func File(name, mediaType string, content []byte) *a2a.Part {
	if mediaType == "" {
		mediaType, _, _ = strings.Cut(guessMediaType(name, content), ";")
	}
	return parts.File(name, mediaType, content)
}

// guessMediaType lets the content overrule the name, since the system's table
// takes a TypeScript file for a video and go.mod for music.
func guessMediaType(name string, content []byte) string {
	byName := mime.TypeByExtension(path.Ext(name))
	if !utf8.Valid(content) || bytes.IndexByte(content, 0) >= 0 {
		if byName == "" || strings.HasPrefix(byName, "text/") {
			return http.DetectContentType(content)
		}
		return byName
	}
	switch strings.ToLower(path.Ext(name)) {
	case ".json", ".html", ".css", ".csv", ".xml", ".svg", ".pdf":
		if byName != "" {
			return byName
		}
	case ".md":
		return "text/markdown"
	}
	return parts.MediaText
}
