package acpclient

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	acp "github.com/coder/acp-go-sdk"
)

// methodSetModel is older than config options, and no part of stable ACP. Gemini has only this.
const methodSetModel = "session/set_model"

// modelList is what an agent with [methodSetModel] says of its models when a session opens.
type modelList struct {
	Current   string `json:"currentModelId"`
	Available []struct {
		ID string `json:"modelId"`
	} `json:"availableModels"`
}

// selector is the model or the effort of a session.
type selector struct {
	option  acp.SessionConfigId // empty for a model that takes methodSetModel
	current string
	offered []string
}

// selectors follows what the agent says of the two.
type selectors struct {
	fixedEffort bool // by a variable, whatever the agent offers

	mu            sync.Mutex
	model, effort selector
}

func (s *selectors) get() (model, effort selector) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.model, s.effort
}

// note takes the whole list of a session's config options, and its list of models if it has one.
func (s *selectors) note(options []acp.SessionConfigOption, models *modelList) {
	s.mu.Lock()
	defer s.mu.Unlock()
	of := func(option *acp.SessionConfigOptionSelect) selector {
		if option == nil {
			return selector{}
		}
		return selector{option.Id, string(option.CurrentValue), values(option)}
	}
	if !s.fixedEffort {
		s.effort = of(findOption(options, acp.SessionConfigOptionCategoryThoughtLevel))
	}
	if option := findOption(options, acp.SessionConfigOptionCategoryModel); option != nil {
		s.model = of(option)
	} else if models != nil {
		s.model = selector{current: models.Current}
		for _, model := range models.Available {
			s.model.offered = append(s.model.offered, model.ID)
		}
	}
}

// Offered lists the session's models, and the efforts of the model in use.
func (a *Adapter) Offered() (models, efforts []string) {
	model, effort := a.selectors.get()
	return model.offered, effort.offered
}

// Chosen returns the model and the effort in use. Either is empty if the agent does not say.
func (a *Adapter) Chosen() (model, effort string) {
	m, e := a.selectors.get()
	return m.current, e.current
}

// ChoiceError says that the agent cannot be given a model or an effort.
type ChoiceError struct {
	What   string // "model" or "effort"
	Reason string
}

func (e *ChoiceError) Error() string { return e.Reason }

// Choose sets the model and the effort, each unless it is empty. After a [*ChoiceError]
// both are as they were. After any other error the adapter is of no more use.
func (a *Adapter) Choose(ctx context.Context, model, effort string) error {
	if model == "" && effort == "" {
		return nil
	}
	// Not ended by ctx: a choice that is given up halfway would leave the model unknown.
	ctx, done := a.quickly(context.WithoutCancel(ctx))
	defer done()
	earlierModel, earlierEffort := a.Chosen()
	err := a.chooseModel(ctx, model) // first, since it decides which efforts there are
	if err == nil {
		err = a.chooseEffort(ctx, effort)
	}
	if _, refused := errors.AsType[*ChoiceError](err); err != nil && (!refused || a.putBack(ctx, earlierModel, earlierEffort) != nil) {
		a.abort(err)
	}
	return err
}

func (a *Adapter) putBack(ctx context.Context, model, effort string) error {
	if err := a.chooseModel(ctx, model); err != nil {
		return err
	}
	if _, now := a.Chosen(); now == effort {
		return nil
	}
	return a.chooseEffort(ctx, effort)
}

func (a *Adapter) chooseModel(ctx context.Context, wanted string) error {
	if current, _ := a.Chosen(); wanted == "" || strings.EqualFold(wanted, current) {
		return nil
	}
	return a.choose(ctx, "model", wanted, "the agent", func() selector { model, _ := a.selectors.get(); return model })
}

// chooseEffort sets even the one that the agent shows, which may be only its guess at the default.
func (a *Adapter) chooseEffort(ctx context.Context, wanted string) error {
	if wanted == "" {
		return nil
	}
	if a.selectors.fixedEffort {
		return &ChoiceError{"effort", "the operator has fixed it with " + a.Profile.EffortVariable}
	}
	offerer := "the agent"
	if model, _ := a.Chosen(); model != "" {
		offerer = fmt.Sprintf("the model %.100q", model)
	}
	return a.choose(ctx, "effort", wanted, offerer, func() selector { _, effort := a.selectors.get(); return effort })
}

func (a *Adapter) choose(ctx context.Context, what, wanted, offerer string, now func() selector) error {
	s := now()
	i := slices.IndexFunc(s.offered, func(value string) bool { return strings.EqualFold(value, wanted) })
	if i < 0 {
		return &ChoiceError{what, fmt.Sprintf("%.100q is not on offer; %s offers %s", wanted, offerer, a.list(s.offered))}
	}
	err := a.set(ctx, s, s.offered[i])
	if _, declined := errors.AsType[*agentError](err); declined {
		return &ChoiceError{what, err.Error()}
	}
	if current := now().current; err == nil && current != s.offered[i] {
		return &ChoiceError{what, fmt.Sprintf("the agent stays with %.100q", current)}
	}
	return err
}

func (a *Adapter) set(ctx context.Context, s selector, value string) error {
	if s.option != "" {
		response, err := ask[acp.SetSessionConfigOptionResponse](ctx, a, a.setOption(s.option, value))
		if err == nil {
			a.selectors.note(response.ConfigOptions, nil)
			if mode := findOption(response.ConfigOptions, acp.SessionConfigOptionCategoryMode); mode != nil {
				a.mode.locked(func() { a.mode.announced = string(mode.CurrentValue) })
			}
		}
		return err
	}
	_, err := ask[json.RawMessage](ctx, a, &call{method: methodSetModel, params: map[string]any{"sessionId": a.Session, "modelId": value}})
	if err == nil {
		a.selectors.mu.Lock()
		defer a.selectors.mu.Unlock()
		a.selectors.model.current = value
	}
	return err
}

// setOperatorsModel is for an agent that cannot be given ACP_MODEL when it starts.
func (a *Adapter) setOperatorsModel(ctx context.Context, name string) error {
	if name == "" || !a.Profile.ModelByOption {
		return nil
	}
	model, _ := a.selectors.get()
	if model.option == "" && len(model.offered) == 0 {
		return errors.New("the agent offers no choice of model; unset ACP_MODEL")
	}
	if err := a.set(ctx, model, name); err != nil {
		return fmt.Errorf("ACP_MODEL %q could not be chosen (the agent offers %s): %w", name, a.list(model.offered), err)
	}
	return nil
}
