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
	original, err := io.ReadAll(io.LimitReader(response.Body, maxCardBytes+1))
	var unread io.Reader = response.Body
	if err != nil {
		unread = failedReader{err}
	}
	response.Body = readCloser{io.MultiReader(bytes.NewReader(original), unread), response.Body}
	if err != nil {
		return
	}

	result, err := card.Result{}, errors.New("it is over 1 MiB")
	if len(original) <= maxCardBytes {
		result, err = card.Rewrite(string(original), x.proxy.target, &url.URL{Scheme: "http", Host: x.in.Host})
	}
	if err != nil {
		x.trace.Notice(fmt.Sprintf("the card is left alone because %v; a client that follows its URLs bypasses the tap", err))
		return
	}
	if len(result.Left) > 0 {
		x.trace.Notice("the card has interfaces that the tap cannot carry (gRPC, or outside TARGET_URL's path): " + strings.Join(result.Left, ", "))
	}
	if result.Changed == 0 {
		return
	}
	x.trace.Notice("the card's HTTP interfaces now lead to the tap; --no-rewrite leaves them")
	response.Body = readCloser{strings.NewReader(result.Body), response.Body}
	response.ContentLength = int64(len(result.Body))
	response.Header.Set("Content-Length", strconv.Itoa(len(result.Body)))
	// Other bytes with the same meaning: a weak tag, which still revalidates upstream.
	if tag := response.Header.Get("Etag"); strings.HasPrefix(tag, `"`) {
		response.Header.Set("Etag", "W/"+tag)
	}
	for _, name := range []string{"Content-Digest", "Repr-Digest", "Digest", "Content-Md5"} {
		response.Header.Del(name)
	}
}

// failedReader repeats an error, which a body need not do on a second read.
type failedReader struct{ err error }

func (f failedReader) Read([]byte) (int, error) { return 0, f.err }

// readCloser joins a reader with the closer of the body that it draws on.
type readCloser struct {
	io.Reader
	io.Closer
}
