package safetext_test

import (
	"fmt"

	"github.com/ambassy/ambassy/shared/safetext"
)

func Example() {
	fromAgent := "\x1b[2Jlogin failed for correct-horse\nand the rest is long"

	masked := safetext.NewMasker("correct-horse").Mask(fromAgent)
	fmt.Println(safetext.Line(safetext.Shorten(masked, 40)))
	// Output: \x1b[2Jlogin failed for ***\nand the rest…
}
