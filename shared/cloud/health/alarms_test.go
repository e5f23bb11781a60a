package health

import (
	"slices"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/cloudwatch"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch/types"

	"github.com/slipway-dev/slipway/sandbox/cloud/canned"
	"github.com/slipway-dev/slipway/shared/base/fault"
)

func TestLogAlarmsCountWhereTheRegionHasThem(t *testing.T) {
	firing := func(logAlarms any) ([]string, error) {
		return Firing(t.Context(), canned.Config(func(input any) any {
			if slices.Contains(input.(*cloudwatch.DescribeAlarmsInput).AlarmTypes, types.AlarmTypeLogAlarm) {
				return logAlarms
			}
			return &cloudwatch.DescribeAlarmsOutput{MetricAlarms: []types.MetricAlarm{{AlarmName: new("latency"), StateValue: types.StateValueOk}}}
		}), []string{"latency", "panics"})
	}
	got, err := firing(&cloudwatch.DescribeAlarmsOutput{LogAlarms: []types.LogAlarm{{AlarmName: new("panics"), StateValue: types.StateValueAlarm}}})
	if err != nil || !slices.Equal(got, []string{"panics"}) {
		t.Errorf("got %v, %v", got, err)
	}
	if _, err := firing(canned.Refusal("ValidationError", "")); fault.ReasonOf(err) != "NoAlarm" {
		t.Errorf("got %v", err)
	}
}
