package roll

import (
	"reflect"
	"testing"
	"time"

	"github.com/slipway-dev/slipway/shared/cloud/nodegroup"
)

func TestALedgerOfFormat1OpensWhole(t *testing.T) {
	got, err := parseLedger("format=1 since=1767323045 base=6 surge=3 stack=2:7 set=1:9 was=4:8 suspended=true protected=false failed=5 evened=10 zones=3:2:1")
	if err != nil {
		t.Fatal(err)
	}
	want := &ledger{
		since: got.since, base: 6, surge: 3, suspended: true, failed: 5, evened: 10, zones: []int{3, 2, 1},
		stack: nodegroup.Limits{Min: 2, Max: 7}, set: nodegroup.Limits{Min: 1, Max: 9}, was: nodegroup.Limits{Min: 4, Max: 8},
	}
	if !reflect.DeepEqual(got, want) || !got.since.Equal(time.Unix(1767323045, 0)) {
		t.Errorf("it reads as %+v", *got)
	}
}
