// Package stacks is the sandbox's CloudFormation. It orders, rolls back and reports; providers make the resources.
package stacks

import (
	"context"
	"maps"
	"reflect"
	"strings"
	"sync"
	"time"

	"github.com/slipway-dev/slipway/sandbox/cloud/query"
)

// FailKey, in a resource's Metadata, lists the phases in which the resource fails, separated by commas.
const FailKey = "sandbox.slipway.dev/fail"

// Phase is what a stack is doing to a resource.
type Phase string

// Create includes a replacement. Rollback is the undoing of a creation or an update.
const (
	Create   Phase = "create"
	Update   Phase = "update"
	Rollback Phase = "rollback"
	Delete   Phase = "delete"
)

// Config is what a Service needs.
type Config struct {
	Scope query.Scope
	// Providers make resources, by type. Any other type only gets an ID.
	Providers map[string]Provider
	// Fetch reads the object that a TemplateURL names.
	Fetch func(ctx context.Context, bucket, key string) ([]byte, error)
	// Parameter reads from Parameter Store. The name may end in a colon and a version.
	Parameter func(ctx context.Context, name string) (Stored, error)
	// Secret reads from Secrets Manager.
	Secret func(context.Context, SecretVersion) (string, error)
	// Lags says whether a new change set is missed once, and a deleted stack's imports cancel one more deletion.
	Lags func() bool
	// ChangeSetDelay is how much longer a new change set takes.
	ChangeSetDelay func() time.Duration
	// Intercept is called before each change to a resource, which fails with its error. It may block until ctx ends.
	Intercept func(ctx context.Context, stack, resource string, phase Phase) error
	// Changed is called when a stack's status changes. It must not block.
	Changed func()
	// Transition is the least time for which an operation is in progress.
	Transition time.Duration
	PageSize   int
}

// Service is CloudFormation in one account and region.
type Service struct {
	config     Config
	ctx        context.Context
	operations sync.WaitGroup

	// mu guards every stack. An operation holds it, except while it waits or calls a provider.
	mu     sync.Mutex
	stacks []*stack
}

// New returns a service whose operations run until ctx ends.
func New(ctx context.Context, config Config) *Service {
	return &Service{config: config, ctx: ctx}
}

// Wait returns when no operation is running.
func (s *Service) Wait() { s.operations.Wait() }

