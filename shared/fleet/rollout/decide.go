package rollout

import (
	"cmp"
	"slices"
	"time"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/cloud/accountlock"
	"github.com/slipway-dev/slipway/shared/config/channel"
	"github.com/slipway-dev/slipway/shared/config/deployment"
	"github.com/slipway-dev/slipway/shared/engine/target"
	"github.com/slipway-dev/slipway/shared/model/cluster"
	"github.com/slipway-dev/slipway/shared/model/state"
	"github.com/slipway-dev/slipway/shared/model/workflow"
)

// enrol keeps the members that are no longer pending, and puts the channel's other clusters into the current wave or a later one.
func (r *Rollout) enrol(roster Roster, fleet []target.Situation, filter deployment.Filter) Roster {
	next, marks, handled := Roster{Policy: roster.Policy, Default: roster.Default}, []byte{}, map[string]bool{}
	for i, member := range roster.Members {
		if r.mark(i) != pending {
			next.Members, marks, handled[member.ID] = append(next.Members, member), append(marks, r.Marks[i]), true
		}
	}
	waves := roster.Policy.Waves
	taken := make([]int, len(waves))
	slices.SortFunc(fleet, fitterForTrial)
	for _, s := range fleet {
		c := &s.Record.Cluster
		if handled[s.ID] || !filter.Allows(c) || !c.Served() || s.Lifecycle() == cluster.Decommissioned {
			continue
		}
		for w, wave := range waves {
			if !wave.takes(c) || wave.Count > 0 && (w < r.Wave || taken[w] == wave.Count || obstacle(s, filter) != "") {
				continue
			}
			taken[w]++
			next.Members = append(next.Members, Member{ID: s.ID, Alias: c.Alias, Account: c.InfrastructureAccount, Region: c.Region, Wave: max(w, r.Wave)})
			marks = append(marks, byte(pending))
			break
		}
	}
	r.Marks, r.Enrolled = string(marks), true
	return next
}

// fitterForTrial puts production last. Before that come the clusters that an unfinished rollout has
// touched, since a fix is meant for them, and then the sound ones, since only they can prove anything.
func fitterForTrial(a, b target.Situation) int {
	rank := func(s target.Situation) []int {
		return []int{
			bit(like(production)(s.Record.Cluster.Environment)), bit(!s.Ahead()),
			bit(s.Lifecycle() != cluster.Ready || s.State.Unfinished), int(s.Record.Cluster.CriticalityLevel),
		}
	}
	return cmp.Or(slices.Compare(rank(a), rank(b)), cmp.Compare(a.Alias(), b.Alias()))
}

func bit(set bool) int {
	if set {
		return 1
	}
	return 0
}

// obstacle says why a new snapshot would not reach the cluster now, if it would not.
func obstacle(s target.Situation, filter deployment.Filter) string {
	switch aim, err := s.Pick(filter); {
	case fault.ReasonOf(err) == target.Cancelled:
		return "" // That was an earlier revision.
	case err != nil:
		return err.Error()
	case aim.Workflow == workflow.Decommission:
		return "it is being decommissioned"
	case aim.Pin != "":
		return "it is pinned by a rollback"
	}
	return ""
}

const leftChannel = "it has left the channel"

func hasLeft(s target.Situation, key string) bool { return s.Unreadable == nil && s.Channel != key }

// judge says what has become of a cluster that was admitted.
func judge(s target.Situation, key string, release channel.Release, filter deployment.Filter, now time.Time) (Mark, string) {
	known, admission := s.State, s.State.Admitted
	ready, _ := known.Status.Conditions.Get(cluster.ReadyCondition)
	aim, hold := s.Pick(filter)
	switch {
	case hasLeft(s, key):
		return skipped, leftChannel
	case known.Applied != nil && known.Applied.Revision.Snapshot == release.Snapshot && known.Applied.At.After(admission.At):
		return done, ""
	case fault.ReasonOf(hold) == target.Cancelled || known.Rollback != nil:
		return failed, "someone cancelled its run or rolled it back"
	case known.Delay != nil && known.Delay.Failures > 0 && known.Delay.Revision.Snapshot == release.Snapshot:
		if problems := known.Status.Problems; len(problems) > 0 {
			ready.Message = problems[len(problems)-1].Title
		}
		if admission.WasFailing {
			return stillFailing, ready.Message
		}
		return failed, ready.Message
	case obstacle(s, filter) != "":
		return skipped, obstacle(s, filter)
	case known.Lock == nil && ready.Reason == accountlock.Held && !s.Due(aim, now):
		return skipped, ready.Message
	case known.Lock == nil && !known.Unfinished && !s.Due(aim, now):
		return done, "" // It was on this content already.
	}
	return updating, ready.Message
}

// toAdmit picks the pending members for which there is room.
func (r *Rollout) toAdmit(roster Roster) []int {
	policy := roster.Policy
	total, accounts, regions := 0, map[string]int{}, map[string]int{}
	occupy := func(member Member) {
		// A promoted wave may have left clusters that wait for days.
		total += bit(member.Wave == r.Wave)
		accounts[member.Account]++
		regions[member.Region]++
	}
	for i, member := range roster.Members {
		if r.mark(i) == updating {
			occupy(member)
		}
	}
	var picked []int
	for _, i := range r.inWave(roster, pending) {
		member := roster.Members[i]
		if total < policy.Waves[r.Wave].Concurrency && hasRoom(accounts[member.Account], policy.MaxPerAccount) && hasRoom(regions[member.Region], policy.MaxPerRegion) {
			picked = append(picked, i)
			occupy(member)
		}
	}
	return picked
}

func hasRoom(used, limit int) bool { return limit == 0 || used < limit }

// overBudget returns the failures of the current wave, if they are more than it may have.
func (r *Rollout) overBudget(roster Roster) []int {
	size := 0
	for _, member := range roster.Members {
		size += bit(member.Wave == r.Wave)
	}
	failures := r.inWave(roster, failed)
	if budget, _ := roster.Policy.Waves[r.Wave].budget(size); len(failures) <= budget {
		return nil
	}
	return failures
}

// soakTime is how long the current wave is watched.
func (r *Rollout) soakTime(roster Roster) time.Duration {
	anyLater := slices.ContainsFunc(roster.Members, func(m Member) bool { return m.Wave > r.Wave })
	if r.Expedited != "" || roster.Default && !anyLater {
		return 0
	}
	return roster.Policy.Waves[r.Wave].Soak
}

func admittedTo(known state.Cluster, key string, release channel.Release) bool {
	return known.Admitted != nil && known.Admitted.Channel == key && known.Admitted.PublishedAt.Equal(release.PublishedAt)
}
