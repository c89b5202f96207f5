package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ambassy/ambassy/acpbridge/internal/app"
	"github.com/ambassy/ambassy/acpbridge/internal/core/transcript"
	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/acpbridge/internal/settings"
	"github.com/ambassy/ambassy/acpbridge/internal/telemetry"
	"github.com/ambassy/ambassy/shared/safetext"
	"github.com/ambassy/ambassy/shared/service"
)

// unnamedCaller is how the commands show, and take, the caller who has no name.
const unnamedCaller = "-"

func transcriptCommand(rt *service.Runtime) *cobra.Command {
	var asJSON bool
	var agent, caller string
	cmd := &cobra.Command{
		Use:   "transcript CONTEXT",
		Short: "Print a whole conversation: messages, answers, tool calls, verdicts and cost",
		Long: "Prints the conversation with that context id, which `acpbridge conversations` lists. The id of one of its tasks will do too.\n" +
			"It only reads, whether or not the bridge runs.",
		Args: cobra.ExactArgs(1), ValidArgsFunction: contextIDs(rt),
		RunE: withSettings(rt, func(cmd *cobra.Command, cfg *settings.Config, args []string) error {
			agents, err := chosenAgents(cfg, strings.Fields(agent)...)
			if err != nil {
				return err
			}
			store, err := openStored(cmd.Context(), cfg)
			if err != nil {
				return err
			}
			defer store.close()
			found, err := findConversations(cmd.Context(), store, agents, args[0])
			if cmd.Flags().Changed("caller") {
				found = slices.DeleteFunc(found, func(c foundConversation) bool { return c.caller() != cmp.Or(caller, unnamedCaller) })
			}
			if len(found) != 1 {
				return errors.Join(err, notOne(found, agents, args[0], caller))
			}
			out := bufio.NewWriter(rt.Stdout)
			var format transcriptFormat = newTextTranscript(out, terminalWidth(rt.Stdout))
			if asJSON {
				format = &jsonTranscript{out: out}
			}
			printed := store.readTranscripts(cmd.Context(), found[0].cfg, func(reader transcriptReader) error { return found[0].print(cmd.Context(), reader, format) })
			return errors.Join(printed, out.Flush(), err)
		}),
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print a JSON object")
	cmd.Flags().StringVar(&agent, "agent", "", "look only among this agent's conversations, even if the bridge no longer serves it")
	cmd.Flags().StringVar(&caller, "caller", "", `look only among this caller's conversations; "-" is the caller with no name`)
	return cmd
}

// transcriptFormat prints to a buffer, which keeps the first error.
type transcriptFormat interface {
	begin(ref domain.Ref, whole domain.Transcript)
	entry(domain.Entry) error
	end(whole domain.Transcript)
}

type foundConversation struct {
	cfg *settings.Config
	key domain.Key
}

func (c foundConversation) caller() string { return cmp.Or(c.key.Owner, unnamedCaller) }

// findConversations also takes an id as it is copied from `conversations`: with spaces around it, or shortened.
func findConversations(ctx context.Context, store stored, agents []*settings.Config, id string) (found []foundConversation, err error) {
	for _, cfg := range agents {
		err = errors.Join(err, store.readTranscripts(ctx, cfg, func(reader transcriptReader) error {
			keys, err := reader.Find(ctx, id, false)
			if start, shortened := strings.CutSuffix(strings.TrimSpace(id), "…"); len(keys) == 0 && start != id {
				keys, err = reader.Find(ctx, start, shortened)
			}
			for _, key := range keys {
				found = append(found, foundConversation{cfg, key})
			}
			return err
		}))
	}
	return found, err
}

func notOne(found []foundConversation, agents []*settings.Config, id, caller string) error {
	if len(found) == 0 {
		if caller != "" {
			caller = fmt.Sprintf(" of the caller %.100q", caller)
		}
		return fmt.Errorf("no conversation or task%s in %s has the id %.200q; it may have been pruned, and `acpbridge conversations` lists those that are left",
			caller, storedIn(agents), id)
	}
	const listed = 20
	var choices strings.Builder
	for _, c := range found[:min(len(found), listed)] {
		fmt.Fprintf(&choices, "\n  --agent %s --caller %s", c.cfg.Agent, safetext.Line(c.caller()))
		if c.key.ContextID != id {
			fmt.Fprintf(&choices, " %q", c.key.ContextID)
		}
	}
	if len(found) > listed {
		fmt.Fprintf(&choices, "\n  and %d more", len(found)-listed)
	}
	return service.Usagef("%d conversations have the id %.200q; choose one:%s", len(found), id, &choices)
}

func (c foundConversation) print(ctx context.Context, reader transcriptReader, format transcriptFormat) error {
	whole, _, err := reader.Transcript(ctx, c.key, domain.TranscriptQuery{Limit: 1})
	if err != nil {
		return err
	}
	format.begin(domain.Ref{Agent: c.cfg.Agent, Key: c.key}, whole)
	if err := transcript.Walk(ctx, reader, func() telemetry.Secrets { return app.Secrets(ctx, c.cfg) }, c.key, format.entry); err != nil {
		return err
	}
	format.end(whole)
	return nil
}

// contextIDs completes the id of a conversation in a shell.
func contextIDs(rt *service.Runtime) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) (ids []cobra.Completion, _ cobra.ShellCompDirective) {
		var cfg settings.Config
		if len(args) > 0 || rt.Load(&cfg) != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		if store, err := openStored(cmd.Context(), &cfg); err == nil { // what cannot be read is not offered
			defer store.close()
			found, _ := findConversations(cmd.Context(), store, cfg.Each(), typed+"…")
			for _, c := range found {
				if plainWord(c.key.ContextID) {
					ids = append(ids, c.key.ContextID)
				}
			}
		}
		slices.Sort(ids)
		return slices.Compact(ids), cobra.ShellCompDirectiveNoFileComp
	}
}

// plainWord reports whether a caller's id is safe to hand to a shell's completion, which expands what it is offered.
func plainWord(id string) bool {
	return !strings.HasPrefix(id, "-") && strings.Trim(id, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.") == ""
}
