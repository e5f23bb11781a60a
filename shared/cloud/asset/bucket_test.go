package asset

import (
	"net/http"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/slipway-dev/slipway/sandbox/cloud/canned"
	"github.com/slipway-dev/slipway/shared/base/fault"
)

func TestANewBucketIsAwaitedUntilS3ShowsIt(t *testing.T) {
	err := Open(canned.Config(func(input any) any {
		if _, creating := input.(*s3.CreateBucketInput); creating {
			return &s3.CreateBucketOutput{}
		}
		return &smithyhttp.ResponseError{Response: &smithyhttp.Response{Response: &http.Response{StatusCode: http.StatusNotFound}}}
	}), "123456789012", "assets").Ensure(t.Context())
	if !fault.IsTransient(err) {
		t.Errorf("got %v", err)
	}
}
