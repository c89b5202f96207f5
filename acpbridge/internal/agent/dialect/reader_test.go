package dialect

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf16"

	acp "github.com/coder/acp-go-sdk"
)

// heard is what a client makes of an agent's output.
type heard struct {
	answer  string
	damaged bool
	others  string // the messages that are no updates
}

func hear(t *testing.T, output io.Reader) (h heard) {
	t.Helper()
	var updates Updates
	var answer strings.Builder
	add := func(list []acp.SessionUpdate) {
		for _, update := range list {
			if c := update.AgentMessageChunk; c != nil && c.Content.Text != nil {
				answer.WriteString(c.Content.Text.Text)
			}
		}
	}
	for reader := NewReader(output); ; {
		frame, err := reader.Next()
		if err != nil {
			if !errors.Is(err, io.EOF) {
				t.Fatal(err)
			}
			add(updates.End())
			h.answer = answer.String()
			return h
		}
		h.damaged = h.damaged || frame.Damaged
		switch m := frame.Message; {
		case m == nil || frame.Copy:
		case m.Method == acp.ClientMethodSessionUpdate:
			list, err := updates.Read(m.Params, "s")
			h.damaged = h.damaged || errors.Is(err, ErrAnswer)
			add(list)
		default:
			h.others += string(encode(m.Respelled())) + "\n"
		}
	}
}

func notification(params string) string {
	return `{"jsonrpc":"2.0","method":"session/update","params":` + params + `}`
}

func withContent(content string) string {
	return notification(`{"sessionId":"s","update":{"sessionUpdate":"agent_message_chunk","content":` + content + `}}`)
}

func say(text string) string { return withContent(`{"type":"text","text":"` + text + `"}`) }

func pretty(message, indent string) string {
	var out bytes.Buffer
	_ = json.Indent(&out, []byte(message), "", indent)
	return out.String()
}

var not = say("not ")

// middles stand between "do " and "sail".
var middles = map[string]heard{
	"\x1b]0;busy\a" + not:                           {answer: "do not sail"},
	"\x1b]0;{\"busy\x1b\\" + not + "\x1b[0m":        {answer: "do not sail"},
	"\ufeff" + not + "\r":                           {answer: "do not sail"},
	"\x00\xff[info] {a} {\"b\" " + not + " done":    {answer: "do not sail"},
	`{"level":"info","id":3,"method":"GET"}` + not:  {answer: "do not sail"},
	say("no") + say("t") + "\r" + say(" "):          {answer: "do not sail"},
	"[" + say("no") + "," + say("t ") + "]":         {answer: "do not sail"},
	pretty(not, "\t"):                               {answer: "do not sail"},
	"{\n{\"settings\":\n" + not:                     {answer: "do not sail"},
	"[debug] send " + not + "\n" + not:              {answer: "do not sail"},
	not + "\n--> " + pretty(not, " "):               {answer: "do not sail"},
	not + "\n\x1b[K" + not:                          {answer: "do not not sail"},
	`{"level":"debug","sent":` + not + "}\n" + not:  {answer: "do not sail"},
	"[debug] " + not + "\n" + not:                   {answer: "do not sail"},
	"Writing a file... " + not + "\n" + not:         {answer: "do not not sail"},
	not + "\nWait... " + not:                        {answer: "do not not sail"},
	`[debug] {"sessionUpdate":"plan"}`:              {answer: "do sail"},
	"sending session/update":                        {answer: "do sail"},
	withContent(`null`):                             {answer: "do sail"},
	say(`\ud83d`) + "\n" + say(`\ude00`):            {answer: "do 😀sail"},
	say("\xe2") + say("\x82") + say("\xac"):         {answer: "do €sail"},
	say(`\\ud83d`):                                  {answer: `do \ud83dsail`},
	say("caf\xe9"):                                  {answer: "do caf\ufffdsail"},
	strings.Replace(not, `"s"`, `"other"`, 1):       {answer: "do sail"},
	not[:len(not)-1]:                                {answer: "do sail", damaged: true},
	not[:30]:                                        {answer: "do sail", damaged: true},
	not[30:]:                                        {answer: "do sail", damaged: true},
	not[:25] + say("ever "):                         {answer: "do ever sail", damaged: true},
	say("no\x1b[0mt "):                              {answer: "do sail", damaged: true},
	say("no\nt "):                                   {answer: "do sail", damaged: true},
	strings.ReplaceAll(not, `"`, `'`):               {answer: "do sail", damaged: true},
	strings.Replace(not, "method", "metod", 1):      {answer: "do sail", damaged: true},
	withContent(`{"type":"text","value":"not "}`):   {answer: "do sail", damaged: true},
	withContent(`["no",{"type":"hologram"},"t "]`):  {answer: "do not sail", damaged: true},
	notification(`{"sessionId":"s","update":"no"}`): {answer: "do sail", damaged: true},

	`{"jsonrpc":"2.0","id":"3","result":{"stop_reason":"EndTurn"}}`: {answer: "do sail", others: `{"id":3,"result":{"stopReason":"end_turn"}}`},
	`{"id":3.0,"result":{"stopReason":"canceled"},"error":null}`:    {answer: "do sail", others: `{"id":3,"result":{"stopReason":"cancelled"}}`},
	`{"jsonrpc":"2.0","id":3,"error":"no model"}`:                   {answer: "do sail", others: `{"id":3,"error":{"code":-32603,"message":"no model"}}`},
	`{"id":3,"error":{"code":"-32000","message":"log in"}}`:         {answer: "do sail", others: `{"id":3,"error":{"code":-32000,"message":"log in"}}`},
	`{"id":"7","method":"session/requestPermission","params":{"tool_call":{"tool_call_id":1,"raw_input":{"file_path":"<a>"}}}}`: {
		answer: "do sail", others: `{"id":"7","method":"session/request_permission","params":{"toolCall":{"rawInput":{"file_path":"<a>"},"toolCallId":"1"}}}`,
	},
	`{"jsonrpc":"2.0","id":3,"result":{"stopRea`: {
		answer: "do sail", damaged: true, others: `{"id":3,"error":{"code":-32700,"message":"a response that could not be read"}}`,
	},
	`{"jsonrpc":"2.0","id":0,"method":"fs/wri`: {answer: "do sail", damaged: true, others: `{"id":0,"method":"unreadable"}`},
}

