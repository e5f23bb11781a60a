package chart

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/slipway-dev/slipway/shared/base/yamlfile"
	"github.com/slipway-dev/slipway/shared/config/source"
)

// Render returns the chart's objects. Given the Generated of an earlier render, it returns the same objects
// again, until a certificate is due. It is safe for concurrent use and never changes c or in.
func (c *Chart) Render(ctx context.Context, in Input) (*Output, error) {
	if in.StandIns {
		return c.renderStandIns(ctx, in)
	}
	r := c.newRendering(ctx, in, openLedger(in.Generated, in.Now))
	final, err := r.solveHiding()
	if err != nil {
		return nil, err
	}
	own, found := final.own(in.Namespace)
	final.notePlaces(!found)
	var others []*run
	var keptUntil time.Time
	if found {
		if final, others, keptUntil, err = r.renewKept(final, own); err != nil {
			return nil, err
		}
	}
	creates := slices.ContainsFunc(own, func(id identity) bool { return !final.asked[id] })
	if creates || found && slices.ContainsFunc(final.calls, func(c *call) bool { return c.entry.fresh && len(c.places()) > 0 }) {
		var applied []*run
		if final, applied, err = r.anticipate(final); err != nil {
			return nil, err
		}
		others = append(others, applied...)
	}
	out := arrange(final.crds, final.documents)
	out.Generated = r.close(append(others, final)...)
	out.Generated.RenewAt = earlier(out.Generated.RenewAt, keptUntil)
	return out, nil
}

func (c *Chart) renderStandIns(ctx context.Context, in Input) (*Output, error) {
	if in.Now.IsZero() {
		in.Now = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)
	}
	r := c.newRendering(ctx, in, openLedger(Generated{}, in.Now))
	only, err := r.run(view{}, newGenerator(r.ledger, mode{standIns: true}, nil))
	if err != nil {
		return nil, doubtfulIf(r.checked && r.waived, err)
	}
	return arrange(only.crds, only.documents), nil
}

// rendering is one render. A chart that generates nothing is run once, and any other as often as its values take to settle.
type rendering struct {
	*ledger
	chart   *Chart
	ctx     context.Context
	in      Input
	answers map[question][]byte
	// checked says that the values fit the schemas, and waived that made-up ones did not.
	checked, waived bool
	// spent is the time that its runs have taken.
	spent time.Duration
}

func (c *Chart) newRendering(ctx context.Context, in Input, l *ledger) *rendering {
	return &rendering{ledger: l, chart: c, ctx: ctx, in: in, answers: map[question][]byte{}}
}

// run is the outcome of executing the templates once.
type run struct {
	*generator
	view      view
	crds      []source.Object
	documents []document
	// fields are those of documents, if the run has generated anything.
	fields []field
	// asked tells for each object that was looked up whether it was found.
	asked map[identity]bool
}

func (r *rendering) run(v view, g *generator) (*run, error) {
	if r.spent-r.slowTime > maxTotalDuration {
		return nil, problem(metadataFile, 0, "the chart's generated values take more than %s to settle", maxTotalDuration)
	}
	defer func(start time.Time) { r.spent += time.Since(start) }(time.Now())
	outcome := &run{generator: g, view: v, asked: map[identity]bool{}}
	in := r.in
	// Many charts refuse to generate a password in an upgrade.
	in.Lookup, in.Upgrade = r.lookup(v, outcome.asked), in.Upgrade && !v.complete
	instances, err := r.chart.instantiate(r.ctx, in)
	if err != nil {
		return nil, err
	}
	for i := 0; i < len(instances) && !r.checked; i++ {
		waived, err := r.chart.checkValues(r.ctx, instances[i], in.MadeUp)
		if err != nil {
			return nil, err
		}
		r.waived = r.waived || waived
	}
	r.checked = true
	if outcome.crds, err = r.chart.definitions(instances[0]); err != nil {
		return nil, err
	}
	files, err := r.chart.execute(r.ctx, in, instances, g)
	if err != nil {
		return nil, err
	}
	if outcome.documents, err = readFiles(files); err != nil {
		return nil, err
	}
	if len(g.forms) > 0 {
		outcome.fields = fieldsOf(outcome.documents, in.Namespace, g.masked)
		g.locate(outcome.fields)
	}
	if g.searched > maxSearch {
		return nil, problem(metadataFile, 0, "the chart has too much text for the number of values that it generates")
	}
	return outcome, nil
}

