package chart

import (
	"context"
	"slices"
)

// Recover works out what a live release has generated, so that Render gives those values again. What the release
// does not hold, such as the key of its CA, is made anew when it is first needed. in.Generated is not read.
func (c *Chart) Recover(ctx context.Context, in Input, live LiveRelease) (Generated, error) {
	documents := slices.Clone(live.Hooks)
	for _, object := range live.Objects {
		documents = append(documents, document{Object: object})
	}
	var own []identity
	for _, d := range documents {
		own = append(own, identify(d.Object, in.Namespace))
	}
	l := openLedger(Generated{}, in.Now)
	a := adoption{theirs: indexFields(documents, in.Namespace), pins: true, dependent: map[string]bool{}}
	var runs []*run
	adopt := func(in Input) error {
		r := c.newRendering(ctx, in, l)
		// The chart may insist on finding its objects, so only the second view must succeed.
		missing, err := r.adopt(a, asNew(own))
		if err := unlessChartsFault(err); err != nil {
			return err
		}
		existing, err := r.adopt(a, view{})
		if err != nil {
			return err
		}
		if runs = append(runs, existing); missing != nil {
			runs = append(runs, missing)
			r.hideVanishing(missing, existing)
		}
		return nil
	}

	// The release's own values come first. They give its very texts, and checksums that still hold if the new values leave those alone.
	theirs := in
	theirs.Values, theirs.Revision, theirs.Upgrade = live.Values, live.Revision, live.Revision > 1
	a.sameInputs = live.ChartName == c.Name() && live.ChartVersion == c.Version()
	if err := unlessChartsFault(adopt(theirs)); err != nil {
		return Generated{}, err
	}
	a.sameInputs = false
	if err := adopt(in); err != nil {
		return Generated{}, err
	}
	return l.close(runs...), nil
}
