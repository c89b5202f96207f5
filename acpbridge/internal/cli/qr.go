package cli

import (
	"io"
	"os"
	"strings"

	"golang.org/x/term"
	"rsc.io/qr"
)

// quietZone is the light border that a scanner needs, in modules.
const quietZone = 4

// writeQR draws a QR code with two modules in each character. The ink is the light part.
// On a terminal it sets both colours, so that the code is the same in any theme.
func writeQR(w io.Writer, text string) error {
	code, err := qr.Encode(text, qr.L)
	if err != nil {
		return err
	}
	whiteOnBlack, reset := "", ""
	if file, ok := w.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		whiteOnBlack, reset = "\x1b[38;5;231;48;5;16m", "\x1b[0m"
	}
	var drawing strings.Builder
	for y := -quietZone; y < code.Size+quietZone; y += 2 {
		drawing.WriteString(whiteOnBlack)
		for x := -quietZone; x < code.Size+quietZone; x++ {
			switch darkAbove, darkBelow := code.Black(x, y), code.Black(x, y+1); {
			case darkAbove && darkBelow:
				drawing.WriteRune(' ')
			case darkAbove:
				drawing.WriteRune('▄')
			case darkBelow:
				drawing.WriteRune('▀')
			default:
				drawing.WriteRune('█')
			}
		}
		drawing.WriteString(reset + "\n")
	}
	_, err = io.WriteString(w, drawing.String())
	return err
}