func TestWhatIsPlainIsReadAndTheRestIsCalledDamaged(t *testing.T) {
	for middle, want := range middles {
		output := say("do ") + "\n" + middle + "\n" + say("sail")
		for _, in := range []io.Reader{strings.NewReader(output), iotest.OneByteReader(strings.NewReader(output))} {
			got := hear(t, in)
			if got.others = strings.TrimSpace(got.others); got != want {
				t.Errorf("%q\n got %+v\nwant %+v", middle, got, want)
			}
		}
	}
}

func TestALoggedRequestIsReadOnceAndALoggedChunkIsToldOf(t *testing.T) {
	const run = `{"id":1,"method":"terminal/create"}`
	for _, lines := range [][]string{{"agent: " + run, run}, {"agent: " + run, not, run}, {run, not, "agent: " + run}} {
		if got := hear(t, strings.NewReader(strings.Join(lines, "\n"))); got.others != run+"\n" {
			t.Errorf("%q is read as %q", lines, got.others)
		}
	}
	reader := NewReader(strings.NewReader("sending " + not + "\nsending " + say("b") + "\n" + not))
	var last Frame
	for range 3 {
		last, _ = reader.Next()
	}
	if !last.Twice {
		t.Errorf("got %+v", last)
	}
}

// An agent waits for the answer to its request, so nothing may be needed that follows it.
func TestAMessageIsReadWithoutWhatFollows(t *testing.T) {
	for _, output := range []string{not, "{\n" + not, `{"open":` + "\n" + not, pretty(not, " ")} {
		reader := NewReader(io.MultiReader(strings.NewReader(output), iotest.ErrReader(io.ErrNoProgress)))
		for frame := (Frame{}); frame.Message == nil; {
			if frame, _ = reader.Next(); reader.err != nil {
				t.Fatalf("read past %q", output)
			}
		}
	}
}

