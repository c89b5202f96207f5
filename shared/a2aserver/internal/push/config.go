package push

import (
	"cmp"
	"context"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/shared/a2aserver/internal/a2aerr"
	"github.com/ambassy/ambassy/shared/a2aserver/internal/check"
	"github.com/ambassy/ambassy/shared/listen"
	"github.com/ambassy/ambassy/shared/taskstore"
)

const maxConfigBytes = 8 << 10

// CheckOn fails if push is off.
func (s *Sender) CheckOn() error {
	if len(s.hosts) == 0 {
		return a2aerr.New(a2a.ErrPushNotificationNotSupported, "push notifications are off; the agent's operator turns them on with A2A_PUSH_HOSTS")
	}
	return nil
}

// Accept checks a caller's config and returns it as it will be stored.
func (s *Sender) Accept(ctx context.Context, given *a2a.PushConfig) (*taskstore.PushConfig, error) {
	if err := cmp.Or(s.CheckOn(), s.CheckURL(given.URL)); err != nil {
		return nil, err
	} else if err := s.checkRoom(ctx, receiverKey{listen.Caller(ctx), hostOf(given)}); err != nil {
		return nil, err
	}
	config := &taskstore.PushConfig{PushConfig: *given, Version: check.VersionIn(ctx)}
	if config.ID == "" {
		config.ID = a2a.NewMessageID()
	}
	headers := config.Token
	if config.Auth != nil {
		headers += config.Auth.Scheme + config.Auth.Credentials
	}
	if strings.ContainsFunc(headers, func(r rune) bool { return r < ' ' || r > '~' }) {
		return nil, a2aerr.New(a2a.ErrInvalidParams, "the push token and authentication go into headers, so they must be printable ASCII")
	}
	if len(headers)+len(config.ID)+len(config.URL)+len(config.Tenant) > maxConfigBytes {
		return nil, a2aerr.New(a2a.ErrInvalidParams, "a push notification config may have at most %d bytes", maxConfigBytes)
	}
	return config, nil
}

// CheckURL goes by the name in the URL. What a listed name resolves to is the
// operator's business.
func (s *Sender) CheckURL(raw string) error {
	u, err := url.Parse(raw)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil {
		return a2aerr.New(a2a.ErrInvalidParams, "the push URL must be an http or https URL with no user name")
	}
	port := cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])
	// Lower-casing would turn some other letters into ASCII ones.
	if name := u.Hostname(); plainHost(name) {
		name = strings.ToLower(name)
		if slices.Contains(s.hosts, Host{name, ""}) || slices.Contains(s.hosts, Host{name, port}) {
			if number, _ := strconv.Atoi(port); s.barred != nil && s.barred(name, number) {
				return a2aerr.New(a2a.ErrInvalidParams, "push notifications may not go to %s, which the agent's operator keeps for itself", a2aerr.Quote(u.Host))
			}
			return nil
		}
	}
	return a2aerr.New(a2a.ErrInvalidParams, "push notifications may not go to %s; the agent's operator lists the hosts in A2A_PUSH_HOSTS", a2aerr.Quote(u.Host))
}

// A Host is an entry of A2A_PUSH_HOSTS. An empty port is any port.
type Host struct{ name, port string }

// ParseHosts reads A2A_PUSH_HOSTS, and reports whether every entry is a host.
func ParseHosts(entries []string) (hosts []Host, ok bool) {
	for _, entry := range entries {
		if _, err := netip.ParseAddr(entry); err == nil {
			hosts = append(hosts, Host{name: strings.ToLower(entry)})
			continue
		}
		u, err := url.Parse("//" + entry)
		if err != nil || u.Host != entry || !plainHost(u.Hostname()) || strings.HasSuffix(entry, ":") {
			return nil, false
		}
		if _, err := strconv.ParseUint(cmp.Or(u.Port(), "0"), 10, 16); err != nil {
			return nil, false
		}
		hosts = append(hosts, Host{strings.ToLower(u.Hostname()), u.Port()})
	}
	return hosts, true
}

func plainHost(name string) bool {
	return name != "" && strings.Trim(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_:") == ""
}
