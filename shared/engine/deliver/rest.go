package deliver

import (
	"time"

	"github.com/slipway-dev/slipway/shared/base/progress"
)

// Glance is how long a call watches for health once the waiting has gone to the workflow.
const Glance = time.Second

// RestAfter is how long the workflow waits for objects that have been unhealthy for so long. It is zero
// at first, when the function watches them itself, so that a quick change ends with its last event.
func RestAfter(waited time.Duration) time.Duration {
	if waited < progress.Patience {
		return 0
	}
	return min(waited, 30*time.Second)
}

func (n *Notes) rest() time.Duration {
	if n.Unwell.IsZero() {
		return 0
	}
	return RestAfter(time.Since(n.Unwell))
}
