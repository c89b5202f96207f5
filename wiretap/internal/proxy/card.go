package proxy

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/ambassy/ambassy/wiretap/internal/card"
	"github.com/ambassy/ambassy/wiretap/internal/wire"
)

// maxCardBytes is the most that is held back to be rewritten.
const maxCardBytes = 1 << 20

// asksForCard covers the extended card too, which replaces the public one in a
// client. Most requests are told apart without parsing them.
func asksForCard(r *http.Request, body string) bool {
	if r.Method == http.MethodPost && !strings.Contains(body, "Extended") {
		return false
	}
	op := wire.ReadCall(r.Method, r.URL.EscapedPath(), body).Operation
	return op == wire.OpCard || op == wire.OpExtendedCard
}

// rewriteCard points the card in a response at the tap, under the name by which
// this client reached it. The guard has checked that name.
func (x *exchange) rewriteCard(response *http.Response) {
	if response.StatusCode != http.StatusOK {
		return
	}
	if x.in.Method == http.MethodHead {
		response.Header.Del("Content-Length") // that of a GET will differ
		return
	}
	source := response.Body
	original, err := io.ReadAll(io.LimitReader(source, maxCardBytes+1))
	response.Body = readCloser{io.MultiReader(bytes.NewReader(original), source), source}
	if err != nil {
		return // the transport repeats it at the next read
	}

	var rewritten string
	var left []string
	if err = errors.New("it is over 1 MiB"); len(original) <= maxCardBytes {
		rewritten, left, err = card.Rewrite(string(original), x.cardBase(response.Header), "http://"+x.in.Host)
	}
	if err != nil {
		x.trace.Notice(fmt.Sprintf("the card is left alone because %v; a client that follows its URLs bypasses the tap", err))
		return
	}
	if len(left) > 0 {
		x.trace.Notice("the card has interfaces that the tap cannot carry (gRPC, or outside TARGET_URL's path): " + strings.Join(left, ", "))
	}
	if rewritten == string(original) {
		return
	}
	x.trace.Notice("the card's HTTP interfaces now lead to the tap; --no-rewrite leaves them")
	response.Body = readCloser{strings.NewReader(rewritten), source}
	response.ContentLength = int64(len(rewritten))
	response.Header.Set("Content-Length", strconv.Itoa(len(rewritten)))
	// Other bytes with the same meaning: a weak tag, which still revalidates upstream.
	if tag := response.Header.Get("Etag"); strings.HasPrefix(tag, `"`) {
		response.Header.Set("Etag", "W/"+tag)
	}
	for _, name := range []string{"Content-Location", "Content-Digest", "Repr-Digest", "Digest", "Content-Md5"} {
		response.Header.Del(name)
	}
}

// cardBase returns the path in a card's URLs that the tap's root stands for: the
// target's, unless the agent says that it is published under another. Only the
// agent knows that a proxy in front of it strips a prefix.
func (x *exchange) cardBase(header http.Header) string {
	if public, err := url.Parse(header.Get("Content-Location")); err == nil && public.IsAbs() {
		if base, ok := strings.CutSuffix(public.EscapedPath(), x.in.URL.EscapedPath()); ok {
			return base
		}
	}
	return x.proxy.target.EscapedPath()
}

// readCloser joins a reader with the closer of the body that it draws on.
type readCloser struct {
	io.Reader
	io.Closer
}
