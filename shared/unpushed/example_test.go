package unpushed_test

import (
	"fmt"
	"strings"

	"github.com/ambassy/ambassy/shared/unpushed"
)

func Example() {
	checkout := unpushed.Checkout{Head: strings.Repeat("a", 40), Branch: "refs/heads/fix", Pack: []byte("PACK")}
	fmt.Println(unpushed.Decode(checkout.Encode()).Branch)

	checkout.Bases = []string{"--all"}
	fmt.Println(unpushed.Decode(checkout.Encode()))
	// Output:
	// refs/heads/fix
	// <nil>
}
