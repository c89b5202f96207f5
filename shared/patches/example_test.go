package patches_test

import (
	"fmt"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/shared/patches"
)

func Example() {
	artifact := &a2a.Artifact{Name: patches.Changes, Parts: a2a.ContentParts{
		a2a.NewTextPart("diff --git a/main.go b/main.go\n"),
		a2a.NewDataPart(map[string]any{"files": []any{map[string]any{"path": "main.go", "status": "modified", "added": 3.0}}}),
	}}
	data, _ := patches.Data[patches.Patch](artifact)
	fmt.Printf("%s%s +%d\n", patches.Content(artifact), data.Files[0].Path, data.Files[0].Added)
	// Output:
	// diff --git a/main.go b/main.go
	// main.go +3
}

func ExampleProtected() {
	fmt.Println(patches.Protected("web/.Husky/pre-commit"), patches.Protected("docs/husky.md"))
	// Output: true false
}
