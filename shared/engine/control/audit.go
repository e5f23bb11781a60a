package control

import (
	"cmp"
	"context"
	"reflect"
	"strings"

	"github.com/slipway-dev/slipway/shared/config/audit"
	"github.com/slipway-dev/slipway/shared/engine/target"
	"github.com/slipway-dev/slipway/shared/model/state"
	"github.com/slipway-dev/slipway/shared/model/workflow"
)

// entryFor is the log's entry for a command that has turned one state into the situation's.
func entryFor(ctx context.Context, before state.Cluster, s *target.Situation, message string) *audit.Entry {
	after := s.State
	entry := &audit.Entry{Subject: audit.Cluster(s.ID), Action: cmp.Or(audit.ActorOf(ctx).Command, "command"), Summary: message, Generation: s.Record.Generation}
	if after.Lock != nil {
		entry.Run = after.Lock.Run
	}
	if given := after.Review.Approved; given != before.Review.Approved && given != nil {
		entry.Action, entry.By, entry.Plan, entry.Commit = audit.Approved, given.By, given.Plan.Digest, s.Head.Version
		entry.Summary = given.Plan.Summary
	}
	if after.Rollback != nil {
		entry.Generation, entry.Commit = after.Rollback.Revision.Generation, after.Rollback.Commit
	}
	if after.Request.Serial == before.Request.Serial {
		return entry
	}
	entry.Changes = Asked(after.Request.Options)
	// Asking for one more try adds nothing to a plan. Options and rollbacks do.
	if after.Rollback != before.Rollback || !reflect.DeepEqual(entry.Changes, Asked(before.Request.Options)) || len(after.Request.Options.Services.Vars) > 0 {
		entry.Authored = &audit.Mark{Request: after.Request.Serial}
	}
	return entry
}

// Asked lists a run's options for the log. The variables of services may be secret.
func Asked(options workflow.Options) []audit.Change {
	return audit.Diff(nil, audit.FieldsOf("options", options), func(path, value string) string {
		if strings.HasPrefix(path, "options.services.vars.") {
			return audit.Hidden
		}
		return value
	})
}