func TestNoFramingOrSpellingLosesACharacter(t *testing.T) {
	alphabet := []rune("ab {}[]\"\\\n\r\t\x1b<é€😀𝄞\u2028\ufeff")
	spellings := []func(string) string{
		say,
		func(text string) string { return withContent(`"` + text + `"`) },
		func(text string) string { return withContent(`["",{"text":"` + text + `"}]`) },
		func(text string) string { return withContent(`{"type":"Text","text":"` + text + `","annotations":7}`) },
		func(text string) string {
			return notification(`{"session_id":"s","update":{"session_update":"agentMessageChunk","message_id":1,"content":"` + text + `"}}`)
		},
		func(text string) string {
			return `{"params":{"type":"AGENT_MESSAGE_CHUNK","text":"` + text + `"},"method":"session/notification"}`
		},
	}
	junk := []string{"", "", "\x1b]0;busy\a", "\x1b[2K\r", "\ufeff", "12:00 [debug] ", "\xff\x00", "{\n", `{"level":1}`, "Loading {1} \"x\n", "\n\n"}
	endings := []string{"\n", "\n", "\r\n", "\r", "", " \x1b[0m\n"}

	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 0))
		pick := func(list []string) string { return list[random.IntN(len(list))] }
		var want, output strings.Builder
		var units []string // of JSON text, between any two of which a chunk may end
		for range 40 {
			r := alphabet[random.IntN(len(alphabet))]
			want.WriteRune(r)
			if r < ' ' || r == '"' || r == '\\' || random.IntN(2) == 0 {
				for _, unit := range utf16.Encode([]rune{r}) {
					units = append(units, fmt.Sprintf(`\u%04x`, unit))
				}
				continue
			}
			for _, b := range []byte(string(r)) {
				units = append(units, string([]byte{b}))
			}
		}
		for len(units) > 0 {
			n := min(1+random.IntN(4), len(units))
			message := spellings[random.IntN(len(spellings))](strings.Join(units[:n], ""))
			if units = units[n:]; random.IntN(4) == 0 {
				message = pretty(message, pick([]string{"", "  "}))
			}
			output.WriteString(pick(junk) + message + pick(endings))
		}
		if got := hear(t, iotest.HalfReader(strings.NewReader(output.String()))); got != (heard{answer: want.String()}) {
			t.Fatalf("seed %d: got %q (damaged: %v), want %q", seed, got.answer, got.damaged, want.String())
		}
	}
}

// Whatever stands on the lines between them, two messages are read. And every message that comes out is valid.
func FuzzReader(f *testing.F) {
	for middle := range middles {
		f.Add(middle)
	}
	f.Fuzz(func(t *testing.T, middle string) {
		output := say("first") + "\n" + middle + "\n" + say("last") + "\n"
		got := hear(t, strings.NewReader(output))
		if !strings.HasPrefix(got.answer, "first") || !strings.HasSuffix(got.answer, "last") {
			t.Errorf("the answer is %q", got.answer)
		}
		if slow := hear(t, iotest.OneByteReader(strings.NewReader(output))); slow != got {
			t.Errorf("%+v at once, but %+v byte by byte", got, slow)
		}
		for line := range strings.Lines(got.others) {
			var m Message
			if err := json.Unmarshal([]byte(line), &m); err != nil || m.ID == nil && m.Method == "" {
				t.Errorf("%q: %v", line, err)
			}
		}
	})
}

func FuzzUpdates(f *testing.F) {
	f.Add(`{"sessionId":"s","update":{"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":"a\ud83d"}}}`)
	f.Add(`{"update":[{"type":"ToolCall","tool_call_id":1,"title":"t","status":"Running","content":["a",{"type":"content","content":"b"}]}]}`)
	f.Add(`{"update":{"sessionUpdate":"usage_update","used":1,"size":2,"cost":{"amount":"1.5","currency":"EUR"}}}`)
	f.Fuzz(func(t *testing.T, params string) {
		if !json.Valid([]byte(params)) {
			return
		}
		if once := Respell([]byte(params)); !json.Valid(once) {
			t.Errorf("respelled as %q", once)
		}
		var strict acp.SessionNotification
		_ = json.Unmarshal([]byte(params), &strict)
		got, err := new(Updates).Read([]byte(params), "")
		if c := strict.Update.AgentMessageChunk; c != nil && c.Content.Text != nil && c.Content.Text.Text != "" && len(got) == 0 && err == nil {
			t.Error("text was dropped in silence")
		}
	})
}
