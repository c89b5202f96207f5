package translate

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/a2aproject/a2a-go/v2/a2a"
	acp "github.com/coder/acp-go-sdk"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/acpbridge/internal/workspace"
)

const png = "\x89PNG\r\n\x1a\n\x00\x00"

func rawPart(name, mediaType, content string) *a2a.Part {
	return &a2a.Part{Content: a2a.Raw(content), Filename: name, MediaType: mediaType}
}

func prompted(t *testing.T, w *workspace.Workspace, caps acp.PromptCapabilities, parts ...*a2a.Part) []acp.ContentBlock {
	t.Helper()
	blocks, err := Prompt(w, parts, caps)
	must(t, err)
	return blocks
}

// linked returns the path and the content of the file that a block links to.
func linked(t *testing.T, block acp.ContentBlock) (string, string) {
	t.Helper()
	if block.ResourceLink == nil {
		t.Fatalf("not a link: %+v", block)
	}
	u, err := url.Parse(block.ResourceLink.Uri)
	must(t, err)
	content, err := os.ReadFile(u.Path)
	must(t, err)
	return u.Path, string(content)
}

func TestEveryKindOfPartReachesTheAgentInOrder(t *testing.T) {
	w := scratch(t, 1<<20)
	blocks := prompted(t, w, acp.PromptCapabilities{Image: true, Audio: true},
		a2a.NewTextPart("hello"),
		a2a.NewTextPart(""),
		a2a.NewDataPart(map[string]any{"a": "<b>", "n": json.Number("9007199254740993")}),
		rawPart("", "", png),
		rawPart("note.wav", "Audio/WAV; rate=8000", "RIFF"),
		a2a.NewFileURLPart("https://example.invalid/spec.pdf", "application/pdf"),
		rawPart("drawing.svg", "image/svg+xml", "<svg/>"),
	)
	link := acp.ResourceLinkBlock("spec.pdf", "https://example.invalid/spec.pdf")
	link.ResourceLink.MimeType = new("application/pdf")
	equal(t, "the blocks", blocks[:5], []acp.ContentBlock{
		acp.TextBlock("hello"),
		acp.TextBlock(`{"a":"<b>","n":9007199254740993}`),
		acp.ImageBlock(base64.StdEncoding.EncodeToString([]byte(png)), "image/png"),
		acp.AudioBlock(base64.StdEncoding.EncodeToString([]byte("RIFF")), "audio/wav"),
		link,
	})
	path, content := linked(t, blocks[5])
	equal(t, "the saved file", []string{path, content}, []string{filepath.Join(w.Dir, ".attachments/drawing.svg"), "<svg/>"})
}

func TestAnImageThatTheAgentCannotTakeBecomesAFile(t *testing.T) {
	w := scratch(t, maxInlineBytes)
	_, content := linked(t, prompted(t, w, acp.PromptCapabilities{}, rawPart("a.png", "image/png", png))[0])
	equal(t, "the file", content, png)

	large := rawPart("large.png", "image/png", strings.Repeat("x", maxInlineBytes/2+1))
	if blocks := prompted(t, w, acp.PromptCapabilities{Image: true}, large, large); blocks[0].Image == nil || blocks[1].ResourceLink == nil {
		t.Error("want one image, then a link once the prompt has no more room")
	}
}

func TestNoNameLeavesTheAttachmentsOrReplacesAFile(t *testing.T) {
	w := scratch(t, 1<<20)
	names := []string{
		"../../escape", "/etc/passwd", `..\..\escape`, "..", "", ".claude/settings.json", ".mcp.json", "-rf", "a;$(b)\n\x00\x1b.txt",
		"twice.txt", "twice.txt", strings.Repeat("語", 200) + ".txt", "\xff",
	}
	for i, name := range names {
		want := strings.Repeat("x", i)
		path, content := linked(t, prompted(t, w, acp.PromptCapabilities{}, rawPart(name, "", want))[0])
		base := filepath.Base(path)
		if filepath.Dir(path) != filepath.Join(w.Dir, ".attachments") || content != want || !utf8.ValidString(base) ||
			strings.ContainsAny(base, ";$()\n\x1b\\") || strings.ContainsAny(base[:1], ".-") {
			t.Errorf("%q was saved as %q with %q", name, path, content)
		}
	}
	entries, err := os.ReadDir(filepath.Join(w.Dir, ".attachments"))
	must(t, err)
	equal(t, "the number of files", len(entries), len(names))
}

func TestWhatCannotBeDeliveredIsRefusedByNameAndNothingIsSaved(t *testing.T) {
	for want, part := range map[string]*a2a.Part{
		`part 2 ("big.bin") cannot be delivered: it is 11 bytes, and ACP_MAX_FILE_BYTES is 10`: rawPart("big.bin", "", "0123456789x"),
		`part 2 cannot be delivered: "file:///etc/passwd" is outside the workspace`:            a2a.NewFileURLPart("file:///etc/passwd", ""),
		`part 2 cannot be delivered: "FILE:../x" is outside the workspace`:                     a2a.NewFileURLPart("FILE:../x", ""),
		`part 2 cannot be delivered: "/config" is not an absolute URL`:                         a2a.NewFileURLPart("/config", ""),
		`part 2 cannot be delivered: it has no text`:                                           {},
		`part 2 cannot be delivered: it has no text, data`:                                     nil,
	} {
		w := scratch(t, 10)
		_, err := Prompt(w, []*a2a.Part{rawPart("fine.txt", "", "x"), part}, acp.PromptCapabilities{})
		if !errors.Is(err, ErrRefused) || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("Prompt = %v; want %s", err, want)
		}
		if _, err := os.Lstat(filepath.Join(w.Dir, ".attachments", "fine.txt")); err == nil {
			t.Errorf("%s: the part before it was kept", want)
		}
	}

	many := slices.Repeat([]*a2a.Part{rawPart("a", "", "x")}, workspace.MaxFiles+1)
	if _, err := Prompt(scratch(t, 1<<20), many, acp.PromptCapabilities{}); !errors.Is(err, ErrRefused) {
		t.Errorf("Prompt of %d files = %v", len(many), err)
	}
}

func TestTheCardsMediaTypesFollowTheAgent(t *testing.T) {
	equal(t, "without images", InputModes(acp.PromptCapabilities{}), []string{"text/plain", "application/json", anyFile})
	if modes := InputModes(acp.PromptCapabilities{Image: true}); !slices.Contains(modes, "image/png") || slices.Contains(modes, "audio/wav") {
		t.Errorf("with images alone: %v", modes)
	}
	equal(t, "from ACP_CWD", OutputModes(domain.Source{Kind: domain.Shared}), []string{"text/plain", "application/json"})
	equal(t, "from ACP_REPO", OutputModes(domain.Source{Kind: domain.Clone})[2], patchType)
}

// An adapter may take the text after file:// as a path, with no thought for escapes, query or fragment.
func TestAFileLinkStaysInsideHoweverItIsRead(t *testing.T) {
	w := scratch(t, 1<<20)
	for rest, inside := range map[string]bool{
		"/a%20b.txt#L3": true, "/..notes": true,
		"/a#/../../reported": false, "/a?/../../reported": false, "/a%2Fb/../../reported": false, "/a#%2F..%2F..%2Freported": false,
	} {
		_, err := Prompt(w, []*a2a.Part{a2a.NewFileURLPart(a2a.URL((&url.URL{Scheme: "file", Path: w.Dir}).String()+rest), "")}, acp.PromptCapabilities{})
		if (err == nil) != inside {
			t.Errorf("%s: Prompt = %v", rest, err)
		}
	}
}
