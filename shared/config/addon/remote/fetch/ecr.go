package fetch

import (
	"context"
	"encoding/base64"
	"regexp"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ecr"
	"oras.land/oras-go/v2/registry/remote/auth"

	"github.com/slipway-dev/slipway/shared/base/fault"
)

// ecrHost matches whole names only, since the token opens every repository that the credentials may read.
var ecrHost = regexp.MustCompile(`^\d{12}\.(?:dkr\.ecr(?:-fips)?\.([a-z]{2}(?:-[a-z]+)+-\d+)\.amazonaws\.com(?:\.cn)?|dkr-ecr(?:-fips)?\.([a-z]{2}(?:-[a-z]+)+-\d+)\.on\.aws)$`)

func ecrRegion(host string) (string, bool) {
	parts := ecrHost.FindStringSubmatch(host)
	if parts == nil {
		return "", false
	}
	return parts[1] + parts[2], true
}

func (f *Fetcher) ecrToken(ctx context.Context, region string) (none auth.Credential, _ error) {
	own, err := f.AWS(ctx)
	if err != nil {
		return none, err
	}
	answer, err := ecr.NewFromConfig(own, func(options *ecr.Options) { options.Region = region }).GetAuthorizationToken(ctx, &ecr.GetAuthorizationTokenInput{})
	if err != nil {
		return none, fault.New(fault.Classify(err).Kind, inaccessible, "asking ECR in %s for a token, which needs AWS credentials with ecr:GetAuthorizationToken: %w", region, err)
	}
	for _, data := range answer.AuthorizationData {
		token, _ := base64.StdEncoding.DecodeString(aws.ToString(data.AuthorizationToken))
		if user, password, ok := strings.Cut(string(token), ":"); ok {
			return auth.Credential{Username: user, Password: password}, nil
		}
	}
	return none, fault.Transient(unreachable, "ECR in %s gave no token", region)
}
