package app

import (
	"net/http"

	"github.com/ambassy/ambassy/acpbridge/internal/core/notify"
)

// newNotifier returns nil without ACP_NOTIFY_URL. The console's address must be known.
func (b *bridge) newNotifier() *notify.Notifier {
	if b.cfg.NotifyURL == "" {
		return nil
	}
	return notify.New(notify.Config{URL: string(b.cfg.NotifyURL), Console: b.consoleURL, Transport: http.DefaultTransport, Report: b.rt.Report})
}
