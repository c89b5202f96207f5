package upstream

import (
	"errors"
	"net/http"
	"strconv"
	"time"
)

// busyError is a refusal that asks for the same request later.
type busyError struct {
	error
	delay time.Duration
}

func (e *busyError) Unwrap() error { return e.error }

// RetryAfter reports whether an agent turned a request away for now, before it
// started any work, and how long it asked to be left alone. That is 0 if it did not say.
func RetryAfter(err error) (delay time.Duration, ok bool) {
	if busy, ok := errors.AsType[*busyError](err); ok {
		return busy.delay, true
	}
	return 0, false
}

const (
	// shortestDelay tells "at once" from no word on the delay.
	shortestDelay = time.Millisecond
	// longestDelay keeps the sum of a delay and a time from overflowing.
	longestDelay = 365 * 24 * time.Hour
)

// delayOf reads Retry-After, as seconds or as a date. Without it a 503 may come
// from a proxy that lost the agent midway, so only a 429 counts as busy.
func delayOf(response *http.Response) (delay time.Duration, busy bool) {
	if response.StatusCode != http.StatusTooManyRequests && response.StatusCode != http.StatusServiceUnavailable {
		return 0, false
	}
	value := response.Header.Get("Retry-After")
	if seconds, err := strconv.ParseFloat(value, 64); err == nil && seconds >= 0 {
		return max(time.Duration(min(seconds, longestDelay.Seconds())*float64(time.Second)), shortestDelay), true
	}
	if date, err := http.ParseTime(value); err == nil {
		now, err := http.ParseTime(response.Header.Get("Date")) // the agent's clock may differ from ours
		if err != nil {
			now = time.Now()
		}
		return min(max(date.Sub(now), shortestDelay), longestDelay), true
	}
	return 0, response.StatusCode == http.StatusTooManyRequests
}
