package options

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/spf13/pflag"

	"github.com/slipway-dev/slipway/shared/cloud/account"
)

// AWS says how to call AWS.
type AWS struct {
	AssumedRole   string
	Retries       int
	RetryInterval time.Duration
}

// AddTo declares the flags.
func (a *AWS) AddTo(flags *pflag.FlagSet) {
	flags.StringVar(&a.AssumedRole, "assumed-role", "", "name of the role to assume in each cluster's account")
	flags.IntVar(&a.Retries, "aws-max-retries", account.DefaultRetries, "how often to repeat a failed AWS call")
	flags.DurationVar(&a.RetryInterval, "aws-max-retry-interval", account.DefaultRetryInterval, "longest pause between those")
}

// Own loads the caller's credentials. Without a configured region it takes the given one.
func (a *AWS) Own(ctx context.Context, region string) (aws.Config, error) {
	if strings.HasPrefix(a.AssumedRole, "arn:") {
		return aws.Config{}, errors.New("--assumed-role takes a role's name, not its ARN: the account is each cluster's own")
	}
	if a.Retries < 0 || a.RetryInterval <= 0 {
		return aws.Config{}, errors.New("--aws-max-retries must be 0 or more, and --aws-max-retry-interval more than 0")
	}
	own, err := account.Own(ctx, a.Retries, a.RetryInterval)
	if own.Region == "" {
		own.Region = region
	}
	return own, err
}
