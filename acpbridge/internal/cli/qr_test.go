package cli

import (
	"strings"
	"testing"

	"rsc.io/qr"
)

func TestTheDrawingHasEveryModuleInsideALightBorder(t *testing.T) {
	const link = "https://box.tail1234.ts.net/login?code=TSIUBQ2AYK5USKQXNGMM6P62DF"
	var drawing strings.Builder
	if err := writeQR(&drawing, link); err != nil {
		t.Fatal(err)
	}
	code, _ := qr.Encode(link, qr.L)
	lines := strings.Split(drawing.String(), "\n")
	for y := range code.Size + 8 {
		inked := [2]string{"█▀", "█▄"}[y%2]
		for x := range code.Size + 8 {
			if light := strings.ContainsRune(inked, []rune(lines[y/2])[x]); light == code.Black(x-4, y-4) {
				t.Fatalf("the module at %d, %d is wrong:\n%s", x, y, drawing.String())
			}
		}
	}
}
