// Package preflight checks a deployment's settings against the account, before anything is built or changed.
package preflight

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	cfn "github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager/types"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/slipway-dev/slipway/infra/config"
	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/cloud/cloudformation"
)

const toolkitStack = "CDKToolkit"

// Target is where a deploy would go.
type Target struct {
	Account, Region string
	// Bootstrapped says that the CDK's own stack is there.
	Bootstrapped bool
}

// Check only reads.
func Check(ctx context.Context, credentials aws.Config, settings config.Config) (Target, error) {
	if credentials.Region = cmp.Or(settings.Region, credentials.Region); credentials.Region == "" {
		return Target{}, fault.Invalid("NoRegion", "there is no region to deploy to: set region in the settings, or AWS_REGION")
	}
	identity, err := sts.NewFromConfig(credentials).GetCallerIdentity(ctx, &sts.GetCallerIdentityInput{})
	if err != nil {
		return Target{}, fault.Invalid("NoCredentials", "checking the AWS credentials: sign in, or set AWS_PROFILE: %w", err)
	}
	target := Target{Account: aws.ToString(identity.Account), Region: credentials.Region}
	if settings.Account != "" && settings.Account != target.Account {
		return Target{}, fault.Invalid("WrongAccount", "the credentials are for account %s, and the settings are for %s", target.Account, settings.Account)
	}
	toolkit, err := cloudformation.Client{API: cfn.NewFromConfig(credentials)}.Get(ctx, toolkitStack)
	if err != nil {
		return Target{}, err
	}
	target.Bootstrapped = toolkit != nil && toolkit.Outputs["BootstrapVersion"] != ""
	return target, checkSecrets(ctx, credentials, settings)
}

func checkSecrets(ctx context.Context, credentials aws.Config, settings config.Config) error {
	client := secretsmanager.NewFromConfig(credentials)
	var problems []error
	for _, secret := range settings.Secrets() {
		found, err := client.DescribeSecret(ctx, &secretsmanager.DescribeSecretInput{SecretId: &secret.Name})
		_, missing := errors.AsType[*types.ResourceNotFoundException](err)
		switch {
		case missing:
			problems = append(problems, fault.Invalid("NoSecret", "%s names a secret that is not in Secrets Manager in %s: create it first", secret.Setting(), credentials.Region))
		case err == nil && found.DeletedDate != nil:
			problems = append(problems, fault.Invalid("NoSecret", "%s names a secret that is scheduled for deletion: restore it first", secret.Setting()))
		// Whoever deploys need not be allowed to see the secrets.
		case err != nil && !fault.IsDenied(err):
			problems = append(problems, fmt.Errorf("looking for the secret of %s: %w", secret.Setting(), err))
		}
	}
	return errors.Join(problems...)
}
