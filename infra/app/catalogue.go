package app

import (
	"fmt"
	"maps"
	"slices"

	"github.com/aws/aws-cdk-go/awscdk/v2"

	"github.com/slipway-dev/slipway/infra/release"
	"github.com/slipway-dev/slipway/shared/config/channel"
	"github.com/slipway-dev/slipway/shared/engine/plan"
	"github.com/slipway-dev/slipway/shared/fleet/proposal"
	"github.com/slipway-dev/slipway/shared/fleet/rollout"
	"github.com/slipway-dev/slipway/shared/model/keyring"
	"github.com/slipway-dev/slipway/shared/model/workflow"
	"github.com/slipway-dev/slipway/shared/steps"
)

// pins is the bucket's folder for the inputs of runs.
const pins = "pins"

// A step returns within about a minute. The rest is room for a slow AWS or API server.
const stepSeconds = 300

// catalogue says how large each function is, and all that it may do in the deployment's own account.
// What the steps may do in a cluster's account is in workload-role.yaml.
func (s *stack) catalogue() []function {
	const get, put, query, remove, check = "GetItem", "PutItem", "Query", "DeleteItem", "ConditionCheckItem"
	var (
		bare    = slices.Concat(s.assumeRole(), s.readBlobs(pins))
		renders = slices.Concat(bare, s.readBlobs(channel.BlobKind), s.readBlobs(channel.PartKind), s.decrypt(), s.groupSecrets("GetSecretValue", "DescribeSecret"))
		// reaches is for the steps that call an API server.
		reaches  = slices.Concat(s.readTokens(), s.readSecrets(release.RootSecrets))
		dispatch = slices.Concat(s.startRuns(), s.describeRuns(), s.announce())
		rollouts = s.startRollouts()
	)
	step := func(name workflow.Function, private bool, table []string, grants ...[]grant) function {
		return function{
			name: name, megabytes: 1024, seconds: stepSeconds, private: private, entersClusters: true,
			grants: slices.Concat(s.items(append([]string{get, put}, table...)...), slices.Concat(grants...)),
		}
	}
	all := []function{
		step(workflow.Begin, false, []string{query}, renders, s.writeBlobs(pins), s.listSecrets(), s.readSecrets(release.RootSecrets), s.describeRuns(), s.announce()),
		// A plan waits for a change set of each stack that differs.
		{
			name: workflow.Plan, megabytes: 1024, seconds: 900, private: true, entersClusters: true,
			grants: slices.Concat(s.items(get, put, query, remove), renders, reaches, s.listSecrets(), s.readBlobs(plan.BlobKind), s.writeBlobs(plan.BlobKind), dispatch),
		},
		step(workflow.TagSubnets, false, nil, renders),
		step(workflow.GenerateSecrets, false, nil, renders, s.groupSecrets("CreateSecret", "PutSecretValue", "TagResource", "RestoreSecret")),
		// It pins the discovered values anew after the network and security stacks.
		step(workflow.Stacks, true, []string{check}, renders, reaches, s.writeBlobs(pins)),
		step(workflow.ApplyManifests, true, nil, renders, reaches, s.readBlobs(plan.BlobKind)),
		step(workflow.PeerVPCs, false, []string{query, remove}, renders),
		step(workflow.Tidy, true, nil, renders, reaches),
		step(workflow.ReleaseResources, true, nil, bare, reaches, s.decrypt(), s.groupSecrets("GetSecretValue", "DescribeSecret")),
		step(workflow.DeleteStacks, false, nil, bare),
		step(workflow.DeleteLeftovers, false, []string{query, remove}, bare, s.listSecrets(), s.groupSecrets("DescribeSecret", "UntagResource", "DeleteSecret", "RestoreSecret")),

		step(workflow.AdvanceRollout, true, []string{query}, renders, reaches, dispatch, rollouts, s.readBlobs(rollout.RosterKind), s.writeBlobs(rollout.RosterKind), s.readAlarms()),

		// It enters the cluster's account to give up the lease there.
		{name: workflow.Finish, megabytes: 256, seconds: 60, entersClusters: true, grants: slices.Concat(s.items(get, put, query, remove), dispatch, s.assumeRole())},
		{name: workflow.Trigger, megabytes: 512, seconds: 300, reserved: release.TriggerConcurrency, grants: slices.Concat(s.items(get, put, query, remove), dispatch, rollouts, s.readStream(), s.sendDeadLetters())},
		{name: workflow.Sweep, megabytes: 512, seconds: 300, grants: slices.Concat(s.items(get, put, query, remove), dispatch, rollouts, s.readBlobs(rollout.RosterKind), s.appendToAuditLog())},
		// API Gateway waits 30 seconds at most.
		{name: workflow.RegistryAPI, megabytes: 1024, seconds: 29, reserved: release.APIConcurrency, grants: slices.Concat(s.items(get, put, query, remove, check), s.publish(), s.readBlobs(plan.BlobKind), s.readBlobs(rollout.RosterKind), dispatch, rollouts, s.readAuditLog(), s.searchLogs(),
			s.readBlobs(proposal.BlobKind), s.writeBlobs(proposal.BlobKind))},
		// It renders untrusted templates, so it may write nothing, read no secret and enter no account. At this size it has a whole processor.
		{name: workflow.PlanProposal, megabytes: 2048, seconds: 29, grants: slices.Concat(
			s.items(get, query), s.readBlobs(pins), s.readBlobs(channel.BlobKind), s.readBlobs(channel.PartKind), s.readBlobs(proposal.BlobKind))},
	}
	// A step that is not listed above renders the channel and reaches the API server.
	for _, name := range slices.Sorted(maps.Keys(steps.ByFunction())) {
		if !slices.ContainsFunc(all, func(f function) bool { return f.name == name }) {
			all = append(all, step(name, true, nil, renders, reaches))
		}
	}
	return append(all,
		// Add-ons at their limit take some 650 MiB to read from git and to store.
		function{
			name: workflow.ChannelSync, megabytes: 2048, scratch: 2048, seconds: 600, private: true,
			grants: slices.Concat(s.items(get, put, query, remove), s.publish(), s.pullCharts(), s.readSecrets(release.ChannelSecrets), s.decrypt(), s.readStream()),
		},
		function{
			name: workflow.RegistrySync, megabytes: 1024, seconds: 300, private: true,
			grants: slices.Concat(s.items(get, put, query, remove, check), s.readSecrets(release.RegistrySecrets), s.decrypt()),
		},
	)
}

