package agent

import (
	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/shared/parts"
)

// Card says what revisor does. The server adds where to reach it, and how.
func Card(name, version string) *a2a.AgentCard {
	input, output := []string{parts.MediaText}, []string{parts.MediaText, parts.MediaJSON}
	return &a2a.AgentCard{
		Name:               name,
		Description:        "Counts the characters, words and sentences of a text. It uses no model, so it is a quick and free peer for trying A2A.",
		Version:            version,
		DefaultInputModes:  input,
		DefaultOutputModes: output,
		Skills: []a2a.AgentSkill{{
			ID:          artifactName,
			Name:        "Text statistics",
			Description: "Gives a text's counts, its average word length and its five most frequent words, as a sentence and as data.",
			Tags:        []string{"text", "statistics"},
			Examples:    []string{"The tide comes in. The tide goes out."},
			InputModes:  input,
			OutputModes: output,
		}},
	}
}
