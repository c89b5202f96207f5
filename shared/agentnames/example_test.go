package agentnames_test

import (
	"fmt"

	"github.com/ambassy/ambassy/shared/agentnames"
)

func Example() {
	var listed agentnames.List
	for _, text := range []string{"", "Codex, claude,codex,", "gemini codex", "codex,cluade"} {
		if err := listed.Decode(text); err != nil {
			fmt.Println("ACP_AGENTS", err)
			continue
		}
		fmt.Println(listed.Served(""), "or, with ACP_AGENT=codex,", listed.Served("codex"))
	}
	// Output:
	// claude or, with ACP_AGENT=codex, codex
	// claude,codex or, with ACP_AGENT=codex, codex,claude
	// gemini,codex or, with ACP_AGENT=codex, codex,gemini
	// ACP_AGENTS must be one or more of claude, codex, gemini, opencode, custom, with commas between
}