func (s *stack) items(actions ...string) []grant {
	g := grant{resources: []string{s.arn("dynamodb", "table/"+s.table)}}
	for _, action := range actions {
		g.actions = append(g.actions, "dynamodb:"+action)
	}
	return []grant{g}
}

func (s *stack) readStream() []grant {
	return []grant{
		allow("dynamodb:DescribeStream", "dynamodb:GetShardIterator", "dynamodb:GetRecords").on(s.stream),
		allow("dynamodb:ListStreams").on("*").wildcardBecause("Lambda needs this action to poll a stream, and it takes no resource."),
	}
}

func (s *stack) sendDeadLetters() []grant {
	return []grant{allow("sqs:SendMessage").on(*s.deadLetters.QueueArn())}
}

func (s *stack) bucketARN() string {
	return fmt.Sprintf("arn:%s:s3:::%s", *awscdk.Aws_PARTITION(), s.bucket)
}

func (s *stack) blobs(action, kind string) grant {
	return allow(action).on(s.bucketARN() + "/" + kind + "/*").wildcardBecause("Objects are named by their digest.")
}

// readBlobs includes listing, without which S3 reports a missing object as denied.
func (s *stack) readBlobs(kind string) []grant {
	return []grant{s.blobs("s3:GetObject", kind), allow("s3:ListBucket").on(s.bucketARN())}
}

func (s *stack) writeBlobs(kind string) []grant { return []grant{s.blobs("s3:PutObject", kind)} }

func (s *stack) publish() []grant {
	return slices.Concat(s.readBlobs(channel.BlobKind), s.writeBlobs(channel.BlobKind), s.readBlobs(channel.PartKind), s.writeBlobs(channel.PartKind))
}

