package stacks

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	cfn "github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"github.com/slipway-dev/slipway/sandbox/cloud/query"
)

type changeSet struct {
	name, id string
	request  *cfn.CreateChangeSetInput
	revision
	changes        []types.Change
	activity       *activity
	created, ready time.Time
	failure        string
	obsolete       bool
	// unseen says that the next DescribeChangeSet will not find it yet.
	unseen bool
	// execution is nil until it is executed. From then on, only its ARN describes it.
	execution *operation
}

func (c *changeSet) status() (types.ChangeSetStatus, types.ExecutionStatus, *string) {
	execution := types.ExecutionStatusAvailable
	switch {
	case time.Since(c.created) < c.ready.Sub(c.created)/2:
		return types.ChangeSetStatusCreatePending, types.ExecutionStatusUnavailable, nil
	case time.Now().Before(c.ready):
		return types.ChangeSetStatusCreateInProgress, types.ExecutionStatusUnavailable, nil
	case c.failure != "":
		return types.ChangeSetStatusFailed, types.ExecutionStatusUnavailable, &c.failure
	case c.execution != nil && !c.execution.ended:
		execution = types.ExecutionStatusExecuteInProgress
	case c.execution != nil && c.execution.failure != nil:
		execution = types.ExecutionStatusExecuteFailed
	case c.execution != nil:
		execution = types.ExecutionStatusExecuteComplete
	case c.obsolete:
		execution = types.ExecutionStatusObsolete
	}
	return types.ChangeSetStatusCreateComplete, execution, nil
}

func (c *changeSet) executed() bool { return c.execution != nil }

// mismatch names what keeps a request from being a repetition of the change set's own.
func (c *changeSet) mismatch(in *cfn.CreateChangeSetInput) string {
	asked, first := reflect.ValueOf(*in), reflect.ValueOf(*c.request)
	for _, field := range []string{"TemplateBody", "TemplateURL", "Parameters", "Tags", "Capabilities", "Description", "RoleARN", "ClientToken"} {
		if !reflect.DeepEqual(asked.FieldByName(field).Interface(), first.FieldByName(field).Interface()) {
			return strings.TrimSuffix(strings.TrimSuffix(field, "Body"), "URL")
		}
	}
	return ""
}

func noChangeSet(nameOrID *string) error {
	return &query.Error{Status: http.StatusNotFound, Code: "ChangeSetNotFound", Message: fmt.Sprintf("ChangeSet [%s] does not exist", *nameOrID)}
}

// findChangeSet prefers the newest of a name, since one that was executed leaves its name free.
func (s *Service) findChangeSet(stackName, nameOrID *string) (*stack, *changeSet, error) {
	searched := s.stacks
	if !strings.HasPrefix(*nameOrID, "arn:") {
		if stackName == nil {
			return nil, nil, query.Invalid("StackName must be specified if ChangeSetName is not specified as an ARN.")
		}
		st, err := s.findBracketed(stackName)
		if err != nil {
			return nil, nil, err
		}
		searched = []*stack{st}
	}
	for _, st := range searched {
		for _, c := range slices.Backward(st.changeSets) {
			if c.id == *nameOrID || c.name == *nameOrID {
				return st, c, nil
			}
		}
	}
	return nil, nil, noChangeSet(nameOrID)
}

// subject returns the stack that a new change set is for. One that has yet to be listed has no status.
func (s *Service) subject(in *cfn.CreateChangeSetInput) (*stack, error) {
	st, _ := s.find(in.StackName)
	switch creating := in.ChangeSetType == types.ChangeSetTypeCreate; {
	case in.ChangeSetType == types.ChangeSetTypeImport:
		return nil, query.Invalid("The sandbox does not model the ChangeSetType IMPORT")
	case creating && st == nil:
		return s.newStack(*in.StackName), checkName(in.StackName, "stackName")
	case creating && st.status != types.StackStatusReviewInProgress:
		return nil, query.Invalid("Stack [%s] already exists and cannot be created again with the changeSet [%s].", st.name, *in.ChangeSetName)
	case creating:
		return st, nil
	case st == nil || st.status == types.StackStatusReviewInProgress:
		return nil, query.Invalid("Stack [%s] does not exist", *in.StackName)
	case in.OnStackFailure == types.OnStackFailureDelete:
		return nil, query.Invalid("OnStackFailure parameter can only be specified to DELETE when ChangeSetType is CREATE.")
	case in.OnStackFailure == types.OnStackFailureDoNothing:
		return nil, query.Invalid("The sandbox does not model OnStackFailure DO_NOTHING for updates")
	}
	return st, st.checkUpdatable()
}

