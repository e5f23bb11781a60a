package drain

import (
	"slices"
	"time"
)

// Force says when a pod is deleted although its budget forbids that. The zero value is never.
type Force struct {
	// Now forces every blocked pod at once. A person asked for it.
	Now bool
	// After, when set, forces every blocked pod once the drain has lasted this long.
	After time.Duration
	// Rules force one pod at a time.
	Rules *Rules
}

// Rules are CLM's conditions for deleting a blocked pod. All must hold.
type Rules struct {
	GracePeriod                 time.Duration
	Interval                    time.Duration
	MinPodLifetime              time.Duration
	MinHealthySiblingLifetime   time.Duration
	MinUnhealthySiblingLifetime time.Duration
}

// Names reports whether a list, such as that of --force-drain, has an instance's ID or the name of its node, if it has one.
func Names(list []string, instance string, node *Node) bool {
	return slices.Contains(list, instance) || node != nil && slices.Contains(list, node.Name)
}

func (f Force) forcesAll(drained time.Duration) bool {
	return f.Now || f.After > 0 && drained >= f.After
}

// due checks the conditions that need no further look-up.
func (r *Rules) due(pod Pod, drained time.Duration, lastForced, now time.Time) bool {
	return r != nil && drained >= r.GracePeriod && now.Sub(lastForced) >= r.Interval && now.Sub(pod.Created) >= r.MinPodLifetime
}

// siblingsSettled checks the other pods under the pod's budgets.
func (r *Rules) siblingsSettled(pod Pod, budgets []Budget, neighbours []Pod, now time.Time) bool {
	for _, other := range neighbours {
		if other.UID == pod.UID || other.Finished || other.OwnerKind == "Job" ||
			!slices.ContainsFunc(budgets, func(b Budget) bool { return b.Selects(other) }) {
			continue
		}
		least := r.MinUnhealthySiblingLifetime
		if other.Ready {
			least = r.MinHealthySiblingLifetime
		}
		if now.Sub(other.Created) < least {
			return false
		}
	}
	return true
}

// Overrules reports whether a whole node may go after it has been held for so long.
func (f Force) Overrules(held time.Duration) bool {
	return f.forcesAll(held) || f.Rules != nil && held >= f.Rules.GracePeriod
}
