package stacks

import (
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"github.com/slipway-dev/slipway/sandbox/cloud/query"
)

// revision is what a request asks a stack to be.
type revision struct {
	template     *template
	parameters   map[string]string
	tags         map[string]string
	capabilities []types.Capability
}

type output struct{ key, value, description, export string }

type stack struct {
	name, id string
	revision
	status           types.StackStatus
	reason           string
	created          time.Time
	updated, deleted *time.Time
	protected        bool
	noRollback       bool
	policy           *policy

	resources  map[string]*Resource
	outputs    []output
	imports    []string
	events     []types.StackEvent
	changeSets []*changeSet
	detections []*detection

	// operation is the latest one, which may have ended.
	operation *operation
	tokens    map[string]bool
	// unfinished is an update that can still be rolled back.
	unfinished *journal
}

func (st *stack) busy() bool {
	return strings.HasSuffix(string(st.status), "_IN_PROGRESS") && st.status != types.StackStatusReviewInProgress
}

func (s *Service) live() []*stack {
	return slices.DeleteFunc(slices.Clone(s.stacks), func(st *stack) bool { return st.status == types.StackStatusDeleteComplete })
}

// find returns a stack by name or ID; a deleted one by ID only.
func (s *Service) find(nameOrID *string) (*stack, error) {
	wanted := aws.ToString(nameOrID)
	for _, st := range s.stacks {
		if st.id == wanted || st.name == wanted && st.status != types.StackStatusDeleteComplete {
			return st, nil
		}
	}
	return nil, query.Invalid("Stack with id %s does not exist", wanted)
}

func (s *Service) stackOf(physicalID string) (*stack, error) {
	for _, st := range s.live() {
		if slices.ContainsFunc(st.snapshot(nil), func(r Resource) bool { return r.PhysicalID == physicalID }) {
			return st, nil
		}
	}
	return nil, query.Invalid("Stack for %s does not exist", physicalID)
}

func (s *Service) exporter(name string) (*stack, string) {
	for _, st := range s.live() {
		for _, o := range st.outputs {
			if o.export != "" && o.export == name {
				return st, o.value
			}
		}
	}
	return nil, ""
}

func (s *Service) importers(export string) []string {
	var names []string
	for _, st := range s.live() {
		if slices.Contains(st.imports, export) {
			names = append(names, st.name)
		}
	}
	return names
}

func (s *Service) setStatus(st *stack, status types.StackStatus, reason string) {
	st.status, st.reason = status, reason
	st.record(st.name, st.id, "AWS::CloudFormation::Stack", types.ResourceStatus(status), reason)
	s.config.Changed()
}

func (st *stack) report(r *Resource, status types.ResourceStatus, reason string) {
	r.status, r.reason, r.changed = status, reason, time.Now()
	st.record(r.LogicalID, r.PhysicalID, r.Type, status, reason)
}

func (st *stack) record(logicalID, physicalID, kind string, status types.ResourceStatus, reason string) {
	event := types.StackEvent{
		EventId: new(query.UUID()), StackId: &st.id, StackName: &st.name, Timestamp: new(time.Now()),
		LogicalResourceId: &logicalID, PhysicalResourceId: &physicalID, ResourceType: &kind,
		ResourceStatus: status, ResourceStatusReason: optional(reason),
	}
	if st.operation != nil {
		event.ClientRequestToken = optional(st.operation.token)
	}
	st.events = append(st.events, event)
}

func optional(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}
