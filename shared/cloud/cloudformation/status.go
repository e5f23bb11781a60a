package cloudformation

import (
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"
)

// condition is what a status means for someone who wants the stack to exist.
type condition int

const (
	// unknown is a status that AWS added later. It is left to a person.
	unknown condition = iota
	// busy ends by itself.
	busy
	// settled matches its template, and takes updates.
	settled
	// rolledBack is settled, after an operation that failed.
	rolledBack
	// dead never came to life and can only be deleted.
	dead
	// stuck may hold live resources, and needs a person.
	stuck
	gone
)

type meaning struct {
	condition condition
	// remedy is for stuck stacks. NAME stands for the stack.
	remedy string
}

// statuses is explicit because the suffixes mislead: ROLLBACK_COMPLETE is a failure.
var statuses = map[types.StackStatus]meaning{
	types.StackStatusCreateInProgress:                        {condition: busy},
	types.StackStatusRollbackInProgress:                      {condition: busy},
	types.StackStatusDeleteInProgress:                        {condition: busy},
	types.StackStatusUpdateInProgress:                        {condition: busy},
	types.StackStatusUpdateCompleteCleanupInProgress:         {condition: busy},
	types.StackStatusUpdateRollbackInProgress:                {condition: busy},
	types.StackStatusUpdateRollbackCompleteCleanupInProgress: {condition: busy},
	types.StackStatusImportInProgress:                        {condition: busy},
	types.StackStatusImportRollbackInProgress:                {condition: busy},

	types.StackStatusCreateComplete: {condition: settled},
	types.StackStatusUpdateComplete: {condition: settled},
	types.StackStatusImportComplete: {condition: settled},

	types.StackStatusUpdateRollbackComplete: {condition: rolledBack},
	types.StackStatusImportRollbackComplete: {condition: rolledBack},

	types.StackStatusCreateFailed:     {condition: dead},
	types.StackStatusRollbackComplete: {condition: dead},
	types.StackStatusRollbackFailed:   {condition: dead},
	// A change set that was never executed leaves this empty stack, for ever.
	types.StackStatusReviewInProgress: {condition: dead},

	types.StackStatusUpdateRollbackFailed: {stuck,
		"repair the resource, then run `aws cloudformation continue-update-rollback --stack-name NAME`"},
	types.StackStatusUpdateFailed: {stuck,
		"it was updated with rollback disabled: run `aws cloudformation rollback-stack --stack-name NAME`"},
	types.StackStatusImportRollbackFailed: {stuck,
		"repair the resource, then finish the rollback of the import in the CloudFormation console"},
	types.StackStatusDeleteFailed: {stuck,
		"part of it may still be in use; if not, run `aws cloudformation delete-stack --stack-name NAME`"},

	types.StackStatusDeleteComplete: {condition: gone},
}

func (s *Stack) condition() condition {
	if s == nil {
		return gone
	}
	return statuses[s.Status].condition
}

func (s *Stack) remedy() string {
	if s.condition() == unknown {
		return "this release does not know that status: bring the stack to a settled state, or upgrade Slipway"
	}
	return strings.ReplaceAll(statuses[s.Status].remedy, "NAME", s.Name)
}

// Works reports whether the stack was created in full and is not being deleted.
func (s *Stack) Works() bool {
	if state := s.condition(); state == gone || state == dead {
		return false
	}
	return !slices.Contains([]types.StackStatus{
		types.StackStatusCreateInProgress, types.StackStatusRollbackInProgress,
		types.StackStatusDeleteInProgress, types.StackStatusDeleteFailed,
	}, s.Status)
}
