package binding

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/shared/a2aserver/internal/a2aerr"
	"github.com/ambassy/ambassy/shared/a2aserver/internal/budget"
	"github.com/ambassy/ambassy/shared/a2aserver/internal/request"
	"github.com/ambassy/ambassy/shared/parts"
)

const (
	// maxFieldBytes bounds all of a request but its content.
	maxFieldBytes = 2 << 20
	smallBody     = 1 << 20
)

// read returns a body that is said to have so many bytes, or -1. It claims memory
// for what has arrived, not for what is announced, so an upload that stalls holds
// no more than it has sent.
func (x *exchange) read(body io.Reader, announced int) ([]byte, error) {
	if !x.request.Fits(budget.RequestCost(announced, 0)) {
		return nil, budget.ErrFull
	}
	body = &claimingReader{Reader: body, claim: x.request}
	if announced < smallBody {
		return io.ReadAll(body)
	}
	// The claim for a quarter covers a buffer for the whole, which spares a copy.
	start, err := io.ReadAll(io.LimitReader(body, int64(announced/4)))
	if err != nil {
		return nil, err
	}
	whole := bytes.NewBuffer(append(make([]byte, 0, announced+bytes.MinRead), start...))
	_, err = whole.ReadFrom(body)
	return whole.Bytes(), err
}

type claimingReader struct {
	io.Reader
	claim *budget.Claim
	bytes int
}

func (r *claimingReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	r.bytes += n
	if full := r.claim.Grow(budget.RequestCost(r.bytes, 0)); full != nil {
		r.claim.Release() // at once, so that the other uploads can go on
		return 0, full
	}
	return n, err
}

// unreadStatus explains why a body could not be read.
func unreadStatus(err error) (status int, message string) {
	if tooLarge, is := errors.AsType[*http.MaxBytesError](err); is {
		return http.StatusRequestEntityTooLarge, fmt.Sprintf("the body is over the limit of %d bytes; send less, or raise A2A_MAX_BODY_BYTES", tooLarge.Limit)
	}
	return http.StatusRequestTimeout, "the body stalled, came too slowly or broke off; send the request again"
}

// readJSON reads a whole body and measures it. If it has refused the request,
// ok is false. Otherwise fault is what is wrong with the JSON, if anything.
func (x *exchange) readJSON(w http.ResponseWriter, r *http.Request) (body []byte, ok bool, fault error) {
	if coding := r.Header.Get("Content-Encoding"); coding != "" && !strings.EqualFold(coding, "identity") {
		w.Header().Set("Accept-Encoding", "identity")
		refuseUnread(w, r, http.StatusUnsupportedMediaType, "the body is compressed; send it with no Content-Encoding")
		return nil, false, nil
	}
	body, err := x.read(r.Body, int(r.ContentLength))
	if err == nil {
		body = bytes.TrimPrefix(body, []byte("\uFEFF"))
		var size request.Size
		if size, fault = request.MeasureJSON(body); fault != nil {
			return body, true, fault
		}
		err = x.request.Grow(budget.RequestCost(size.Bytes, size.Values))
	}
	if errors.Is(err, budget.ErrFull) {
		x.release()
		refuseUnread(w, r, http.StatusServiceUnavailable, err.Error())
	} else if err != nil {
		status, message := unreadStatus(err)
		Refuse(w, r, status, message)
	}
	return body, err == nil, nil
}

// refuseUnread answers at once, and then discards the rest of the body. Many clients
// read nothing until they have sent it all, and would see only a broken connection.
func refuseUnread(w http.ResponseWriter, r *http.Request, status int, message string) {
	if r.ProtoMajor > 1 {
		Refuse(w, r, status, message)
		return
	}
	control := http.NewResponseController(w)
	_ = control.EnableFullDuplex() // without it the server discards before it answers
	w.Header().Set("Connection", "close")
	Refuse(w, r, status, message)
	if control.Flush() == nil {
		_, _ = io.Copy(io.Discard, r.Body) // the guard bounds its size and its time
	}
}

// fieldsOf keeps the content of a request's parameters for the adapter, and returns the rest for the SDK.
func (x *exchange) fieldsOf(params any, legacy bool) (fields map[string]any, encoded json.RawMessage, err error) {
	members, isObject := params.(map[string]any)
	if !isObject && params != nil {
		return nil, nil, a2aerr.New(a2a.ErrInvalidParams, "the parameters must be a JSON object")
	}
	if fields, err = request.Params(members); err != nil {
		return nil, nil, err
	}
	content, err := request.TakeContent(fields, legacy)
	if err != nil {
		return nil, nil, err
	}
	x.complete = content.PutInto
	if encoded, err = parts.Marshal(fields); err != nil || len(encoded) > maxFieldBytes {
		return nil, nil, a2aerr.New(a2a.ErrInvalidParams, "apart from its parts and metadata, a request may have %d bytes", maxFieldBytes)
	}
	return fields, encoded, nil
}

// withBody returns the request as the SDK is to see it.
func withBody(ctx context.Context, r *http.Request, body []byte) *http.Request {
	r = r.WithContext(ctx)
	r.Body, r.ContentLength = &onceReader{body}, int64(len(body))
	return r
}

// A onceReader lets go of its bytes when they have been read, since a request lasts as long as its stream.
type onceReader struct{ rest []byte }

func (r *onceReader) Read(p []byte) (int, error) {
	n := copy(p, r.rest)
	if r.rest = r.rest[n:]; len(r.rest) == 0 {
		r.rest = nil
		return n, io.EOF
	}
	return n, nil
}

func (*onceReader) Close() error { return nil }
