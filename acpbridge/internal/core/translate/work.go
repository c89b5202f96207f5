package translate

import (
	"context"
	"fmt"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/dustin/go-humanize/english"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/acpbridge/internal/workspace"
)

// maxListedPaths stand in one list of a data part.
const maxListedPaths = 100

// Lost reports whether a task has ended without an artifact that was collected for it.
type Lost func(context.Context, a2a.TaskID, a2a.ArtifactID) (bool, error)

// Work turns what a turn changed into artifacts: "files" from a scratch workspace, those of package patches from
// a clone, nothing from a shared folder. The notice is for the task's status, when the work lacks something.
func Work(ctx context.Context, ws *workspace.Workspace, task a2a.TaskID, lost Lost, tokens ...string) (artifacts []*a2a.Artifact, notice string, err error) {
	last := a2a.NewArtifactID() // artifacts are stored in order, so the last stands for all
	changes, err := ws.Collect(ctx, workspace.Receipt{Task: string(task), Artifact: string(last)}, func(sent workspace.Receipt) (bool, error) {
		return lost(ctx, a2a.TaskID(sent.Task), a2a.ArtifactID(sent.Artifact))
	}, tokens...)
	switch {
	case changes == nil:
		return nil, "", err
	case changes.Patch == nil:
		artifacts = []*a2a.Artifact{filesArtifact(changes)}
	default:
		artifacts, notice = patchArtifacts(changes, ws.Dir, tokens)
	}
	artifacts[len(artifacts)-1].ID = last
	return artifacts, notice, nil
}

// filesArtifact has one part for each file, then a data part if anything was deleted or left out.
func filesArtifact(changes *workspace.Changes) *a2a.Artifact {
	artifact := &a2a.Artifact{Name: domain.FilesArtifact, Description: counted(len(changes.Files), "file") + " made or changed"}
	for _, file := range changes.Files {
		artifact.Parts = append(artifact.Parts, &a2a.Part{
			Content: a2a.Raw(file.Content), Filename: printable(file.Name), MediaType: mediaTypeOf(file.Name, file.Content),
		})
	}
	data := leftOutData(changes.LeftOut)
	if n := len(changes.LeftOut); n > 0 {
		artifact.Description += ", " + counted(n, "path") + " left out"
	}
	if n := len(changes.Deleted); n > 0 {
		var names []any
		for _, name := range changes.Deleted[:min(n, maxListedPaths)] {
			names = append(names, printable(name))
		}
		data["deleted"], data["deletedCount"] = names, float64(n)
		artifact.Description += ", " + counted(n, "path") + " deleted"
	}
	if len(data) > 0 {
		artifact.Parts = append(artifact.Parts, jsonPart(data))
	}
	return artifact
}

// leftOutData lists what an artifact lacks. It has the form that JSON decodes to, so that a data part reads
// the same whether it comes from here or from the database.
func leftOutData(omitted []workspace.Omission) map[string]any {
	if len(omitted) == 0 {
		return map[string]any{}
	}
	var listed []any
	for _, o := range omitted[:min(len(omitted), maxListedPaths)] {
		listed = append(listed, map[string]any{"path": printable(o.Path), "reason": o.Reason})
	}
	return map[string]any{"leftOut": listed, "leftOutCount": float64(len(omitted))}
}

func jsonPart(data map[string]any) *a2a.Part {
	return &a2a.Part{Content: a2a.Data{Value: data}, MediaType: "application/json"}
}

// printable makes a path valid UTF-8, as gRPC demands of every string.
func printable(name string) string { return strings.ToValidUTF8(name, "\uFFFD") }

func counted(n int, noun string) string { return fmt.Sprint(n, " ", english.PluralWord(n, noun, "")) }
