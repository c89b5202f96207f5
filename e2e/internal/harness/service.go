package harness

import (
	"io"
	"net/http"
	"os"
	"testing"

	"github.com/ambassy/ambassy/e2e/internal/rig"
	"github.com/ambassy/ambassy/fakes/acpagent"
)

// Service is a running program.
type Service struct {
	*rig.Process
	t testing.TB
}

// Signal sends a signal.
func (s *Service) Signal(signal os.Signal) {
	s.t.Helper()
	check(s.t, s.Process.Signal(signal))
}

// Wait waits for the program to end, and gives its exit code: -1 after a signal.
func (s *Service) Wait() int {
	s.t.Helper()
	code, err := s.Process.Wait(Context(s.t))
	check(s.t, err)
	return code
}

// Stop sends SIGTERM, and requires an exit with 0.
func (s *Service) Stop() {
	s.t.Helper()
	check(s.t, s.Process.Stop(Context(s.t)))
}

// Restart stops the service unless it has ended, and starts it again on the
// same folders. Its URL changes unless env has [rig.Process.SamePort].
func (s *Service) Restart(env ...Env) {
	s.t.Helper()
	if s.Running() {
		s.Stop()
	}
	p, err := s.Relaunch(Context(s.t), env...)
	check(s.t, err)
	s.Process = p
}

// AwaitReady waits until the readiness check passes.
func (s *Service) AwaitReady() {
	s.t.Helper()
	check(s.t, s.Process.AwaitReady(Context(s.t)))
}

// AwaitStderr waits until the narration matches a regular expression, and gives
// the match and its groups.
func (s *Service) AwaitStderr(pattern string) []string {
	s.t.Helper()
	match, err := s.Process.AwaitStderr(Context(s.t), pattern)
	check(s.t, err)
	return match
}

// Descendants gives the process ids of all that runs below the service.
func (s *Service) Descendants() []int { return rig.Descendants(s.PID()) }

// Log reads a channel of the log, or only the records of the named events.
func (s *Service) Log(channel string, events ...string) []rig.LogRecord {
	s.t.Helper()
	records, err := s.Process.Log(channel, events...)
	check(s.t, err)
	return records
}

// AwaitLog waits for count records of an event, and gives all that there are.
func (s *Service) AwaitLog(channel, event string, count int) (records []rig.LogRecord) {
	s.t.Helper()
	Eventually(s.t, s.Name+" has logged "+event, func() bool {
		records = s.Log(channel, event)
		return len(records) >= count
	})
	return records
}

// Get fetches a path, with the service's A2A_TOKEN if it has one.
func (s *Service) Get(path string) (status int, body string) {
	s.t.Helper()
	request, err := http.NewRequestWithContext(Context(s.t), http.MethodGet, s.At(path), nil)
	check(s.t, err)
	web := rig.HTTPClient(s.Env["A2A_TOKEN"])
	defer web.CloseIdleConnections()
	response, err := web.Do(request)
	check(s.t, err)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	check(s.t, err)
	return response.StatusCode, string(data)
}

// Agent is the scripted ACP agent behind a bridge.
type Agent struct {
	*acpagent.Agent
	t testing.TB
}

// Env gives the settings that put acpbridge on this agent.
func (a *Agent) Env() Env { return rig.AgentEnv(a.Agent) }

// Record reads what the agent's processes have seen and done so far.
func (a *Agent) Record() acpagent.Record {
	a.t.Helper()
	record, err := a.Agent.Record()
	check(a.t, err)
	return record
}

// Await waits until the record satisfies done.
func (a *Agent) Await(done func(acpagent.Record) bool) acpagent.Record {
	a.t.Helper()
	record, err := a.Agent.Await(Context(a.t), done)
	check(a.t, err)
	return record
}

// AwaitMark waits until a Mark step with this text has run.
func (a *Agent) AwaitMark(text string) acpagent.Record {
	a.t.Helper()
	record, err := a.Agent.AwaitMark(Context(a.t), text)
	check(a.t, err)
	return record
}

// Open releases the Wait steps that name a gate.
func (a *Agent) Open(gate string) {
	a.t.Helper()
	check(a.t, a.Agent.Open(gate))
}

// Rewrite replaces the script for the processes that start from now on.
func (a *Agent) Rewrite(script acpagent.Script) {
	a.t.Helper()
	check(a.t, a.Agent.Rewrite(script))
}