func (s *Service) createChangeSet(in *cfn.CreateChangeSetInput) (*cfn.CreateChangeSetOutput, error) {
	t, err := s.loadUnlessPrevious(in.TemplateBody, in.TemplateURL, in.UsePreviousTemplate)
	if err := cmp.Or(checkName(in.ChangeSetName, "changeSetName"), err); err != nil {
		return nil, err
	}
	st, err := s.subject(in)
	if err != nil {
		return nil, err
	}
	name := *in.ChangeSetName
	if _, c, err := s.findChangeSet(in.StackName, &name); err == nil && !c.executed() {
		if attribute := c.mismatch(in); attribute != "" {
			return nil, query.Refuse("AlreadyExistsException", "ChangeSet %s cannot be created due to a mismatch with existing attribute %s", name, attribute)
		}
		return &cfn.CreateChangeSetOutput{Id: &c.id, StackId: &st.id}, nil
	}
	w := wish{template: t, parameters: in.Parameters, tags: in.Tags, capabilities: in.Capabilities, role: in.RoleARN, monitoring: in.RollbackConfiguration, reviewed: true}
	if in.ChangeSetType != types.ChangeSetTypeCreate { // AWS does not hold a new stack's change set to them.
		w.resourceTypes = in.ResourceTypes
	}
	next, p, err := s.next(st, w)
	if err != nil {
		return nil, err
	}
	if st.status == "" {
		s.stacks = append(s.stacks, st)
		s.setStatus(st, types.StackStatusReviewInProgress, "User Initiated")
	}
	c := &changeSet{
		name: name, id: s.config.Scope.ARN("cloudformation", "changeSet/"+name+"/"+query.UUID()), request: in, revision: next, changes: p.changes,
		created: time.Now(), ready: time.Now().Add(s.config.Transition/2 + s.config.ChangeSetDelay()), unseen: s.config.Lags(), activity: newActivity(types.OperationTypeCreateChangeset, ""),
	}
	c.activity.mark(st, types.BeaconStackOperationStatusInProgress)
	c.failure = s.judge(st, c, p)
	c.activity.mark(st, ending(c.failure != ""))
	st.changeSets = append(st.changeSets, c)
	return &cfn.CreateChangeSetOutput{Id: &c.id, StackId: &st.id}, nil
}

// judge says why a change set fails, if it does.
func (s *Service) judge(st *stack, c *changeSet, p preview) string {
	switch {
	case len(p.missingExports) > 0:
		return "No export named " + p.missingExports[0] + " found."
	case p.empty:
		return "The submitted information didn't contain changes. Submit different information to create a change set."
	case aws.ToBool(c.request.DisableValidation):
		return ""
	}
	names := map[string]string{propertyValidation: "AWS::EarlyValidation::PropertyValidation", nameValidation: "AWS::EarlyValidation::ResourceExistenceCheck"}
	failed := query.Map(s.validate(st, p, c.activity), func(e types.OperationEvent) string { return names[*e.ValidationName] })
	if slices.Sort(failed); len(failed) == 0 {
		return ""
	}
	return "The following hook(s)/validation failed: " + bracketed(slices.Compact(failed)) +
		". To troubleshoot Early Validation errors, use the DescribeEvents API for detailed failure information."
}

func (s *Service) describeChangeSet(in *cfn.DescribeChangeSetInput) (*cfn.DescribeChangeSetOutput, error) {
	st, c, err := s.findChangeSet(in.StackName, in.ChangeSetName)
	if err != nil {
		return nil, err
	}
	if c.unseen || c.executed() && *in.ChangeSetName == c.name {
		c.unseen = false
		return nil, noChangeSet(in.ChangeSetName)
	}
	out := &cfn.DescribeChangeSetOutput{
		ChangeSetId: &c.id, ChangeSetName: &c.name, StackId: &st.id, StackName: &st.name, CreationTime: &c.created, Description: c.request.Description,
		Parameters: c.describeParameters(), Tags: c.describeTags(), Capabilities: append([]types.Capability{}, c.capabilities...), Changes: []types.Change{},
		NotificationARNs: []string{}, RollbackConfiguration: c.describeMonitoring(), IncludeNestedStacks: new(false), OnStackFailure: c.request.OnStackFailure,
	}
	if out.Status, out.ExecutionStatus, out.StatusReason = c.status(); out.Status == types.ChangeSetStatusCreateComplete {
		out.Changes, out.NextToken, err = page(c.changes, func(c types.Change) string { return *c.ResourceChange.LogicalResourceId }, in.NextToken, s.config.PageSize)
	}
	if !aws.ToBool(in.IncludePropertyValues) {
		out.Changes = query.Map(out.Changes, withoutValues)
	}
	return out, err
}

