package supervised_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/ambassy/ambassy/e2e/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// supervisor is a real supervisord, given nothing but the stanzas that the
// services print. The test learns what it did from its log.
type supervisor struct {
	t       *testing.T
	fixture *harness.Fixture
	program string
	home    string // the services' programs, settings and state
	stanzas strings.Builder
	cmd     *exec.Cmd
}

func newSupervisor(t *testing.T) *supervisor {
	s := &supervisor{t: t, program: harness.Need(t, "supervisord"), fixture: harness.New(t)}
	s.home = filepath.Join(s.fixture.Dir, "my 100% %(home)s")
	if err := os.Mkdir(s.home, 0o700); err != nil {
		t.Fatal(err)
	}
	return s
}

func (s *supervisor) write(path string, data []byte, mode os.FileMode) string {
	s.t.Helper()
	if err := os.WriteFile(path, data, mode); err != nil {
		s.t.Fatal(err)
	}
	return path
}

func (s *supervisor) envFile(service string) string {
	return filepath.Join(s.home, service+` "a" ;b #c.env`)
}

func (s *supervisor) configure(service string, settings harness.Env) {
	var text strings.Builder
	for name, value := range settings {
		fmt.Fprintf(&text, "%s=%q\n", name, value)
	}
	s.write(s.envFile(service), []byte(text.String()), 0o600)
}

// add installs a service under the awkward home, and takes its stanza.
func (s *supervisor) add(service string, settings harness.Env) {
	s.t.Helper()
	binary, err := os.ReadFile(harness.Program(s.t, service))
	if err != nil {
		s.t.Fatal(err)
	}
	s.configure(service, settings)
	cmd := exec.Command(s.write(filepath.Join(s.home, service), binary, 0o700),
		"service", "print", "--format", "supervisord", "--env-file", s.envFile(service))
	cmd.Env = s.fixture.Env().With(harness.Env{"HOME": s.home, "STATE_DIR": ""}).List()
	var stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &s.stanzas, &stderr
	if err := cmd.Run(); err != nil {
		s.t.Fatalf("%s service print: %v\n%s", service, err, &stderr)
	}
}

func (s *supervisor) start() {
	s.t.Helper()
	dir := s.fixture.Dir
	head := fmt.Sprintf("[supervisord]\nnodaemon=true\nlogfile=%[1]s/supervisord.log\npidfile=%[1]s/pid\nchildlogdir=%[1]s\n", dir)
	config := s.write(filepath.Join(dir, "supervisord.conf"), []byte(head+s.stanzas.String()), 0o600)
	// The crash that one test provokes must leave no core file on the machine.
	s.cmd = exec.Command("sh", "-c", `ulimit -c 0 && exec "$@"`, "sh", s.program, "--configuration", config)
	s.cmd.Env = s.fixture.Env().With(harness.Env{"HOME": "", "STATE_DIR": ""}).List()
	s.cmd.Stderr = s.t.Output()
	if err := s.cmd.Start(); err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() {
		s.stop()
		if logs, _ := filepath.Glob(filepath.Join(dir, "*.log")); s.t.Failed() {
			for _, log := range logs {
				text, _ := os.ReadFile(log)
				s.t.Logf("%s:\n%.4000s", filepath.Base(log), text)
			}
		}
	})
}

// stop returns when supervisord has stopped every service.
func (s *supervisor) stop() {
	if s.cmd.ProcessState == nil {
		_ = s.cmd.Process.Signal(syscall.SIGTERM)
		_ = s.cmd.Wait()
	}
}

func (s *supervisor) log() string {
	text, _ := os.ReadFile(filepath.Join(s.fixture.Dir, "supervisord.log"))
	return string(text)
}

// pids gives the process id of each start of a service.
func (s *supervisor) pids(service string) (pids []int) {
	for _, match := range regexp.MustCompile(`spawned: 'ambassy-`+service+`' with pid (\d+)\n`).FindAllStringSubmatch(s.log(), -1) {
		pid, _ := strconv.Atoi(match[1])
		pids = append(pids, pid)
	}
	return pids
}

// await waits until a service has been started this many times and is ready.
func (s *supervisor) await(service string, starts int, readyURL string) (pid int) {
	s.t.Helper()
	harness.Eventually(s.t, fmt.Sprintf("start %d of %s", starts, service), func() bool {
		return len(s.pids(service)) >= starts && answers(readyURL)
	})
	return s.pids(service)[starts-1]
}

func (s *supervisor) signal(pid int, signal syscall.Signal) {
	s.t.Helper()
	if err := syscall.Kill(pid, signal); err != nil {
		s.t.Fatal(err)
	}
	harness.AwaitGone(s.t, pid)
}

func answers(url string) bool {
	client := harness.HTTPClient("")
	client.Timeout = harness.Patience
	defer client.CloseIdleConnections()
	response, err := client.Get(url)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	_, _ = io.Copy(io.Discard, response.Body)
	return response.StatusCode == http.StatusOK
}
