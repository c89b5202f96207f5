// Package workspaces_test checks that a caller's files reach the agent, and that the agent's work comes back.
package workspaces_test

import (
	"encoding/json"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/google/go-cmp/cmp"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/acpagent"
)

func TestMain(m *testing.M) { harness.Main(m) }

const (
	completed = a2a.TaskStateCompleted
	png       = "\x89PNG\r\n\x1a\n\x00\x00"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal(t *testing.T, what string, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

func file(name, mediaType, content string) *a2a.Part {
	return &a2a.Part{Content: a2a.Raw(content), Filename: name, MediaType: mediaType}
}

func TestEveryPartReachesTheAgentAsTheCardSays(t *testing.T) {
	linked := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the bridge fetched a URL part") }))
	defer linked.Close()
	for imageBlock, script := range map[string]acpagent.Script{"image": {}, "resource_link": {NoImages: true}} {
		t.Run(imageBlock, func(t *testing.T) {
			bridge, agent := harness.New(t).ACPBridge(script)
			turn := bridge.A2A().Send(acpagent.Prompt(acpagent.GetFile(".attachments/table.csv"), acpagent.Say("{{result}}")), harness.WithParts(
				a2a.NewDataPart(map[string]any{"n": 1}),
				file("shot.png", "image/png", png),
				file("../../table.csv", "text/csv", "a,b"),
				a2a.NewFileURLPart(a2a.URL(linked.URL), "text/html"),
			)).Want(completed)
			equal(t, "what the agent read, and whether it came back", []any{turn.Answer(), turn.Artifact("files") != nil}, []any{"a,b", false})

			var sent struct {
				Prompt []struct{ Type, Text, URI string }
			}
			must(t, agent.Record().Received("session/prompt")[0].Decode(&sent))
			blocks := sent.Prompt[len(sent.Prompt)-4:]
			equal(t, "the blocks", []string{blocks[0].Text, blocks[1].Type, blocks[2].Type, blocks[3].URI},
				[]string{`{"n":1}`, imageBlock, "resource_link", linked.URL})

			bridge.AwaitReady()
			var card struct{ DefaultInputModes []string }
			_, body := bridge.Get("/.well-known/agent-card.json")
			must(t, json.Unmarshal([]byte(body), &card))
			equal(t, "whether the card lists images", slices.Contains(card.DefaultInputModes, "image/png"), imageBlock == "image")
		})
	}
}

func TestAPartThatCannotBeDeliveredIsRefusedByName(t *testing.T) {
	bridge, agent := harness.New(t).ACPBridge(acpagent.Script{}, harness.Env{"ACP_MAX_FILE_BYTES": "1024"})
	bridge.A2A().Send("read this", harness.WithParts(file("huge.bin", "", strings.Repeat("x", 1025)))).
		Want(a2a.TaskStateRejected, "huge.bin", "ACP_MAX_FILE_BYTES")
	equal(t, "the prompts sent", len(agent.Record().Prompts()), 0)
}

// files returns the file parts of a turn's artifact, and its data part if it has one.
func files(turn *harness.Turn) (found []*a2a.Part, notes any) {
	if artifact := turn.Artifact("files"); artifact != nil {
		for _, part := range artifact.Parts {
			if notes = part.Data(); notes == nil {
				found = append(found, part)
			}
		}
	}
	return found, notes
}

func TestFilesMadeByEditOrByShellComeBack(t *testing.T) {
	bridge, _ := harness.New(t).ACPBridge(acpagent.Script{})
	client := bridge.A2A()
	first := client.Send(acpagent.Prompt(
		acpagent.WriteFile("notes.md", "# Notes"),
		acpagent.Shell("mkdir out node_modules; echo {} >out/a.json; : >empty; touch node_modules/x; ln -s notes.md link"),
	)).Want(completed)
	for _, turn := range []*harness.Turn{first, client.Get(first.TaskID)} {
		found, notes := files(turn)
		equal(t, "the files", found, []*a2a.Part{
			file("empty", "text/plain", ""), file("notes.md", "text/markdown", "# Notes"), file("out/a.json", "application/json", "{}\n"),
		})
		equal(t, "the notes", notes, map[string]any{"leftOutCount": 2.0, "leftOut": []any{
			map[string]any{"path": "link", "reason": "a symlink"},
			map[string]any{"path": "node_modules", "reason": "a dependency folder"},
		}})
	}

	// Work is not lost with the turn that made it.
	second := client.Begin(acpagent.Prompt(acpagent.PutFile("notes.md", "half"), acpagent.Say("written"), acpagent.Stall()), harness.InContext(first.ContextID))
	found, _ := files(client.Cancel(second.UntilAnswer("written").TaskID).Want(a2a.TaskStateCanceled))
	equal(t, "a cancelled turn's files", found, []*a2a.Part{file("notes.md", "text/markdown", "half")})
	found, _ = files(client.Send(acpagent.Prompt(acpagent.PutFile("last", "words"), acpagent.Crash("oh")), harness.InContext(first.ContextID)).Want(a2a.TaskStateFailed))
	equal(t, "a failed turn's files", found, []*a2a.Part{file("last", "text/plain", "words")})
}

// In base64 this is more than a client takes in one event.
func TestTheLargestFileComesBackWhole(t *testing.T) {
	content := make([]byte, 8<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content)
	source := filepath.Join(t.TempDir(), "source")
	must(t, os.WriteFile(source, content, 0o600))
	bridge, _ := harness.New(t).ACPBridge(acpagent.Script{})
	client := bridge.A2A()
	turn := client.Send(acpagent.Prompt(acpagent.Run("cp", source, "out.bin"))).Want(completed)
	for _, turn := range []*harness.Turn{turn, client.Get(turn.TaskID)} {
		if found, _ := files(turn); len(found) != 1 || !slices.Equal(found[0].Raw(), content) {
			t.Errorf("the file came back changed, in %d parts", len(found))
		}
	}
}

func TestWorkInACPCWDStaysThere(t *testing.T) {
	bridge, _ := harness.New(t).ACPBridge(acpagent.Script{}, harness.Env{"ACP_CWD": t.TempDir()})
	turn := bridge.A2A().Send(acpagent.Prompt(acpagent.PutFile("a.txt", "a"), acpagent.Say("done"))).Want(completed)
	equal(t, "the number of artifacts", len(turn.Artifacts()), 1)
}
