package cloudformation

import (
	"context"
	"fmt"

	cfn "github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"
	"github.com/rs/zerolog"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/base/progress"
)

// Delete takes one step towards removing a stack, and is done when there is none.
// It refuses a stack that may does not admit: pass Cluster.Owns, or Named.
func (c Client) Delete(ctx context.Context, name string, may Guard) (progress.Result, error) {
	live, err := c.Get(ctx, name)
	if err != nil {
		return progress.Result{}, err
	}
	seen := Observed{Stack: live}
	if live != nil && live.condition() != busy {
		if seen.Last, err = c.lastOperation(ctx, live); err != nil {
			return progress.Result{}, err
		}
	}
	decision, err := DecideDeletion(may, seen)
	switch {
	case err != nil:
		return progress.Result{}, err
	case decision.Action == None:
		return progress.Done("stack %s is gone", name), nil
	case decision.Action == Wait:
		return progress.Wait("stack %s is %s", name, live.Status), nil
	}
	zerolog.Ctx(ctx).Info().Str("stack", name).Msg("deleting a stack")
	return c.startDeletion(ctx, live, Delete)
}

// startDeletion goes by ID, so that it cannot hit a namesake that was created since it was observed.
func (c Client) startDeletion(ctx context.Context, live *Stack, action Action) (progress.Result, error) {
	if err := c.protect(ctx, live, false); err != nil {
		return progress.Result{}, err
	}
	_, err := c.API.DeleteStack(ctx, &cfn.DeleteStackInput{StackName: &live.ID, ClientRequestToken: new(c.token(action, live.Name))})
	switch {
	case overtaken(err):
		return progress.Wait("stack %s is busy, and is deleted next", live.Name), nil
	case refusedWith(err, "in use by"):
		return progress.Result{}, fault.Failed(ReasonDeleteFailed, "deleting stack %s: %s", live.Name, c.brief(err.Error()))
	case fault.IsDenied(err) && live.Protected:
		_ = c.protect(ctx, &Stack{ID: live.ID, Name: live.Name}, true) // The denial is what must be reported.
		fallthrough
	case err != nil:
		return progress.Result{}, fmt.Errorf("deleting stack %s: %w", live.Name, err)
	case action == Replace && live.Status != types.StackStatusReviewInProgress:
		return progress.Moving("deleting stack %s, whose creation failed, to create it again", live.Name), nil
	default:
		return progress.Moving("deleting stack %s", live.Name), nil
	}
}
