package postgres

import (
	"bytes"
	"crypto/sha256"
	"fmt"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/ambassy/ambassy/shared/parts"
)

// digest makes a key of any length and content fit for an index.
func digest(fields ...string) []byte {
	hash := sha256.New()
	for _, field := range fields {
		fmt.Fprintf(hash, "%d:%s", len(field), field)
	}
	return hash.Sum(nil)[:20]
}

// asJSON is a text column with a value in it.
type asJSON struct{ value any }

func (j asJSON) TextValue() (pgtype.Text, error) {
	text, err := parts.Marshal(j.value)
	return pgtype.Text{String: string(text), Valid: true}, err
}

func (j asJSON) ScanBytes(text []byte) error {
	if text == nil {
		return nil
	}
	return parts.Unmarshal(bytes.Clone(text), j.value) // the driver uses its buffer again
}

// asText reads a bytea column into a string.
type asText struct{ into *string }

func (t asText) ScanBytes(raw []byte) error {
	*t.into = string(raw)
	return nil
}
