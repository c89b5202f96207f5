package parts

import (
	"encoding/base64"
	"encoding/json"
	"math"
	"strconv"
	"unicode/utf8"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

// offsetKey is the metadata key that marks a raw part as the continuation of
// the one before it. Its value is the number of the file's bytes that came
// earlier. A2A itself cannot say whether two raw parts are one file or two.
const offsetKey = "byteOffset"

const (
	// partFrame is the JSON round a part's content: keys, quotes, an offset.
	partFrame = 96
	// messageFrame is the same for a message, and entryFrame for a name in a list.
	messageFrame, entryFrame = 256, 16
	// leastPiece keeps Split moving when the limit leaves no room for content.
	leastPiece = 16
)

// Size returns an upper estimate of the bytes that the parts take as JSON,
// escapes and base64 included.
func Size(list ...*a2a.Part) int {
	total := 0
	for _, part := range list {
		if part == nil {
			continue
		}
		total += frameSize(part)
		switch content := part.Content.(type) {
		case a2a.Text:
			total += textSize(string(content))
		case a2a.URL:
			total += textSize(string(content))
		case a2a.Raw:
			total += base64.StdEncoding.EncodedLen(len(content))
		case a2a.Data:
			total += valueSize(content.Value)
		}
	}
	return total
}

// MessageSize is [Size] for whole messages. It skips those that are nil.
func MessageSize(messages ...*a2a.Message) (size int) {
	for _, message := range messages {
		if message == nil {
			continue
		}
		size += messageFrame + len(message.ID) + len(message.ContextID) + Size(message.Parts...) + MetadataSize(message.Metadata)
		for _, extension := range message.Extensions {
			size += entryFrame + len(extension)
		}
		for _, id := range message.ReferenceTasks {
			size += entryFrame + len(id)
		}
	}
	return size
}

// MetadataSize is [Size] for the metadata of a message, an artifact or a task.
func MetadataSize(metadata map[string]any) int {
	if len(metadata) == 0 {
		return 0
	}
	return partFrame + valueSize(metadata)
}

// Split turns an update into updates whose parts have a [Size] of at most limit
// each, and which a [Gatherer] assembles to the same artifact. One that fits is
// returned as it is. The ids and the artifact's description come on top of the
// limit, so leave room for them.
//
// Text is cut between characters. A file is cut anywhere, and its later pieces
// say in their metadata, under "byteOffset", how many bytes came before them.
// A data or URL part cannot be cut: one that is over the limit gets an update to itself.
func Split(update *a2a.TaskArtifactUpdateEvent, limit int) []*a2a.TaskArtifactUpdateEvent {
	if update.Artifact == nil || Size(update.Artifact.Parts...) <= limit {
		return []*a2a.TaskArtifactUpdateEvent{update}
	}
	var updates []*a2a.TaskArtifactUpdateEvent
	for i, batch := range batches(update.Artifact.Parts, limit) {
		next, artifact := *update, *update.Artifact
		if i > 0 {
			next.Append = true
			artifact = a2a.Artifact{ID: artifact.ID, Name: artifact.Name}
		}
		artifact.Parts = batch
		next.Artifact, next.LastChunk = &artifact, false
		updates = append(updates, &next)
	}
	if len(updates) == 0 {
		return []*a2a.TaskArtifactUpdateEvent{update}
	}
	updates[len(updates)-1].LastChunk = update.LastChunk
	return updates
}

func batches(list []*a2a.Part, limit int) [][]*a2a.Part {
	var all [][]*a2a.Part
	room := 0
	for _, part := range list {
		if part == nil {
			continue
		}
		for _, piece := range cut(part, limit) {
			size := Size(piece)
			if size > room {
				all, room = append(all, nil), limit
			}
			all[len(all)-1] = append(all[len(all)-1], piece)
			room -= size
		}
	}
	return all
}

// cut returns the part in pieces. Of a file's, only the first keeps the part's metadata.
func cut(part *a2a.Part, limit int) []*a2a.Part {
	if Size(part) <= limit {
		return []*a2a.Part{part}
	}
	room := max(limit-frameSize(part), leastPiece)
	var pieces []*a2a.Part
	add := func(content a2a.PartContent, metadata map[string]any) {
		if len(pieces) == 0 {
			metadata = part.Metadata
		}
		pieces = append(pieces, &a2a.Part{Content: content, Filename: part.Filename, MediaType: part.MediaType, Metadata: metadata})
	}
	switch content := part.Content.(type) {
	case a2a.Text:
		for len(content) > 0 {
			n, _ := FitText(string(content), room)
			add(content[:n], part.Metadata)
			content = content[n:]
		}
	case a2a.Raw:
		step := room / 4 * 3
		for at := 0; at < len(content); at += step {
			end := min(at+step, len(content))
			add(content[at:end:end], map[string]any{offsetKey: float64(offsetOf(part) + at)})
		}
	}
	if len(pieces) == 0 {
		return []*a2a.Part{part}
	}
	return pieces
}

// offsetOf is 0 for a part that starts a file. Every transport and store gives
// a number back as float64.
func offsetOf(part *a2a.Part) int {
	offset, _ := part.Metadata[offsetKey].(float64)
	return int(offset)
}

func frameSize(part *a2a.Part) int {
	size := partFrame + textSize(part.Filename) + textSize(part.MediaType)
	if _, marked := part.Metadata[offsetKey]; len(part.Metadata) > 1 || len(part.Metadata) == 1 && !marked {
		size += valueSize(part.Metadata)
	}
	return size
}

// valueSize is 0 for a value that cannot be encoded: sending it reports that.
func valueSize(v any) (size int) {
	switch v := v.(type) {
	case string:
		return len(`""`) + textSize(v)
	case float64:
		var digits [32]byte
		if v == math.Trunc(v) && math.Abs(v) < maxExact {
			return len(strconv.AppendFloat(digits[:0], v, 'f', 0, 64))
		}
	case []any:
		for _, item := range v {
			size += valueSize(item) + len(",")
		}
		return max(size+1, len("null"))
	case map[string]any:
		for key, item := range v {
			size += textSize(key) + valueSize(item) + len(`"":,`)
		}
		return max(size+1, len("null"))
	}
	encoded, _ := json.Marshal(v)
	return len(encoded)
}

func textSize(text string) int {
	_, size := FitText(text, math.MaxInt)
	return size
}

// FitText returns the length of the longest start of text that takes at most room
// bytes in a JSON string, and the bytes that it takes. It stops between characters.
func FitText(text string, room int) (length, size int) {
	for length < len(text) {
		rest := text[length:]
		plain := plainStart(rest[:min(len(rest), max(room-size, 0))])
		if length, size = length+plain, size+plain; plain == len(rest) {
			break
		}
		r, width := utf8.DecodeRuneInString(rest[plain:])
		more := runeSize(r)
		if size+more > room {
			break
		}
		length, size = length+width, size+more
	}
	return length, size
}

// plainStart counts the bytes at the start of a text that take one byte each.
func plainStart(text string) int {
	for i := range len(text) {
		if !takesOneByte[text[i]] {
			return i
		}
	}
	return len(text)
}

var takesOneByte = func() (table [256]bool) {
	for c := range utf8.RuneSelf {
		table[c] = runeSize(rune(c)) == 1
	}
	return table
}()

// runeSize is the most that encoding/json writes for r in a string.
func runeSize(r rune) int {
	switch {
	case r == '"', r == '\\', r == '\n', r == '\r', r == '\t':
		return len(`\n`)
	case r < ' ', r == '<', r == '>', r == '&', r == '\u2028', r == '\u2029', r == utf8.RuneError:
		return len(`\u0000`)
	}
	return utf8.RuneLen(r)
}