// Actions are those that the service answers.
func (s *Service) Actions() query.Actions {
	const (
		templates = "TemplateBody TemplateURL "
		// The parameters of a wish. Clients send an empty list of topics, of which there can be no other here.
		wishes   = templates + "Parameters Tags Capabilities ResourceTypes RoleARN DisableValidation NotificationARNs= " + rollback
		policies = " StackPolicyBody StackPolicyURL "
	)
	return query.Actions{
		"CreateStack": serve(s, s.createStack, "StackName",
			wishes+policies+"ClientRequestToken RetainExceptOnCreate DisableRollback OnFailure EnableTerminationProtection TimeoutInMinutes"),
		"UpdateStack": serve(s, s.updateStack, "StackName",
			wishes+policies+"ClientRequestToken RetainExceptOnCreate DisableRollback=false UsePreviousTemplate StackPolicyDuringUpdateBody StackPolicyDuringUpdateURL"),
		"DeleteStack":                 serve(s, s.deleteStack, "StackName", "ClientRequestToken DeletionMode RetainResources RoleARN"),
		"CancelUpdateStack":           serve(s, s.cancelUpdateStack, "StackName", "ClientRequestToken"),
		"ContinueUpdateRollback":      serve(s, s.continueUpdateRollback, "StackName", "ClientRequestToken ResourcesToSkip RoleARN"),
		"UpdateTerminationProtection": serve(s, s.updateTerminationProtection, "StackName EnableTerminationProtection", ""),
		"SetStackPolicy":              serve(s, s.setStackPolicy, "StackName", policies),
		"GetStackPolicy":              serve(s, s.getStackPolicy, "StackName", ""),
		"ValidateTemplate":            serve(s, s.validateTemplate, "", templates),
		"GetTemplate":                 serve(s, s.getTemplate, "", "StackName ChangeSetName TemplateStage"),
		"GetTemplateSummary":          serve(s, s.getTemplateSummary, "", templates+"StackName"),
		"DescribeStacks":              serve(s, s.describeStacks, "", "StackName NextToken"),
		"ListStacks":                  serve(s, s.listStacks, "", "StackStatusFilter NextToken"),
		"DescribeStackEvents":         serve(s, s.describeStackEvents, "StackName", "NextToken"),
		"DescribeEvents":              serve(s, s.describeEvents, "", "StackName ChangeSetName OperationId Filters NextToken"),
		"DescribeStackResource":       serve(s, s.describeStackResource, "StackName LogicalResourceId", ""),
		"DescribeStackResources":      serve(s, s.describeStackResources, "", "StackName LogicalResourceId PhysicalResourceId"),
		"ListStackResources":          serve(s, s.listStackResources, "StackName", "NextToken"),
		"ListExports":                 serve(s, s.listExports, "", "NextToken"),
		"ListImports":                 serve(s, s.listImports, "ExportName", "NextToken"),
		"CreateChangeSet": serve(s, s.createChangeSet, "StackName ChangeSetName",
			wishes+" ChangeSetType ClientToken Description OnStackFailure UsePreviousTemplate IncludeNestedStacks=false ImportExistingResources=false"),
		"DescribeChangeSet": serve(s, s.describeChangeSet, "ChangeSetName", "StackName IncludePropertyValues NextToken"),
		"ExecuteChangeSet":  serve(s, s.executeChangeSet, "ChangeSetName", "StackName ClientRequestToken DisableRollback RetainExceptOnCreate"),
		"DeleteChangeSet":   serve(s, s.deleteChangeSet, "ChangeSetName", "StackName"),
		"ListChangeSets":    serve(s, s.listChangeSets, "StackName", "NextToken"),

		"DetectStackDrift":                  serve(s, s.detectStackDrift, "StackName", "LogicalResourceIds"),
		"DescribeStackDriftDetectionStatus": serve(s, s.describeDetection, "StackDriftDetectionId", ""),
		"DescribeStackResourceDrifts":       serve(s, s.describeResourceDrifts, "StackName", "StackResourceDriftStatusFilters MaxResults NextToken"),
	}
}

// rollback is what is modelled of RollbackConfiguration: all but triggers.
const rollback = "RollbackConfiguration.MonitoringTimeInMinutes RollbackConfiguration.RollbackTriggers="

// serve checks a request's parameters, refuses any that is neither required nor optional, and calls the method under the lock.
func serve[In, Out any](s *Service, method func(*In) (*Out, error), required, optional string) query.Action {
	return query.Do(func(_ context.Context, in *In) (*Out, error) {
		input := reflect.ValueOf(in)
		for name := range strings.FieldsSeq(required) {
			if input.Elem().FieldByName(name).IsZero() {
				return nil, query.Invalid("1 validation error detected: Value null at '%s' failed to satisfy constraint: Member must not be null", lowerFirst(name))
			}
		}
		if err := checkInput(input, "", ""); err != nil {
			return nil, err
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		return method(in)
	}).Only(required + " " + optional)
}

func (s *Service) unlocked(call func() error) error {
	s.mu.Unlock()
	defer s.mu.Lock()
	return call()
}

// Summary is a stack that has not been deleted.
type Summary struct {
	Name, Account, Region, Status string
	Tags                          map[string]string
}

// Summaries returns the stacks that have not been deleted, oldest first.
func (s *Service) Summaries() []Summary {
	s.mu.Lock()
	defer s.mu.Unlock()
	return query.Map(s.live(), func(st *stack) Summary {
		return Summary{st.name, s.config.Scope.Account, s.config.Scope.Region, string(st.status), maps.Clone(st.tags)}
	})
}
