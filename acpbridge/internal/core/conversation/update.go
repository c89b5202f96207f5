package conversation

import (
	"context"
	"errors"
	"fmt"
	"strings"

	acp "github.com/coder/acp-go-sdk"

	"github.com/ambassy/ambassy/acpbridge/internal/core/pool"
	"github.com/ambassy/ambassy/acpbridge/internal/core/report"
	"github.com/ambassy/ambassy/acpbridge/internal/telemetry"
	"github.com/ambassy/ambassy/acpbridge/internal/workspace"
	"github.com/ambassy/ambassy/shared/options"
)

// acquireUpdated is acquire, twice if the task asks for an update: a sandbox is
// fit for no more work once a file that it protects has been replaced.
func (t *Task) acquireUpdated(ctx context.Context) (*pool.Instance, error) {
	instance, err := t.acquire(ctx)
	if err == nil && t.options.Update {
		instance, err = t.acquire(ctx)
	}
	if refusal, ok := errors.AsType[workspace.Refusal](err); ok {
		err = refusalOf(refusal)
	}
	return instance, err
}

// update takes in the owner's newer work, if the task asks for that and has not got it yet.
func (t *Task) update(ctx context.Context, ws *workspace.Workspace) error {
	if !t.options.Update || t.current {
		return nil
	}
	over := t.report.Waiting(t.manager.cfg.Turns.Heartbeat, func() string { return "Taking in the repository's newer work." })
	end := t.events.Begin(telemetry.Updating)
	updated, err := ws.Update(ctx, t.options.Checkout)
	end(err)
	over()
	if errors.Is(err, workspace.ErrNotUpdated) {
		return options.Refuse("update", "%v", err)
	} else if err != nil {
		return fmt.Errorf("the repository's newer work could not be taken in: %w", err)
	}
	t.current = true
	t.report.Notice(updated.Notice)
	t.entry.conversation.briefing += " " + updated.Briefing
	return t.saveFiles(ctx, false) // a task that goes on at another replica does not update again
}

// checkBehind looks at the repository while the turn runs. What it returns tells the caller if that has moved on.
func (t *Task) checkBehind(ctx context.Context, ws *workspace.Workspace) (tell func()) {
	if t.current {
		return func() {}
	}
	notice := make(chan string)
	go func() { notice <- ws.Behind(ctx, t.options.Checkout) }()
	return func() { t.report.Notice(<-notice) }
}

// brief puts before a prompt what the agent does not yet know of its workspace.
func (c *conversation) brief(ws *workspace.Workspace, prompt []acp.ContentBlock) []acp.ContentBlock {
	text := c.briefing
	if c.memory == report.Fresh || c.memory == report.Restarted {
		text = ws.Briefing()
	}
	if text = strings.TrimSpace(text); text == "" {
		return prompt
	}
	return append([]acp.ContentBlock{acp.TextBlock("[" + text + "]\n\n")}, prompt...)
}
