package turn

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestTheTurnLimitLeavesOutWaitsOnTheCaller(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start, c := time.Now(), startClock(4*time.Hour, time.Hour, time.Minute)
		time.Sleep(time.Hour)
		c.pause()
		time.Sleep(20 * time.Hour)
		c.resume()
		if got := (<-c.limit.C).Sub(start); got != 24*time.Hour {
			t.Errorf("the limit came after %v", got)
		}
	})
}

func TestSilenceRunsFromTheLastSign(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start, c := time.Now(), startClock(time.Hour, 15*time.Minute, time.Minute)
		for <-c.silence.C; !c.silentSince(start.Add(10 * time.Minute)); {
			<-c.silence.C
		}
		if got := time.Since(start); got != 25*time.Minute {
			t.Errorf("silence was found after %v", got)
		}
	})
}
