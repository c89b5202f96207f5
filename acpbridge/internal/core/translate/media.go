package translate

import (
	"bytes"
	"net/http"
	"path"
	"strings"
	"unicode/utf8"

	acp "github.com/coder/acp-go-sdk"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
)

const (
	anyFile   = "application/octet-stream"
	patchType = "text/x-diff"
)

// ACP says only whether an agent takes images or audio. These are the formats that model APIs accept;
// anything else is of more use to the agent as a file.
var (
	imageTypes = []string{"image/png", "image/jpeg", "image/gif", "image/webp"}
	audioTypes = []string{"audio/wav", "audio/mpeg"}
)

// InputModes returns the media types for the card of an agent with these capabilities.
func InputModes(caps acp.PromptCapabilities) []string {
	modes := []string{"text/plain", "application/json"}
	if caps.Image {
		modes = append(modes, imageTypes...)
	}
	if caps.Audio {
		modes = append(modes, audioTypes...)
	}
	return append(modes, anyFile)
}

// OutputModes returns the media types in which answers and work come back.
func OutputModes(source domain.Source) []string {
	modes := []string{"text/plain", "application/json"}
	switch source.Kind {
	case domain.Shared:
		return modes
	case domain.Clone:
		return append(modes, patchType)
	}
	return append(modes, anyFile)
}

// textTypes stands in for mime.TypeByExtension, whose answers depend on the machine and which takes a
// TypeScript file for a video.
var textTypes = map[string]string{
	".css": "text/css", ".csv": "text/csv", ".diff": patchType, ".htm": "text/html", ".html": "text/html",
	".js": "text/javascript", ".json": "application/json", ".md": "text/markdown", ".mjs": "text/javascript",
	".patch": patchType, ".svg": "image/svg+xml", ".toml": "application/toml", ".tsv": "text/tab-separated-values",
	".xml": "application/xml", ".yaml": "application/yaml", ".yml": "application/yaml",
}

func mediaTypeOf(name string, content []byte) string {
	sniffed := bareType(http.DetectContentType(content))
	if sniffed == "application/pdf" || !utf8.Valid(content) || bytes.IndexByte(content, 0) >= 0 {
		if sniffed == "audio/wave" {
			return "audio/wav"
		}
		return sniffed
	}
	if known, ok := textTypes[strings.ToLower(path.Ext(name))]; ok {
		return known
	}
	return "text/plain"
}

// bareType drops a media type's parameters.
func bareType(mediaType string) string {
	bare, _, _ := strings.Cut(mediaType, ";")
	return strings.ToLower(strings.TrimSpace(bare))
}
