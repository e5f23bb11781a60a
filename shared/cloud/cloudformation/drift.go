package cloudformation

import (
	"context"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	cfn "github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"github.com/slipway-dev/slipway/shared/base/progress"
)

// Drift is a resource that was changed or deleted behind its stack's back.
type Drift struct {
	ID, Type    string
	Deleted     bool
	Differences []Difference
}

// Difference is a property whose value is not the template's.
type Difference struct{ Path, Expected, Actual string }

// Drift has CloudFormation compare a stack with its resources. If some could not be compared, partial says why.
func (i Inspector) Drift(ctx context.Context, live *Stack) (drifts []Drift, partial string, err error) {
	limited, cancel := context.WithTimeout(ctx, changeSetLimit)
	defer cancel()
	drifts, partial, err = i.detect(limited, live)
	if err != nil && limited.Err() != nil && ctx.Err() == nil {
		return nil, "the detection takes more than " + progress.Duration(changeSetLimit), nil
	}
	return drifts, partial, err
}

func (i Inspector) detect(ctx context.Context, live *Stack) (drifts []Drift, partial string, err error) {
	var started *cfn.DetectStackDriftOutput
	// A stack has one detection at a time. The other may be of a cluster that shares it, or this one's, whose reply was lost.
	err = poll(ctx, func() (done bool, err error) {
		if started, err = i.API.DetectStackDrift(ctx, &cfn.DetectStackDriftInput{StackName: &live.ID}); refusedWith(err, "already in progress") {
			return false, nil
		}
		return true, err
	})
	if refusedWith(err, "_IN_PROGRESS") {
		return nil, "an operation on it has just begun", nil
	} else if err != nil {
		return nil, "", fmt.Errorf("detecting the drift of stack %s: %w", live.Name, err)
	}
	err = poll(ctx, func() (bool, error) {
		out, err := i.API.DescribeStackDriftDetectionStatus(ctx, &cfn.DescribeStackDriftDetectionStatusInput{StackDriftDetectionId: started.StackDriftDetectionId})
		if err != nil {
			return false, fmt.Errorf("detecting the drift of stack %s: %w", live.Name, err)
		}
		if out.DetectionStatus == types.StackDriftDetectionStatusDetectionFailed {
			partial = "the detection failed: " + i.brief(aws.ToString(out.DetectionStatusReason))
		}
		return out.DetectionStatus != types.StackDriftDetectionStatusDetectionInProgress, nil
	})
	if err != nil {
		return nil, "", err
	}
	input := &cfn.DescribeStackResourceDriftsInput{StackName: &live.ID, StackResourceDriftStatusFilters: []types.StackResourceDriftStatus{
		types.StackResourceDriftStatusModified, types.StackResourceDriftStatusDeleted,
	}}
	for pages := cfn.NewDescribeStackResourceDriftsPaginator(i.API, input); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, "", fmt.Errorf("reading the drift of stack %s: %w", live.Name, err)
		}
		for _, found := range page.StackResourceDrifts {
			if drift := driftFromAWS(found); drift.Deleted || len(drift.Differences) > 0 {
				drifts = append(drifts, drift)
			}
		}
	}
	return drifts, partial, nil
}

// driftFromAWS leaves out a group's desired capacity, which is the autoscaler's to change.
func driftFromAWS(found types.StackResourceDrift) Drift {
	drift := Drift{
		ID: aws.ToString(found.LogicalResourceId), Type: aws.ToString(found.ResourceType),
		Deleted: found.StackResourceDriftStatus == types.StackResourceDriftStatusDeleted,
	}
	for _, d := range found.PropertyDifferences {
		drift.Differences = append(drift.Differences, Difference{aws.ToString(d.PropertyPath), aws.ToString(d.ExpectedValue), aws.ToString(d.ActualValue)})
	}
	drift.Differences = slices.DeleteFunc(drift.Differences, func(d Difference) bool { return drift.Type == groupType && d.Path == "/DesiredCapacity" })
	return drift
}
