package a2aserver

import (
	"cmp"
	"context"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/shared/listen"
	"github.com/ambassy/ambassy/shared/taskstore"
)

const (
	maxPushConfigs     = 8 // for one task
	maxPushConfigBytes = 8 << 10
)

func (h *handler) CreateTaskPushConfig(ctx context.Context, req *a2a.PushConfig) (*a2a.PushConfig, error) {
	if err := h.checkPush(ctx, req.TaskID); err != nil {
		return nil, err
	}
	config, err := h.pusher.accept(ctx, req)
	if err != nil {
		return nil, err
	}
	if t := h.find(listen.Caller(ctx), req.TaskID); t != nil {
		t.mu.Lock()
		defer t.mu.Unlock()
		err = h.pusher.attach(t, config)
	} else {
		err = h.pusher.save(listen.Caller(ctx), config)
	}
	if err != nil {
		return nil, err
	}
	return &config.PushConfig, nil
}

func (h *handler) GetTaskPushConfig(ctx context.Context, req *a2a.GetTaskPushConfigRequest) (*a2a.PushConfig, error) {
	list, err := h.ListTaskPushConfigs(ctx, &a2a.ListTaskPushConfigRequest{TaskID: req.TaskID})
	if err != nil {
		return nil, err
	}
	for _, config := range list.Configs {
		if config.ID == req.ID || req.ID == "" { // the id is optional in 0.3
			return config, nil
		}
	}
	return nil, errorf(a2a.ErrTaskNotFound, "task %s has no push notification config %s", req.TaskID, quote(req.ID))
}

// ListTaskPushConfigs has only one page, since a task has few configs.
func (h *handler) ListTaskPushConfigs(ctx context.Context, req *a2a.ListTaskPushConfigRequest) (*a2a.ListTaskPushConfigResponse, error) {
	if err := h.checkPush(ctx, req.TaskID); err != nil {
		return nil, err
	}
	stored, err := h.Store.PushConfigs(ctx, listen.Caller(ctx), req.TaskID)
	if err != nil {
		return nil, h.storeError(req.TaskID, err)
	}
	configs := make([]*a2a.PushConfig, len(stored))
	for i := range stored {
		configs[i] = &stored[i].PushConfig
	}
	return &a2a.ListTaskPushConfigResponse{Configs: configs}, nil
}

func (h *handler) DeleteTaskPushConfig(ctx context.Context, req *a2a.DeleteTaskPushConfigRequest) error {
	if err := h.checkPush(ctx, req.TaskID); err != nil {
		return err
	}
	if t := h.find(listen.Caller(ctx), req.TaskID); t != nil {
		t.mu.Lock()
		defer t.mu.Unlock()
	}
	if err := h.Store.DeletePushConfig(ctx, listen.Caller(ctx), req.TaskID, req.ID); err != nil {
		return h.storeError(req.TaskID, err)
	}
	h.pusher.detach(req.TaskID, req.ID)
	return nil
}

func (h *handler) checkPush(ctx context.Context, id a2a.TaskID) error {
	return cmp.Or(h.checkCall(ctx), h.pusher.checkOn(), h.check(ctx, id))
}

func (p *pusher) checkOn() error {
	if len(p.hosts) == 0 {
		return errorf(a2a.ErrPushNotificationNotSupported, "push notifications are off; the agent's operator turns them on with A2A_PUSH_HOSTS")
	}
	return nil
}

// accept checks a caller's config and returns it as it will be stored.
func (p *pusher) accept(ctx context.Context, given *a2a.PushConfig) (*taskstore.PushConfig, error) {
	if err := cmp.Or(p.checkOn(), p.checkURL(given.URL), p.checkRoom()); err != nil {
		return nil, err
	}
	config := &taskstore.PushConfig{PushConfig: *given, Version: versionIn(ctx)}
	if config.ID == "" {
		config.ID = a2a.NewMessageID()
	}
	headers := config.Token
	if config.Auth != nil {
		headers += config.Auth.Scheme + config.Auth.Credentials
	}
	if strings.ContainsFunc(headers, func(r rune) bool { return r < ' ' || r > '~' }) {
		return nil, errorf(a2a.ErrInvalidParams, "the push token and authentication go into headers, so they must be printable ASCII")
	}
	if len(headers)+len(config.ID)+len(config.URL)+len(config.Tenant) > maxPushConfigBytes {
		return nil, errorf(a2a.ErrInvalidParams, "a push notification config may have at most %d bytes", maxPushConfigBytes)
	}
	return config, nil
}

// save stores a config, unless its task has too many others.
func (p *pusher) save(owner string, config *taskstore.PushConfig) error {
	ctx, cancel := context.WithTimeout(context.Background(), storeTimeout)
	defer cancel()
	others, err := p.table.Store.PushConfigs(ctx, owner, config.TaskID)
	if err == nil {
		if len(others) >= maxPushConfigs && !slices.ContainsFunc(others, func(c taskstore.PushConfig) bool { return c.ID == config.ID }) {
			return errorf(a2a.ErrInvalidParams, "task %s has its limit of %d push notification configs; delete one", config.TaskID, maxPushConfigs)
		}
		err = p.table.Store.SetPushConfig(ctx, owner, *config)
	}
	if err != nil {
		return p.table.storeError(config.TaskID, err)
	}
	return nil
}

// checkURL goes by the name in the URL. What a listed name resolves to is the
// operator's business.
func (p *pusher) checkURL(raw string) error {
	u, err := url.Parse(raw)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil {
		return errorf(a2a.ErrInvalidParams, "the push URL must be an http or https URL with no user name")
	}
	port := u.Port()
	if port == "" {
		port = map[string]string{"http": "80", "https": "443"}[u.Scheme]
	}
	// Lower-casing would turn some other letters into ASCII ones.
	if name := u.Hostname(); plainHost(name) {
		name = strings.ToLower(name)
		if slices.Contains(p.hosts, pushHost{name, ""}) || slices.Contains(p.hosts, pushHost{name, port}) {
			return nil
		}
	}
	return errorf(a2a.ErrInvalidParams, "push notifications may not go to %s; the agent's operator lists the hosts in A2A_PUSH_HOSTS", quote(u.Host))
}

// A pushHost is an entry of A2A_PUSH_HOSTS. An empty port is any port.
type pushHost struct{ name, port string }

func parsePushHost(entry string) (pushHost, bool) {
	if _, err := netip.ParseAddr(entry); err == nil {
		return pushHost{name: strings.ToLower(entry)}, true
	}
	u, err := url.Parse("//" + entry)
	if err != nil || u.Host != entry || !plainHost(u.Hostname()) || strings.HasSuffix(entry, ":") {
		return pushHost{}, false
	}
	if _, err := strconv.ParseUint(cmp.Or(u.Port(), "0"), 10, 16); err != nil {
		return pushHost{}, false
	}
	return pushHost{strings.ToLower(u.Hostname()), u.Port()}, true
}

func plainHost(name string) bool {
	return name != "" && strings.Trim(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_:") == ""
}
