package translate

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
	acp "github.com/coder/acp-go-sdk"

	"github.com/ambassy/ambassy/acpbridge/internal/workspace"
	"github.com/ambassy/ambassy/shared/options"
	"github.com/ambassy/ambassy/shared/sandbox"
)

// maxInlineBytes of images and audio go in one prompt, and the rest are saved as files. In base64
// that is under the 10 MiB line that ACP's Go SDK accepts.
const maxInlineBytes = 6 << 20

// ErrRefused is wrapped when the fault lies in the caller's message, rather than in the bridge.
var ErrRefused = errors.New("cannot be delivered")

// Prompt turns a message's parts into the blocks of a prompt, in order, and saves in the workspace the files
// that the agent cannot take directly. If a part is refused the error names it, and nothing is saved.
func Prompt(ws *workspace.Workspace, message []*a2a.Part, caps acp.PromptCapabilities) ([]acp.ContentBlock, error) {
	p := inbound{ws: ws, caps: caps, inlineRoom: maxInlineBytes}
	blocks := make([]acp.ContentBlock, 0, len(message))
	for i, part := range options.WithoutCheckout(message) {
		if part == nil {
			part = &a2a.Part{}
		}
		if part.Content == a2a.PartContent(a2a.Text("")) {
			continue // model APIs refuse an empty text block
		}
		block, err := p.block(part)
		if err != nil && part.Filename != "" {
			return nil, fmt.Errorf("part %d (%.100q) %w", i+1, part.Filename, err)
		} else if err != nil {
			return nil, fmt.Errorf("part %d %w", i+1, err)
		}
		blocks = append(blocks, block)
	}
	if len(p.files) == 0 {
		return blocks, nil
	}

	paths, err := ws.Attach(p.files)
	if err != nil {
		return nil, fmt.Errorf("the message's files could not be saved in the workspace: %w", err)
	}
	for i, link := range p.links {
		link.Name, link.Uri = path.Base(paths[i]), (&url.URL{Scheme: "file", Path: paths[i]}).String()
	}
	return blocks, nil
}

// inbound is one message on its way to the agent.
type inbound struct {
	ws         *workspace.Workspace
	caps       acp.PromptCapabilities
	inlineRoom int

	files []workspace.File                // to be saved once every part has passed
	links []*acp.ContentBlockResourceLink // one for each file, still without its address
}

func (p *inbound) block(part *a2a.Part) (acp.ContentBlock, error) {
	switch content := part.Content.(type) {
	case a2a.Text:
		return acp.TextBlock(string(content)), nil
	case a2a.Data:
		return dataBlock(content.Value)
	case a2a.Raw:
		return p.fileBlock(part, content)
	case a2a.URL:
		return linkBlock(p.ws, part, string(content))
	}
	return acp.ContentBlock{}, fmt.Errorf("%w: it has no text, data, raw or url", ErrRefused)
}

func (p *inbound) fileBlock(part *a2a.Part, content []byte) (acp.ContentBlock, error) {
	if limit := p.ws.MaxFileBytes; int64(len(content)) > limit {
		return acp.ContentBlock{}, fmt.Errorf("%w: it is %d bytes, and ACP_MAX_FILE_BYTES is %d; send a smaller file or a URL", ErrRefused, len(content), limit)
	}
	kind := bareType(part.MediaType)
	if kind == "" || kind == anyFile {
		kind = mediaTypeOf(part.Filename, content)
	}
	switch fits := len(content) > 0 && len(content) <= p.inlineRoom; {
	case fits && p.caps.Image && slices.Contains(imageTypes, kind):
		p.inlineRoom -= len(content)
		return acp.ImageBlock(base64.StdEncoding.EncodeToString(content), kind), nil
	case fits && p.caps.Audio && slices.Contains(audioTypes, kind):
		p.inlineRoom -= len(content)
		return acp.AudioBlock(base64.StdEncoding.EncodeToString(content), kind), nil
	case len(p.files) == workspace.MaxFiles:
		return acp.ContentBlock{}, fmt.Errorf("%w: a message can carry %d files; send the rest in another, or as an archive", ErrRefused, workspace.MaxFiles)
	}
	block := acp.ResourceLinkBlock("", "")
	block.ResourceLink.MimeType, block.ResourceLink.Size = &kind, new(int64(len(content)))
	p.files = append(p.files, workspace.File{Name: part.Filename, Content: content})
	p.links = append(p.links, block.ResourceLink)
	return block, nil
}

func dataBlock(value any) (acp.ContentBlock, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return acp.ContentBlock{}, fmt.Errorf("%w: %w", ErrRefused, err)
	}
	return acp.TextBlock(strings.TrimSuffix(text.String(), "\n")), nil
}

func linkBlock(ws *workspace.Workspace, part *a2a.Part, address string) (acp.ContentBlock, error) {
	u, err := url.Parse(address)
	if err != nil || !u.IsAbs() {
		return acp.ContentBlock{}, fmt.Errorf("%w: %.100q is not an absolute URL", ErrRefused, address)
	}
	// An adapter may read a file link by itself, with no permission request.
	if u.Scheme == "file" && (u.Host != "" || climbs(u, address) || !path.IsAbs(u.Path) || !sandbox.Contains(ws.Dir, u.Path)) {
		return acp.ContentBlock{}, fmt.Errorf("%w: %.100q is outside the workspace; send the file's bytes instead", ErrRefused, address)
	}
	block := acp.ResourceLinkBlock(workspace.SafeName(cmp.Or(part.Filename, u.Path)), address)
	if part.MediaType != "" {
		block.ResourceLink.MimeType = &part.MediaType
	}
	return block, nil
}

// climbs reports whether a URL has a ".." step anywhere. An adapter may take all of its text for a path, escapes,
// query and fragment included, and so arrive somewhere else than the path that was checked.
func climbs(u *url.URL, address string) bool {
	query, _ := url.PathUnescape(u.RawQuery) // if that fails here, it fails for the adapter
	return slices.Contains(strings.Split(strings.Join([]string{address, u.Path, query, u.Fragment}, "/"), "/"), "..")
}
