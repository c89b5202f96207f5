package cluster

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/ambassy/ambassy/e2e/internal/harness"
)

// balancerConfig is the file that the manual gives to operators. It has three replicas.
const balancerConfig = "docs/operate/haproxy.cfg"

// A Balancer is HAProxy. It comes before the cluster, whose replicas must know its addresses.
type Balancer struct {
	URL, ConsoleURL string

	t       harness.T
	program string
}

// NewBalancer finds the program and chooses the ports.
func NewBalancer(t harness.T) *Balancer {
	t.Helper()
	program, err := exec.LookPath("haproxy")
	if err != nil { // a plain user's PATH lacks this folder
		program, err = exec.LookPath("/usr/sbin/haproxy")
	}
	if err != nil {
		t.Fatalf("haproxy is neither on PATH nor in /usr/sbin; install the package haproxy, such as with: sudo apt install haproxy")
	}
	return &Balancer{URL: "http://127.0.0.1:" + FreePort(t), ConsoleURL: "http://127.0.0.1:" + FreePort(t), t: t, program: program}
}

// Env gives the settings of a replica behind it.
func (b *Balancer) Env() harness.Env {
	return harness.Env{"PUBLIC_URL": b.URL, "ACP_CONSOLE_URL": b.ConsoleURL}
}

// Start puts it in front of a cluster of three. It is killed when the test ends.
func (b *Balancer) Start(c *Cluster) *harness.Service {
	b.t.Helper()
	example, err := os.ReadFile(filepath.Join(harness.Root(b.t), balancerConfig))
	harness.Check(b.t, err)
	addresses := []string{"127.0.0.1:41241", strings.TrimPrefix(b.URL, "http://"), "127.0.0.1:41244", strings.TrimPrefix(b.ConsoleURL, "http://")}
	for i, r := range c.Replicas {
		addresses = append(addresses,
			fmt.Sprintf("10.0.0.%d:41241", i+1), "127.0.0.1:"+r.Env["PORT"],
			fmt.Sprintf("10.0.0.%d:41244", i+1), "127.0.0.1:"+r.Env["ACP_CONSOLE_PORT"])
	}
	config := strings.NewReplacer(addresses...).Replace(string(example))
	for line := range strings.Lines(config) {
		if words := strings.Fields(line); len(words) > 2 && words[0] == "server" && !strings.HasPrefix(words[2], "127.0.0.1:") {
			b.t.Fatalf("%s has a server that is none of the replicas: %s", balancerConfig, line)
		}
	}
	path := filepath.Join(c.Dir, "haproxy.cfg")
	harness.Check(b.t, os.WriteFile(path, []byte(config), 0o600))

	service := c.Fixture.Launch(b.program, nil, "-db", "-n", "400", "-f", path) // in the foreground, and within any limit on open files
	b.t.Cleanup(service.Kill)                                                   // it does not exit with 0 on SIGTERM
	service.URL = b.URL
	service.AwaitReady()
	return service
}

// A2A connects through the balancer.
func (b *Balancer) A2A() *harness.A2A { return harness.DialA2A(b.t, b.URL, Token) }
