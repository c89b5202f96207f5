package result

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/shared/parts"
	"github.com/ambassy/ambassy/shared/safetext"
)

const (
	// maxImageBytes is the most image data on one page. A larger image is paged
	// like any other file.
	maxImageBytes = 3 << 20
	// maxLabelBytes bounds a name or a media type, which no page can split.
	maxLabelBytes = 255
)

type kind int

const (
	kindText kind = iota
	kindData
	kindOmitted
	kindLink
	kindImage
	kindTextFile
	kindBinaryFile
)

// A piece is one run of content. A Report is paged as a list of pieces.
type piece struct {
	kind    kind
	owner   *a2a.Artifact // nil for the status message
	content string        // text, JSON, a URL or a file's bytes

	name, mediaType string // of a file
	omitted         string // what a kindOmitted stands for; its content is the call that fetches that
}

// split lays a report out: the status, then each artifact's text and data,
// then the files, binary ones last. So a reader that stops early has had what
// a model can use. choose picks an artifact's parts, and describes the rest.
func (r *Report) split(choose func(*a2a.Artifact) (shown []*a2a.Part, omitted string)) []piece {
	var pieces []piece
	if r.Status != nil {
		pieces = appendPieces(pieces, nil, parts.MessageText(r.Status), r.Status.Parts)
	}
	for _, artifact := range r.Artifacts {
		before := len(pieces)
		shown, omitted := choose(artifact)
		pieces = appendPieces(pieces, artifact, parts.TextOf(shown), shown)
		if omitted != "" {
			pieces = append(pieces, piece{kind: kindOmitted, owner: artifact, content: r.fetchCall(artifact), omitted: omitted})
		}
		if len(pieces) == before {
			pieces = append(pieces, piece{kind: kindText, owner: artifact})
		}
	}
	slices.SortStableFunc(pieces, func(a, b piece) int { return cmp.Compare(max(a.kind, kindData), max(b.kind, kindData)) })
	return pieces
}

func everything(artifact *a2a.Artifact) ([]*a2a.Part, string) { return artifact.Parts, "" }

func appendPieces(pieces []piece, owner *a2a.Artifact, text string, list []*a2a.Part) []piece {
	if text != "" {
		pieces = append(pieces, piece{kind: kindText, owner: owner, content: text})
	}
	for _, value := range parts.DataOf(list) {
		pieces = append(pieces, piece{kind: kindData, owner: owner, content: string(compactJSON(value))})
	}
	for _, part := range parts.FilesOf(list) {
		file := piece{owner: owner, content: string(part.Raw()), name: label(part.Filename), mediaType: label(part.MediaType)}
		switch {
		case part.URL() != "":
			file.kind, file.content = kindLink, string(part.URL())
		case isImage(part):
			file.kind = kindImage
		case utf8.Valid(part.Raw()) && !bytes.Contains(part.Raw(), []byte{0}):
			file.kind = kindTextFile
		default:
			file.kind = kindBinaryFile
		}
		pieces = append(pieces, file)
	}
	return pieces
}

// isImage leaves SVG to be shown as the text that it is: model APIs refuse it
// as an image.
func isImage(part *a2a.Part) bool {
	mediaType, size := strings.ToLower(part.MediaType), len(part.Raw())
	return strings.HasPrefix(mediaType, "image/") && !strings.HasPrefix(mediaType, "image/svg") && size > 0 && size <= maxImageBytes
}

func label(text string) string { return safetext.Shorten(text, maxLabelBytes) }

// jsonSize is what strings cost in JSON.
func jsonSize(texts ...string) (total int) {
	for _, text := range texts {
		_, cost := parts.FitText(text, 6*len(text))
		total += cost
	}
	return total
}
