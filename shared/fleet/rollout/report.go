package rollout

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/slipway-dev/slipway/shared/config/channel"
	"github.com/slipway-dev/slipway/shared/config/deployment"
)

// Report is a rollout as people and scripts see it.
type Report struct {
	Channel string `json:"channel"`
	channel.Release
	// Baseline is what the clusters that have not been admitted run.
	Baseline  *channel.Release `json:"baseline,omitempty"`
	Status    Status           `json:"status"`
	Message   string           `json:"message"`
	Expedited string           `json:"expedited,omitempty"`
	Run       string           `json:"run,omitempty"`
	Waves     []WaveReport     `json:"waves"`
}

// WaveReport is one wave. It may be empty.
type WaveReport struct {
	Name string `json:"name"`
	// State is pending, current or passed.
	State         string         `json:"state"`
	Concurrency   int            `json:"concurrency"`
	SoakSeconds   int            `json:"soak_seconds"`
	SoakUntil     time.Time      `json:"soak_until,omitzero"`
	FailureBudget string         `json:"failure_budget,omitempty"`
	Clusters      []MemberReport `json:"clusters"`
}

// MemberReport is one cluster.
type MemberReport struct {
	ID    string `json:"id"`
	Alias string `json:"alias"`
	// State is pending, updating, done, failed, still-failing, skipped, rolled-back or upgraded.
	State string `json:"state"`
	Note  string `json:"note,omitempty"`
}

// Reports describes the latest rollout of each channel that has had one, or of the named channel only.
func Reports(ctx context.Context, env *deployment.Env, only string) ([]Report, error) {
	rollouts, err := Items.All(ctx, env.Store)
	if err != nil {
		return nil, err
	}
	heads, err := channel.Heads.All(ctx, env.Store)
	if err != nil {
		return nil, err
	}
	reports := []Report{}
	for _, key := range slices.Sorted(maps.Keys(heads)) {
		head, r := heads[key], rollouts[key]
		if !head.PublishedAt.Equal(r.Release.PublishedAt) {
			r = Rollout{}
			if head.Baseline != nil {
				r = Rollout{Release: head.Release, Status: Running, Message: "starting"}
			}
		}
		if r.Status == "" || only != "" && key != only {
			continue
		}
		roster, err := loadRoster(ctx, env.Blobs, r.Roster)
		if err != nil {
			return nil, err
		}
		reports = append(reports, r.report(key, head, roster))
	}
	return reports, nil
}

func (r *Rollout) report(key string, head channel.Head, roster Roster) Report {
	report := Report{
		Channel: key, Release: r.Release, Baseline: head.Baseline, Status: r.Status, Message: r.Message, Expedited: r.Expedited, Run: r.Run,
		Waves: []WaveReport{},
	}
	for w, wave := range roster.Policy.Waves {
		line := WaveReport{
			Name: wave.Name, State: "pending", Concurrency: wave.Concurrency, SoakSeconds: int(wave.Soak.Seconds()),
			FailureBudget: wave.FailureBudget, Clusters: []MemberReport{},
		}
		if w < r.Wave || r.Status == Finished {
			line.State = "passed"
		} else if w == r.Wave {
			line.State, line.SoakUntil = "current", r.Soak.Until
		}
		report.Waves = append(report.Waves, line)
	}
	for i, member := range roster.Members {
		clusters := &report.Waves[member.Wave].Clusters
		*clusters = append(*clusters, MemberReport{ID: member.ID, Alias: member.Alias, State: r.mark(i).String(), Note: r.Notes[member.ID]})
	}
	return report
}
