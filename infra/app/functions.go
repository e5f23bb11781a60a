package app

import (
	"encoding/json"
	"fmt"
	"path/filepath"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslogs"
	"github.com/aws/jsii-runtime-go"

	"github.com/slipway-dev/slipway/shared/config/deployment"
	"github.com/slipway-dev/slipway/shared/model/workflow"
)

// function is how one Lambda is deployed.
type function struct {
	name               workflow.Function
	megabytes, scratch int
	seconds            int
	// private puts it into the VPC, if there is one: it reaches hosts that may have no public address.
	private bool
	// entersClusters gives its role the path that workload accounts trust.
	entersClusters bool
	grants         []grant
}

func (s *stack) functionARN(name workflow.Function) string {
	return s.arn("lambda", "function:"+s.named(string(name)))
}

func (s *stack) rolePath(group string) string { return "/" + s.config.Name + "/" + group + "/" }

func (s *stack) addFunctions(folder string) error {
	settings := s.config.Config
	settings.Table, settings.Bucket = s.table, s.bucket
	settings.StateMachines, settings.Topic = s.machineARN(""), *s.outcomes.TopicArn()
	environment, err := json.Marshal(settings)
	if err != nil {
		return fmt.Errorf("encoding the functions' settings: %w", err)
	}
	s.functions = map[workflow.Function]awslambda.Function{}
	for _, f := range s.catalogue() {
		s.functions[f.name] = s.addFunction(f, filepath.Join(folder, string(f.name)), string(environment))
	}
	s.output("TrustedRoles", "The roles that each workload account must trust",
		fmt.Sprintf("arn:%s:iam::%s:role%s*", *awscdk.Aws_PARTITION(), *awscdk.Aws_ACCOUNT_ID(), s.rolePath("steps")))
	return nil
}

func (s *stack) addFunction(f function, code, environment string) awslambda.Function {
	id, name := logicalID(f.name), s.named(string(f.name))
	logs := s.addLogGroup(id, "/aws/lambda/"+name)
	grants := append([]grant{
		allow("logs:CreateLogStream", "logs:PutLogEvents").on(s.arn("logs", "log-group:"+*logs.Ref()+":*")).wildcardBecause("Lambda names the streams in the function's own group."),
	}, f.grants...)
	inVPC := f.private && len(s.config.VPC.Subnets) > 0
	if inVPC {
		grants = append(grants, joinVPC)
	}
	group := "services"
	if f.entersClusters {
		group = "steps"
	}

	props := &awslambda.FunctionProps{
		FunctionName: &name,
		Runtime:      awslambda.Runtime_PROVIDED_AL2023(),
		Architecture: awslambda.Architecture_ARM_64(),
		Handler:      new("bootstrap"),
		Code:         awslambda.Code_FromAsset(&code, nil),
		MemorySize:   new(float64(f.megabytes)),
		Timeout:      awscdk.Duration_Seconds(new(float64(f.seconds))),
		Environment:  &map[string]*string{deployment.Variable: &environment},
		Role:         s.addRole(id, "lambda", s.rolePath(group), grants),
		LogGroup:     awslogs.LogGroup_FromLogGroupName(s.Stack, new(id+"LogsByName"), logs.Ref()),

		CurrentVersionOptions: &awslambda.VersionOptions{RemovalPolicy: keepVersions},
	}
	if f.scratch > 0 {
		props.EphemeralStorageSize = awscdk.Size_Mebibytes(new(float64(f.scratch)))
	}
	lambda := awslambda.NewFunction(s.Stack, &id, props)
	if inVPC {
		// The construct's own option needs the VPC looked up, which takes credentials and a network.
		lambda.Node().DefaultChild().(awslambda.CfnFunction).SetVpcConfig(&awslambda.CfnFunction_VpcConfigProperty{
			SubnetIds: jsii.Strings(s.config.VPC.Subnets...), SecurityGroupIds: jsii.Strings(s.config.VPC.SecurityGroups...),
		})
	}
	return lambda
}

// allowInvoke lets a service call a function, on behalf of one resource only.
func (s *stack) allowInvoke(id string, name workflow.Function, service, source string) awslambda.CfnPermission {
	return awslambda.NewCfnPermission(s.Stack, new(id+"Permission"), &awslambda.CfnPermissionProps{
		Action: new("lambda:InvokeFunction"), FunctionName: s.functions[name].FunctionName(), Principal: new(service + ".amazonaws.com"), SourceArn: &source,
	})
}
