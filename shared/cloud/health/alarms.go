package health

import (
	"context"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch/types"

	"github.com/slipway-dev/slipway/shared/base/fault"
)

// Firing returns those of up to 100 alarms that are in the state ALARM. One that does not exist is an error.
func Firing(ctx context.Context, own aws.Config, names []string) (firing []string, err error) {
	states := map[string]types.StateValue{}
	// Without the types, only metric alarms are listed. Log alarms are newer, and a region may not know of them.
	for _, kinds := range [][]types.AlarmType{{types.AlarmTypeMetricAlarm, types.AlarmTypeCompositeAlarm}, {types.AlarmTypeLogAlarm}} {
		unseen := slices.DeleteFunc(slices.Clone(names), func(name string) bool { _, seen := states[name]; return seen })
		if len(unseen) == 0 {
			break // No name would mean all alarms.
		}
		err := readAlarms(ctx, own, &cloudwatch.DescribeAlarmsInput{AlarmNames: unseen, AlarmTypes: kinds}, states)
		if err != nil && (kinds[0] != types.AlarmTypeLogAlarm || fault.IsTransient(err)) {
			return nil, err
		}
	}
	for _, name := range names {
		state, exists := states[name]
		if !exists {
			return nil, fault.Invalid("NoAlarm", "CloudWatch in %s has no alarm %.255q: create it, or correct cluster/rollout.yaml", own.Region, name)
		}
		if state == types.StateValueAlarm {
			firing = append(firing, name)
		}
	}
	return firing, nil
}

func readAlarms(ctx context.Context, own aws.Config, input *cloudwatch.DescribeAlarmsInput, states map[string]types.StateValue) error {
	describe := cloudwatch.NewFromConfig(own).DescribeAlarms
	for more := true; more; more = aws.ToString(input.NextToken) != "" {
		page, err := describe(ctx, input)
		if err != nil {
			return fmt.Errorf("reading the rollout's alarms: %w", err)
		}
		for _, alarm := range page.MetricAlarms {
			states[aws.ToString(alarm.AlarmName)] = alarm.StateValue
		}
		for _, alarm := range page.CompositeAlarms {
			states[aws.ToString(alarm.AlarmName)] = alarm.StateValue
		}
		for _, alarm := range page.LogAlarms {
			states[aws.ToString(alarm.AlarmName)] = alarm.StateValue
		}
		input.NextToken = page.NextToken
	}
	return nil
}
