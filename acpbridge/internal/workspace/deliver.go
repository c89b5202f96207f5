package workspace

import (
	"bytes"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/coder/acp-go-sdk"

	"github.com/ambassy/ambassy/shared/sandbox"
)

const (
	// attachments is the folder of the workspace in which the caller's files are saved. Keeping them out of
	// the top folder keeps them from replacing the project's files, or configuring the agent.
	attachments = ".attachments"

	// maxInlineBytes of images and audio go in one prompt, and the rest are saved as files. In base64
	// that is under the 10 MiB line that ACP's Go SDK accepts.
	maxInlineBytes = 6 << 20

	maxNameBytes = 120
)

// ErrRefused is wrapped when the fault lies in the caller's message, rather than in the bridge.
var ErrRefused = errors.New("cannot be delivered")

// Deliver turns a message's parts into the blocks of a prompt, in order, and saves in the workspace the files
// that the agent cannot take directly. If any part cannot be delivered the error names it, and nothing is saved.
func (w *Workspace) Deliver(parts []*a2a.Part, caps acp.PromptCapabilities) ([]acp.ContentBlock, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	d := delivery{workspace: w, caps: caps, inlineRoom: maxInlineBytes, saved: snapshot{}}
	defer d.close()

	blocks := make([]acp.ContentBlock, 0, len(parts))
	for i, part := range parts {
		if part != nil && part.Content == a2a.PartContent(a2a.Text("")) {
			continue // model APIs refuse an empty text block
		}
		block, err := d.block(part)
		if err != nil {
			d.undo()
			if part != nil && part.Filename != "" {
				return nil, fmt.Errorf("part %d (%.100q) %w", i+1, part.Filename, err)
			}
			return nil, fmt.Errorf("part %d %w", i+1, err)
		}
		blocks = append(blocks, block)
	}

	// The caller has these files already, so they come back only if the agent changes them.
	if len(d.saved) > 0 && w.record.Kind == Scratch {
		last := w.lastReported()
		for name, e := range last.Files {
			if _, ok := d.saved[name]; !ok {
				d.saved[name] = e
			}
		}
		w.report(&reported{Files: d.saved, Sent: last.Sent})
	}
	return blocks, nil
}

// delivery is one message on its way in.
type delivery struct {
	workspace  *Workspace
	caps       acp.PromptCapabilities
	inlineRoom int
	folder     *os.Root // nil until a file is saved
	saved      snapshot
}