// maxRuns bounds the search for each call's value. A run settles one level of values that are made from others.
const maxRuns = 12

// solve runs the templates until each call has the value that belongs in its places.
func (r *rendering) solve(v view, m mode) (*run, error) {
	var assigned map[callKey]*entry
	for range maxRuns {
		outcome, err := r.run(v, newGenerator(r.ledger, m, assigned))
		if err != nil {
			return nil, err
		}
		var again bool
		if assigned, again = outcome.rematch(); !again && !m.adopting {
			again, err = outcome.mend()
		}
		if !again || err != nil {
			return outcome, err
		}
	}
	return nil, problem(metadataFile, 0, "the chart's generated values do not settle, because where they go depends on what they are: give them as values")
}

// renewKept is for a chart that has found its own objects, and so may reuse what they hold for ever. A run with those
// objects hidden shows what was generated. If a certificate among that is due, lookup is given the renewed ones.
func (r *rendering) renewKept(seen *run, own []identity) (final *run, others []*run, renewAt time.Time, err error) {
	changes, live := r.changes, indexFields(seen.documents, r.in.Namespace)
	generated, err := r.solve(asNew(own), mode{})
	if err == nil && slices.ContainsFunc(generated.calls, func(c *call) bool { return c.entry.fresh }) {
		if _, err = r.adopt(adoption{theirs: live, dependent: map[string]bool{}}, asNew(own)); err == nil {
			generated, err = r.solve(asNew(own), mode{})
		}
	}
	if err != nil {
		return seen, nil, time.Time{}, unlessChartsFault(err)
	}
	generated.notePlaces(true)
	v, kept := view{}, findKept(generated, live)
	if !kept.renewAt.IsZero() && !r.now.Before(kept.renewAt) {
		v.rewrite, kept.renewAt = kept.replace, time.Time{}
	}
	if v.rewrite != nil || r.changes != changes {
		if seen, err = r.solve(v, mode{}); err != nil {
			return nil, nil, time.Time{}, err
		}
		seen.notePlaces(false)
	}
	return seen, []*run{generated}, kept.renewAt, nil
}

// anticipate gives new objects the generated values that the chart will give them once it finds them. Many a chart
// takes its checksum over a second random password the first time, and over the real one ever after.
func (r *rendering) anticipate(first *run) (final *run, others []*run, err error) {
	applied, err := r.solve(asApplied(first.documents, r.in.Namespace), mode{})
	if err == nil && r.hideVanishing(first, applied) {
		applied, err = r.solve(applied.view, mode{})
	}
	if err != nil {
		return first, nil, unlessChartsFault(err)
	}
	if slices.EqualFunc(first.documents, applied.documents, func(a, b document) bool { return slices.Equal(a.JSON, b.JSON) }) {
		return first, []*run{applied}, nil
	}
	later := adoption{theirs: indexFields(applied.documents, r.in.Namespace), pins: true, sameInputs: true, dependent: map[string]bool{}}
	if _, err := r.adopt(later, first.view); err != nil {
		return nil, nil, err
	}
	final, err = r.solve(first.view, mode{})
	return final, []*run{applied}, err
}

// unlessChartsFault drops the error of a run in a cluster that was only imagined, for which the chart may be right to fail.
func unlessChartsFault(err error) error {
	if errors.As(err, new(yamlfile.Problems)) {
		return nil
	}
	return err
}
