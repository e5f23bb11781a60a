package lock

import (
	"fmt"
	"strings"

	"github.com/slipway-dev/slipway/shared/cloud/account"
	"github.com/slipway-dev/slipway/shared/config/audit"
	"github.com/slipway-dev/slipway/shared/engine/control"
	"github.com/slipway-dev/slipway/shared/engine/history"
	"github.com/slipway-dev/slipway/shared/model/state"
)

func entryOf(id, action string, held *state.Lock) *audit.Entry {
	return &audit.Entry{
		Subject: audit.Cluster(id), Action: action, Run: held.Run, Session: account.SessionName(held.Run),
		Generation: held.Revision.Generation, Commit: held.Commit,
	}
}

func started(id string, known *state.Cluster, claim Claim) *audit.Entry {
	held := known.Lock
	entry := entryOf(id, audit.RunStarted, held)
	words := []string{string(held.Workflow)}
	switch {
	case held.CleanUpOnly:
		entry.Summary = "undoing what an earlier run left"
		return entry
	case held.Undo:
		words = append(words, "to undo a failed launch")
	case held.Rollback:
		words = append(words, "to roll back")
	}
	if !claim.Input.IfDue {
		words = append(words, "started by hand")
	}
	entry.Summary, entry.Changes = strings.Join(words, ", "), control.Asked(known.Request.Options)
	return entry
}

func ended(id string, known *state.Cluster, run history.Run) *audit.Entry {
	entry := entryOf(id, audit.RunEnded, known.Lock)
	entry.Summary = strings.TrimSuffix(fmt.Sprintf("%s %s: %s", run.Workflow, run.Outcome, run.Cause), ": ")
	if given := known.Review.Approved; given != nil && given.Plan.Key == known.Lock.ApprovedPlan {
		entry.Plan = given.Plan.Digest
	}
	return entry
}
