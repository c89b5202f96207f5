package traffic

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ambassy/ambassy/acpbridge/internal/confine/egress"
	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/acpbridge/internal/telemetry"
)

type memoryStore map[[2]string]domain.Budget

func (m memoryStore) Spent(_ context.Context, caller, day string) (domain.Budget, error) {
	return m[[2]string{caller, day}], nil
}

func (memoryStore) AddReportedSoon(context.Context, string, string, domain.Budget) {}

func (m memoryStore) SaveSpentSoon(_ context.Context, caller, day string, spent domain.Budget) {
	m[[2]string{caller, day}] = spent
}

// task is a turn in a sandbox of its own.
type task struct {
	*Watcher
	end     func()
	stopped error
	asked   []string
}

func (k *task) Stop(cause error)         { k.stopped = cause }
func (*task) RefusedTraffic(_, _ string) {}
func (k *task) AllowHost(_ context.Context, hostPort string) bool {
	k.asked = append(k.asked, hostPort)
	return strings.HasPrefix(hostPort, "yes")
}

func begin(t *testing.T, s *Spending, caller string, hosts ...string) *task {
	t.Helper()
	account, err := s.Open(t.Context(), caller)
	if err != nil {
		t.Fatal(err)
	}
	k := &task{Watcher: NewWatcher(hosts, telemetry.NewStream(telemetry.Secrets{}))}
	k.end = k.During(k, account)
	return k
}

func (k *task) spend(usd float64) error {
	end, err := k.BeginRequest(egress.Request{Model: "model", Priced: true})
	if err == nil {
		end(egress.Usage{Budget: domain.Budget{TotalTokens: 10, CostUSD: usd}, Priced: true}, "")
	}
	return err
}

func wantError(t *testing.T, err error, phrase string) {
	t.Helper()
	if (err == nil) != (phrase == "") || (err != nil && !strings.Contains(err.Error(), phrase)) {
		t.Errorf("got %v, want %q", err, phrase)
	}
}

func TestATaskIsStoppedAtItsFirstRequestPastTheCap(t *testing.T) {
	s := NewSpending(Caps{Task: 0.3}, memoryStore{})
	k := begin(t, s, "alice")
	for range 3 {
		wantError(t, k.spend(0.1), "")
	}
	wantError(t, k.stopped, "") // the last reply may be the final answer
	wantError(t, k.spend(0.1), "$0.3000, which reaches ACP_MAX_COST_USD")
	wantError(t, k.stopped, "ACP_MAX_COST_USD")
	if bill := k.Bill(); bill.Usage != (domain.Budget{TotalTokens: 30, CostUSD: 0.3}) || k.Bill() != (Bill{}) {
		t.Errorf("bill = %+v", bill)
	}
	wantError(t, begin(t, s, "alice").spend(0.1), "")
}

func TestAProcessThatOutlivesItsTurnIsHeldToThatTasksCap(t *testing.T) {
	k := begin(t, NewSpending(Caps{Task: 1}, memoryStore{}), "alice")
	k.end()
	wantError(t, k.spend(1), "")
	wantError(t, k.spend(1), "ACP_MAX_COST_USD")
}

func TestTheDailyCapIsEachCallersOutlastsARestartAndEndsAtMidnight(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := memoryStore{}
		s := NewSpending(Caps{Daily: 1}, store)
		first, second := begin(t, s, "alice"), begin(t, s, "alice")
		wantError(t, first.spend(0.5), "")
		wantError(t, second.spend(0.5), "")
		wantError(t, first.spend(0.5), "ACP_MAX_DAILY_COST_USD")
		wantError(t, begin(t, s, "bob").spend(0.5), "")

		s = NewSpending(Caps{Daily: 1}, store)
		time.Sleep(24*time.Hour - time.Second) // the test's clock starts at midnight
		_, err := s.Open(t.Context(), "alice")
		wantError(t, err, "$1.0000 today")
		time.Sleep(time.Second)
		wantError(t, begin(t, s, "alice").spend(0.25), "")
		if before, after := store[[2]string{"alice", "2000-01-01"}], store[[2]string{"alice", "2000-01-02"}]; before.CostUSD != 1 || after.CostUSD != 0.25 {
			t.Errorf("stored: %+v", store)
		}
	})
}

func TestACapIsRefusedWhereTheCostCannotBeKnown(t *testing.T) {
	for caps, refused := range map[Caps]bool{{}: false, {Task: 100}: true, {Daily: 100}: true} {
		k := begin(t, NewSpending(caps, memoryStore{}), "alice")
		if _, err := k.BeginRequest(egress.Request{Model: "home-made"}); (err != nil) != refused || (k.stopped != nil) != refused {
			t.Errorf("%+v with an unknown model: %v", caps, err)
		}
		if err := caps.Covers(false, "a subscription"); (err != nil) != refused || caps.Covers(true, "an API key") != nil {
			t.Errorf("%+v with a subscription: %v", caps, err)
		}
	}
}

func TestAHostThatTheOperatorAllowsStaysAllowed(t *testing.T) {
	k := begin(t, NewSpending(Caps{}, memoryStore{}), "alice", "earlier:443")
	allowed := func(hosts ...string) []string {
		return slices.DeleteFunc(hosts, func(host string) bool { return !k.Watcher.AllowHost(t.Context(), host) })
	}
	during := allowed("earlier:443", "yes:443", "no:443", "yes:443")
	k.end()
	after := allowed("yes:443", "yes:80")
	if !slices.Equal(during, []string{"earlier:443", "yes:443", "yes:443"}) || !slices.Equal(after, []string{"yes:443"}) ||
		!slices.Equal(k.asked, []string{"yes:443", "no:443"}) || !slices.Equal(k.Hosts(), []string{"earlier:443", "yes:443"}) {
		t.Errorf("allowed %q, then %q; asked %q; kept %q", during, after, k.asked, k.Hosts())
	}
}

func TestADailyCapCountsOtherProcessesAndHoldsWithoutThem(t *testing.T) {
	store, elsewhere, fault := memoryStore{{"alice", today()}: {CostUSD: 0.5}}, 0.5, error(nil)
	s := NewSpending(Caps{Daily: 1}, store)
	s.Elsewhere = func(context.Context, string, string) (float64, error) { return elsewhere, fault }
	running := begin(t, s, "alice")
	if err := running.spend(0.25); err != nil {
		t.Fatalf("what others have stored counts twice: %v", err)
	}
	if fault = errors.New("the database is away"); !errors.Is(running.spend(0), fault) {
		t.Error("a request passed with no word of the others")
	}
	if elsewhere, fault = 0.75, nil; !errors.As(running.spend(0), new(CapError)) {
		t.Error("a running task passed the cap that another process has reached")
	}
}
