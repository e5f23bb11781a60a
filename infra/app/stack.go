// Package app is the CDK app: one stack that holds a whole deployment.
package app

import (
	"fmt"
	"maps"
	"slices"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssns"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssqs"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsstepfunctions"

	"github.com/slipway-dev/slipway/infra/config"
	"github.com/slipway-dev/slipway/shared/model/workflow"
)

// Options says what to synthesise, from what and where to.
type Options struct {
	Config config.Config
	// Functions is a folder with <function>/bootstrap for every function.
	Functions string
	// Out receives the cloud assembly.
	Out string
}

// stack is a deployment under construction. Each add method uses what the earlier ones have set.
type stack struct {
	awscdk.Stack
	config config.Config

	table, stream, bucket string
	outcomes, alarms      awssns.Topic
	deadLetters           awssqs.Queue
	functions             map[workflow.Function]awslambda.Function
	topMachines           []awsstepfunctions.CfnStateMachine
	api                   string
}

// Synthesize writes the cloud assembly, and returns the path of the stack's template.
// It needs Node.js and no network. It fails on any finding of cdk-nag that has no written reason.
func Synthesize(options Options) (template string, err error) {
	defer func() {
		// The CDK reports every error by panicking.
		if problem := recover(); problem != nil {
			err = fmt.Errorf("synthesising: %v", problem)
		}
	}()
	app := awscdk.NewApp(&awscdk.AppProps{Outdir: &options.Out, AnalyticsReporting: new(false), StackTraces: new(false)})
	s := &stack{config: options.Config}
	s.Stack = awscdk.NewStack(app, &s.config.Name, &awscdk.StackProps{
		Description: new("Slipway: creates, updates and retires Kubernetes clusters"),
		Env:         &awscdk.Environment{Account: optional(s.config.Account), Region: optional(s.config.Region)},
	})

	s.addTable()
	s.addBucket()
	s.addTopics()
	s.addDeadLetterQueue()
	if err := s.addFunctions(options.Functions); err != nil {
		return "", err
	}
	if err := s.addWorkflows(); err != nil {
		return "", err
	}
	s.addTriggers()
	s.addAPI()
	s.addDashboard(s.addAlarms())
	for _, key := range slices.Sorted(maps.Keys(s.config.Tags)) {
		// cfn-lint's schema has no tags on a dashboard, so not every region may take them.
		awscdk.Tags_Of(s.Stack).Add(&key, new(s.config.Tags[key]), &awscdk.TagProps{ExcludeResourceTypes: &[]*string{new("AWS::CloudWatch::Dashboard")}})
	}

	inspect(app)
	artifact := app.Synth(nil).GetStackArtifact(s.ArtifactId())
	return *artifact.TemplateFullPath(), findings(options.Out)
}

// named gives a resource a name that people can find, and that other resources can know in advance.
func (s *stack) named(what string) string { return s.config.Name + "-" + what }

// arn is the ARN of a resource in the deployment's account and region.
func (s *stack) arn(service, resource string) string {
	return fmt.Sprintf("arn:%s:%s:%s:%s:%s", *awscdk.Aws_PARTITION(), service, *awscdk.Aws_REGION(), *awscdk.Aws_ACCOUNT_ID(), resource)
}

func (s *stack) output(name, description, value string) {
	awscdk.NewCfnOutput(s.Stack, new(name+"Output"), &awscdk.CfnOutputProps{Key: &name, Description: &description, Value: &value})
}

func optional(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

func minutes(n int) awscdk.Duration { return awscdk.Duration_Minutes(new(float64(n))) }
