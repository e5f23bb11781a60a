package drain

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Moved lists the workloads that had a ready pod on a node when its drain began, each as its key and its number of pods then.
type Moved string

// MovedFrom is for a drain that begins now.
func (w *Workloads) MovedFrom(node string) Moved {
	var entries []string
	for _, pod := range w.On(node) {
		if pod.Ready && pod.Replicated() && !pod.Terminating() {
			r := w.Of(pod.Workload().Key())
			entries = append(entries, fmt.Sprintf("%s:%d", r.Key, len(r.Pods)))
		}
	}
	return Moved(strings.Join(slices.Compact(slices.Sorted(slices.Values(entries))), " "))
}

// All yields each key with its number.
func (m Moved) All(yield func(key string, pods int) bool) {
	for entry := range strings.FieldsSeq(string(m)) {
		key, number, _ := strings.Cut(entry, ":")
		if pods, _ := strconv.Atoi(number); !yield(key, pods) {
			return
		}
	}
}

// Unreplaced describes a workload that has yet to make a pod for one that left, or returns "".
// Of one that does not say how many it wants, all may be gone for a moment, or for good.
func (w *Workloads) Unreplaced(mark Mark, now time.Time) string {
	for key, had := range mark.Moved.All {
		r := w.Of(key)
		switch {
		case r == nil, r.Scale == nil && r.scaled():
		case r.Scale != nil && len(r.Pods) < min(had, r.Wanted), r.Scale == nil && len(r.Pods) < had && now.Sub(mark.LastAdvance()) < operatorPatience:
			return fmt.Sprintf("%s has %d of its %d pods", r.Workload, len(r.Pods), had)
		}
	}
	return ""
}

// operatorPatience is how long an operator gets to make a pod again. After that it is taken to want fewer.
const operatorPatience = 10 * time.Minute

// Unready returns the pods that took the place of those which left, and are not ready.
func (w *Workloads) Unready(mark Mark) (pods []*Pod) {
	for key := range mark.Moved.All {
		r := w.Of(key)
		if r == nil || r.Ready >= r.Wanted {
			continue
		}
		for _, pod := range r.Pods {
			if !pod.Ready && !pod.Created.Before(mark.Attempt) && (mark.Replaced.IsZero() || !pod.Created.After(mark.Replaced.Add(time.Second))) {
				pods = append(pods, pod)
			}
		}
	}
	return pods
}
