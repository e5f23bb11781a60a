package eks

import (
	"context"
	"encoding/base64"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

// Token signs a bearer token for the cluster: a presigned GetCallerIdentity call. It lasts 15 minutes,
// which is longer than any invocation.
func (p *ControlPlane) Token(ctx context.Context, account aws.Config) (string, error) {
	client := sts.NewFromConfig(account, sts.WithAPIOptions(
		smithyhttp.SetHeaderValue("x-k8s-aws-id", p.Name),
		// The authenticator demands this parameter and ignores its value.
		smithyhttp.SetHeaderValue("X-Amz-Expires", "60"),
	))
	signed, err := sts.NewPresignClient(client).PresignGetCallerIdentity(ctx, &sts.GetCallerIdentityInput{})
	if err != nil {
		return "", fmt.Errorf("signing a token for EKS cluster %s: %w", p.Name, err)
	}
	return "k8s-aws-v1." + base64.RawURLEncoding.EncodeToString([]byte(signed.URL)), nil
}
