// Package host runs a function in Lambda.
package host

import (
	"context"
	"fmt"
	"os"

	"github.com/aws/aws-lambda-go/lambda"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/rs/zerolog"

	"github.com/slipway-dev/slipway/shared/base/blob/bucket"
	"github.com/slipway-dev/slipway/shared/base/store/dynamo"
	"github.com/slipway-dev/slipway/shared/cloud/account"
	"github.com/slipway-dev/slipway/shared/config/audit"
	"github.com/slipway-dev/slipway/shared/config/deployment"
	"github.com/slipway-dev/slipway/shared/config/secret"
	"github.com/slipway-dev/slipway/shared/engine/invoke"
	"github.com/slipway-dev/slipway/shared/fleet/dispatch"
)

// Serve is the whole of a function's main.
func Serve(handler func(*deployment.Env) invoke.Handler) {
	log := zerolog.New(os.Stderr)
	config, err := deployment.Parse(os.Getenv(deployment.Variable))
	if err != nil {
		log.Fatal().Err(err).Send()
	}
	own, err := account.Own(context.Background(), account.DefaultRetries, account.DefaultRetryInterval)
	if err != nil {
		log.Fatal().Err(err).Send()
	}
	env := Connect(config, own)
	env.Log, env.Metrics = os.Stderr, os.Stdout
	lambda.Start(handler(env))
}

// Connect gives a function the deployment's services. It makes no call.
func Connect(config deployment.Config, own aws.Config) *deployment.Env {
	return &deployment.Env{
		Config:    config,
		AWS:       own,
		Store:     dynamo.New(own, config.Table),
		Blobs:     bucket.New(own, config.Bucket),
		Archive:   bucket.NewArchive(own, config.Bucket, audit.Folder),
		Workflows: dispatch.StepFunctions(own, config),
		Token:     secret.Tokens(own, config.TokenSecrets),
		Writer:    fmt.Sprintf("deployment %s in %s", config.Name, own.Region),
		LogLevel:  zerolog.InfoLevel,
	}
}
