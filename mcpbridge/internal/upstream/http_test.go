package upstream

import (
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

func TestAnEventIsBoundedAndAStreamIsNot(t *testing.T) {
	for unit, fits := range map[string]bool{"data: x\n\n": true, "data: x\r\n\r\n": true, "data: x\n": false, "data: x\r\n": false} {
		for _, cut := range []func(io.Reader) io.Reader{iotest.OneByteReader, iotest.HalfReader} {
			stream := cut(strings.NewReader(strings.Repeat(unit, 100)))
			if _, err := io.ReadAll(&eventLimiter{ReadCloser: io.NopCloser(stream), limit: 50}); fits != (err == nil) {
				t.Errorf("%q: %v", unit, err)
			}
		}
	}
}