func (s *stack) pullCharts() []grant {
	return []grant{
		allow("ecr:GetAuthorizationToken").on("*").wildcardBecause("The action takes no resource."),
		allow("ecr:BatchGetImage", "ecr:GetDownloadUrlForLayer").on(fmt.Sprintf("arn:%s:ecr:*:*:repository/*", *awscdk.Aws_PARTITION())).
			wildcardBecause("Channels name the repositories of their charts, in any account that allows it."),
	}
}

func (s *stack) assumeRole() []grant {
	g := allow("sts:AssumeRole").on(fmt.Sprintf("arn:%s:iam::*:role/%s", *awscdk.Aws_PARTITION(), s.parameter(release.AssumedRole))).
		wildcardBecause("Clusters may be in any account whose role trusts Slipway. The setting workloadAccounts narrows this.")
	g.conditions = new(s.has(release.WorkloadAccounts).only(map[string]any{"StringEquals": map[string]any{"aws:ResourceAccount": s.list(release.WorkloadAccounts)}}))
	return []grant{g}
}

func (s *stack) decrypt() []grant { return []grant{s.onEach(release.KMSKeys, allow("kms:Decrypt"))} }

func (s *stack) readTokens() []grant {
	return []grant{allow("secretsmanager:GetSecretValue").on(s.arn("secretsmanager", "secret:"+s.parameter(release.TokenSecrets)+"*")).
		wildcardBecause("Each cluster may have a token of its own under this prefix.")}
}

// groupSecrets is for the generated secrets that clusters share. A cluster's own are in its account.
func (s *stack) groupSecrets(actions ...string) []grant {
	g := grant{resources: []string{s.arn("secretsmanager", "secret:"+keyring.GroupsFolder+"*")}, wildcard: "Channels name the groups and their secrets."}
	for _, action := range actions {
		g.actions = append(g.actions, "secretsmanager:"+action)
	}
	return []grant{g}
}

func (s *stack) listSecrets() []grant {
	return []grant{allow("secretsmanager:ListSecrets").on("*").wildcardBecause("The action takes no resource, and shows no value.")}
}

func (s *stack) readSecrets(listed release.Parameter) []grant {
	return []grant{s.onEach(listed, allow("secretsmanager:GetSecretValue"))}
}

func (s *stack) startRuns() []grant {
	return []grant{allow("states:StartExecution").on(eachTopWorkflow(s.machineARN)...)}
}

func (s *stack) describeRuns() []grant {
	return []grant{allow("states:DescribeExecution").on(eachTopWorkflow(s.executionsARN)...).wildcardBecause("Executions are named as they start.")}
}

func (s *stack) startRollouts() []grant {
	return []grant{
		allow("states:StartExecution").on(s.machineARN(workflow.Rollout)),
		allow("states:DescribeExecution").on(s.executionsARN(workflow.Rollout)).wildcardBecause("Executions are named as they start."),
	}
}

func (s *stack) searchLogs() []grant {
	return []grant{allow("logs:FilterLogEvents").on(s.arn("logs", "log-group:/aws/lambda/"+s.named("*"))).
		wildcardBecause("Each step has a group of its own. The API shows only the lines that a step has masked.")}
}

func (s *stack) readAlarms() []grant {
	return []grant{allow("cloudwatch:DescribeAlarms").on("*").wildcardBecause("Channels name their own alarms, and composite ones can be read only with this resource.")}
}

func eachTopWorkflow(arn func(workflow.Workflow) string) []string {
	var arns []string
	for _, workflow := range topWorkflows {
		arns = append(arns, arn(workflow))
	}
	return arns
}

func (s *stack) announce() []grant {
	return []grant{
		allow("sns:Publish").on(*s.outcomes.TopicArn()),
		allow("events:PutEvents").on(s.arn("events", "event-bus/"+s.parameter(release.EventBus))).only(s.has(release.EventBus)),
	}
}

var joinVPC = allow("ec2:CreateNetworkInterface", "ec2:DeleteNetworkInterface", "ec2:DescribeNetworkInterfaces", "ec2:DescribeSubnets",
	"ec2:AssignPrivateIpAddresses", "ec2:UnassignPrivateIpAddresses").on("*").
	wildcardBecause("Lambda attaches a function to a VPC only if its role has these actions on all resources.")
