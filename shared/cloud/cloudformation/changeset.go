package cloudformation

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	cfn "github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/config/render"
)

const (
	changeSetLimit = 3 * time.Minute
	// abandonedAfter is longer than any plan takes. An older change set is that of a plan that was killed.
	abandonedAfter = time.Hour
)

// Inspector asks CloudFormation what an update would do, and what has drifted.
type Inspector struct {
	Client
	// Prefix starts the names of its change sets and the keys of their templates.
	Prefix string
	// ChangeSets keeps those that it makes, until RemoveChangeSets.
	ChangeSets *ChangeSets
	// Bucket holds, for a moment, a template that is too large to send inline.
	Bucket interface {
		Exists(ctx context.Context) (bool, error)
		PutTemplate(ctx context.Context, key, template string) (url string, err error)
		DeleteTemplate(ctx context.Context, key string) error
	}
}

// noChangeSet says why CloudFormation gave no answer, so that the templates are compared here.
type noChangeSet struct {
	why string
	// rejected says that the update would be refused too.
	rejected bool
}

func (n noChangeSet) Error() string { return n.why }

var errNoChanges = errors.New("the change set is empty")

// changeSet makes one, or finds it from an earlier try, and reads it.
func (i Inspector) changeSet(ctx context.Context, spec Spec, body string, live *Stack) ([]types.Change, error) {
	lasting, cancel := context.WithTimeout(context.WithoutCancel(ctx), changeSetLimit)
	defer cancel()
	// Listing comes first, so that a role which has not been given change sets at all makes none.
	owned, err := i.ownChangeSets(ctx, live.Name)
	if fault.IsDenied(err) {
		return nil, noChangeSet{why: "the role may not list and delete change sets"}
	} else if err != nil {
		return nil, err
	}
	same, name, made, mayLeave := i.samePrefix(spec, body, live), "", time.Now(), true
	for earlier, at := range owned {
		i.ChangeSets.note(live.Name, earlier)
		if strings.HasPrefix(earlier, same) {
			name, made = earlier, at
		} else {
			mayLeave = false // A template that differs from try to try would never be ready.
		}
	}
	if name == "" {
		if name = same + strings.ToLower(rand.Text()); len(body) > inlineLimit {
			name += stagedSuffix
		}
		if err := i.createChangeSet(lasting, spec, body, live, name); err != nil {
			return nil, err
		}
	}
	return i.readChangeSet(lasting, live, name, made, !render.IsMadeUp(body), mayLeave)
}

func (i Inspector) createChangeSet(ctx context.Context, spec Spec, body string, live *Stack, name string) (err error) {
	input := &cfn.CreateChangeSetInput{
		StackName: &live.ID, ChangeSetName: &name, ClientToken: &name, ChangeSetType: types.ChangeSetTypeUpdate,
		TemplateBody: &body, Tags: toAWS(spec.Tags), Capabilities: capabilities,
	}
	if len(body) > inlineLimit {
		var url string
		if url, err = i.stage(ctx, name, body); err != nil {
			return err
		}
		defer func() {
			if err != nil {
				err = cmp.Or(i.Bucket.DeleteTemplate(ctx, name), err)
			}
		}()
		input.TemplateBody, input.TemplateURL = nil, &url
	}
	switch _, err := i.API.CreateChangeSet(ctx, input); {
	case fault.IsDenied(err):
		return noChangeSet{why: "the role may not create change sets"}
	case refusedWith(err, "_IN_PROGRESS state"):
		return noChangeSet{why: "an operation on the stack has just begun"}
	case err != nil:
		if err = i.explain(err, "making a change set for stack "+spec.Name, body); fault.ReasonOf(err) == "StackRejected" {
			return noChangeSet{why: err.Error(), rejected: true}
		}
		return err
	}
	i.ChangeSets.note(live.Name, name)
	return nil
}

func (i Inspector) stage(ctx context.Context, key, body string) (string, error) {
	exists, err := i.Bucket.Exists(ctx)
	if err != nil {
		return "", err
	}
	if !exists {
		return "", noChangeSet{why: "the template is too large to send, and the bucket does not exist yet"}
	}
	url, err := i.Bucket.PutTemplate(ctx, key, body)
	if fault.IsDenied(err) {
		return "", noChangeSet{why: "the template is too large to send, and the role may not write to the bucket"}
	}
	return url, err
}

