package app

import (
	"fmt"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2/awscloudwatch"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssns"
	"github.com/aws/aws-cdk-go/awscdk/v2/interfaces/interfacesawscloudwatch"

	"github.com/slipway-dev/slipway/shared/engine/notify"
	"github.com/slipway-dev/slipway/shared/model/workflow"
)

func (s *stack) addTopics() {
	var needAPerson []string
	for _, outcome := range []notify.Outcome{notify.Failed, notify.Stalled, notify.Rejected, notify.AwaitingApproval, notify.Drifted, notify.RolloutHalted} {
		needAPerson = append(needAPerson, string(outcome))
	}
	s.outcomes = s.addTopic("Outcomes", "Each run's outcome, with the cluster, the blocker and the next command", map[string]any{"outcome": needAPerson})
	s.alarms = s.addTopic("Alarms", "The alarms, as they go off and as they clear", nil)
	// A topic's own policy replaces the default one, which is what lets CloudWatch publish.
	s.alarms.AddToResourcePolicy(serviceMay("cloudwatch", "sns:Publish", *s.alarms.TopicArn(), s.arn("cloudwatch", "alarm:"+s.named("*"))))
}

func (s *stack) addTopic(id, description string, emailFilter any) awssns.Topic {
	topic := awssns.NewTopic(s.Stack, &id, &awssns.TopicProps{TopicName: new(s.named(strings.ToLower(id))), EnforceSSL: new(true)})
	for _, email := range s.config.Emails {
		awssns.NewCfnSubscription(topic, &email, &awssns.CfnSubscriptionProps{
			TopicArn: topic.TopicArn(), Protocol: new("email"), Endpoint: &email, FilterPolicy: emailFilter,
		})
	}
	s.output(id, description, *topic.TopicArn())
	return topic
}

type alarm struct {
	name, advice string
	metric       awscloudwatch.Metric
	// It goes off when so many periods in a row reach the threshold.
	threshold, periods float64
	// silence turns it round: it goes off below the threshold, and without data.
	silence bool
}

func (s *stack) addAlarms() []interfacesawscloudwatch.IAlarmRef {
	alarms := []alarm{
		{
			name: "runs-failed", metric: s.measured(notify.RunsFailed, "Sum"), threshold: 1, periods: 1,
			advice: "A run has failed. `slipway status` names the cluster and the cause.",
		},
		{
			name: "runs-stalled", metric: s.measured(notify.RunsStalled, "Maximum"), threshold: 1, periods: 1,
			advice: "A run has got no further for an hour, and is not in an intended wait. `slipway status` names the cluster and the blocker.",
		},
		{
			name: "rollout-halted", metric: s.measured(notify.RolloutsHalted, "Sum"), threshold: 1, periods: 1,
			advice: "A channel's rollout has halted, and later waves stay where they are. `slipway rollout status` says why.",
		},
		{
			name: "sweep-silent", metric: s.measured(notify.Sweeps, "Sum"), threshold: 1, periods: 3, silence: true,
			advice: "The sweep is not running, so nothing retries failed clusters or frees dead locks. " + s.seeLogs(workflow.Sweep),
		},
		{
			name: "dead-letters", metric: s.deadLetterCount(), threshold: 1, periods: 1,
			advice: "An event could not be handled. The sweep makes up for it: find the cause, then purge the queue. " + s.seeLogs(workflow.Trigger),
		},
		{
			name: "registry-errors", metric: s.apiMetric("5xx", "Sum"), threshold: 1, periods: 2,
			advice: "The registry API is answering with server errors. " + s.seeLogs(workflow.RegistryAPI),
		},
	}
	for _, sync := range []workflow.Function{workflow.ChannelSync, workflow.RegistrySync} {
		if s.functions[sync] != nil {
			alarms = append(alarms, alarm{
				name: string(sync) + "-failing", metric: s.functionMetric(sync, "Errors", "Sum"), threshold: 1, periods: 3,
				advice: "Changes are not reaching Slipway. " + s.seeLogs(sync),
			})
		}
	}
	var added []interfacesawscloudwatch.IAlarmRef
	for _, a := range alarms {
		added = append(added, s.addAlarm(a))
	}
	return added
}

func (s *stack) seeLogs(name workflow.Function) string {
	return fmt.Sprintf("See `aws logs tail /aws/lambda/%s --since 1h`.", s.named(string(name)))
}

func (s *stack) addAlarm(a alarm) awscloudwatch.Alarm {
	props := &awscloudwatch.AlarmProps{
		AlarmName: new(s.named(a.name)), AlarmDescription: &a.advice,
		Metric: a.metric, Threshold: &a.threshold, EvaluationPeriods: &a.periods,
		ComparisonOperator: awscloudwatch.ComparisonOperator_GREATER_THAN_OR_EQUAL_TO_THRESHOLD,
		TreatMissingData:   awscloudwatch.TreatMissingData_NOT_BREACHING,
	}
	if a.silence {
		props.ComparisonOperator, props.TreatMissingData = awscloudwatch.ComparisonOperator_LESS_THAN_THRESHOLD, awscloudwatch.TreatMissingData_BREACHING
	}
	added := awscloudwatch.NewAlarm(s.Stack, new(logicalID(a.name)+"Alarm"), props)
	// The package of ready-made actions would add many more of the CDK's packages to the build.
	resource := added.Node().DefaultChild().(awscloudwatch.CfnAlarm)
	resource.SetAlarmActions(&[]*string{s.alarms.TopicArn()})
	resource.SetOkActions(&[]*string{s.alarms.TopicArn()})
	return added
}
