package console

import (
	"cmp"
	"mime"
	"net/http"
	"path"
	"strconv"

	"github.com/ambassy/ambassy/shared/patches"
)

func (c *console) patchFile(r *http.Request) (name string, content []byte, err error) {
	w, err := c.workIn(r)
	switch {
	case err != nil:
		return "", nil, err
	case w.Shown == nil || len(w.Shown.Content) == 0:
		return "", nil, errNoSuchPart
	case w.Alone:
		return patches.Turn, w.Shown.Content, nil
	}
	return patches.Changes, w.Shown.Content, nil
}

func (c *console) scratchFile(r *http.Request) (name string, content []byte, err error) {
	w, err := c.workIn(r)
	index, badIndex := wholeNumber(r, "file")
	if err := cmp.Or(err, badIndex); err != nil {
		return "", nil, err
	} else if w.Files == nil || index < 0 || index >= len(w.Files.Files) {
		return "", nil, errNoSuchPart
	}
	return path.Base(w.Files.Files[index].Name), w.Files.Files[index].Content, nil
}

// download makes a handler for what an agent wrote. A browser saves it, and never shows it.
func download(read func(*http.Request) (name string, content []byte, err error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		name, content, err := read(r)
		if err != nil {
			http.Error(w, sentence(err), codeOf(err))
			return
		}
		w.Header().Set("Content-Type", "application/octet-stream")
		w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
		w.Header().Set("Content-Length", strconv.Itoa(len(content)))
		_, _ = w.Write(content) // a browser that has left needs no answer
	})
}
