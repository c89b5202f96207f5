package wire

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"testing"
)

func outline(body string, read int) string {
	var o Outline
	for chunk := range slices.Chunk([]byte(body), read) {
		o.Add(chunk)
	}
	return o.String()
}

func TestAnOutlineHasTheStateBehindAnyBulk(t *testing.T) {
	const status = `"status":{"message":{"parts":[{"text":"no \"disk\""}]},"state":"failed"}`
	text := strings.Repeat(`\"}]\\`, 20_000)
	for name, bulk := range map[string]string{
		"a long prompt":        `"history":[{"parts":[{"text":"` + text + `"}]}]`,
		"many artifacts":       `"artifacts":[` + strings.Repeat(`{"status":{"state":"working"}},`, 9000) + `{}]`,
		"wide metadata":        `"metadata":{` + strings.Repeat(`"id":"x",`, 9000) + `"id":"x"}`,
		"a long unknown field": `"note":"` + text + `"`,
		"many parts":           `"parts":[` + strings.Repeat(`{"text":"x"},`, 9000) + `{}]`,
	} {
		for _, read := range []int{1, 7, 1 << 20} {
			got := outline(`{"result":{"task":{`+bulk+`,"id":"t",`+status+`}}}`, read)
			if show(ReadEvent(got)) != `task t FAILED no "disk"` || !json.Valid([]byte(got)) {
				t.Errorf("%s in reads of %d: %.300s", name, read, got)
			}
		}
	}
}

func FuzzOutline(f *testing.F) {
	for payload := range events {
		f.Add(payload, uint8(3))
	}
	f.Fuzz(func(t *testing.T, body string, read uint8) {
		got := outline(body, int(read)+1)
		if len(got) > maxOutline+maxOutlineString {
			t.Errorf("it has %d bytes", len(got))
		}
		if !json.Valid([]byte(body)) || len(body) > maxOutlineString || !parse(body).Exists() {
			return
		}
		if got != outline(body, len(body)) || !json.Valid([]byte(got)) {
			t.Errorf("got %s", got)
		}
	})
}

func BenchmarkOutline(b *testing.B) {
	body := []byte(`{"history":[` + string(bytes.Repeat([]byte(`{"parts":[{"text":"`+strings.Repeat("word ", 200)+`\n"}]},`), 1000)))
	b.SetBytes(int64(len(body)))
	for b.Loop() {
		new(Outline).Add(body)
	}
}

func TestAMessageThatAnOutlineLeavesOutSaysSo(t *testing.T) {
	body := `{"statusUpdate":{"status":{"message":{"parts":[{"text":"` + strings.Repeat("x", maxOutline) + `"}]},"state":"failed"}}}`
	event := ReadEvent(CloseString(body[:20])).WithOutline(ReadEvent(outline(body, 100)))
	if shown, _ := json.Marshal(event.Message); event.State != "FAILED" || !bytes.Contains(shown, []byte(`"cut"`)) {
		t.Errorf("%s with %s", event.State, shown)
	}
}
