package store_test

import (
	"errors"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/slipway-dev/slipway/sandbox/cloud/canned"
	"github.com/slipway-dev/slipway/shared/base/store"
	"github.com/slipway-dev/slipway/shared/base/store/dynamo"
)

func TestAThrottledTransactionIsLeftToBeRepeated(t *testing.T) {
	for code, want := range map[string]bool{"ThrottlingError": true, "ProvisionedThroughputExceeded": true, "ValidationError": false} {
		table := dynamo.New(canned.Config(func(any) any {
			return &types.TransactionCanceledException{CancellationReasons: []types.CancellationReason{{Code: new("None")}, {Code: &code}}}
		}), "slipway")
		if err := table.Commit(t.Context(), put("a", 0, "1"), put("b", 0, "1")); err == nil || errors.Is(err, store.ErrConflict) != want {
			t.Errorf("%s: got %v", code, err)
		}
	}
}
