// Package cluster runs replicas of acpbridge on a real PostgreSQL, each with a state folder of its own and a
// link to the database that can be cut. A test that uses it has the build tag "cluster".
//
//	func TestMain(m *testing.M) { cluster.Main(m) }
//
//	func TestEcho(t *testing.T) {
//		c := cluster.Start(t, cluster.Config{Replicas: 2})
//		turn := c.Replicas[0].A2A().Send("hello")
//		c.Replicas[1].A2A().Get(turn.TaskID).Want(a2a.TaskStateCompleted)
//	}
package cluster

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/acpagent"
	"github.com/ambassy/ambassy/fakes/pgserver"
)

// Token is the A2A_TOKEN of every replica that is given no other.
const Token = "e2e-cluster-token-0123456789abcdef"

var (
	sharedServer *pgserver.Server

	portsMu sync.Mutex
	ports   = map[string]bool{}
)

// Main is [harness.Main], with one PostgreSQL for the package's tests.
func Main(m *testing.M) {
	var err error
	if sharedServer, err = pgserver.New("fsync=off", "max_connections=300"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer sharedServer.Close()
	harness.Main(m)
}

// Config describes a cluster.
type Config struct {
	// Replicas is how many to start now. It may be 0.
	Replicas int
	Script   acpagent.Script
	// Env is laid over each replica's settings. A test that waits for a lease to run out sets ACP_LEASE_MS.
	Env harness.Env
	// Server is needed without [Main], and by a test that stops it.
	Server *pgserver.Server
}

// Cluster is a database, a folder of blobs, and the replicas that share them.
type Cluster struct {
	// Fixture is for other programs than the replicas.
	*harness.Fixture
	// Agent is the scripted agent of all replicas, so there is one record and one set of gates.
	Agent  *harness.Agent
	Server *pgserver.Server
	// DatabaseURL leads to the server through no link.
	DatabaseURL, BlobDir string
	Replicas             []*Replica

	t   harness.T
	env harness.Env
}

// Replica is one acpbridge. After Restart it has the same ports.
type Replica struct {
	*harness.Service
	// Fixture has its HOME and STATE_DIR.
	Fixture *harness.Fixture
	Link    *Link
}

// Start returns when each replica is ready.
func Start(t harness.T, cfg Config) *Cluster {
	t.Helper()
	c := &Cluster{Fixture: harness.New(t), Server: cfg.Server, t: t, env: cfg.Env}
	if c.Server == nil {
		c.Server = sharedServer
	}
	var err error
	c.DatabaseURL, err = c.Server.NewDatabase()
	harness.Check(t, err)
	c.Agent, c.BlobDir = c.FakeAgent(cfg.Script), filepath.Join(c.Dir, "blobs")
	harness.Check(t, os.Mkdir(c.BlobDir, 0o700))
	for range cfg.Replicas {
		c.Launch()
	}
	for _, r := range c.Replicas {
		r.AwaitReady()
	}
	return c
}

// Settings are those that all replicas have, but with the database's own address.
func (c *Cluster) Settings() harness.Env {
	return c.Agent.Env().With(harness.Env{"ACP_DATABASE_URL": c.DatabaseURL, "ACP_BLOB_URL": c.BlobDir, "A2A_TOKEN": Token}, c.env)
}

// Add starts one more replica, and waits until it is ready.
func (c *Cluster) Add(env ...harness.Env) *Replica {
	c.t.Helper()
	r := c.Launch(env...)
	r.AwaitReady()
	return r
}

// Launch starts one more replica, and waits only until it listens.
func (c *Cluster) Launch(env ...harness.Env) *Replica {
	c.t.Helper()
	r := &Replica{Link: NewLink(c.t, c.Server.Address)} // first, so that it outlasts the process
	r.Fixture = harness.New(c.t)
	r.Service = r.Fixture.Start("acpbridge", c.Settings().With(harness.Env{
		"ACP_DATABASE_URL": strings.Replace(c.DatabaseURL, c.Server.Address, r.Link.Address, 1),
		"PORT":             FreePort(c.t), "ACP_CONSOLE_PORT": FreePort(c.t),
	}).With(env...))
	c.Replicas = append(c.Replicas, r)
	return r
}

// FreePort gives a port that no other cluster of this process gets.
func FreePort(t harness.T) string {
	portsMu.Lock()
	defer portsMu.Unlock()
	return harness.FreePort(t, ports)
}

// SQL runs a statement, and gives its rows as lines with | between the columns.
func (c *Cluster) SQL(statement string) string {
	c.t.Helper()
	out, err := c.Server.Command(harness.Context(c.t), "psql", "--no-psqlrc", "--no-align", "--tuples-only", "--command="+statement, c.DatabaseURL).CombinedOutput()
	if err != nil {
		c.t.Fatalf("%s: %v: %s", statement, err, out)
	}
	return strings.TrimSpace(string(out))
}

// Holder gives the replica that holds the conversation of a task, or nil.
func (c *Cluster) Holder(turn *harness.Turn) *Replica {
	c.t.Helper()
	name := c.SQL(fmt.Sprintf("SELECT r.name FROM tasks t JOIN leases l USING (conversation) JOIN replicas r ON r.id = l.replica WHERE t.id = '%s'", turn.TaskID))
	for _, r := range c.Replicas {
		if strings.HasSuffix(name, ":"+r.Env["PORT"]) {
			return r
		}
	}
	return nil
}
