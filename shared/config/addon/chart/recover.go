package chart

import "context"

// Recover works out what a live release has generated.
func (c *Chart) Recover(ctx context.Context, in Input, live LiveRelease) (Generated, error) {
	return in.Generated, nil
}
