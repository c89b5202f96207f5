// Command cluster starts PostgreSQL, three replicas and HAProxy on loopback, kills the replica
// that runs a task, and checks that the task and its conversation go on at another.
package main

import (
	"os"

	"github.com/ambassy/ambassy/e2e/internal/show"
)

func main() { os.Exit(show.Main("cluster", play)) }

func play(screen *show.Screen) {
	d := &demo{Screen: screen}
	d.Title("A2A client → HAProxy → three replicas of acpbridge → PostgreSQL")
	d.Note("The services are the real ones. The agent follows a script, so no account is needed.")
	if d.Play(d.start, d.firstTurn, d.failOver, d.console, d.stop) {
		d.Title("The cluster passed. To run one of your own, see docs/operate/cluster.md")
	}
}
