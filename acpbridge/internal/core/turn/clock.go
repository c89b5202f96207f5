package turn

import "time"

// clock is a turn's three timers. They stand still while the turn waits on its caller.
type clock struct {
	limit, silence *time.Timer
	heartbeat      *time.Ticker

	left, maxSilence, interval time.Duration
	resumed                    time.Time
}

func startClock(limit, maxSilence, heartbeat time.Duration) *clock {
	return &clock{
		limit: time.NewTimer(limit), silence: time.NewTimer(maxSilence), heartbeat: time.NewTicker(heartbeat),
		left: limit, maxSilence: maxSilence, interval: heartbeat, resumed: time.Now(),
	}
}

func (c *clock) pause() {
	c.left -= time.Since(c.resumed)
	c.limit.Stop()
	c.silence.Stop()
	c.heartbeat.Stop()
}

func (c *clock) resume() {
	c.resumed = time.Now()
	c.limit.Reset(c.left)
	c.silence.Reset(c.maxSilence)
	c.heartbeat.Reset(c.interval)
}

// silentSince is for when the silence timer has fired. It reports whether the
// silence has really lasted that long, and otherwise sets the timer for the rest.
func (c *clock) silentSince(lastSign time.Time) bool {
	left := c.maxSilence - time.Since(lastSign)
	if left > 0 {
		c.silence.Reset(left)
	}
	return left <= 0
}
