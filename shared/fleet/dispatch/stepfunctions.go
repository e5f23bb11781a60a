package dispatch

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sfn"
	"github.com/aws/aws-sdk-go-v2/service/sfn/types"

	"github.com/slipway-dev/slipway/shared/config/deployment"
	"github.com/slipway-dev/slipway/shared/model/workflow"
)

// StepFunctions is the deployment's state machines.
func StepFunctions(own aws.Config, config deployment.Config) deployment.Workflows {
	client := sfn.NewFromConfig(own)
	return stepFunctions{config: config, start: client.StartExecution, describe: client.DescribeExecution}
}

// stepFunctions holds methods and not the client, so that the linker can drop all its other operations.
type stepFunctions struct {
	config   deployment.Config
	start    func(context.Context, *sfn.StartExecutionInput, ...func(*sfn.Options)) (*sfn.StartExecutionOutput, error)
	describe func(context.Context, *sfn.DescribeExecutionInput, ...func(*sfn.Options)) (*sfn.DescribeExecutionOutput, error)
}

func (s stepFunctions) Start(ctx context.Context, workflow workflow.Workflow, name string, input workflow.Input) (string, error) {
	text, err := json.Marshal(input)
	if err != nil {
		return "", err
	}
	machine := s.config.StateMachine(workflow)
	out, err := s.start(ctx, &sfn.StartExecutionInput{StateMachineArn: &machine, Name: &name, Input: aws.String(string(text))})
	if err == nil {
		return aws.ToString(out.ExecutionArn), nil
	}
	if _, exists := errors.AsType[*types.ExecutionAlreadyExists](err); !exists {
		return "", err
	}
	execution := strings.Replace(machine, ":stateMachine:", ":execution:", 1) + ":" + name
	status, err := s.Ended(ctx, execution)
	if err == nil && status != "" {
		err = deployment.ErrNameUsed
	}
	return execution, err
}

func (s stepFunctions) Ended(ctx context.Context, execution string) (string, error) {
	out, err := s.describe(ctx, &sfn.DescribeExecutionInput{ExecutionArn: &execution})
	if _, missing := errors.AsType[*types.ExecutionDoesNotExist](err); missing {
		return deployment.Missing, nil
	}
	if err != nil {
		return "", fmt.Errorf("describing execution %s: %w", workflow.NameOf(execution), err)
	}
	if out.Status == types.ExecutionStatusRunning || out.Status == types.ExecutionStatusPendingRedrive {
		return "", nil
	}
	return string(out.Status), nil
}
