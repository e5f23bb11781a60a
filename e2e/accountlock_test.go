package e2e

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/slipway-dev/slipway/sandbox/calllog"
	"github.com/slipway-dev/slipway/sandbox/cloud"
	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/cloud/accountlock"
)

func TestOfBiddersWhoAllSawADeadLeaseOneGetsIt(t *testing.T) {
	t.Parallel()
	const bidders = 4
	s := newSite(t, "tenure")
	object, key := accountlock.Open(s.aws, s.record), accountlock.Folder+"tenure.json"
	race := func() {
		var arrived, bidding sync.WaitGroup
		var winners atomic.Int32
		arrived.Add(bidders)
		// No write goes through until each has read.
		defer s.Cloud.Inject(cloud.Rule{Account: s.account, Action: "PutObject", Times: bidders, Hook: func(calllog.Call) { arrived.Done(); arrived.Wait() }})()
		for i := range bidders {
			bidding.Go(func() {
				if _, err := object.Take(t.Context(), accountlock.Bid{Token: fmt.Sprint(i)}); err == nil {
					winners.Add(1)
				} else if fault.ReasonOf(err) != accountlock.Leased {
					t.Error(err)
				}
			})
		}
		if bidding.Wait(); winners.Load() != 1 {
			t.Errorf("%d have the lease", winners.Load())
		}
	}
	s.upload("other", "")
	race()
	s.upload(key, fmt.Sprintf(`{"format": 1, "lease": {"token": "dead", "until": %q}}`, time.Now().Add(-time.Minute).Format(time.RFC3339)))
	race()

	s.must(object.Vacate(t.Context(), "dead"))
	if found, err := object.Read(t.Context()); err != nil || found.Left() == 0 {
		t.Errorf("the dead holder came back and ended its successor's lease: %+v, %v", found, err)
	}
	for text, reason := range map[string]string{"{": "BadLease", `{"format": 2}`: "NewerFormat"} {
		s.upload(key, text)
		if _, err := object.Take(t.Context(), accountlock.Bid{Token: "late"}); fault.ReasonOf(err) != reason {
			t.Errorf("%s gave %v", text, err)
		}
	}
}
