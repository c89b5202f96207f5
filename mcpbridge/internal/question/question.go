// Package question turns an agent's question into an MCP form, and the form's
// answer into a reply. It does no I/O.
package question

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/google/jsonschema-go/jsonschema"
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/ambassy/ambassy/mcpbridge/internal/result"
	"github.com/ambassy/ambassy/shared/parts"
	"github.com/ambassy/ambassy/shared/safetext"
)

const (
	// maxBytes is more than a dialog can show. A longer question is left to the model, whole.
	maxBytes = 32 << 10
	// replyField is the one field of a form whose answer is sent as text.
	replyField = "reply"
)

// secret matches the words for what MCP forbids a form to ask. A match by chance
// only leaves the question to the model.
var secret = regexp.MustCompile(`(?i)pass(word|phrase|code|wd)|secret|credential|(api|access|private|ssh|licen[sc]e)[ _-]?key|token(\b|_)|` +
	`\b(pin|otp|totp|2fa|mfa|cvv|cvc)\b|(one.time|verification|security|recovery) code|card number|credit card|(seed|recovery) phrase`)

// Asked is all that must be remembered of a form to use its answer.
type Asked struct {
	// Key tells a question from another one.
	Key string `json:"key"`
	// AsData is set if the form has the agent's own fields.
	AsData bool `json:"asData,omitempty"`
}

// Form is a question for a person.
type Form struct {
	Asked
	Params mcp.ElicitationParams
}

// Key identifies the question that a task waits on, and is empty if there is none.
func Key(report *result.Report) string {
	if report.Outcome != result.Interrupted || report.State != a2a.TaskStateInputRequired || report.Status == nil {
		return ""
	}
	return fmt.Sprintf("%.8x", sha256.Sum256([]byte(parts.MessageText(report.Status))))
}

// New returns the form for a task's question in a version of MCP. It returns nil
// if there is no question, or none that a form may ask and can show whole.
func New(report *result.Report, version string) *Form {
	form := &Form{Asked: Asked{Key: Key(report)}}
	if form.Key == "" || parts.Size(report.Status.Parts...) > maxBytes || len(parts.FilesOf(report.Status.Parts)) > 0 {
		return nil
	}
	text, data := strings.TrimSpace(parts.MessageText(report.Status)), ""
	for _, value := range parts.DataOf(report.Status.Parts) {
		encoded, _ := parts.Marshal(value)
		data += "\n\n" + string(encoded)
	}
	if text == "" || secret.MatchString(text+data) {
		return nil
	}

	var asked agentForm
	_ = parts.DecodeData(report.Status.Parts, &asked) // other data is no form
	reply := &jsonschema.Schema{Type: "string", Title: "Your reply"}
	schema := asked.schema(version)
	switch {
	case asked.Fields == nil || asked.Question == "":
		text, schema = text+data, nil
	case len(asked.Fields) == 0:
		// Some clients accept a form with no fields without showing it.
		reply.Enum = []any{"yes", "no"}
	case schema != nil:
		form.AsData, text = true, asked.lead(text)
	}
	if !form.AsData {
		schema = &jsonschema.Schema{Type: "object", Properties: map[string]*jsonschema.Schema{replyField: reply}, Required: []string{replyField}}
	}
	form.Params = mcp.ElicitationParams{Message: "The agent " + safetext.Line(report.Agent) + " asks:\n\n" + safetext.Block(text), RequestedSchema: schema}
	return form
}

// Reply reads a client's answer to the form. It returns nil unless the person
// accepted the form with something in it. The agent judges whether that fits.
func (a Asked) Reply(answer json.RawMessage) (reply *a2a.Part, shown string) {
	var got struct {
		Action  mcp.ElicitationResponseAction `json:"action"`
		Content map[string]any                `json:"content"`
	}
	decoder := json.NewDecoder(bytes.NewReader(answer))
	decoder.UseNumber()
	if decoder.Decode(&got) != nil || got.Action != mcp.ElicitationResponseActionAccept {
		return nil, ""
	}
	maps.DeleteFunc(got.Content, func(_ string, value any) bool { return slices.Contains([]any{nil, ""}, value) })
	if text, given := got.Content[replyField]; given && !a.AsData {
		return parts.Text(fmt.Sprint(text)), fmt.Sprintf("%q", fmt.Sprint(text))
	}
	if !a.AsData || len(got.Content) == 0 {
		return nil, ""
	}
	encoded, _ := parts.Marshal(got.Content) // it came from JSON
	return &a2a.Part{Content: a2a.Data{Value: got.Content}, MediaType: parts.MediaJSON}, string(encoded)
}
