package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/ambassy/ambassy/mcpbridge/internal/relay"
	"github.com/ambassy/ambassy/mcpbridge/internal/result"
	"github.com/ambassy/ambassy/shared/options"
	"github.com/ambassy/ambassy/shared/parts"
	"github.com/ambassy/ambassy/shared/service"
)

var errInterrupted = errors.New("interrupted")

// maxInputBytes is what an Ambassy agent takes in one request by default.
const maxInputBytes = 32 << 20

func (sh *shell) askCommand() *cobra.Command {
	var (
		call   relay.Call
		files  []string
		data   string
		chosen *optionFlags
		wait   = waitFlag(relay.Forever)
	)
	cmd := &cobra.Command{
		Use:   "ask [TEXT...]",
		Short: "Send a request to an agent and stream its answer",
		Long: "Send a request to an agent. The answer streams to standard output and progress to\n" +
			"standard error. Without TEXT, or for a TEXT of -, standard input is read.\n\n" +
			"On a terminal, a question from the agent is answered in place and Ctrl-C cancels\n" +
			"the task. Elsewhere a signal leaves the task running.\n\n" +
			"With --agent A,B each agent gets the request at once, and a table compares them.\n\n" + exitHelp,
		Example: "  mcpbridge ask --here 'Add a test for parse()'\n  mcpbridge ask --here --read-only --agent codex 'Review my changes'\n" +
			"  mcpbridge ask --here --agent claude,codex 'Make the flaky test pass'\n" +
			"  git diff | mcpbridge ask 'Review this:' -\n  mcpbridge ask --context ID --file notes.md 'Now follow these notes'",
		RunE: sh.withRelay(func(ctx context.Context, r *relay.Relay, args []string) error {
			call.Agent, call.Wait = sh.agent, time.Duration(wait)
			if len(sh.agents) > 1 && (call.TaskID != "" || sh.artifact != "") {
				return service.Usagef("--task and --artifact are for one task, and --agent names several agents")
			}
			var err error
			if call.Options, err = chosen.options(sh.rt.Env().Get("HOME")); err != nil {
				return err
			}
			content, err := sh.compose(ctx, args, files, data)
			if err != nil {
				return err
			}
			if len(sh.agents) > 1 {
				return sh.compare(ctx, r, call, content)
			}
			return sh.converse(ctx, r, call, content)
		}),
	}
	sh.taskFlags(cmd)
	chosen = addOptionFlags(cmd)
	flags := cmd.Flags()
	flags.StringVarP(&call.ContextID, "context", "c", "", "go on in the conversation with this `id`")
	flags.StringVarP((*string)(&call.TaskID), "task", "t", "", "reply to the task with this `id`, or steer it while it runs")
	flags.StringVar(&call.RequestID, "request-id", "", "a unique `id`; repeating the command with it joins the first task")
	flags.StringArrayVarP(&files, "file", "f", nil, "attach the file at this `path` (may be repeated)")
	flags.StringVar(&data, "data", "", "attach this `JSON` as a data part")
	flags.Var(&wait, "wait", "stop waiting after this long and leave the task running: 0, 90s, 10m")
	return cmd
}

// compose builds the message from the command line and standard input.
func (sh *shell) compose(ctx context.Context, args, files []string, data string) ([]*a2a.Part, error) {
	var attached []*a2a.Part
	if data != "" {
		if !json.Valid([]byte(data)) {
			return nil, service.Usagef("--data is not JSON")
		}
		var value any
		decoder := json.NewDecoder(strings.NewReader(data))
		decoder.UseNumber()
		if err := decoder.Decode(&value); err != nil {
			return nil, err
		}
		attached = append(attached, &a2a.Part{Content: a2a.Data{Value: value}, MediaType: parts.MediaJSON})
	}
	for _, path := range files {
		content, err := interruptible(ctx, func() ([]byte, error) { return readFile(path) })
		if err != nil {
			return nil, service.Usagef("--file: %v", err)
		}
		attached = append(attached, relay.File(filepath.Base(path), "", content))
	}

	if len(args) == 0 {
		if isTerminal(sh.rt.Stdin) {
			sh.rt.Narrate("Type the request, then Ctrl-D.")
		}
		args = []string{"-"}
	}
	var text string
	for _, arg := range args {
		if arg != "-" {
			text = joined(text, " ", arg)
			continue
		}
		input, err := interruptible(ctx, func() ([]byte, error) { return readBounded(sh.rt.Stdin, "standard input") })
		if err != nil {
			return nil, err
		}
		if !utf8.Valid(input) {
			return nil, service.Usagef("standard input is not UTF-8 text; attach it with --file")
		}
		text = joined(text, "\n\n", string(input))
	}
	if text == "" && attached != nil {
		return attached, nil
	}
	return append([]*a2a.Part{parts.Text(text)}, attached...), nil
}

