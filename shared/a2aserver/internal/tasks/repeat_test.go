package tasks

import (
	"crypto/sha256"
	"encoding/base64"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/shared/parts"
)

// If this changes, a retry across the upgrade is refused as another message.
func TestTheDigestIsThatOfStoredReceipts(t *testing.T) {
	const hashed = `{"messageId":"m","metadata":{"a":1,"b":"<"},"parts":[{"text":"é"},{"raw":"AQ==","filename":"f","mediaType":"image/png"}],"role":"ROLE_USER","taskId":"t"}` + "\n"
	sum := sha256.Sum256([]byte(hashed))
	got := digest(a2a.Message{
		ID: "m", TaskID: "t", ContextID: "c", Role: a2a.MessageRoleUser, Metadata: map[string]any{"b": "<", "a": 1.0},
		Parts: a2a.ContentParts{parts.Text("é"), parts.File("f", "image/png", []byte{1})},
	})
	if want := base64.RawStdEncoding.EncodeToString(sum[:]); got != want {
		t.Errorf("digest = %s, want %s", got, want)
	}
}
