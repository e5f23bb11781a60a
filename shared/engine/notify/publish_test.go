package notify

import (
	"testing"
	"testing/synctest"

	"github.com/aws/aws-sdk-go-v2/service/eventbridge"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge/types"

	"github.com/slipway-dev/slipway/sandbox/cloud/canned"
	"github.com/slipway-dev/slipway/shared/config/deployment"
)

func TestAnEntryThatFailsInPassingIsSentAgain(t *testing.T) {
	for _, test := range []struct {
		code            string
		failures, calls int
	}{{"ThrottlingException", 2, 3}, {"InternalFailure", 9, 4}, {"AccessDeniedException", 9, 1}} {
		synctest.Test(t, func(t *testing.T) {
			calls, env := 0, &deployment.Env{}
			env.EventBus, env.AWS = "default", canned.Config(func(any) any {
				entry := types.PutEventsResultEntry{}
				if calls++; calls <= test.failures {
					entry.ErrorCode = &test.code
				}
				return &eventbridge.PutEventsOutput{Entries: []types.PutEventsResultEntry{entry}}
			})
			if err := toBus(t.Context(), env, Event{}); calls != test.calls || (err == nil) != (calls > test.failures) {
				t.Errorf("%s: %d calls: %v", test.code, calls, err)
			}
		})
	}
}
