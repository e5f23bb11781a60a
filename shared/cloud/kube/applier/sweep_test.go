package applier

import (
	"fmt"
	"testing"
)

func TestSweepNeedsConsentPastBothLimits(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		doomed, owned, wanted int
		consent               bool
	}{
		{10, 11, 1, false}, {11, 12, 1, true},
		{30, 100, 70, false}, {31, 100, 69, true},
		{1, 1, 0, true}, {0, 0, 0, false},
		{11, 0, 500, true}, // No run has finished yet.
	} {
		leftovers := make([]leftover, c.doomed)
		for i := range leftovers {
			id := ID{Kind: "ConfigMap", Namespace: "a", Name: fmt.Sprint(i)}
			leftovers[i] = leftover{record: record{ID: id}, live: &liveObject{mark: markOf("set", id)}}
		}
		decided := sweepRules{set: "set", baseline: c.owned, wanted: make([]ref, c.wanted)}.decide(leftovers)
		if (decided.consent != "") != c.consent {
			t.Errorf("%+v: consent is %q", c, decided.consent)
		}
		for _, got := range decided.verdicts {
			if got != (verdict{fate: fateDelete, needsConsent: c.consent}) {
				t.Errorf("%+v: %+v", c, got)
			}
		}
	}
}

// Objects in every cluster bear this mark. With another, they would never be pruned.
func TestTheMarkStaysTheSameAcrossReleases(t *testing.T) {
	t.Parallel()
	if got := markOf("set", ID{Group: "apps", Kind: "Deployment", Namespace: "shop", Name: "web"}); got != "set/af0ffa64185f63be9e28cdb074f390f8" {
		t.Errorf("got %s", got)
	}
}
