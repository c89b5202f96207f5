package tasks

import (
	"cmp"
	"context"
	"slices"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/shared/a2aserver/internal/a2aerr"
	"github.com/ambassy/ambassy/shared/listen"
	"github.com/ambassy/ambassy/shared/taskstore"
)

const maxPushConfigs = 8 // for one task

// CreateTaskPushConfig takes a config for a finished task too, and sends it nothing new.
func (m *Manager) CreateTaskPushConfig(ctx context.Context, req *a2a.PushConfig) (*a2a.PushConfig, error) {
	if err := m.checkPush(ctx, req.TaskID); err != nil {
		return nil, err
	}
	config, err := m.Push.Accept(ctx, req)
	if err == nil {
		err = m.setPush(ctx, config)
	}
	if err != nil {
		return nil, err
	}
	return &config.PushConfig, nil
}

func (m *Manager) setPush(ctx context.Context, config *taskstore.PushConfig) error {
	t := m.find(ctx, config.TaskID)
	if t == nil {
		return m.savePush(ctx, listen.Caller(ctx), config)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.addPush(ctx, config)
}

// GetTaskPushConfig gives the oldest config for an empty id, which 0.3 allows.
func (m *Manager) GetTaskPushConfig(ctx context.Context, req *a2a.GetTaskPushConfigRequest) (*a2a.PushConfig, error) {
	list, err := m.ListTaskPushConfigs(ctx, &a2a.ListTaskPushConfigRequest{TaskID: req.TaskID})
	if err != nil {
		return nil, err
	}
	for _, config := range list.Configs {
		if config.ID == req.ID || req.ID == "" {
			return config, nil
		}
	}
	return nil, a2aerr.New(a2a.ErrTaskNotFound, "task %s has no push notification config %s", req.TaskID, a2aerr.Quote(req.ID))
}

// ListTaskPushConfigs has only one page, since a task has few configs.
func (m *Manager) ListTaskPushConfigs(ctx context.Context, req *a2a.ListTaskPushConfigRequest) (*a2a.ListTaskPushConfigResponse, error) {
	if err := m.checkPush(ctx, req.TaskID); err != nil {
		return nil, err
	}
	stored, err := m.Store.PushConfigs(ctx, listen.Caller(ctx), req.TaskID)
	if err != nil {
		return nil, m.storeError(req.TaskID, err)
	}
	configs := make([]*a2a.PushConfig, len(stored))
	for i := range stored {
		configs[i] = &stored[i].PushConfig
	}
	return &a2a.ListTaskPushConfigResponse{Configs: configs}, nil
}

// DeleteTaskPushConfig also drops what the webhook has yet to be sent.
func (m *Manager) DeleteTaskPushConfig(ctx context.Context, req *a2a.DeleteTaskPushConfigRequest) error {
	if err := m.checkPush(ctx, req.TaskID); err != nil {
		return err
	}
	return m.deletePush(ctx, req.TaskID, req.ID)
}

func (m *Manager) deletePush(ctx context.Context, task a2a.TaskID, id string) error {
	t := m.find(ctx, task)
	if t != nil {
		t.mu.Lock()
		defer t.mu.Unlock()
	}
	if err := m.Store.DeletePushConfig(ctx, listen.Caller(ctx), task, id); err != nil {
		return m.storeError(task, err)
	}
	if t != nil {
		t.forgetWebhook(id)
	}
	m.Push.Stop(task, id)
	return nil
}

func (m *Manager) checkPush(ctx context.Context, id a2a.TaskID) error {
	return cmp.Or(m.checkCall(ctx), m.Push.CheckOn(), checkID(id))
}

// savePush stores a config, unless its task has too many others.
func (m *Manager) savePush(ctx context.Context, owner string, config *taskstore.PushConfig) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), storeTimeout)
	defer cancel()
	others, err := m.Store.PushConfigs(ctx, owner, config.TaskID)
	if err != nil {
		return m.storeError(config.TaskID, err)
	}
	if len(others) >= maxPushConfigs && !slices.ContainsFunc(others, func(c taskstore.PushConfig) bool { return c.ID == config.ID }) {
		return a2aerr.New(a2a.ErrInvalidParams, "task %s has its limit of %d push notification configs; delete one", config.TaskID, maxPushConfigs)
	}
	if err := m.Store.SetPushConfig(ctx, owner, *config); err != nil {
		return m.storeError(config.TaskID, err)
	}
	m.Push.Wake(ctx, owner, *config) // the config that it replaces may have notifications waiting
	return nil
}

// addPush stores a config, if there is one, whose webhook then hears of the task's events. The task is locked.
func (t *task) addPush(ctx context.Context, config *taskstore.PushConfig) error {
	if config == nil {
		return nil
	}
	config.TaskID = t.id
	if err := t.manager.savePush(ctx, t.owner, config); err != nil || t.over {
		return err
	}
	t.forgetWebhook(config.ID)
	t.webhooks = append(t.webhooks, *config)
	return nil
}

func (t *task) forgetWebhook(id string) {
	if !t.over {
		t.webhooks = slices.DeleteFunc(t.webhooks, func(c taskstore.PushConfig) bool { return c.ID == id })
	}
}

// restorePush takes up a task's stored configs, as far as their hosts are still listed.
func (t *task) restorePush(ctx context.Context) error {
	sender := t.manager.Push
	if on := sender.CheckOn() == nil; !on {
		return nil
	}
	configs, err := t.manager.Store.PushConfigs(ctx, t.owner, t.id)
	t.webhooks = slices.DeleteFunc(configs, func(c taskstore.PushConfig) bool { return sender.CheckURL(c.URL) != nil })
	return err
}
