package nodegroup_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"

	"github.com/aws/aws-sdk-go-v2/aws"
	smithyhttp "github.com/aws/smithy-go/transport/http"
	"golang.org/x/time/rate"

	"github.com/slipway-dev/slipway/shared/base/parallel"
	"github.com/slipway-dev/slipway/shared/cloud/nodegroup"
)

func TestALargeRollKeepsToTheRateOfLoadBalancerCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		allowed := map[string]*rate.Limiter{"DescribeTargetHealth": rate.NewLimiter(10, 40), "RegisterTargets": rate.NewLimiter(4, 20)}
		account := smithyhttp.ClientDoFunc(func(request *http.Request) (*http.Response, error) {
			action, reply := request.FormValue("Action"), httptest.NewRecorder()
			if !allowed[action].Allow() {
				t.Errorf("%s is past the account's rate", action)
			}
			_, err := fmt.Fprintf(reply, "<%sResponse><%[1]sResult/></%[1]sResponse>", action)
			return reply.Result(), err
		})
		balancers := nodegroup.NewBalancers(aws.Config{Region: "eu-central-1", HTTPClient: account}, shop)
		group := nodegroup.TargetGroup("arn:aws:elasticloadbalancing:eu-central-1:111111111111:targetgroup/web/1")
		err := parallel.Each(16, make([]int, 200), func(int, int) error {
			if _, err := balancers.Targets(t.Context(), group); err != nil {
				return err
			}
			return balancers.Register(t.Context(), group, "i-1", true)
		})
		if err != nil {
			t.Fatal(err)
		}
	})
}
