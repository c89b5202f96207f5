package confined

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/acpagent"
)

func TestNoBridgeServesWithoutASandboxThatHolds(t *testing.T) {
	harness.NeedConfinement(t)
	// standIn runs bubblewrap with each word changed as the cases of a shell say.
	standIn := func(cases string) string {
		return `for word; do shift; case $word in ` + cases + `;; esac; set -- "$@" "$word"; done; exec ` + harness.Need(t, "bwrap") + ` "$@"`
	}
	for name, c := range map[string]struct{ script, confine, want string }{
		"missing":          {"", "", "bwrap is not on PATH; install bubblewrap"},
		"missing, auto":    {"", "auto", "install bubblewrap"},
		"missing, require": {"", "require", "install bubblewrap"},
		"refused":          {"echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1", "", "uid map: Permission denied"},
		"confines nothing": {`while [ "$1" != -- ]; do shift; done; shift; exec "$@"`, "", "a write got out of the sandbox; a read got out of the sandbox; a connection got out"},
		"shares a network": {standIn("--unshare-net) continue"), "", "(a connection got out of the sandbox)"},
		"mounts writable":  {standIn("--ro-bind) word=--bind"), "", "(a write got out of the sandbox)"},
	} {
		t.Run(name, func(t *testing.T) {
			r, tools := harness.New(t), t.TempDir()
			if c.script != "" {
				must(t, os.WriteFile(filepath.Join(tools, "bwrap"), []byte("#!/bin/sh\n"+c.script+"\n"), 0o700))
			}
			agent := r.FakeAgent(acpagent.Script{})
			env := agent.Env().With(harness.Env{"PATH": tools, "PORT": "0", "ACP_CONFINE": c.confine})
			start, doctor := r.Run("acpbridge", env), r.Run("acpbridge", env, "doctor")
			if start.Code != 2 || strings.Count(start.Stderr, "\n") != 1 || !strings.Contains(start.Stderr, c.want) || !strings.Contains(start.Stderr, "ACP_CONFINE=off") {
				t.Errorf("want one line with %q, got %+v", c.want, start)
			}
			if doctor.Code != 1 || !strings.Contains(doctor.Stdout, c.want) {
				t.Errorf("doctor gave %+v", doctor)
			}
			if len(agent.Record().Starts()) > 0 {
				t.Error("the agent was started")
			}
		})
	}
}

func TestAnUnconfinedBridgeNeedsNoBubblewrapAndSaysSo(t *testing.T) {
	bridge, _ := harness.New(t).ACPBridge(acpagent.Script{}, harness.Env{"PATH": t.TempDir(), "ACP_CONFINE": "off"})
	bridge.A2A().Send("hello").Want(a2a.TaskStateCompleted)
	bridge.AwaitStderr("NOT confined.*ACP_CONFINE is off")
	if log := fmt.Sprint(bridge.Log("calls")); !strings.Contains(log, "ACP_CONFINE is off") {
		t.Errorf("the log does not say that the agent is not confined:\n%s", log)
	}
}

// connect is a command that succeeds if it can reach an address. It needs Perl, which git brings along.
func connect(address string) string {
	if name, abstract := strings.CutPrefix(address, "@"); abstract {
		return `perl -MIO::Socket -e 'IO::Socket::UNIX->new(Peer => "\0` + name + `") or die' && echo reached`
	}
	return `perl -MIO::Socket -e 'IO::Socket::INET->new("` + address + `") or die' && echo reached`
}

func TestTheSandboxHasANetworkOfItsOwn(t *testing.T) {
	harness.NeedConfinement(t)
	harness.Need(t, "perl")
	loopback, err := new(net.ListenConfig).Listen(t.Context(), "tcp4", "127.0.0.1:0")
	must(t, err)
	defer loopback.Close()
	abstract, err := new(net.ListenConfig).Listen(t.Context(), "unix", "@ambassy-test-"+strconv.Itoa(os.Getpid()))
	must(t, err)
	defer abstract.Close()
	for network, open := range map[string]bool{"": false, "open": true} {
		bridge, _ := harness.New(t).ACPBridge(acpagent.Script{}, harness.Env{"ACP_CONFINE": "", "ACP_NETWORK": network})
		for _, address := range []net.Addr{loopback.Addr(), abstract.Addr()} {
			if got := runInTerminal(bridge.A2A(), "one", connect(address.String())+"; :"); strings.Contains(got, "reached") != open {
				t.Errorf("ACP_NETWORK=%s: dialling %s gave %s", network, address, got)
			}
		}
		got := runInTerminal(bridge.A2A(), "one", "readlink /proc/self/ns/net /proc/self/ns/uts /proc/self/ns/cgroup")
		for kind, shared := range map[string]bool{"net": open, "uts": false, "cgroup": false} {
			if ours, _ := os.Readlink("/proc/self/ns/" + kind); strings.Contains(got, ours) != shared || !strings.Contains(got, kind+":[") {
				t.Errorf("ACP_NETWORK=%s: the host has %s, the sandbox %s", network, ours, got)
			}
		}
	}
}

func TestAServerIsThereForTheNextCommandUntilItsTerminalIsReleased(t *testing.T) {
	harness.NeedConfinement(t)
	harness.Need(t, "perl")
	bridge, agent := harness.New(t).ACPBridge(acpagent.Script{}, harness.Env{"ACP_CONFINE": ""})
	client, dial := bridge.A2A(), connect("127.0.0.1:8000")+"; :"
	reaches := func(output string) bool { return strings.Contains(output, "reached") }

	const server = `perl -MIO::Socket -e '$s = IO::Socket::INET->new(LocalAddr => "127.0.0.1:8000", Listen => 9) or die; fork or sleep 600'`
	client.Send(acpagent.Prompt(acpagent.ShellTerminal(server), acpagent.WaitForTerminal()), harness.InContext("one")).Want(a2a.TaskStateCompleted)
	if !reaches(runInTerminal(client, "one", dial)) || !reaches(run(client, "one", dial)) {
		t.Error("a later terminal, or the adapter, does not reach the server")
	}
	if reaches(runInTerminal(client, "neighbour", dial)) {
		t.Error("another conversation reaches the server")
	}
	var first struct{ TerminalID string }
	must(t, agent.Record().Answers("terminal/create")[0].Decode(&first))
	release := acpagent.Request("terminal/release", map[string]any{"terminalId": first.TerminalID})
	client.Send(acpagent.Prompt(release), harness.InContext("one")).Want(a2a.TaskStateCompleted)
	if reaches(runInTerminal(client, "one", dial)) {
		t.Error("the server has outlived its terminal")
	}
}
