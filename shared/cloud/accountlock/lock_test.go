package accountlock

import (
	"testing"
	"time"

	"github.com/slipway-dev/slipway/shared/base/fault"
)

func TestWhoGetsTheLease(t *testing.T) {
	now := time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	lease := func(token string, left time.Duration) *Lease {
		return &Lease{Token: token, Run: "run", Until: now.Add(left)}
	}
	for name, c := range map[string]struct {
		found   Lock
		bid     Bid
		refusal string
		left    time.Duration
	}{
		"a free one":                       {Lock{}, Bid{}, "", Length},
		"another's":                        {Lock{Lease: lease("theirs", time.Second)}, Bid{PassesHold: true}, Leased, time.Second},
		"a dead holder's":                  {Lock{Lease: lease("theirs", 0)}, Bid{}, "", Length},
		"its own, which is fresh":          {Lock{Lease: lease("ours", renewBelow)}, Bid{Renewal: true}, "", renewBelow},
		"its own, which has lapsed":        {Lock{Lease: lease("ours", -time.Hour)}, Bid{Renewal: true}, "", Length},
		"one that another has had since":   {Lock{}, Bid{Renewal: true}, Lost, 0},
		"a deployment, under a hold":       {Lock{Hold: &Hold{}, Lease: lease("ours", time.Minute)}, Bid{}, Held, time.Minute},
		"direct mode, under the same hold": {Lock{Hold: &Hold{}}, Bid{PassesHold: true}, "", Length},
	} {
		c.found.Now, c.bid.Token, c.bid.Run = now, "ours", "run"
		if err := c.found.grant(c.bid); fault.ReasonOf(err) != c.refusal || c.found.Left() != c.left {
			t.Errorf("%s: got %v with %s left, want %q with %s", name, err, c.found.Left(), c.refusal, c.left)
		}
	}
}
