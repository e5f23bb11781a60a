package roll

import (
	"context"
	"encoding/json"
	"time"

	"github.com/rs/zerolog"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/engine/step"
	"github.com/slipway-dev/slipway/shared/model/state"
)

const (
	sayEvery        = 5 * time.Second
	mostStoredWaits = 25
	longestWait     = 500
)

// journal keeps a roll's report and memory in the cluster's state.
type journal struct {
	step.Journal
	mask   func(string) string
	name   string
	saved  bool
	roller *Roller
	stored state.Roll

	said     time.Time
	lastSaid string
}

// say shows progress between the invocations' own reports. Failing to do so stops nothing.
func (j *journal) say(ctx context.Context, report Report) {
	text, quiet := report.String(), time.Since(j.said)
	advanced := report.Total-report.Remaining != j.stored.Done
	if !report.Moving || text == j.lastSaid || quiet < time.Second || quiet < sayEvery && !advanced {
		return
	}
	j.said, j.lastSaid = time.Now(), text
	j.Say(ctx, text)
	j.take(report)
	if err := j.save(ctx); err != nil {
		zerolog.Ctx(ctx).Warn().Err(err).Msg("storing the roll's progress")
	}
}

func (j *journal) take(report Report) {
	j.stored = state.Roll{Done: report.Total - report.Remaining, Total: report.Total, Waiting: len(report.Waits), Nodes: report.Nodes}
	if report.Left > 0 {
		j.stored.Finish = time.Now().Add(report.Left).UTC().Truncate(time.Second)
	}
	for _, wait := range report.Waits[:min(len(report.Waits), mostStoredWaits)] {
		j.stored.Waits = append(j.stored.Waits, fault.Shorten(fault.Printable(j.mask(wait)), longestWait))
	}
}

func (j *journal) save(ctx context.Context) (err error) {
	if j.stored.Memory, err = json.Marshal(j.roller.Memory); err != nil {
		return err
	}
	j.saved = true
	return j.SaveRoll(ctx, j.name, &j.stored)
}

func (j *journal) close(ctx context.Context, report Report) error {
	switch {
	case !report.Done:
		j.take(report)
		return j.save(ctx)
	case j.saved:
		return j.SaveRoll(ctx, j.name, nil)
	default:
		return nil
	}
}
