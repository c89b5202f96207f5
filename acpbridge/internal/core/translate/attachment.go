package translate

import (
	"encoding/base64"
	"path"

	"github.com/a2aproject/a2a-go/v2/a2a"
	acp "github.com/coder/acp-go-sdk"

	"github.com/ambassy/ambassy/shared/parts"
)

// attachment translates content other than text. It returns nil for what cannot be decoded.
func attachment(block acp.ContentBlock) *a2a.Part {
	file := func(name, mediaType, encoded string) *a2a.Part {
		content, err := base64.StdEncoding.DecodeString(encoded)
		if err != nil {
			return nil
		}
		return parts.File(name, mediaType, content)
	}
	orElse := func(mediaType *string, fallback string) string {
		if mediaType != nil {
			return *mediaType
		}
		return fallback
	}
	switch {
	case block.Image != nil:
		return file("", block.Image.MimeType, block.Image.Data)
	case block.Audio != nil:
		return file("", block.Audio.MimeType, block.Audio.Data)
	case block.ResourceLink != nil:
		link := a2a.NewFileURLPart(a2a.URL(block.ResourceLink.Uri), orElse(block.ResourceLink.MimeType, ""))
		link.Filename = block.ResourceLink.Name
		return link
	case block.Resource != nil && block.Resource.Resource.TextResourceContents != nil:
		r := block.Resource.Resource.TextResourceContents
		return parts.File(path.Base(r.Uri), orElse(r.MimeType, parts.MediaText), []byte(r.Text))
	case block.Resource != nil && block.Resource.Resource.BlobResourceContents != nil:
		r := block.Resource.Resource.BlobResourceContents
		return file(path.Base(r.Uri), orElse(r.MimeType, "application/octet-stream"), r.Blob)
	}
	return nil
}
