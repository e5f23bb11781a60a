package stacks

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode"

	"github.com/aws/aws-sdk-go-v2/aws"
	cfn "github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"github.com/slipway-dev/slipway/sandbox/cloud/query"
)

func (r revision) describeTags() []types.Tag {
	return query.Map(keys(r.tags), func(key string) types.Tag { return types.Tag{Key: &key, Value: new(r.tags[key])} })
}

func (r revision) describeParameters() []types.Parameter {
	return query.Map(keys(r.parameters), func(key string) types.Parameter {
		value := r.parameters[key]
		if r.template.parameters[key].NoEcho {
			value = "****"
		}
		return types.Parameter{ParameterKey: &key, ParameterValue: &value}
	})
}

func (r revision) description() *string {
	if r.template == nil {
		return nil
	}
	return optional(r.template.description)
}

func (st *stack) describe() types.Stack {
	return types.Stack{
		StackName: &st.name, StackId: &st.id, StackStatus: st.status, StackStatusReason: optional(st.reason), Description: st.description(),
		CreationTime: &st.created, LastUpdatedTime: st.updated, DeletionTime: st.deleted, DisableRollback: new(st.noRollback),
		Tags: st.describeTags(), Parameters: st.describeParameters(), Capabilities: st.capabilities,
		Outputs: query.Map(st.outputs, func(o output) types.Output {
			return types.Output{OutputKey: &o.key, OutputValue: &o.value, Description: optional(o.description), ExportName: optional(o.export)}
		}),
	}
}

func stackKey(st *stack) string { return st.id }

func (s *Service) describeStacks(in *cfn.DescribeStacksInput) (*cfn.DescribeStacksOutput, error) {
	if in.StackName == nil {
		page, next := query.Page(s.live(), stackKey, in.NextToken, s.config.PageSize)
		return &cfn.DescribeStacksOutput{Stacks: query.Map(page, (*stack).describe), NextToken: next}, nil
	}
	st, err := s.find(in.StackName)
	if err != nil {
		return nil, err
	}
	described := st.describe()
	described.EnableTerminationProtection = new(st.protected) // AWS leaves it out of a listing.
	return &cfn.DescribeStacksOutput{Stacks: []types.Stack{described}}, nil
}

func (s *Service) listStacks(in *cfn.ListStacksInput) (*cfn.ListStacksOutput, error) {
	found := slices.DeleteFunc(slices.Clone(s.stacks), func(st *stack) bool {
		return len(in.StackStatusFilter) > 0 && !slices.Contains(in.StackStatusFilter, st.status)
	})
	page, next := query.Page(found, stackKey, in.NextToken, s.config.PageSize)
	return &cfn.ListStacksOutput{NextToken: next, StackSummaries: query.Map(page, func(st *stack) types.StackSummary {
		return types.StackSummary{
			StackName: &st.name, StackId: &st.id, StackStatus: st.status, StackStatusReason: optional(st.reason), TemplateDescription: st.description(),
			CreationTime: &st.created, LastUpdatedTime: st.updated, DeletionTime: st.deleted,
		}
	})}, nil
}

func (s *Service) describeStackEvents(in *cfn.DescribeStackEventsInput) (*cfn.DescribeStackEventsOutput, error) {
	st, err := s.find(in.StackName)
	if err != nil {
		return nil, query.Invalid("Stack [%s] does not exist", aws.ToString(in.StackName))
	}
	positions := make([]int, len(st.events))
	for i := range positions {
		positions[i] = i
	}
	page, next := query.Page(positions, func(i int) string { return fmt.Sprint(math.MaxInt32 - i) }, in.NextToken, s.config.PageSize)
	return &cfn.DescribeStackEventsOutput{NextToken: next, StackEvents: query.Map(page, func(i int) types.StackEvent { return st.events[i] })}, nil
}

// snapshot copies the resources, which an operation changes while an answer is being written.
func (st *stack) snapshot(logicalID *string) (resources []Resource) {
	for _, name := range keys(st.resources) {
		if logicalID == nil || *logicalID == name {
			resources = append(resources, *st.resources[name])
		}
	}
	return resources
}

func (s *Service) describeStackResource(in *cfn.DescribeStackResourceInput) (*cfn.DescribeStackResourceOutput, error) {
	st, err := s.find(in.StackName)
	if err != nil {
		return nil, err
	}
	found := st.snapshot(new(aws.ToString(in.LogicalResourceId)))
	if len(found) == 0 {
		return nil, query.Invalid("Resource %s does not exist for stack %s", aws.ToString(in.LogicalResourceId), st.name)
	}
	r := found[0]
	return &cfn.DescribeStackResourceOutput{StackResourceDetail: &types.StackResourceDetail{
		StackName: &st.name, StackId: &st.id, LogicalResourceId: &r.LogicalID, PhysicalResourceId: optional(r.PhysicalID), ResourceType: &r.Type,
		ResourceStatus: r.status, ResourceStatusReason: optional(r.reason), LastUpdatedTimestamp: &r.changed,
	}}, nil
}

