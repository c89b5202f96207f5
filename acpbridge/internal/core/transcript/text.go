package transcript

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/shared/safetext"
)

// The bounds of an entry.
const (
	maxTextBytes   = 128 << 10 // a message, a question, a piece of an answer, all of a call's diffs
	maxOutputBytes = 64 << 10
	maxInputBytes  = 32 << 10 // also a command
	maxLineBytes   = 2000     // a title, a path, a step, a reason
	maxListed      = 100      // paths, steps, diffs, attachments

	// margin is longer than any secret. So much is masked beside a cut, and then dropped with any half of a secret.
	margin = 8 << 10
)

// editor makes untrusted text fit for one entry: masked first, and then bounded.
type editor struct {
	masker *safetext.Masker
	cut    *bool
}

// prose is for what may hold code, which masking by the names of fields would spoil.
func (e editor) prose(text string, limit int) string {
	return e.bounded(text, 0, limit, e.masker.MaskCode)
}

func (e editor) plain(text string, limit int) string { return e.bounded(text, 0, limit, e.masker.Mask) }

func (e editor) line(text string) string { return e.plain(text, maxLineBytes) }

func (e editor) lines(texts []string) (kept []string) {
	for _, text := range texts[:min(len(texts), maxListed)] {
		kept = append(kept, e.line(text))
	}
	if len(texts) > maxListed {
		kept = append(kept, e.leftOut(len(texts)-maxListed, "more"))
	}
	return kept
}

func (e editor) leftOut(n int, what string) string {
	*e.cut = true
	return fmt.Sprintf("[… %d %s left out …]", n, what)
}

// bounded keeps the start and the end of a text, from whose middle skipped bytes are gone already.
// Its cost does not grow with the text.
func (e editor) bounded(text string, skipped, limit int, mask func(string) string) string {
	var head, tail string
	if window := limit/2 + margin; len(text) > 2*window || skipped > 0 {
		head, tail = mask(safetext.Head(text, window)), mask(safetext.Tail(text, window))
		head, tail = safetext.Head(head, len(head)-margin), safetext.Tail(tail, len(tail)-margin)
	} else if text = mask(text); len(text) > limit {
		head, tail = safetext.Head(text, limit/2), safetext.Tail(text, limit/2)
	} else {
		return strings.ToValidUTF8(text, "\uFFFD")
	}
	return strings.ToValidUTF8(head+"\n"+e.leftOut(max(1, skipped+len(text)-len(head)-len(tail)), "bytes")+"\n"+tail, "\uFFFD")
}

// value shows JSON: a string as its text, and nothing for a value that is empty. Each string is
// masked by itself, since JSON has many ways to escape a secret.
func (e editor) value(raw json.RawMessage, limit int) string {
	var text string
	if len(raw) == 0 || json.Unmarshal(raw, &text) == nil {
		return e.plain(text, limit)
	}
	var out bytes.Buffer
	lenient := jsontext.AllowDuplicateNames(true)
	in, encoder := jsontext.NewDecoder(bytes.NewBuffer(raw), lenient, jsontext.AllowInvalidUTF8(true)), jsontext.NewEncoder(&out, lenient)
	for {
		token, err := in.ReadToken()
		if errors.Is(err, io.EOF) {
			break
		}
		if token.Kind() == '"' {
			token = jsontext.String(e.prose(token.String(), limit/2))
		}
		if err != nil || encoder.WriteToken(token) != nil {
			return e.leftOut(len(raw), "bytes")
		}
	}
	if text = strings.TrimSpace(out.String()); text == "{}" || text == "[]" {
		return ""
	}
	if value := jsontext.Value(text); len(text) < limit && value.Indent(jsontext.WithIndent("  "), lenient) == nil && len(value) < limit {
		text = string(value)
	}
	return e.plain(text, limit)
}

func (e editor) plan(steps []domain.PlanStep) (kept []domain.PlanStep) {
	for _, step := range steps[:min(len(steps), maxListed)] {
		kept = append(kept, domain.PlanStep{Text: e.prose(step.Text, maxLineBytes), Status: e.line(step.Status)})
	}
	if len(steps) > maxListed {
		kept = append(kept, domain.PlanStep{Text: e.leftOut(len(steps)-maxListed, "more"), Status: "pending"})
	}
	return kept
}

// diffs shares the bound among the files. Some agents send the whole file twice, of which the change matters most.
func (e editor) diffs(diffs []domain.Diff) (kept []domain.Diff) {
	listed := diffs[:min(len(diffs), maxListed)]
	room := maxTextBytes
	for i, diff := range listed {
		share := max(room/(len(listed)-i), room/2) / 2
		if max(len(diff.Old), len(diff.New)) > share {
			diff.Old, diff.New = e.masker.MaskCode(diff.Old), e.masker.MaskCode(diff.New)
			diff = aroundChange(diff)
		}
		diff.Path, diff.Old, diff.New = e.line(diff.Path), e.prose(diff.Old, share), e.prose(diff.New, share)
		kept, room = append(kept, diff), max(room-len(diff.Old)-len(diff.New), maxLineBytes)
	}
	if len(diffs) > maxListed {
		kept = append(kept, domain.Diff{Path: e.leftOut(len(diffs)-maxListed, "more")})
	}
	return kept
}

// aroundChange drops the lines with which both sides begin and end, but for three at each end.
func aroundChange(diff domain.Diff) domain.Diff {
	const context = 3
	before, after := diff.Old, diff.New
	shorter := min(len(before), len(after))
	start, end := 0, 0
	for start < shorter && before[start] == after[start] {
		start++
	}
	for end < shorter-start && before[len(before)-1-end] == after[len(after)-1-end] {
		end++
	}
	start = strings.LastIndexByte(before[:start], '\n') + 1
	for range context {
		start = strings.LastIndexByte(before[:max(0, start-1)], '\n') + 1
	}
	for range context + 1 {
		end -= cmp.Or(strings.IndexByte(before[len(before)-end:], '\n')+1, end)
	}
	diff.Old, diff.New = before[start:len(before)-end], after[start:len(after)-end]
	return diff
}

// output is what a command prints. It keeps enough of the start and the end for [editor.bounded].
type output struct {
	kept    []byte
	skipped int
}

func (o *output) add(text string) {
	const window = maxOutputBytes/2 + margin
	if over := len(text) - 4*window; over > 0 {
		text, o.skipped = text[:window]+text[window+over:], o.skipped+over
	}
	// Growing to twice the need keeps the cost of a byte constant.
	if o.kept = append(o.kept, text...); len(o.kept) > 4*window {
		o.skipped += len(o.kept) - 2*window
		o.kept = append(o.kept[:window], o.kept[len(o.kept)-window:]...)
	}
}

func (o *output) set(text string) {
	o.kept, o.skipped = o.kept[:0], 0
	o.add(text)
}

// text holds back what may be the start of a secret while more can follow.
func (o *output) text(e editor, growing bool) string {
	text := string(o.kept)
	if growing {
		text = text[:len(text)-e.masker.Unfinished(text)]
	}
	return e.bounded(text, o.skipped, maxOutputBytes, e.masker.Mask)
}