func (d *delivery) block(part *a2a.Part) (acp.ContentBlock, error) {
	if part != nil {
		switch content := part.Content.(type) {
		case a2a.Text:
			return acp.TextBlock(string(content)), nil
		case a2a.Data:
			return dataBlock(content.Value)
		case a2a.URL:
			return d.linkBlock(part, string(content))
		case a2a.Raw:
			return d.fileBlock(part, content)
		}
	}
	return acp.ContentBlock{}, fmt.Errorf("%w: it has no text, data, raw or url", ErrRefused)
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

func (d *delivery) linkBlock(part *a2a.Part, address string) (acp.ContentBlock, error) {
	u, err := url.Parse(address)
	if err != nil || !u.IsAbs() {
		return acp.ContentBlock{}, fmt.Errorf("%w: %.100q is not an absolute URL", ErrRefused, address)
	}
	// An adapter may read a file link by itself, with no permission request.
	if u.Scheme == "file" && (u.Host != "" || climbs(u, address) || !path.IsAbs(u.Path) || !sandbox.Contains(d.workspace.Dir, u.Path)) {
		return acp.ContentBlock{}, fmt.Errorf("%w: %.100q is outside the workspace; send the file's bytes instead", ErrRefused, address)
	}
	name := part.Filename
	if name == "" {
		name = u.Path
	}
	block := acp.ResourceLinkBlock(safeName(name), address)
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

func (d *delivery) fileBlock(part *a2a.Part, content []byte) (acp.ContentBlock, error) {
	if limit := d.workspace.manager.limits.file; int64(len(content)) > limit {
		return acp.ContentBlock{}, fmt.Errorf("%w: it is %d bytes, and ACP_MAX_FILE_BYTES is %d; send a smaller file or a URL", ErrRefused, len(content), limit)
	}
	kind := bareType(part.MediaType)
	if kind == "" || kind == anyFile {
		kind = mediaType(part.Filename, content)
	}
	if len(content) > 0 && len(content) <= d.inlineRoom {
		switch {
		case d.caps.Image && slices.Contains(imageTypes, kind):
			d.inlineRoom -= len(content)
			return acp.ImageBlock(base64.StdEncoding.EncodeToString(content), kind), nil
		case d.caps.Audio && slices.Contains(audioTypes, kind):
			d.inlineRoom -= len(content)
			return acp.AudioBlock(base64.StdEncoding.EncodeToString(content), kind), nil
		}
	}

	if len(d.saved) == maxFiles {
		return acp.ContentBlock{}, fmt.Errorf("%w: a message can carry %d files; send the rest in another, or as an archive", ErrRefused, maxFiles)
	}
	name, err := d.save(safeName(part.Filename), content)
	if err != nil {
		return acp.ContentBlock{}, fmt.Errorf("could not be saved in the workspace: %w", err)
	}
	link := url.URL{Scheme: "file", Path: filepath.Join(d.workspace.Dir, attachments, name)}
	block := acp.ResourceLinkBlock(name, link.String())
	block.ResourceLink.MimeType, block.ResourceLink.Size = &kind, new(int64(len(content)))
	return block, nil
}

// save never replaces a file: a name that is taken gets a random suffix.
func (d *delivery) save(name string, content []byte) (string, error) {
	if d.folder == nil {
		if err := d.prepare(); err != nil {
			return "", err
		}
	}
	err := create(d.folder, name, content)
	if errors.Is(err, fs.ErrExist) {
		ext := path.Ext(name)
		name = strings.TrimSuffix(name, ext) + "-" + strings.ToLower(rand.Text()[:8]) + ext
		err = create(d.folder, name, content)
	}
	if err != nil {
		return "", err
	}
	d.saved[path.Join(attachments, name)] = entry{Mode: modeFile, Sum: formatOf("").sum(content)}
	return name, nil
}

func (d *delivery) prepare() error {
	root, err := d.workspace.openRoot()
	if err != nil {
		return err
	}
	defer root.Close()
	if err := root.Mkdir(attachments, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	if info, err := root.Lstat(attachments); err != nil {
		return err
	} else if !info.IsDir() {
		return fmt.Errorf("%s is not a folder; ask the agent to remove it", attachments)
	}
	if d.folder, err = openFolder(root, attachments); err != nil || d.workspace.record.Kind == Scratch {
		return err
	}
	// This keeps attachments out of patches, and out of the operator's `git status`.
	if err := create(d.folder, ".gitignore", []byte("*\n")); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

func (d *delivery) undo() {
	for name := range d.saved {
		_ = d.folder.Remove(path.Base(name)) // the caller is told of the fault that matters
	}
}

func (d *delivery) close() {
	if d.folder != nil {
		_ = d.folder.Close()
	}
}

// create writes a new file. O_EXCL refuses whatever is there already, a symlink or a FIFO included.
func create(dir *os.Root, name string, content []byte) error {
	file, err := dir.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err = errors.Join(err, file.Close()); err != nil {
		_ = dir.Remove(name)
	}
	return err
}

// safeName reduces a caller's file name to one that means nothing to a path, a shell or an option parser.
func safeName(name string) string {
	name = name[strings.LastIndexAny(name, `/\`)+1:]
	name = strings.Map(func(r rune) rune {
		if unicode.In(r, unicode.Letter, unicode.Number, unicode.Mark) || r == '.' || r == '-' {
			return r
		}
		return '_'
	}, name)
	if len(name) > maxNameBytes {
		name = strings.ToValidUTF8(name[len(name)-maxNameBytes:], "") // the end has the extension
	}
	if name = strings.TrimLeft(name, ".-"); name == "" {
		return "file"
	}
	return name
}
