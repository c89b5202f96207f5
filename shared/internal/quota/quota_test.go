package quota

import (
	"slices"
	"strconv"
	"testing"
)

func takeAll(q *Quota, caller string) (taken int) {
	for q.TryTake(caller, 1) {
		taken++
	}
	return taken
}

func TestWhatGreedyCallersGetOneAfterAnother(t *testing.T) {
	for _, c := range []struct {
		total int
		want  []int
	}{
		{256, []int{256}},
		{256, []int{192, 64}},
		{256, []int{160, 32, 32, 32}},
		{4, []int{2, 1, 1, 0, 0}},
		{2, []int{1, 1}},
		{1, []int{1, 0}},
	} {
		q := New(c.total, len(c.want))
		var got []int
		for caller := range c.want {
			got = append(got, takeAll(q, strconv.Itoa(caller)))
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("of %d they got %v, want %v", c.total, got, c.want)
		}
	}
}

func TestWhatIsReleasedGoesBackToItsCaller(t *testing.T) {
	q := New(8, 2)
	takeAll(q, "a")
	q.Release("b", takeAll(q, "b"))
	if a, b := takeAll(q, "a"), takeAll(q, "b"); a != 0 || b != 2 {
		t.Errorf("a got %d more and b %d, want 0 and 2", a, b)
	}
}

func TestEarlierWorkCountsButIsNeverRefused(t *testing.T) {
	q := New(2, 1)
	q.Take("a", 3)
	if q.Release("a", 1); q.TryTake("a", 1) || !q.TryTake("a", 0) || q.Held("a") != 2 {
		t.Errorf("a holds %d of 2", q.Held("a"))
	}
}

func TestOneLargeAmountMayUseWhatIsKept(t *testing.T) {
	if q := New(100, 2); q.TryTake("a", 101) || !q.TryTake("a", 100) {
		t.Error("only the total should limit a caller that holds nothing")
	}
}
