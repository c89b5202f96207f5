package cli

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"unicode/utf16"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/shared/safetext"
)

// jsonTranscript prints one object, with an entry on each line as it is read.
type jsonTranscript struct {
	out       *bufio.Writer
	separator string
}

func (j *jsonTranscript) begin(ref domain.Ref, whole domain.Transcript) {
	fmt.Fprintf(j.out, `{"agent":%s,"owner":%s,"contextId":%s,"cost":%s,"dropped":%d,"entries":[`,
		safeJSON(ref.Agent), safeJSON(ref.Owner), safeJSON(ref.ContextID), safeJSON(whole.Cost), whole.Dropped)
}

func (j *jsonTranscript) entry(entry domain.Entry) error {
	_, err := fmt.Fprintf(j.out, "%s\n%s", j.separator, safeJSON(entry))
	j.separator = ","
	return err
}

func (j *jsonTranscript) end(domain.Transcript) { fmt.Fprintln(j.out, "\n]}") }

// safeJSON also escapes the characters that JSON allows and a terminal obeys.
func safeJSON(value any) []byte {
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // it was stored as JSON
	safe := make([]byte, 0, encoded.Len())
	for _, r := range string(bytes.TrimSpace(encoded.Bytes())) {
		if r < 0x7f || safetext.Line(string(r)) == string(r) {
			safe = append(safe, string(r)...)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			safe = fmt.Appendf(safe, `\u%04x`, unit)
		}
	}
	return safe
}