func (s *Service) describeStackResources(in *cfn.DescribeStackResourcesInput) (*cfn.DescribeStackResourcesOutput, error) {
	st, err := s.find(in.StackName)
	if in.PhysicalResourceId != nil && in.StackName == nil {
		st, err = s.stackOf(*in.PhysicalResourceId)
	}
	if err != nil {
		return nil, err
	}
	found := st.snapshot(in.LogicalResourceId)
	// This action has no pages, and silently stops at 100.
	return &cfn.DescribeStackResourcesOutput{StackResources: query.Map(found[:min(len(found), 100)], func(r Resource) types.StackResource {
		return types.StackResource{
			StackName: &st.name, StackId: &st.id, LogicalResourceId: &r.LogicalID, PhysicalResourceId: optional(r.PhysicalID), ResourceType: &r.Type,
			ResourceStatus: r.status, ResourceStatusReason: optional(r.reason), Timestamp: &r.changed,
		}
	})}, nil
}

func (s *Service) listStackResources(in *cfn.ListStackResourcesInput) (*cfn.ListStackResourcesOutput, error) {
	st, err := s.find(in.StackName)
	if err != nil {
		return nil, err
	}
	page, next := query.Page(st.snapshot(nil), func(r Resource) string { return r.LogicalID }, in.NextToken, s.config.PageSize)
	return &cfn.ListStackResourcesOutput{NextToken: next, StackResourceSummaries: query.Map(page, func(r Resource) types.StackResourceSummary {
		return types.StackResourceSummary{
			LogicalResourceId: &r.LogicalID, PhysicalResourceId: optional(r.PhysicalID), ResourceType: &r.Type,
			ResourceStatus: r.status, ResourceStatusReason: optional(r.reason), LastUpdatedTimestamp: &r.changed,
		}
	})}, nil
}

func (s *Service) listExports(in *cfn.ListExportsInput) (*cfn.ListExportsOutput, error) {
	exports := []types.Export{}
	for _, st := range s.live() {
		for _, o := range st.outputs {
			if o.export != "" {
				exports = append(exports, types.Export{ExportingStackId: &st.id, Name: &o.export, Value: &o.value})
			}
		}
	}
	page, next := query.Page(exports, func(e types.Export) string { return *e.Name }, in.NextToken, s.config.PageSize)
	return &cfn.ListExportsOutput{Exports: page, NextToken: next}, nil
}

func (s *Service) listImports(in *cfn.ListImportsInput) (*cfn.ListImportsOutput, error) {
	names := s.importers(aws.ToString(in.ExportName))
	if len(names) == 0 {
		return nil, query.Invalid("Export '%s' is not imported by any stack.", aws.ToString(in.ExportName))
	}
	page, next := query.Page(names, func(name string) string { return name }, in.NextToken, s.config.PageSize)
	return &cfn.ListImportsOutput{Imports: page, NextToken: next}, nil
}

func (s *Service) getTemplate(in *cfn.GetTemplateInput) (*cfn.GetTemplateOutput, error) {
	var t *template
	if in.ChangeSetName != nil {
		_, c, err := s.findChangeSet(in.StackName, in.ChangeSetName)
		if err != nil {
			return nil, err
		}
		t = c.template
	} else {
		st, err := s.find(in.StackName)
		if err != nil {
			return nil, err
		}
		t = cmp.Or(st.template, &template{})
	}
	// CloudFormation hands back a question mark for every character outside ASCII.
	body := strings.Map(func(r rune) rune {
		if r > unicode.MaxASCII {
			return '?'
		}
		return r
	}, t.body)
	return &cfn.GetTemplateOutput{TemplateBody: &body, StagesAvailable: []types.TemplateStage{types.TemplateStageOriginal, types.TemplateStageProcessed}}, nil
}

func (s *Service) validateTemplate(in *cfn.ValidateTemplateInput) (*cfn.ValidateTemplateOutput, error) {
	t, err := s.loadTemplate(in.TemplateBody, in.TemplateURL)
	if err != nil {
		return nil, err
	}
	out := &cfn.ValidateTemplateOutput{Description: optional(t.description), Parameters: query.Map(keys(t.parameters), func(key string) types.TemplateParameter {
		return types.TemplateParameter{ParameterKey: &key, DefaultValue: t.parameters[key].Default, NoEcho: new(t.parameters[key].NoEcho)}
	})}
	if needed := t.capability(); needed != "" {
		out.Capabilities = []types.Capability{needed}
	}
	return out, nil
}

func (s *Service) getTemplateSummary(in *cfn.GetTemplateSummaryInput) (*cfn.GetTemplateSummaryOutput, error) {
	t, err := s.loadUnlessPrevious(in.TemplateBody, in.TemplateURL, new(in.StackName != nil))
	if err != nil {
		return nil, err
	}
	if t == nil {
		st, err := s.find(in.StackName)
		if err != nil {
			return nil, err
		}
		t = cmp.Or(st.template, &template{})
	}
	return &cfn.GetTemplateSummaryOutput{Description: optional(t.description), Parameters: query.Map(keys(t.parameters), func(key string) types.ParameterDeclaration {
		p := t.parameters[key]
		return types.ParameterDeclaration{ParameterKey: &key, ParameterType: &p.Type, DefaultValue: p.Default, NoEcho: &p.NoEcho}
	})}, nil
}

func (s *Service) getStackPolicy(in *cfn.GetStackPolicyInput) (*cfn.GetStackPolicyOutput, error) {
	st, err := s.find(in.StackName)
	if err != nil {
		return nil, err
	}
	return &cfn.GetStackPolicyOutput{StackPolicyBody: optional(cmp.Or(st.policy, &policy{}).body)}, nil
}
