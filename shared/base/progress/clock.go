package progress

import (
	"fmt"
	"strings"
	"time"

	"github.com/slipway-dev/slipway/shared/base/fault"
)

// Clock times a wait across invocations. It starts when it is first read.
type Clock struct {
	Since time.Time `json:"since,omitzero"`
}

// Restart follows progress.
func (c *Clock) Restart() { c.Since = time.Now().UTC() }

// Waited is how long the clock has run.
func (c *Clock) Waited() time.Duration {
	if c.Since.IsZero() {
		c.Restart()
	}
	return time.Since(c.Since)
}

// Limit adds the time to a result that waits, and turns it into a failure with this reason once the time is up.
func (c *Clock) Limit(limit time.Duration, reason string, result Result) (Result, error) {
	switch waited := c.Waited(); {
	case result.Done:
		*c = Clock{}
	case waited >= limit:
		return Result{}, fault.Failed(reason, "after %s, %s", Duration(limit), result.Reason)
	default:
		result.Reason += " (" + Duration(waited) + " of " + Duration(limit) + ")"
	}
	return result, nil
}

// FirstFew joins sentences, so that their text does not grow with the cluster.
func FirstFew(most int, sentences []string) string {
	if len(sentences) <= most {
		return strings.Join(sentences, "; ")
	}
	return fmt.Sprintf("%s; and %d more", strings.Join(sentences[:most], "; "), len(sentences)-most)
}
