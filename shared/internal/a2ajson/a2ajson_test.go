package a2ajson

import (
	"bytes"
	"encoding/json"
	"io"
	"math"
	"math/rand/v2"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

// A filler gives random values to all the fields that reflection finds.
// So a field that the SDK gains is filled too, and missed in what we write.
type filler struct{ *rand.Rand }

func oneOf[T any](f filler, choices ...T) T { return choices[f.IntN(len(choices))] }

func filled[T any](f filler) (value T) {
	f.fill(reflect.ValueOf(&value).Elem())
	return value
}

func (f filler) text() (text string) {
	for range f.IntN(4) {
		text += oneOf(f, "a", "B", "é", "😀", "\uFFFD", "<&>", `"`, `\`, "/", "\u2028", "\u2029", string(rune(f.IntN(0x80))))
	}
	return text
}

func (f filler) plain() any {
	switch f.IntN(10) {
	case 0:
		return filled[[]any](f)
	case 1:
		return filled[map[string]any](f)
	case 2:
		return f.NormFloat64() * math.Pow10(f.IntN(60)-30)
	case 3:
		return oneOf(f, 0, math.Copysign(0, -1), 1, 1e-6, 1e21, 1<<53, math.MaxFloat64)
	case 4:
		return oneOf[any](f, nil, true, false, 7, json.Number("12345678901234567890"), struct{ A []byte }{[]byte("a")})
	}
	return f.text()
}

func (f filler) fill(v reflect.Value) {
	switch target := v.Addr().Interface().(type) {
	case *time.Time:
		*target = time.Unix(f.Int64N(1<<32), f.Int64N(1e9)).In(time.FixedZone("", 3600))
		return
	case *any:
		*target = f.plain()
		return
	case *a2a.PartContent:
		*target = oneOf[a2a.PartContent](f, nil, filled[a2a.Text](f), filled[a2a.Raw](f), filled[a2a.URL](f), filled[a2a.Data](f))
		return
	}
	switch v.Kind() {
	case reflect.String:
		v.SetString(f.text())
	case reflect.Bool:
		v.SetBool(f.IntN(2) == 0)
	case reflect.Int:
		v.SetInt(f.Int64N(3))
	case reflect.Uint8:
		v.SetUint(f.Uint64N(256))
	case reflect.Struct:
		for _, field := range v.Fields() {
			f.fill(field)
		}
	case reflect.Pointer:
		if f.IntN(5) > 0 {
			v.Set(reflect.New(v.Type().Elem()))
			f.fill(v.Elem())
		}
	case reflect.Slice:
		if n := f.IntN(4) - 1; n >= 0 {
			v.Set(reflect.MakeSlice(v.Type(), n, n))
			for i := range n {
				f.fill(v.Index(i))
			}
		}
	case reflect.Map:
		if n := f.IntN(4) - 1; n >= 0 {
			members := map[string]any{}
			for range n {
				members[f.text()] = f.plain()
			}
			v.Set(reflect.ValueOf(members))
		}
	default:
		panic("the SDK has a field of the type " + v.Type().String())
	}
}

func sameAsTheSDK(t *testing.T, value any) {
	t.Helper()
	want, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	got, err := Marshal(value)
	var escaped bytes.Buffer
	if json.HTMLEscape(&escaped, got); err != nil || escaped.String() != string(want) {
		t.Fatalf("we write (%v)\n%.2000s\nand the SDK\n%.2000s", err, got, want)
	}
}

func TestEveryFieldIsWrittenAsTheSDKWritesIt(t *testing.T) {
	f := filler{rand.New(rand.NewPCG(1, 2))}
	for range 200 {
		for _, event := range []a2a.Event{
			new(filled[a2a.Message](f)), new(filled[a2a.Task](f)),
			new(filled[a2a.TaskStatusUpdateEvent](f)), new(filled[a2a.TaskArtifactUpdateEvent](f)),
		} {
			sameAsTheSDK(t, a2a.StreamResponse{Event: event})
			sameAsTheSDK(t, struct{ Inside any }{&a2a.StreamResponse{Event: event}})
			sameAsTheSDK(t, struct{ Inside any }{event})
		}
		sameAsTheSDK(t, filled[*a2a.ListTasksResponse](f))
	}
}

func TestLongContentIsWrittenInPieces(t *testing.T) {
	long := strings.Repeat("é\n😀x", 1<<18)
	value := a2a.ContentParts{a2a.NewTextPart(long), a2a.NewRawPart([]byte(long + "xx"))}
	sameAsTheSDK(t, value)

	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	err := Write(io.Discard, "", value, "")
	if runtime.ReadMemStats(&after); err != nil || after.TotalAlloc-before.TotalAlloc > 1<<20 {
		t.Errorf("%d bytes were allocated (%v)", after.TotalAlloc-before.TotalAlloc, err)
	}
}

func TestWhatJSONCannotHold(t *testing.T) {
	cycle := map[string]any{}
	cycle["a"], cycle["b"] = cycle, cycle
	for name, value := range map[string]any{"NaN": math.NaN(), "infinity": math.Inf(1), "a cycle": cycle, "no event": a2a.StreamResponse{}} {
		if _, err := Marshal(a2a.NewDataPart(value)); err == nil {
			t.Errorf("%s is written", name)
		}
	}
}

func TestLineSeparatorsAreEscapedAndHTMLIsNot(t *testing.T) {
	const want = `"<&>\u2028\u2029` + "\uFFFD" + `"`
	if got, err := Marshal("<&>\u2028\u2029\xff"); string(got) != want {
		t.Errorf("got %q (%v)", got, err)
	}
}
