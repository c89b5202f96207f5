package tools

import (
	"cmp"
	"encoding/base64"
	"net/url"
	"strconv"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/ambassy/ambassy/mcpbridge/internal/result"
	"github.com/ambassy/ambassy/mcpbridge/internal/rpc"
)

// structured is any of the tools' results.
type structured interface {
	Text() string
	Failed() bool
}

// resultFor gives a result as text and as structuredContent, since a client
// may show its model only one of them. Each file is a content block as well.
func resultFor(client rpc.Client, value structured) *mcp.CallToolResult {
	answer := mcp.NewToolResultStructured(value, value.Text())
	answer.IsError = value.Failed()
	page, isPage := value.(*result.Result)
	if !isPage {
		return answer
	}
	for _, artifact := range page.Artifacts {
		for _, file := range artifact.Files {
			// A client from before resource links would refuse the whole result,
			// as any client would for a URI that is none. The text has the URL.
			if file.URL == "" || client.Version >= mcp.ProtocolVersion20250618 && absolute(file.URL) {
				answer.Content = append(answer.Content, block(file))
			}
		}
	}
	return answer
}

func block(file result.File) mcp.Content {
	// The URI only labels content that is embedded; nothing can be fetched from it.
	uri := url.URL{Scheme: "a2a", Host: "file", Path: "/" + file.Name}
	if file.Offset > 0 {
		uri.Fragment = "offset=" + strconv.Itoa(file.Offset)
	}
	switch {
	case file.URL != "":
		return mcp.NewResourceLink(file.URL, cmp.Or(file.Name, "file"), "", file.MediaType)
	case file.Image != nil:
		return mcp.NewImageContent(base64.StdEncoding.EncodeToString(file.Image), file.MediaType)
	case file.Bytes != nil:
		return mcp.NewEmbeddedResource(mcp.BlobResourceContents{URI: uri.String(), MIMEType: file.MediaType, Blob: base64.StdEncoding.EncodeToString(file.Bytes)})
	default:
		return mcp.NewEmbeddedResource(mcp.TextResourceContents{URI: uri.String(), MIMEType: file.MediaType, Text: file.Text})
	}
}

func absolute(address string) bool {
	parsed, err := url.Parse(address)
	return err == nil && parsed.IsAbs()
}
