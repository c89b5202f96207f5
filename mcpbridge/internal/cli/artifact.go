package cli

import (
	"bytes"
	"cmp"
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

// artifactContent finds an artifact by name or id, or else a file by name. Of
// several with one name it takes the last, which is the latest.
func artifactContent(artifacts []*a2a.Artifact, name string) ([]byte, error) {
	for _, artifact := range slices.Backward(artifacts) {
		if artifact.Name == name || string(artifact.ID) == name {
			return payload(artifact.Parts)
		}
	}
	var known []string
	for _, artifact := range slices.Backward(artifacts) {
		files := slices.DeleteFunc(parts.FilesOf(artifact.Parts), func(part *a2a.Part) bool { return part.Filename != name })
		if len(files) > 0 {
			return payload(files)
		}
		known = append(known, cmp.Or(artifact.Name, string(artifact.ID)))
	}
	slices.Reverse(known)
	return nil, fmt.Errorf("the task has no artifact or file named %q; its artifacts are: %s", name, cmp.Or(strings.Join(known, ", "), "none"))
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
