package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/mcpbridge/internal/result"
	"github.com/ambassy/ambassy/shared/parts"
	"github.com/ambassy/ambassy/shared/safetext"
)

// printArtifact writes one artifact's content and nothing else. While a task
// runs it writes nothing: half a patch can apply cleanly.
func (p *printer) printArtifact(report *result.Report) error {
	switch report.Outcome {
	case "":
		return nil
	case result.Running, result.Truncated:
		p.narrate("nothing was printed, because the artifact may be incomplete")
		return nil
	}
	content, err := artifactContent(report.Artifacts, p.artifact)
	if err != nil {
		return errors.New(safetext.Line(err.Error()))
	}
	p.write(p.forStdout(string(content)))
	if isTerminal(p.rt.Stdout) {
		p.endLine()
	}
	return p.failure
}

// artifactContent gives the bytes of the artifact or file of a name.
func artifactContent(artifacts []*a2a.Artifact, name string) ([]byte, error) {
	artifact, err := result.Find(artifacts, name)
	if err != nil {
		return nil, err
	}
	return payload(artifact.Parts)
}

// payload is the file that the parts carry, else their text, else their data.
// What stands beside the content, such as a patch's summary, is not part of it.
func payload(list []*a2a.Part) ([]byte, error) {
	var (
		content bytes.Buffer
		names   []string
	)
	files := parts.FilesOf(list)
	for _, file := range files {
		if file.URL() != "" {
			return nil, fmt.Errorf("the agent gave a link, which the bridge does not fetch: %s", file.URL())
		}
		// An agent may name only the first of a file's chunks.
		if file.Filename != "" && !slices.Contains(names, file.Filename) {
			names = append(names, file.Filename)
		}
		content.Write(file.Raw())
	}
	switch text := parts.TextOf(list); {
	case len(names) > 1:
		return nil, fmt.Errorf("that artifact holds several files; name one of: %s", strings.Join(names, ", "))
	case len(files) > 0:
		return content.Bytes(), nil
	case text != "":
		return []byte(text), nil
	}
	for _, value := range parts.DataOf(list) {
		if err := json.NewEncoder(&content).Encode(value); err != nil {
			return nil, err
		}
	}
	return content.Bytes(), nil
}
