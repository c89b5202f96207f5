package settings_test

import (
	"encoding/json"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/e2e/internal/harness"
)

// At one byte a file, every record is oversized and forces a rotation.
func TestLogMaxFilesKeepsExactlyThatMany(t *testing.T) {
	for _, keep := range []int{1, 2, 5} {
		revisor := harness.New(t).Revisor(env{"LOG_MAX_FILES": strconv.Itoa(keep), "LOG_MAX_BYTES": "1"})
		client := revisor.A2A()
		for range 8 {
			client.Send("Hello there.").Want(a2a.TaskStateCompleted)
		}
		revisor.Stop()

		files, _ := filepath.Glob(filepath.Join(revisor.LogDir(), "calls*"))
		if len(files) != keep {
			t.Errorf("LOG_MAX_FILES=%d kept %q", keep, files)
		}
		for _, file := range files {
			if text := read(t, file); !json.Valid([]byte(text)) {
				t.Errorf("%s is not one whole record: %q", file, text)
			}
		}
	}
}

func TestUnusableLogFolderIsReportedOnceAndFailsNoTask(t *testing.T) {
	forEachService(t, func(t *testing.T, s service, r *harness.Fixture) {
		notAFolder := write(t, filepath.Join(r.Dir, "not-a-folder"), "")
		running := r.Start(s.name, s.needs(r).With(env{"LOG_DIR": notAFolder, "MCP_TOKEN": secret}))
		for range 2 {
			if s.name != "mcpbridge" {
				running.A2A().Send("Hello there.").Want(a2a.TaskStateCompleted)
			} else if result := running.MCP().Call("a2a_ask", harness.Args{"text": "Hello there."}); result.IsError {
				t.Error(result.Text)
			}
		}
		running.Stop()

		reports := 0
		for line := range strings.Lines(running.Stderr()) {
			if strings.Contains(line, "not a directory") {
				reports++
			}
		}
		if reports != 1 {
			t.Errorf("%d reports in\n%s", reports, running.Stderr())
		}
	})
}
