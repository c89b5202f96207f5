package parts

import (
	"encoding/base64"
	"strings"
)

// DecodeBase64 reads a file's bytes as ProtoJSON allows them: in either alphabet, with or without padding.
func DecodeBase64(text string) ([]byte, error) {
	encoding := base64.RawStdEncoding
	if strings.ContainsAny(text, "-_") {
		encoding = base64.RawURLEncoding
	}
	return encoding.DecodeString(strings.TrimRight(text, "=\r\n"))
}
