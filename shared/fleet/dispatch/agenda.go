package dispatch

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/slipway-dev/slipway/shared/base/blob"
	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/base/parallel"
	"github.com/slipway-dev/slipway/shared/base/store"
	"github.com/slipway-dev/slipway/shared/config/audit"
	"github.com/slipway-dev/slipway/shared/config/channel"
	"github.com/slipway-dev/slipway/shared/config/deployment"
	"github.com/slipway-dev/slipway/shared/config/registry"
	"github.com/slipway-dev/slipway/shared/engine/target"
	"github.com/slipway-dev/slipway/shared/fleet/rollout"
)

var agendas = store.Declare[agenda]("agenda", 1)

const (
	agendaKey = "all"
	// listEvery bounds how long a write that logs nothing, such as one by hand, can go unnoticed.
	listEvery = time.Hour
	// A fleet of up to smallFleet is simply listed, and so is one of which more than one in listedFrom needs reading.
	smallFleet, listedFrom = 100, 5
)

// agenda spares the sweeps between two listings of the fleet from reading the clusters that have nothing due.
// What changes meanwhile is named by the audit log, since each entry is committed with its change, or by the rollout that is updating it.
type agenda struct {
	// Until is when the fleet is listed again. The zero agenda asks for that at once.
	Until time.Time `json:"until,omitzero"`
	// Filter is the deployment's at the time of the listing, and Clusters the number that were in service.
	Filter   string `json:"filter,omitempty"`
	Clusters int    `json:"clusters,omitempty"`
	// Heads is the digest of the channels' heads in the listing. A release, or the end of its rollout, may make any cluster due.
	Heads string `json:"heads,omitempty"`
	// Due has, in Unix seconds, the time from which a cluster may need something. It leaves out those that need nothing before Until.
	Due     map[string]int64 `json:"due,omitempty"`
	Failing map[string]bool  `json:"failing,omitempty"`
}

// survey is what one sweep has read of the fleet, and the agenda that follows from it.
type survey struct {
	fleet      []target.Situation
	unreadable []registry.Unreadable
	// whole is false if fleet has only the clusters that are locked, changed or due.
	whole bool
	agenda
	// replacement is the write of the next sweep's agenda, if it needs one.
	replacement []store.Write
}

// takeSurvey reads what is due, what the entries name and what rollouts are updating.
func takeSurvey(ctx context.Context, env *deployment.Env, logged audit.Unsealed) (survey, error) {
	last, version, err := agendas.Get(ctx, env.Store, agendaKey)
	if err != nil && version == 0 {
		return survey{}, err
	} else if err != nil {
		last = agenda{}
	}
	changed, followable := logged.Clusters()
	found, ok := survey{}, false
	if followable {
		found, ok = last.follow(ctx, env, changed)
	}
	if !ok {
		if found, err = listFleet(ctx, env, changed); err != nil {
			return found, err
		}
	}
	next := found.agenda
	if !followable || !found.worthFollowing() {
		next = agenda{}
	}
	// Even an empty agenda is written, so that a slower sweep cannot store one that knows nothing of the entries which this one seals.
	if found.Clusters <= smallFleet && last.Until.IsZero() {
		return found, nil
	}
	write, err := agendas.Put(agendaKey, version, next)
	if err == nil && len(write.Item.Body) > store.MaxBody {
		write, err = agendas.Put(agendaKey, version, agenda{})
	}
	found.replacement = []store.Write{write}
	return found, err
}

func (s survey) store(ctx context.Context, table store.Table) error {
	if s.replacement == nil {
		return nil
	}
	if err := table.Commit(ctx, s.replacement...); err != nil {
		return fmt.Errorf("storing the sweep's agenda: %w", err)
	}
	return nil
}

func digestOf(heads map[string]channel.Head) string {
	content, _ := json.Marshal(heads) // They were decoded from JSON.
	return blob.Digest(content)
}

