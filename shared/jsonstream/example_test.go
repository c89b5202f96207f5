package jsonstream_test

import (
	"os"

	"github.com/ambassy/ambassy/shared/jsonstream"
)

func Example() {
	_ = jsonstream.New().WriteLine(os.Stdout, map[string]any{"text": "<any length>"})
	// Output: {"text":"<any length>"}
}
