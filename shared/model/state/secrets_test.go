package state

import (
	"testing"
	"time"
)

func TestARenewalIsDueAtItsTimeAndNeverInATightLoop(t *testing.T) {
	at := time.Date(2030, time.May, 1, 0, 0, 0, 0, time.UTC)
	for name, c := range map[string]struct {
		started, now time.Duration
		want         bool
	}{
		"before its time":                    {-time.Hour, -time.Second, false},
		"at its time":                        {-time.Hour, 0, true},
		"after a run that began too early":   {-time.Second, 2 * time.Minute, true},
		"right after a run that left it out": {time.Second, 2 * time.Minute, false},
		"an hour after that run":             {time.Second, 2 * time.Hour, true},
	} {
		applied := &Applied{Started: at.Add(c.started), At: at.Add(c.started + time.Minute)}
		for _, known := range []Cluster{
			{Applied: applied, Footprint: Footprint{Secrets: Secrets{RenewAt: at}}},
			{Applied: applied, Footprint: Footprint{Services: map[string]Service{"pool/name": {RenewAt: at}}}},
		} {
			if got := known.RenewalDue(at.Add(c.now)); got != c.want {
				t.Errorf("%s: due is %t", name, got)
			}
		}
	}
}
