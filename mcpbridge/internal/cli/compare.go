package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"text/tabwriter"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/dustin/go-humanize/english"

	"github.com/ambassy/ambassy/mcpbridge/internal/relay"
	"github.com/ambassy/ambassy/mcpbridge/internal/result"
	"github.com/ambassy/ambassy/shared/config"
	"github.com/ambassy/ambassy/shared/safetext"
	"github.com/ambassy/ambassy/shared/service"
)

// chooseAgents returns the aliases that --agent lists, each agent once.
func (sh *shell) chooseAgents(r *relay.Relay) (aliases []string, _ error) {
	var typed config.List
	if _ = typed.Decode(sh.agent); len(typed) == 0 && sh.agent != "" { // Decode takes any text
		return nil, service.Usagef("--agent names no agent")
	}
	for _, alias := range typed {
		agent, err := r.Agents.Lookup(alias)
		if err != nil {
			return nil, service.Usagef("%v", err)
		}
		if !slices.Contains(aliases, agent.Alias) {
			aliases = append(aliases, agent.Alias)
		}
	}
	return aliases, nil
}

// An attempt is one agent's part in a request to several.
type attempt struct {
	out    *printer
	report *result.Report
	took   time.Duration
}

// compare sends one message to several agents at once. Their progress shows as it
// comes. When all have stopped it prints each answer, and then a table.
func (sh *shell) compare(ctx context.Context, r *relay.Relay, call relay.Call, content []*a2a.Part) error {
	attempts, pressedCtrlC := make([]attempt, len(sh.agents)), sh.watchCtrlC()
	forAll := func(work func(alias string, a *attempt)) {
		var working sync.WaitGroup
		for i, alias := range sh.agents {
			working.Go(func() { work(alias, &attempts[i]) })
		}
		working.Wait()
	}
	forAll(func(alias string, a *attempt) {
		a.out = sh.newPrinter()
		a.out.streams, a.out.prefix = false, alias+": "
		own, started := call, time.Now()
		own.Agent, own.Watch = alias, a.out.watch
		if own.RequestID != "" {
			own.RequestID += "-" + alias
		}
		a.report, a.took = r.Ask(ctx, own, content), time.Since(started)
		if ctx.Err() == nil {
			a.out.narrate(fmt.Sprintf("· %s after %s", a.state(), a.time()))
		}
	})
	if pressedCtrlC() {
		forAll(func(_ string, a *attempt) { a.report = sh.cancelOnInterrupt(r, a.out, a.report) })
	}

	defer func() { *sh.exit = worstExit(attempts) }()
	if sh.json {
		return sh.printAttemptsAsJSON(attempts)
	}
	for i, a := range attempts {
		a.out.streams, a.out.prefix = true, ""
		a.out.write(fmt.Sprintf("=== %s ===\n", sh.agents[i]))
		if err := a.out.finish(a.report); err != nil {
			return err
		}
		a.out.write("\n")
	}
	return sh.printAttempts(attempts)
}

// worstExit is 0 only if every agent completed.
func worstExit(attempts []attempt) exitCode {
	for _, code := range []exitCode{exitFailed, exitTruncated, exitInterrupted, exitRunning} {
		if slices.ContainsFunc(attempts, func(a attempt) bool { return exitCodeOf(a.report) == code }) {
			return code
		}
	}
	return exitDone
}

func (sh *shell) printAttemptsAsJSON(attempts []attempt) error {
	type timed struct {
		*result.Result
		Seconds float64 `json:"seconds"`
	}
	var all []timed
	for _, a := range attempts {
		all = append(all, timed{withImagesInline(a.report.Paginate().Whole()), a.took.Round(time.Millisecond).Seconds()})
	}
	return sh.printJSON(all)
}

func (sh *shell) printAttempts(attempts []attempt) error {
	table, canApply := tabwriter.NewWriter(sh.rt.Stdout, 0, 0, 2, ' ', 0), false
	_, _ = fmt.Fprintln(table, "AGENT\tSTATE\tTIME\tCOST\tCHANGED\tTASK")
	for i, a := range attempts {
		task := safetext.Line(cmp.Or(string(a.report.TaskID), "-"))
		_, _ = fmt.Fprintln(table, strings.Join([]string{sh.agents[i], a.state(), a.time(), a.cost(), a.changed(), task}, "\t"))
		changes := a.report.Changes()
		canApply = canApply || changes != nil && changes.Apply != ""
	}
	err := table.Flush()
	if canApply {
		sh.rt.Narrate("to take one, run in the project: %s apply TASK", sh.rt.Name)
	}
	return err
}

func (a attempt) state() string {
	switch report := a.report; {
	case report.Outcome == result.Truncated:
		return "contact lost"
	case report.Outcome == result.Message:
		return "answered"
	case report.State == "" && report.Failed():
		return "error"
	default:
		return cmp.Or(safetext.Line(stateWords(report.State)), string(report.Outcome))
	}
}

func (a attempt) time() string {
	if a.took < 10*time.Second {
		return fmt.Sprintf("%.1fs", a.took.Seconds())
	}
	return a.took.Round(time.Second).String()
}

// cost is "-" where it is not known, as under a subscription.
func (a attempt) cost() string {
	switch activity := a.report.Activity(); {
	case activity == nil:
	case activity.Cost != nil:
		return activity.Cost.String()
	case activity.CostUSD > 0:
		return result.Dollars(activity.CostUSD)
	}
	return "-"
}

func (a attempt) changed() string {
	changes := a.report.Changes()
	if changes == nil {
		// An agent that worked in an empty folder sends whole files.
		if at := slices.IndexFunc(a.report.Artifacts, func(artifact *a2a.Artifact) bool { return artifact.Name == "files" }); at >= 0 {
			return safetext.Line(safetext.Shorten(cmp.Or(a.report.Artifacts[at].Description, "files"), 60))
		}
		return "-"
	}
	text, added, deleted := english.Plural(changes.FileCount, "file", ""), 0, 0
	for _, file := range changes.Files {
		added, deleted = added+file.Added, deleted+file.Deleted
	}
	if len(changes.Files) == changes.FileCount { // a long list is cut
		text += fmt.Sprintf(" +%d -%d", added, deleted)
	}
	if changes.ProtectedCount > 0 {
		text += fmt.Sprintf(", %d protected", changes.ProtectedCount)
	}
	return text
}
