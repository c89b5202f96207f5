package conversation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/ambassy/ambassy/acpbridge/internal/agent/acpclient"
	"github.com/ambassy/ambassy/acpbridge/internal/core/pool"
	"github.com/ambassy/ambassy/acpbridge/internal/core/traffic"
	"github.com/ambassy/ambassy/acpbridge/internal/core/turn"
	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/shared/giturl"
	"github.com/ambassy/ambassy/shared/options"
)

// specFor returns the spec under which the task's turn runs: the stored one, if the conversation is
// known, or else the operator's, with the task's options. An [options.Error] says that they cannot be kept.
func (t *Task) specFor(ctx context.Context, record domain.Conversation, known bool) (spec domain.Spec, err error) {
	m, o := t.manager, t.options
	if known {
		spec = record.Spec.Under(m.cfg.Spec)
		err = cmp.Or(refusalOf(m.cfg.Workspaces.Allows(spec.Source)), m.sameSource(ctx, spec.Source, o))
	} else {
		spec = m.cfg.Spec
		if spec.Source, err = m.chooseSource(ctx, o); err == nil {
			err = t.fetch(ctx, spec.Source)
		}
	}
	if err != nil {
		return spec, err
	}
	t.earlierCapUSD, spec.Choices = spec.Choices.MaxCostUSD, withOptions(spec.Choices, o)
	return spec, m.checkChoices(spec, o)
}

// CheckOptions says why a new conversation could not keep these options, as far as that is known without an adapter.
func (m *Manager) CheckOptions(ctx context.Context, o options.Options) error {
	source, err := m.chooseSource(ctx, o)
	return cmp.Or(err, m.checkChoices(domain.Spec{Source: source, Choices: withOptions(domain.Choices{}, o)}, o))
}

func (m *Manager) checkChoices(spec domain.Spec, o options.Options) (err error) {
	switch limit := m.cfg.Spending.Caps().Task; {
	case o.Update && spec.Source.Kind != domain.Clone:
		err = options.Refuse("update", "this conversation does not work in a clone of a repository")
	case spec.Choices.ReadOnly && !m.cfg.Confined:
		err = options.Refuse("readOnly", "only the sandbox can hold a workspace read-only, and ACP_CONFINE is off")
	case o.MaxCostUSD != nil && limit > 0 && *o.MaxCostUSD > limit:
		err = options.Refuse("maxCostUsd", "it can only lower ACP_MAX_COST_USD, which is %g", limit)
	}
	return err
}

func withOptions(c domain.Choices, o options.Options) domain.Choices {
	return domain.Choices{
		Model: cmp.Or(o.Model, c.Model), Effort: cmp.Or(o.Effort, c.Effort),
		ReadOnly: *cmp.Or(o.ReadOnly, &c.ReadOnly), MaxCostUSD: *cmp.Or(o.MaxCostUSD, &c.MaxCostUSD),
	}
}

func (m *Manager) chooseSource(ctx context.Context, o options.Options) (_ domain.Source, err error) {
	repo := o.Repo
	if giturl.Is(repo) {
		source, err := m.cfg.Workspaces.ChooseURL(repo, o.Ref, o.Checkout)
		return source, refusalOf(err)
	} else if repo != "" {
		if repo, err = m.cfg.Workspaces.Locate(repo); err != nil {
			return domain.Source{}, options.Refuse("repo", "%v", err)
		}
	}
	source, err := m.cfg.Workspaces.Choose(ctx, repo, o.Ref)
	return source, cmp.Or(context.Cause(ctx), refusalOf(err))
}

// fetch gets a repository that is named by URL. That comes before the task holds an adapter, since it may take long.
func (t *Task) fetch(ctx context.Context, source domain.Source) error {
	if source.URL == "" {
		return nil
	}
	defer t.report.Waiting(t.manager.cfg.Turns.Heartbeat, func() string { return "Fetching " + source.URL + "." })()
	err := t.manager.cfg.Workspaces.Fetch(ctx, source)
	return cmp.Or(context.Cause(ctx), err)
}

