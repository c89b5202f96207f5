package settings_test

import (
	"encoding/json"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/e2e/internal/harness"
)

func cardOf(t *testing.T, s *harness.Service) (card a2a.AgentCard) {
	t.Helper()
	status, body := s.Get("/.well-known/agent-card.json")
	if err := json.Unmarshal([]byte(body), &card); err != nil || status != http.StatusOK || len(card.SupportedInterfaces) == 0 {
		t.Fatalf("card: %d, %v\n%s", status, err, body)
	}
	return card
}

// Only the port and the peer are given, since a test may take neither a fixed
// port nor a real agent.
func TestUnchangedExampleFileStartsEachService(t *testing.T) {
	forEachService(t, func(t *testing.T, s service, r *harness.Fixture) {
		write(t, filepath.Join(r.Home, ".config/ambassy/.env"), read(t, harness.Root(t), ".env.example"))
		running := r.Start(s.name, s.needs(r).With(noStateDir, env{"ENV_FILE": ""}))
		running.AwaitReady()

		if s.name != "mcpbridge" {
			card := cardOf(t, running)
			if url := card.SupportedInterfaces[0].URL; url != running.URL || !strings.HasPrefix(url, "http://127.0.0.1:") {
				t.Errorf("the card says %s, and the service is at %s", url, running.URL)
			}
			running.A2A().Send("Hello there.").Want(a2a.TaskStateCompleted)
		}
		running.Stop()
		logs, _ := filepath.Glob(filepath.Join(r.Home, ".local/state/ambassy/logs", s.name, "*.jsonl"))
		if len(logs) == 0 {
			t.Error("no log in ~/.local/state/ambassy/logs/" + s.name)
		}
	})
}

func TestCardsListTheMediaTypesThatPartsCarry(t *testing.T) {
	forEachService(t, func(t *testing.T, s service, r *harness.Fixture) {
		if !s.isAgent() {
			return
		}
		agent := r.Start(s.name, s.needs(r))
		artifacts := agent.A2A().Send("Hello there.").Want(a2a.TaskStateCompleted).Artifacts()
		card := cardOf(t, agent)
		if len(card.Skills) == 0 || len(artifacts) == 0 {
			t.Fatalf("%d skills, %d artifacts", len(card.Skills), len(artifacts))
		}
		lists := [][]string{card.DefaultOutputModes}
		for _, skill := range card.Skills {
			lists = append(lists, skill.OutputModes)
		}
		for _, part := range artifacts[0].Parts {
			for _, list := range lists {
				if !slices.Contains(list, part.MediaType) {
					t.Errorf("a part is %q, and the card lists %q", part.MediaType, list)
				}
			}
		}
	})
}

func TestEnvFileFromAnotherEditorReadsAsMeant(t *testing.T) {
	r := harness.New(t)
	file := write(t, filepath.Join(r.Dir, "my settings.env"), "\uFEFF"+strings.Join([]string{
		`export AGENT_NAME = "Desk #2" # the one by the window`,
		`# LOG_DIR=/nowhere`,
		`LOG_DIR=~/my logs`,
		`A2A_TOKEN='pa$SW#rd'`,
		`REVISOR_STEP_DELAY_MS=1h`, // the environment wins
		`LOG_MAX_FILES=`,
	}, "\r\n"))
	revisor := r.Revisor(env{"ENV_FILE": file})

	if name := cardOf(t, revisor).Name; name != "Desk #2" {
		t.Errorf("the card's name is %q", name)
	}
	if _, err := revisor.A2A().SendMessage(harness.Context(t), harness.Message("No token.")); err == nil {
		t.Error("a call with no token was served")
	}
	harness.DialA2A(t, revisor.URL, "pa$SW#rd").Send("Hello there.").Want(a2a.TaskStateCompleted)
	revisor.Stop()
	read(t, r.Home, "my logs/revisor/calls.jsonl")
}

func TestCheckoutsEnvFileIsReadOnlyFromItsOwnBin(t *testing.T) {
	r := harness.New(t)
	program := read(t, harness.Program(t, "wiretap"))
	checkout, other := filepath.Join(r.Dir, "checkout"), filepath.Join(r.Dir, "other")
	for _, dir := range []string{checkout, other} {
		write(t, filepath.Join(dir, "bin/wiretap"), program)
		write(t, filepath.Join(dir, "go.work"), "")
		write(t, filepath.Join(dir, ".env"), "AGENT_NAME="+filepath.Base(dir))
	}
	write(t, filepath.Join(checkout, "acpbridge/go.mod"), "")
	write(t, filepath.Join(r.Home, ".config/ambassy/.env"), "AGENT_NAME=home")
	link := filepath.Join(other, "link")
	if err := os.Symlink(filepath.Join(checkout, "bin/wiretap"), link); err != nil {
		t.Fatal(err)
	}

	for _, c := range []struct{ program, cwd, want string }{
		{checkout + "/bin/wiretap", other, "checkout"},
		{link, other, "checkout"},
		{other + "/bin/wiretap", checkout, "home"},
	} {
		cmd := exec.CommandContext(harness.Context(t), c.program, "config")
		cmd.Dir, cmd.Env = c.cwd, r.Env().With(env{"ENV_FILE": ""}).List()
		out, err := cmd.CombinedOutput()
		if err != nil || !strings.Contains(string(out), " "+c.want+"\n") {
			t.Errorf("%s in %s should read the %s file: %v\n%s", c.program, c.cwd, c.want, err, out)
		}
	}
}