// readChangeSet waits for the change set to settle, unless it may leave that to a later try. Final says that its template has no stand-ins.
func (i Inspector) readChangeSet(ctx context.Context, live *Stack, name string, made time.Time, final, mayLeave bool) (changes []types.Change, err error) {
	input := &cfn.DescribeChangeSetInput{StackName: &live.ID, ChangeSetName: &name}
	unfinished := func() (bool, error) {
		if mayLeave && i.ChangeSets.leaves() {
			return false, ErrAwaited
		}
		return false, nil
	}
	err = poll(ctx, func() (bool, error) {
		for {
			out, err := i.API.DescribeChangeSet(ctx, input)
			if NotYetVisible(err, made) {
				return unfinished()
			} else if err != nil {
				return false, fmt.Errorf("reading the change set of stack %s: %w", live.Name, err)
			}
			reason := aws.ToString(out.StatusReason)
			switch {
			case out.Status == types.ChangeSetStatusCreatePending || out.Status == types.ChangeSetStatusCreateInProgress:
				return unfinished()
			case strings.Contains(reason, "didn't contain changes") || strings.Contains(reason, "No updates are to be performed"):
				return false, errNoChanges
			case out.Status != types.ChangeSetStatusCreateComplete:
				// A name that is taken may be free by the time of the update, but a property stays wrong.
				return false, noChangeSet{why: "its change set failed: " + i.WhyFailed(ctx, out), rejected: final && strings.Contains(reason, "PropertyValidation")}
			}
			if changes, input.NextToken = append(changes, out.Changes...), out.NextToken; aws.ToString(out.NextToken) == "" {
				return true, nil
			}
		}
	})
	return changes, err
}

// NotYetVisible reports whether err only says that DescribeChangeSet does not yet find a change set that was made at that time.
func NotYetVisible(err error, made time.Time) bool {
	return fault.HasCode(err, "ChangeSetNotFound") && time.Since(made) < longestLag
}

func (i Inspector) removeChangeSet(ctx context.Context, stack, name string) error {
	_, err := i.API.DeleteChangeSet(ctx, &cfn.DeleteChangeSetInput{StackName: &stack, ChangeSetName: &name})
	if _, gone := errors.AsType[*types.ChangeSetNotFoundException](err); err != nil && !gone {
		return fmt.Errorf("deleting change set %s of stack %s: %w", name, stack, err)
	}
	if strings.HasSuffix(name, stagedSuffix) {
		return i.Bucket.DeleteTemplate(ctx, name)
	}
	return nil
}

// ownChangeSets gives, by name, when earlier tries at the plan made theirs. It removes those that any plan has abandoned.
func (i Inspector) ownChangeSets(ctx context.Context, stack string) (map[string]time.Time, error) {
	owned, abandoned := map[string]time.Time{}, []string(nil)
	for pages := cfn.NewListChangeSetsPaginator(i.API, &cfn.ListChangeSetsInput{StackName: &stack}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, fmt.Errorf("listing the change sets of stack %s: %w", stack, err)
		}
		for _, set := range page.Summaries {
			switch name, made := aws.ToString(set.ChangeSetName), aws.ToTime(set.CreationTime); {
			case strings.HasPrefix(name, i.Prefix) && time.Since(made) > abandonedAfter:
				abandoned = append(abandoned, name)
			case i.ChangeSets.Owner != "" && strings.HasPrefix(name, i.ownedPrefix()) && !strings.HasPrefix(string(set.Status), "DELETE_"):
				owned[name] = made
			}
		}
	}
	for _, name := range abandoned {
		err := i.removeChangeSet(ctx, stack, name)
		// One that is being deleted, or stuck, must not hold up every later plan.
		if _, busy := errors.AsType[*types.InvalidChangeSetStatusException](err); err != nil && !busy {
			return nil, err
		}
	}
	return owned, nil
}

// poll calls check, with growing pauses, until it is done or fails.
func poll(ctx context.Context, check func() (done bool, err error)) error {
	for pause := 100 * time.Millisecond; ; pause = min(pause+pause/2, 3*time.Second) {
		if done, err := check(); done || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("waiting for CloudFormation: %w", ctx.Err())
		case <-time.After(pause):
		}
	}
}
