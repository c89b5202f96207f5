package console

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"net/http"
	"path"
	"sync"
	"time"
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

// StaticFiles returns the files of static by name, and their version, for [admin.ConsoleFiles].
func StaticFiles() (files map[string][]byte, version string) {
	files = map[string][]byte{}
	names, _ := fs.Glob(staticFiles, "static/*")
	for _, name := range names {
		files[path.Base(name)], _ = staticFiles.ReadFile(name)
	}
	return files, staticVersion()
}

// staticVersionFor leaves an open page its own version while some replica still has that.
// Otherwise the page would load itself again and again during an upgrade.
func (c *console) staticVersionFor(r *http.Request) string {
	if has := r.Header.Get("Ambassy-Static"); has != "" && has != staticVersion() && c.api.Cluster != nil {
		if served, err := c.api.Cluster.Files.ServesConsoleFiles(r.Context(), has); served || err != nil {
			return has
		}
	}
	return staticVersion()
}

const keepForever = "max-age=31536000, immutable"

// serveStatic lets a browser keep a file whose URL has the version, so that a page costs a phone one request.
func (c *console) serveStatic(w http.ResponseWriter, r *http.Request) {
	version, name := r.PathValue("version"), r.PathValue("name")
	if version == staticVersion() {
		w.Header().Set("Cache-Control", keepForever)
	} else if version != "" && c.api.Cluster != nil { // the page is from a replica of another version
		if content, _ := c.api.Cluster.Files.ConsoleFile(r.Context(), version, name); content != nil {
			w.Header().Set("Cache-Control", keepForever)
			http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
			return
		}
	}
	http.ServeFileFS(w, r, staticFiles, "static/"+name)
}