// follow reports false if the fleet must be listed after all.
func (a agenda) follow(ctx context.Context, env *deployment.Env, changed []string) (survey, bool) {
	now := time.Now()
	if !now.Before(a.Until) || a.Filter != fmt.Sprint(env.Filter) {
		return survey{}, false
	}
	heads, err := channel.Heads.All(ctx, env.Store)
	if err != nil || digestOf(heads) != a.Heads {
		return survey{}, false
	}
	ids, err := rollout.Updating(ctx, env, heads)
	if err != nil {
		return survey{}, false // The rollout itself reports that.
	}
	ids = append(ids, changed...)
	for id, from := range a.Due {
		if from <= now.Unix() {
			ids = append(ids, id)
		}
	}
	ids = slices.Compact(slices.Sorted(slices.Values(ids)))
	if len(ids) > a.Clusters/listedFrom {
		return survey{}, false
	}
	table, read := store.Remembering(env.Store), make([]target.Situation, len(ids))
	err = parallel.Each(clustersAtOnce, ids, func(i int, id string) (err error) {
		if read[i], err = target.Load(store.AsSeen(ctx), table, id); err == nil && fault.ReasonOf(read[i].Unreadable) != target.NoRecord {
			err = read[i].Unreadable
		}
		return err
	})
	if err != nil {
		return survey{}, false // A listing gets past a damaged item, and reports any other failure.
	}
	found := survey{agenda: a, fleet: slices.DeleteFunc(read, func(s target.Situation) bool { return s.Unreadable != nil })}
	found.Due, found.Failing = map[string]int64{}, map[string]bool{}
	maps.Copy(found.Due, a.Due)
	maps.Copy(found.Failing, a.Failing)
	for _, id := range ids {
		delete(found.Due, id)
		delete(found.Failing, id)
	}
	found.note(ctx, env)
	return found, true
}

func listFleet(ctx context.Context, env *deployment.Env, changed []string) (survey, error) {
	found := survey{whole: true, agenda: agenda{Until: time.Now().Add(listEvery).UTC(), Filter: fmt.Sprint(env.Filter), Due: map[string]int64{}, Failing: map[string]bool{}}}
	var err error
	if found.fleet, found.unreadable, err = target.All(store.Lagging(ctx), env.Store); err != nil {
		return found, err
	}
	if len(found.fleet) > 0 {
		found.Heads = digestOf(found.fleet[0].Heads)
	}
	for _, s := range found.fleet {
		if inService(s) {
			found.Clusters++
		}
	}
	found.note(ctx, env)
	for _, id := range changed {
		found.Due[id] = 0 // The listing may lag behind the entry.
	}
	return found, nil
}

// worthFollowing is false while an item is damaged, since only a listing gets past that.
func (s survey) worthFollowing() bool { return s.Clusters > smallFleet && len(s.unreadable) == 0 }

// note puts on the agenda the clusters that have been read.
func (s survey) note(ctx context.Context, env *deployment.Env) {
	timed := s.worthFollowing()
	for _, one := range s.fleet {
		if inService(one) && len(one.State.Status.Problems) > 0 {
			s.Failing[one.ID] = true
		}
		if !timed {
			continue
		}
		if from, needy := needyFrom(ctx, env, one, s.Until); needy {
			s.Due[one.ID] = from.Unix()
		}
	}
}

// needyFrom finds, up to a minute early, when a cluster first needs something of a sweep.
func needyFrom(ctx context.Context, env *deployment.Env, s target.Situation, until time.Time) (time.Time, bool) {
	needy := func(at time.Time) bool {
		_, due := unchecked(s, env.Filter, at)
		return due || s.State.Lock != nil || mayClimb(s) || inService(s) && needsVisit(ctx, env, s, at)
	}
	from := time.Now()
	if !needy(until) {
		return from, false
	}
	for !needy(from) && until.Sub(from) > time.Minute {
		if middle := from.Add(until.Sub(from) / 2); needy(middle) {
			until = middle
		} else {
			from = middle
		}
	}
	return from, true
}