func (s *Service) executeChangeSet(in *cfn.ExecuteChangeSetInput) (*cfn.ExecuteChangeSetOutput, error) {
	out := &cfn.ExecuteChangeSetOutput{}
	st, c, err := s.findChangeSet(in.StackName, in.ChangeSetName)
	if err != nil {
		return nil, err
	}
	if retry, err := st.retried(in.ClientRequestToken, in); retry || err != nil {
		return out, err
	}
	creating, onFailure := st.status == types.StackStatusReviewInProgress, types.OnFailure(c.request.OnStackFailure)
	switch status, execution, _ := c.status(); {
	case status != types.ChangeSetStatusCreateComplete:
		return nil, query.Refuse("InvalidChangeSetStatus", "ChangeSet [%s] cannot be executed in its current status of [%s]", c.id, status)
	case execution != types.ExecutionStatusAvailable:
		return nil, query.Refuse("InvalidChangeSetStatus", "ChangeSet [%s] cannot be executed in its current execution status of [%s]", c.id, execution)
	case in.DisableRollback != nil && onFailure != "":
		return nil, query.Invalid("Either DisableRollback or OnStackFailure can be specified, but not both. " +
			"Validation error as OnStackFailure parameter was specified during CreateChangeSet.")
	case !creating && aws.ToBool(in.DisableRollback):
		return nil, query.Invalid("The sandbox does not model the parameter DisableRollback for updates")
	case !creating && st.checkUpdatable() != nil:
		return nil, st.checkUpdatable()
	case aws.ToBool(in.DisableRollback):
		onFailure = types.OnFailureDoNothing
	}
	p, err := s.preview(st, c.revision)
	if err != nil {
		return nil, err
	}
	how := call{token: aws.ToString(in.ClientRequestToken), request: in, unvalidated: true, discardsNew: aws.ToBool(in.RetainExceptOnCreate)}
	if creating {
		st.revision, st.updated, st.noRollback = c.revision, new(time.Now()), onFailure == types.OnFailureDoNothing
		c.execution = s.startCreation(st, how, p, onFailure)
	} else {
		c.execution = s.startUpdate(st, how, c.revision, p, st.policy)
	}
	st.changeSet, st.changeSets = &c.id, slices.DeleteFunc(st.changeSets, func(other *changeSet) bool { return other.execution == nil })
	return out, nil
}

func (s *Service) deleteChangeSet(in *cfn.DeleteChangeSetInput) (*cfn.DeleteChangeSetOutput, error) {
	st, c, err := s.findChangeSet(in.StackName, in.ChangeSetName)
	if refusal, ok := errors.AsType[*query.Error](err); ok && refusal.Status != http.StatusNotFound {
		return nil, err
	}
	if c == nil || c.executed() && *in.ChangeSetName == c.name {
		return &cfn.DeleteChangeSetOutput{}, nil
	}
	switch status, execution, _ := c.status(); {
	case status == types.ChangeSetStatusCreatePending || status == types.ChangeSetStatusCreateInProgress:
		return nil, query.Refuse("InvalidChangeSetStatus", "Cannot delete ChangeSet in status %s", status)
	case c.execution != nil:
		return nil, query.Refuse("InvalidChangeSetStatus", "Cannot delete ChangeSet in execution status %s", execution)
	}
	st.changeSets = slices.DeleteFunc(st.changeSets, func(other *changeSet) bool { return other == c })
	return &cfn.DeleteChangeSetOutput{}, nil
}

func (s *Service) listChangeSets(in *cfn.ListChangeSetsInput) (*cfn.ListChangeSetsOutput, error) {
	st, err := s.findBracketed(in.StackName)
	if err != nil {
		return nil, err
	}
	listed, next, err := page(slices.DeleteFunc(slices.Clone(st.changeSets), (*changeSet).executed), func(c *changeSet) string { return c.name }, in.NextToken, s.config.PageSize)
	return &cfn.ListChangeSetsOutput{NextToken: next, Summaries: query.Map(listed, func(c *changeSet) types.ChangeSetSummary {
		summary := types.ChangeSetSummary{
			ChangeSetId: &c.id, ChangeSetName: &c.name, StackId: &st.id, StackName: &st.name, CreationTime: &c.created, Description: c.request.Description, IncludeNestedStacks: new(false),
		}
		summary.Status, summary.ExecutionStatus, summary.StatusReason = c.status()
		return summary
	})}, err
}
