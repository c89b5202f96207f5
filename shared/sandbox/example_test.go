package sandbox_test

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/ambassy/ambassy/shared/sandbox"
)

func Example() {
	tmp, err := os.MkdirTemp("", "example")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(tmp)
	parent, err := sandbox.NewParent(tmp)
	if err != nil {
		panic(err)
	}

	// The context id comes from a caller, and has no say in the path.
	dir, err := sandbox.NewMap(parent).Dir("../../etc")
	if err != nil {
		panic(err)
	}
	fmt.Println(filepath.Dir(dir) == parent.Dir())
	fmt.Println(sandbox.Contains(dir, "not/written/yet.txt"))
	fmt.Println(sandbox.Contains(dir, "../neighbour"))
	// Output:
	// true
	// true
	// false
}
