package request

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"unicode/utf8"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/go-json-experiment/json/jsontext"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/ambassy/ambassy/shared/a2aserver/internal/a2aerr"
	"github.com/ambassy/ambassy/shared/a2aserver/internal/check"
)

const (
	// MaxValues is how many objects, arrays, strings, numbers, booleans and nulls a request may have.
	MaxValues = 250_000
	// maxDepth leaves room for the request round its data. Package check holds the data to the exact limit.
	maxDepth = check.MaxDepth + 8
)

var (
	errTooMany = a2aerr.New(a2a.ErrInvalidParams, "the request has over %d JSON values; send data of that size as a file", MaxValues)
	errTooDeep = a2aerr.New(a2a.ErrInvalidParams, "the request nests too deeply; data and metadata may have %d levels", check.MaxDepth)
)

// Size is what a body holds, found before it is decoded.
type Size struct {
	// Bytes are those that it takes as JSON in the store, roughly.
	Bytes  int
	Values int
}

// MeasureJSON checks that a body is one JSON value within the limits. It stops at the first fault.
func MeasureJSON(body []byte) (Size, error) {
	size := Size{Bytes: len(body)}
	if !utf8.Valid(body) {
		size.Bytes *= utf8.RuneLen(utf8.RuneError)
	}
	// With a bytes.Buffer the decoder reads in place.
	d := jsontext.NewDecoder(bytes.NewBuffer(body), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	for more := true; more; more = d.StackDepth() > 0 {
		inside, tokens := d.StackIndex(d.StackDepth())
		token, err := d.ReadToken()
		if errors.Is(err, io.EOF) {
			return size, a2aerr.New(a2a.ErrParseError, "the body is not JSON: it is empty")
		} else if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok { // its own text would quote the path, at any length
			return size, a2aerr.New(a2a.ErrParseError, "the body is not JSON: %v, at byte %d", syntax.Err, syntax.ByteOffset)
		} else if err != nil {
			return size, a2aerr.New(a2a.ErrParseError, "the body is not JSON: %v", err)
		}
		if isName := inside == '{' && tokens%2 == 0; !isName && token.Kind() != ']' {
			size.Values++
		}
		if size.Values > MaxValues {
			return size, errTooMany
		} else if d.StackDepth() > maxDepth {
			if !json.Valid(body) { // which takes 10,000 levels
				return size, a2aerr.New(a2a.ErrParseError, "the body is not JSON, or nests too deeply to be read")
			}
			return size, errTooDeep
		}
	}
	if rest := bytes.TrimLeft(body[d.InputOffset():], " \t\r\n"); len(rest) > 0 {
		return size, a2aerr.New(a2a.ErrParseError, "the body is not JSON: more follows its end, at byte %d", len(body)-len(rest))
	}
	return size, nil
}

// MeasureProto holds a protobuf message to the same limits. It leaves one that is malformed for gRPC to refuse.
func MeasureProto(message []byte, kind protoreflect.MessageDescriptor) (Size, error) {
	size := Size{Bytes: len(message)}
	return size, size.addProto(message, kind, 0)
}

var protoValue = new(structpb.Value).ProtoReflect().Descriptor()

func (s *Size) addProto(message []byte, kind protoreflect.MessageDescriptor, depth int) error {
	if kind == protoValue {
		if depth++; depth > maxDepth {
			return errTooDeep
		}
	}
	for len(message) > 0 {
		number, form, length := protowire.ConsumeField(message)
		if length < 0 {
			return nil
		}
		_, _, tagLength := protowire.ConsumeTag(message)
		content, _ := protowire.ConsumeBytes(message[tagLength:length])
		message = message[length:]
		// In JSON a member's name is no value, and an object or a list is one with the Value that wraps it.
		if !kind.IsMapEntry() && kind != protoValue {
			if s.Values++; s.Values > MaxValues {
				return errTooMany
			}
		}
		switch field := kind.Fields().ByNumber(number); {
		case field == nil || form != protowire.BytesType:
		case field.Message() != nil:
			if err := s.addProto(content, field.Message(), depth); err != nil {
				return err
			}
		case field.Kind() == protoreflect.StringKind:
			s.Bytes += escapes(content)
		}
	}
	return nil
}

// escapes counts the further bytes that JSON needs for a text.
func escapes(text []byte) (more int) {
	for _, c := range text {
		if c == '"' || c == '\\' || c == '\n' || c == '\r' || c == '\t' {
			more++
		} else if c < ' ' {
			more += len(`\u0000`) - 1
		}
	}
	return more
}