// refusalOf takes an error of package workspace that begins with the option at fault.
func refusalOf(err error) error {
	if err == nil {
		return nil
	}
	option, reason, _ := strings.Cut(err.Error(), ": ")
	return &options.Error{Option: option, Reason: reason}
}

// sameSource refuses a repo or a ref other than the conversation's own.
func (m *Manager) sameSource(ctx context.Context, source domain.Source, o options.Options) error {
	const advice = "which a later message cannot change; leave the option out, or start a new conversation"
	if o.Repo != "" {
		named, err := m.chooseSource(ctx, options.Options{Repo: o.Repo})
		if err != nil {
			return err
		}
		if source.Kind != domain.Clone || named.Path != source.Path || named.URL != source.URL {
			return options.Refuse("repo", "this conversation began with another workspace, %s", advice)
		}
	}
	if o.Ref != "" && o.Ref != source.Ref {
		return options.Refuse("ref", "this conversation began at another starting point, %s", advice)
	}
	return nil
}

// Unchanged refuses the options of a reply or a steering message unless they only repeat what
// the conversation has. The task that such a message joins has begun with its own.
func (m *Manager) Unchanged(ctx context.Context, key domain.Key, o options.Options) error {
	if o == (options.Options{}) {
		return nil
	}
	record, _, err := m.Record(ctx, key)
	if err != nil {
		return fmt.Errorf("the conversation could not be read: %w", err)
	}
	var changed string
	switch have, want := record.Spec.Choices, withOptions(record.Spec.Choices, o); {
	case !strings.EqualFold(want.Model, have.Model):
		changed = "model"
	case !strings.EqualFold(want.Effort, have.Effort):
		changed = "effort"
	case want.ReadOnly != have.ReadOnly:
		changed = "readOnly"
	case want.MaxCostUSD != have.MaxCostUSD:
		changed = "maxCostUsd"
	case o.Update:
		changed = "update"
	default:
		return m.sameSource(ctx, record.Spec.Source, o)
	}
	return options.Refuse(changed, "it cannot change a task that has begun; leave it out, and give it with the conversation's next task")
}

// choose holds the adapter and the account to the choices. It drops an effort that an
// earlier task chose and that is not to be had with this model.
func (t *Task) choose(ctx context.Context, instance *pool.Instance, c *domain.Choices) error {
	if credential := instance.Credential(); c.MaxCostUSD > 0 && !credential.Metered {
		return options.Refuse("maxCostUsd", "only requests that are made with an API key pass the gateway that counts their cost, and the agent's credential is %s", credential.Kind)
	}
	t.account.Limit(c.MaxCostUSD)
	err := instance.Adapter.Choose(ctx, c.Model, c.Effort)
	refused, ok := errors.AsType[*acpclient.ChoiceError](err)
	switch {
	case !ok:
		return err
	case refused.What == "effort" && t.options.Effort == "" && instance.Adapter.Alive():
		t.report.Notice("The effort that was chosen earlier no longer holds: " + refused.Reason + ".")
		c.Effort = ""
		return t.choose(ctx, instance, c)
	}
	return &options.Error{Option: refused.What, Reason: refused.Reason}
}

// refuseUselessCap is for a turn that the gateway stopped at its first request, the earliest sign
// that the model has no known price. A cap that came with this task must not bar the next one too.
func (t *Task) refuseUselessCap(result *turn.Result, c *domain.Choices) {
	model, unpriced := errors.AsType[traffic.UnpricedError](result.Err)
	if !unpriced || result.Usage.TotalTokens > 0 {
		return
	}
	result.Err = options.Refuse("maxCostUsd", "the price of the model %q is not known, so its cost cannot be counted; choose another model", string(model))
	if t.options.MaxCostUSD != nil {
		c.MaxCostUSD = t.earlierCapUSD
	}
}
