package step_test

import (
	"context"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/slipway-dev/slipway/sandbox/cloud/canned"
	"github.com/slipway-dev/slipway/sandbox/steptest"
	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/base/progress"
	"github.com/slipway-dev/slipway/shared/engine/plan"
	"github.com/slipway-dev/slipway/shared/engine/readonly"
	"github.com/slipway-dev/slipway/shared/engine/step"
	"github.com/slipway-dev/slipway/shared/model/cluster/clustertest"
	"github.com/slipway-dev/slipway/shared/model/lifecycle"
	"github.com/slipway-dev/slipway/shared/model/workflow"
)

func newRun(t *testing.T, items map[string]string, options workflow.Options) *steptest.Run {
	record := clustertest.New("shop")
	record.ConfigItems = items
	return steptest.New(t, canned.Config(func(any) any { return &sts.GetCallerIdentityOutput{Account: new(record.AccountID())} }), record, workflow.Provision, options)
}

func stepOf(actions ...step.Action) step.Step {
	return step.Step{Function: "example", Condition: "Example", Work: func(*step.Inputs) (work step.Work) {
		for _, action := range actions {
			work.Stages = append(work.Stages, step.Stage{Tasks: step.For(lifecycle.SubnetTags), Plan: func(context.Context) ([]step.Action, error) { return step.One(action, nil) }})
		}
		return work
	}}
}

// counting is an action that lists a change, and gives the same answer each time that it is applied.
func counting(applied *int, result progress.Result, err error) step.Action {
	return step.Action{
		Changes: []plan.Change{{Action: plan.Update, Kind: "tag on", Name: "subnet-1"}},
		Apply: func(context.Context, step.Writers) (progress.Result, error) {
			*applied++
			return result, err
		},
	}
}

func TestTheEngineAppliesLifecyclesAndWindows(t *testing.T) {
	denied := canned.Refusal("UnauthorizedOperation", "no")
	for name, test := range map[string]struct {
		lifecycle, window string
		refusal, failure  error
		applied           int
		want              string
	}{
		"Sync applies":                              {lifecycle: "Sync", applied: 1, want: "done"},
		"Ignore does not":                           {lifecycle: "Ignore", want: "leaves it out"},
		"ExistsAndValidates fails":                  {lifecycle: "ExistsAndValidates", want: "failed: .*update tag on subnet-1"},
		"ExistsAndWarnIfChanges goes on":            {lifecycle: "ExistsAndWarnIfChanges", want: "not synced: subnet-tags"},
		"Sync fails on a denial":                    {lifecycle: "Sync", failure: denied, applied: 1, want: "failed: .*UnauthorizedOperation"},
		"WarnIfInsufficientAccess forgives it":      {lifecycle: "WarnIfInsufficientAccess", failure: denied, applied: 1, want: "for want of access"},
		"a refusal stops a write":                   {lifecycle: "Sync", refusal: fault.Refused("Example", "too risky"), want: "failed: .*too risky"},
		"a refusal means nothing to one that reads": {lifecycle: "ExistsAndWarnIfChanges", refusal: fault.Refused("Example", "too risky"), want: "not synced"},
		"a disruption waits for the window":         {lifecycle: "Sync", window: "Mon 09:00-10:00 UTC", want: "^yield"},
		"and begins inside it":                      {lifecycle: "Sync", window: "Sat 00:00-01:00 UTC", applied: 1, want: "done"},
	} {
		t.Run(name, func(t *testing.T) {
			// Virtual time starts on a Saturday, at midnight.
			synctest.Test(t, func(t *testing.T) {
				applied, items := 0, map[string]string{}
				action := counting(&applied, step.Done, test.failure)
				if action.Refusal = test.refusal; test.window != "" {
					items["slipway_maintenance_window"], action.Disrupts.What = test.window, "the upgrade"
				}
				out, err := newRun(t, items, workflow.Options{LifecycleOverrides: "subnet-tags=" + test.lifecycle}).Invoke(stepOf(action))
				got := fmt.Sprint(out.Outcome, ": ", out.Reason)
				if err != nil {
					got = "failed: " + err.Error()
				}
				if !regexp.MustCompile(test.want).MatchString(got) || applied != test.applied {
					t.Errorf("it was applied %d times and ended as %q; want %d and %q", applied, got, test.applied, test.want)
				}
			})
		})
	}
}

func TestAStageThatIsDoneIsNotRepeatedWhileALaterOneWaits(t *testing.T) {
	var first, second, third int
	s := stepOf(counting(&first, step.Done, nil), counting(&second, progress.Wait("not yet"), nil), counting(&third, step.Done, nil))
	r := newRun(t, nil, workflow.Options{})
	for range 3 {
		if out, err := r.Invoke(s); err != nil || out.Outcome != workflow.Wait {
			t.Fatal(out, err)
		}
	}
	if first != 1 || second != 3 || third != 0 {
		t.Errorf("the stages were applied %d, %d and %d times", first, second, third)
	}
}

func TestAnActionThatListsNoChangeCannotWrite(t *testing.T) {
	var refusal error
	silent := step.Action{Apply: func(ctx context.Context, w step.Writers) (progress.Result, error) {
		config := w.AWS
		config.HTTPClient = unreachable{t}
		_, refusal = s3.NewFromConfig(config).DeleteBucket(ctx, &s3.DeleteBucketInput{Bucket: new("files")})
		return step.Done, nil
	}}
	if _, err := newRun(t, nil, workflow.Options{}).Invoke(stepOf(silent)); err != nil || refusal == nil || !strings.Contains(refusal.Error(), "DeleteBucket") || fault.Classify(refusal).Reason != readonly.Reason {
		t.Errorf("the write gave %v, and the step %v", refusal, err)
	}
}

type unreachable struct{ t *testing.T }

func (u unreachable) Do(request *http.Request) (*http.Response, error) {
	u.t.Errorf("%s %s was sent", request.Method, request.URL)
	return nil, context.Canceled
}
