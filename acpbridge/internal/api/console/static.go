package console

import (
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"net/http"
	"sync"
)

//go:embed static
var staticFiles embed.FS

// staticVersion changes with any file of static. An open page that sees it change loads itself again.
var staticVersion = sync.OnceValue(func() string {
	sum := sha256.New()
	names, _ := fs.Glob(staticFiles, "static/*") // embedded files cannot fail to be read
	for _, name := range names {
		content, _ := staticFiles.ReadFile(name)
		sum.Write(content)
	}
	return fmt.Sprintf("%x", sum.Sum(nil)[:8])
})

// serveStatic lets a browser keep a file whose URL has the version, so that a page costs a phone one request.
func serveStatic(w http.ResponseWriter, r *http.Request) {
	if r.PathValue("version") == staticVersion() {
		w.Header().Set("Cache-Control", "max-age=31536000, immutable")
	}
	http.ServeFileFS(w, r, staticFiles, "static/"+r.PathValue("name"))
}
