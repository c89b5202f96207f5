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

func serveStatic(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "no-cache")
	w.Header().Set("ETag", `"`+staticVersion()+`"`)
	http.ServeFileFS(w, r, staticFiles, "static/"+r.PathValue("name"))
}
