package drain

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"math"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// SystemNamespace holds the workloads that the others depend on.
	SystemNamespace = "kube-system"
	// usualStart is how long a new pod may be unready before that counts against its workload.
	usualStart = 2 * time.Minute
)

// Workload names what keeps pods running: the Deployment rather than its ReplicaSet.
type Workload struct{ Kind, Namespace, Name string }

func (w Workload) String() string { return w.Kind + " " + w.Namespace + "/" + w.Name }

// Key is a short form of the name, for marks and notes.
func (w Workload) Key() string { return fmt.Sprintf("%08x", crc32.ChecksumIEEE([]byte(w.String()))) }

// scaled kinds say how many pods they want. One that does not is gone.
func (w Workload) scaled() bool {
	return w.Kind == "Deployment" || w.Kind == "StatefulSet" || w.Kind == "ReplicaSet"
}

// Scale is what a Deployment, StatefulSet or ReplicaSet asks for.
type Scale struct {
	Replicas int
	Created  time.Time
	Selector *metav1.LabelSelector
}

// Workloads are all that runs in a cluster at one moment. Do not change them after the first call.
type Workloads struct {
	// Pods are those that have not finished.
	Pods   []Pod
	Scales map[Workload]Scale

	indexed sync.Once
	byNode  map[string][]*Pod
	byKey   map[string]*Replicas
	ordered []*Replicas
}

// Replicas are the pods of one workload that are meant to keep running, and have not been told to stop.
type Replicas struct {
	Workload
	Key  string
	Pods []*Pod
	// Wanted is the number of Pods, unless the workload's Scale is known.
	Wanted, Ready int
	Scale         *Scale
}

func (w *Workloads) index() {
	w.indexed.Do(func() {
		w.byNode, w.byKey = map[string][]*Pod{}, map[string]*Replicas{}
		found := map[Workload]*Replicas{}
		of := func(name Workload) *Replicas {
			if found[name] == nil {
				r := &Replicas{Workload: name, Key: name.Key()}
				found[name], w.byKey[r.Key], w.ordered = r, r, append(w.ordered, r)
			}
			return found[name]
		}
		for i := range w.Pods {
			pod := &w.Pods[i]
			if w.byNode[pod.Node] = append(w.byNode[pod.Node], pod); !pod.Replicated() {
				continue
			}
			if r := of(pod.Workload()); !pod.Terminating() {
				if r.Pods, r.Wanted = append(r.Pods, pod), r.Wanted+1; pod.Ready {
					r.Ready++
				}
			}
		}
		for name, scale := range w.Scales {
			r := of(name)
			r.Wanted, r.Scale = scale.Replicas, &scale
		}
		slices.SortFunc(w.ordered, func(a, b *Replicas) int {
			return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
		})
	})
}

// On returns the pods of a node, or for "" those that wait for one.
func (w *Workloads) On(node string) []*Pod {
	w.index()
	return w.byNode[node]
}

// Of returns nil for a workload of which nothing is left.
func (w *Workloads) Of(key string) *Replicas {
	w.index()
	return w.byKey[key]
}

// All are by namespace and name.
func (w *Workloads) All() []*Replicas {
	w.index()
	return w.ordered
}

// Unwell reports whether a pod is not ready, and not just starting.
func (p Pod) Unwell(now time.Time) bool {
	return !p.Ready && (p.Failure != "" || now.Sub(p.Created) >= usualStart)
}

// Trouble describes a pod that is not ready.
func (p Pod) Trouble() string {
	switch {
	case p.Failure != "":
		return fmt.Sprintf("pod %s is not ready (%s)", p, p.Failure)
	case p.Node == "":
		return fmt.Sprintf("pod %s has no node yet", p)
	default:
		return fmt.Sprintf("pod %s is not ready", p)
	}
}

// Baseline is how the workloads stood before nodes were touched.
type Baseline struct {
	Taken time.Time `json:"taken"`
	// Short counts the ready pods that each workload lacked, by its key.
	Short map[string]int `json:"short,omitempty"`
}

// Baseline leaves out the unready pods that blamed picks.
func (w *Workloads) Baseline(now time.Time, blamed func(*Pod) bool) *Baseline {
	b := &Baseline{Taken: now, Short: map[string]int{}}
	for _, r := range w.All() {
		short := r.Wanted - r.Ready
		for _, pod := range r.Pods {
			if !pod.Ready && blamed(pod) {
				short--
			}
		}
		if short > 0 {
			b.Short[r.Key] = short
		}
	}
	return b
}

// Worse describes the first workload that is worse off than at the baseline, or returns "". A node that is down excuses
// its pods. So does a usual start, outside the system's namespace and unless all is meant to be over and no pod is ready.
func (b *Baseline) Worse(w *Workloads, nodes []Node, now time.Time, over bool) string {
	down := downAmong(nodes)
	for _, r := range b.Lacking(w, nodes) {
		strict := r.Namespace == SystemNamespace || over && r.Ready == 0
		unwell := slices.DeleteFunc(slices.Clone(r.Pods), func(pod *Pod) bool { return pod.Ready || down[pod.Node] || !strict && !pod.Unwell(now) })
		switch {
		case len(unwell) > b.Short[r.Key]:
			return fmt.Sprintf("%s is worse off than before the roll: %s", r.Workload, unwell[len(unwell)-1].Trouble())
		case over && r.Wanted-len(r.Pods) > b.Short[r.Key]:
			return fmt.Sprintf("%s is worse off than before the roll: it has %d of its %d pods", r.Workload, len(r.Pods), r.Wanted)
		}
	}
	return ""
}

func downAmong(nodes []Node) map[string]bool {
	down := map[string]bool{}
	for i := range nodes {
		if !nodes[i].Ready {
			down[nodes[i].Name] = true
		}
	}
	return down
}

// Had is how many ready pods the baseline expects of a workload. It expects none of one that came later.
func (b *Baseline) Had(r *Replicas) int {
	if r.newerThan(b.Taken) {
		return 0
	}
	return r.Wanted - b.Short[r.Key]
}

// Lacking returns the workloads that have fewer ready pods than that, if only for a moment. A node that is down excuses its pods.
func (b *Baseline) Lacking(w *Workloads, nodes []Node) (lacking []*Replicas) {
	down := downAmong(nodes)
	for _, r := range w.All() {
		missing := b.Had(r) - r.Ready
		for _, pod := range r.Pods {
			if !pod.Ready && down[pod.Node] {
				missing--
			}
		}
		if missing > 0 {
			lacking = append(lacking, r)
		}
	}
	return lacking
}

// Recovered reports whether a workload has so many ready pods again, or wants no more than it has. One that is gone wants none.
func (r *Replicas) Recovered(ready int) bool {
	return r == nil || r.Scale == nil && r.scaled() || r.Ready >= min(ready, r.Wanted)
}

func (r *Replicas) newerThan(at time.Time) bool {
	if r.Scale != nil {
		return r.Scale.Created.After(at)
	}
	return r.scaled() || !slices.ContainsFunc(r.Pods, func(pod *Pod) bool { return !pod.Created.After(at) })
}

// Excuse lets a workload be any worse off. It reports whether that is news.
func (b *Baseline) Excuse(key string) bool {
	was := b.Short[key]
	if b.Short == nil {
		b.Short = map[string]int{}
	}
	b.Short[key] = math.MaxInt32
	return was != math.MaxInt32
}