func joined(text, separator, more string) string {
	if text == "" {
		return more
	}
	return text + separator + more
}

func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return readBounded(file, path)
}

func readBounded(in io.Reader, name string) ([]byte, error) {
	content, err := io.ReadAll(io.LimitReader(in, maxInputBytes+1))
	if len(content) > maxInputBytes {
		return nil, fmt.Errorf("%s is over %s", name, humanize.IBytes(maxInputBytes))
	}
	return content, err
}

// interruptible lets a signal end the wait for a read. The read itself cannot
// be stopped, and lasts until the process exits a moment later.
func interruptible[T any](ctx context.Context, read func() (T, error)) (T, error) {
	var (
		value, none T
		err         error
	)
	done := make(chan struct{})
	go func() {
		defer close(done)
		value, err = read()
	}()
	select {
	case <-done:
		return value, err
	case <-ctx.Done():
		return none, errInterrupted
	}
}

// converse asks, and on a terminal goes on answering the agent's questions.
func (sh *shell) converse(ctx context.Context, r *relay.Relay, call relay.Call, content []*a2a.Part) error {
	out := sh.newPrinter()
	call.Watch = out.watch
	keyboard := bufio.NewReader(sh.rt.Stdin)
	canAnswer := isTerminal(sh.rt.Stdin) && isTerminal(sh.rt.Stderr) && !sh.json
	pressedCtrlC := sh.watchCtrlC()

	report := r.Ask(ctx, call, content)
	for canAnswer && report.Outcome == result.Interrupted && ctx.Err() == nil {
		out.prompt(report)
		reply, err := interruptible(ctx, func() (string, error) { return keyboard.ReadString('\n') })
		if err != nil {
			sh.rt.Narrate("")
			break
		}
		call.IDs = result.IDs{Agent: report.Agent, TaskID: report.TaskID, ContextID: report.ContextID}
		call.Options = options.Options{} // they stay with the conversation
		report = r.Ask(ctx, call, []*a2a.Part{parts.Text(strings.TrimRight(reply, "\r\n"))})
	}
	if pressedCtrlC() {
		report = sh.cancelOnInterrupt(r, out, report)
	}
	return out.finish(report)
}

// watchCtrlC returns a function that stops watching, and reports whether Ctrl-C was pressed.
// Every signal ends a command's context, but only Ctrl-C means cancel. A closed
// terminal or a timeout command must leave the task running.
func (sh *shell) watchCtrlC() (pressed func() bool) {
	ctrlC := make(chan os.Signal, 1)
	if isTerminal(sh.rt.Stdin) || isTerminal(sh.rt.Stderr) {
		signal.Notify(ctrlC, os.Interrupt)
	}
	return func() bool {
		signal.Stop(ctrlC)
		return len(ctrlC) > 0
	}
}

// cancelOnInterrupt cancels the task of a report, if it has one that is open.
// A second Ctrl-C ends the grace, and with it this attempt.
func (sh *shell) cancelOnInterrupt(r *relay.Relay, out *printer, report *result.Report) *result.Report {
	if report.Outcome == result.Task || report.Outcome == result.Message || report.Outcome == "" && report.TaskID == "" {
		return report
	}
	out.narrate("") // after the terminal's ^C
	out.narrate("cancelling; Ctrl-C again leaves without waiting")
	if report.TaskID == "" { // the id may yet come
		if report = r.Task(sh.rt.Grace(), relay.Call{IDs: report.IDs}); report.TaskID == "" {
			return report
		}
	}
	report = r.Cancel(sh.rt.Grace(), report.IDs)
	report.CancelAsked = false // for the exit code: what was asked for did not get done
	return report
}
