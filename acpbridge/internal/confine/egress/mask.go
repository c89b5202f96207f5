package egress

import (
	"bytes"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// minSecret keeps a key such as "none", which a local server takes, from being masked in what the model writes.
const minSecret = 8

// A mask takes the key out of a reply that echoes it.
type mask struct {
	secrets [][]byte
	// held is the end of the reply so far, if the key begins that way.
	held []byte
}

// secretName tells a key from the operator's other headers, whose values may be everyday words.
var secretName = regexp.MustCompile(`(?i)auth|key|token|secret|password|cookie|sig|credential|code|jwt`)

// newMask takes the headers and query parameters that the gateway adds.
func newMask(added ...map[string][]string) *mask {
	var keys []string
	for _, fields := range added {
		for name, values := range fields {
			for _, value := range values {
				key := value[strings.LastIndexByte(value, ' ')+1:]
				if len(key) >= minSecret && secretName.MatchString(name) && !passesHeader(name) {
					keys = append(keys, key)
				}
			}
		}
	}
	return maskOf(keys)
}

func maskOf(keys []string) *mask {
	var forms []string
	for _, key := range keys {
		forms = append(forms, key, strings.ReplaceAll(key, "/", `\/`), url.QueryEscape(key))
	}
	m := &mask{}
	for _, form := range slices.Compact(forms) {
		m.secrets = append(m.secrets, []byte(form))
	}
	return m
}

func (m *mask) replace(data []byte) []byte {
	for _, secret := range m.secrets {
		if bytes.Contains(data, secret) {
			data = bytes.ReplaceAll(data, secret, []byte("[hidden]"))
		}
	}
	return data
}

func (m *mask) text(text string) string { return string(m.replace([]byte(text))) }

// inName reports whether a header's name, whose case is lost, has the key.
func (m *mask) inName(name string) bool {
	return slices.ContainsFunc(m.secrets, func(secret []byte) bool {
		return len(name) >= len(secret) && bytes.Contains(bytes.ToLower([]byte(name)), bytes.ToLower(secret))
	})
}

// next returns what may be passed on of a stream, given its next piece. An event ends with
// a line break, which no key has, so a whole event is never held.
func (m *mask) next(piece []byte, last bool) []byte {
	if len(m.held) > 0 {
		piece = append(m.held, piece...)
	}
	piece = m.replace(piece)
	end := len(piece)
	for _, secret := range m.secrets {
		for i := max(0, len(piece)-len(secret)+1); i < end && !last; i++ {
			if bytes.HasPrefix(secret, piece[i:]) {
				end = i
			}
		}
	}
	m.held = bytes.Clone(piece[end:])
	return piece[:end]
}
