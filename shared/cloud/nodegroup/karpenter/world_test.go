package karpenter

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/slipway-dev/slipway/shared/cloud/kube/drain"
	"github.com/slipway-dev/slipway/shared/cloud/kube/placement"
	"github.com/slipway-dev/slipway/shared/cloud/nodegroup"
	"github.com/slipway-dev/slipway/shared/engine/roll"
	"github.com/slipway-dev/slipway/shared/model/cluster"
	"github.com/slipway-dev/slipway/shared/model/settings"
)

const (
	oldImage, newImage, badImage = "ami-old", "ami-new", "ami-bad"
	bootTime                     = time.Minute
)

// oneNode is what a node has, and what a pod takes.
var oneNode = placement.Resources{"cpu": 1}

type machine struct {
	Instance
	userData string
	// node is nil until it has joined.
	node *drain.Node
}

// world is a cluster with a Karpenter that gives each waiting pod a node of its own. It is all that a roll reaches.
type world struct {
	t  *testing.T
	mu sync.Mutex

	objects  Objects
	machines []*machine
	pods     []drain.Pod
	// held are the workloads whose budget allows no eviction.
	held    map[string]bool
	targets map[string]nodegroup.TargetState

	serial, writes, userDataCalls, mostDraining int
	evicted, terminated                         []string
	// limited keeps Karpenter from launching.
	forcing, limited bool
	// launched changes each new instance.
	launched func(*machine)
}

// newWorld has a pool of so many nodes with one pod each, made by CLM an hour ago.
func newWorld(t *testing.T, nodes int) *world {
	w := &world{t: t, held: map[string]bool{}, targets: map[string]nodegroup.TargetState{}}
	w.addPool("batch")
	for i := range nodes {
		w.addPod(fmt.Sprint("app-", i))
	}
	w.settle()
	time.Sleep(time.Hour)
	w.settle()
	return w
}

func (w *world) addPool(name string) {
	meta := func() metav1.ObjectMeta {
		return metav1.ObjectMeta{Name: name, Annotations: map[string]string{lastApplied: "{}"}}
	}
	pool := Object{TypeMeta: metav1.TypeMeta{APIVersion: poolGroup + "/v1", Kind: poolKind}, ObjectMeta: meta()}
	pool.Spec.Template.Spec.NodeClassRef.Name = name
	class := Object{TypeMeta: metav1.TypeMeta{APIVersion: classGroup + "/v1", Kind: classKind}, ObjectMeta: meta()}
	class.Spec = Spec{AMIFamily: "Custom", AMISelectorTerms: []Term{{ID: oldImage}}, Tags: map[string]string{clmPoolKey: name}, UserData: "boot"}
	w.objects.NodePools, w.objects.Classes = append(w.objects.NodePools, pool), append(w.objects.Classes, class)
}

func (w *world) class() *Spec { return &w.objects.Classes[0].Spec }

func (w *world) addPod(workload string) {
	w.serial++
	name := fmt.Sprint(workload, "-", w.serial)
	w.pods = append(w.pods, drain.Pod{
		Namespace: "shop", Name: name, UID: name, OwnerKind: "Deployment", Owner: workload, Labels: map[string]string{"app": workload}, Created: time.Now(),
		Rules: placement.Rules{Requests: oneNode},
	})
}

// task is what the step for Karpenter pools is asked to do.
type task struct {
	roll.Task
	pools    []Pool
	takeover bool
}

// task lists the named pools, with the cluster's config items.
func (w *world) task(items map[string]string, pools ...string) task {
	parsed, err := settings.ForCluster(&cluster.Cluster{ConfigItems: items})
	if err != nil {
		w.t.Fatal(err)
	}
	t := task{Task: roll.Task{Goal: roll.Replace, Partial: true, Settings: parsed.Roll, Pools: map[string]settings.Roll{}}, takeover: true}
	for _, name := range pools {
		t.Pools[name] = parsed.Roll
		t.pools = append(t.pools, Pool{Name: name, NodePools: []Object{*named(w.objects.NodePools, name)}, Classes: []Object{*named(w.objects.Classes, name)}})
	}
	return t
}

// settle is what the kubelets, the scheduler and Karpenter do.
func (w *world) settle() {
	booting, draining := 0, 0
	for _, m := range w.machines {
		switch {
		case m.node != nil && m.node.Mark.Stage == drain.Draining:
			draining++
		case m.node != nil:
		case m.Image != badImage && time.Since(m.Launched) >= bootTime:
			m.node = &drain.Node{Name: "node-" + m.ID, InstanceID: m.ID, Ready: true, Since: time.Now(), Labels: map[string]string{nodePoolKey: m.Tags[nodePoolKey]}, Allocatable: oneNode}
		default:
			booting++
		}
	}
	// The claim of an instance that never joined passes for a node on its way, even once the instance is gone.
	for _, claim := range w.objects.Claims {
		if slices.Contains(w.terminated, claim.Name) {
			booting++
		}
	}
	w.mostDraining = max(w.mostDraining, draining)
	if pool := w.objects.NodePools; len(pool) > 0 && pool[0].Spec.Replicas != nil {
		w.keepReplicas(&pool[0])
	}
	busy := map[string]bool{}
	for _, pod := range w.pods {
		busy[pod.Node] = busy[pod.Node] || len(pod.Rules.Requests) > 0
	}
	for i := range w.pods {
		pod := &w.pods[i]
		if pod.Node != "" {
			continue
		}
		small := len(pod.Rules.Requests) == 0
		takes := func(m *machine) bool { return m.node != nil && !m.node.Cordoned && (small || !busy[m.node.Name]) }
		free := slices.IndexFunc(w.machines, func(m *machine) bool { return takes(m) && m.node.Mark.Stage != drain.Pending })
		if free < 0 && pod.StandsFor == "" {
			free = slices.IndexFunc(w.machines, takes)
		}
		open := slices.IndexFunc(w.objects.NodePools, func(o Object) bool { return !o.closed() && o.Spec.Replicas == nil && !w.limited })
		switch {
		case free >= 0:
			pod.Node, pod.Ready = w.machines[free].node.Name, true
			busy[pod.Node] = busy[pod.Node] || !small
		case small && slices.ContainsFunc(w.pods, func(other drain.Pod) bool { return other.Node == "" && len(other.Rules.Requests) > 0 }), small && booting > 0:
		case booting > 0:
			booting--
		case open >= 0:
			w.launch(&w.objects.NodePools[open])
		}
	}
}

func (w *world) launch(pool *Object) {
	w.serial++
	class := named(w.objects.Classes, pool.className()).Spec
	m := &machine{userData: class.UserData, Instance: Instance{
		ID: fmt.Sprintf("i-%03d", w.serial), Image: class.AMISelectorTerms[0].ID, Tags: maps.Clone(class.Tags), Launched: time.Now(),
	}}
	if m.Tags[nodePoolKey] = pool.Name; w.launched != nil {
		w.launched(m)
	}
	w.machines = append(w.machines, m)
}

func (w *world) read() func() {
	w.mu.Lock()
	w.settle()
	return w.mu.Unlock
}

func (w *world) write() func() {
	unlock := w.read()
	w.writes++
	return unlock
}

func (w *world) machine(instance string) *machine {
	return w.machines[slices.IndexFunc(w.machines, func(m *machine) bool { return m.ID == instance })]
}

func (w *world) podsWhere(keep func(drain.Pod) bool) ([]drain.Pod, error) {
	defer w.read()()
	return slices.DeleteFunc(slices.Clone(w.pods), func(p drain.Pod) bool { return !keep(p) }), nil
}

func (w *world) Instances(context.Context) (instances []Instance, _ error) {
	defer w.read()()
	for _, m := range w.machines {
		instances = append(instances, m.Instance)
	}
	return instances, nil
}

func (w *world) HasUserData(_ context.Context, instance, text string) (bool, error) {
	defer w.read()()
	w.userDataCalls++
	return w.machine(instance).userData == text, nil
}

func (w *world) Terminate(_ context.Context, instance string) error {
	defer w.write()()
	m := w.machine(instance)
	if m.node != nil && slices.ContainsFunc(w.pods, func(p drain.Pod) bool { return p.Node == m.node.Name }) || w.targets[instance] != "" {
		w.t.Errorf("%s was terminated with a pod or with traffic", instance)
	}
	w.terminated, w.machines = append(w.terminated, instance), slices.DeleteFunc(w.machines, func(other *machine) bool { return other == m })
	return nil
}

func (w *world) OwnedBalancers(context.Context) ([]nodegroup.Balancer, error) {
	return []nodegroup.Balancer{{Name: "ingress"}}, nil
}

func (w *world) Targets(context.Context, nodegroup.Balancer) (map[string]nodegroup.TargetState, error) {
	defer w.read()()
	return maps.Clone(w.targets), nil
}

func (w *world) Register(_ context.Context, _ nodegroup.Balancer, instance string, register bool) error {
	defer w.write()()
	if register {
		w.t.Errorf("%s was registered by hand", instance)
	}
	w.targets[instance] = nodegroup.TargetDraining
	time.AfterFunc(3*time.Minute, func() {
		defer w.read()()
		delete(w.targets, instance)
	})
	return nil
}

func (w *world) Ping(context.Context) error { return nil }

func (w *world) Nodes(context.Context) (nodes []drain.Node, _ error) {
	defer w.read()()
	for _, m := range w.machines {
		if m.node != nil {
			nodes = append(nodes, *m.node)
		}
	}
	return nodes, nil
}

func (w *world) SetMark(_ context.Context, node drain.Node, mark drain.Mark) error {
	defer w.write()()
	m := w.machine(node.InstanceID)
	live := m.node
	if class := named(w.objects.Classes, m.Tags[nodePoolKey]); live.Mark.Shielded && !mark.Shielded && (differs(m.Instance, class) != "" || m.userData != class.Spec.UserData) {
		w.t.Errorf("%s is outdated, and was left to Karpenter", m.ID)
	}
	live.Mark, live.Cordoned = mark, mark.Stage == drain.Draining
	return nil
}

func (w *world) PodsOn(_ context.Context, node string) ([]drain.Pod, error) {
	return w.podsWhere(func(p drain.Pod) bool { return p.Node == node })
}

func (w *world) PodsIn(_ context.Context, namespace string) ([]drain.Pod, error) {
	return w.podsWhere(func(p drain.Pod) bool { return p.Namespace == namespace })
}

func (w *world) Workloads(context.Context) (*drain.Workloads, error) {
	defer w.read()()
	all := &drain.Workloads{Pods: slices.Clone(w.pods), Scales: map[drain.Workload]drain.Scale{}}
	for _, pod := range w.pods {
		if pod.StandsFor == "" {
			all.Scales[pod.Workload()] = drain.Scale{Replicas: 1}
		}
	}
	return all, nil
}

func (w *world) Retries(context.Context, drain.Pod) (int, error) { return 0, nil }

func (w *world) Reserve(_ context.Context, placeholder drain.Placeholder) error {
	defer w.write()()
	if name := "for " + placeholder.For; !slices.ContainsFunc(w.pods, func(p drain.Pod) bool { return p.UID == name }) {
		w.pods = append(w.pods, drain.Pod{Name: name, UID: name, OwnerKind: drain.Bare, StandsFor: placeholder.For, Rules: placeholder.Rules})
	}
	return nil
}

// keepReplicas is for a static NodePool.
func (w *world) keepReplicas(pool *Object) {
	for len(w.machines) < *pool.Spec.Replicas && !pool.closed() {
		w.launch(pool)
	}
	if empty := slices.IndexFunc(w.machines, func(m *machine) bool { return m.node == nil }); empty >= 0 && len(w.machines) > *pool.Spec.Replicas {
		w.machines = slices.Delete(w.machines, empty, empty+1)
	}
}

func (w *world) SetSpare(_ context.Context, pool Object, spare bool) error {
	defer w.write()()
	live := named(w.objects.NodePools, pool.Name)
	live.Annotations, live.Spec.Replicas = maps.Clone(live.Annotations), new(*pool.Spec.Replicas-1)
	if delete(live.Annotations, spareAnnotation); spare {
		live.Annotations[spareAnnotation], live.Spec.Replicas = fmt.Sprint(*pool.Spec.Replicas), new(*pool.Spec.Replicas+1)
	}
	return nil
}

func (w *world) Budgets(context.Context, string) (budgets []drain.Budget, _ error) {
	defer w.read()()
	for workload := range w.held {
		budgets = append(budgets, drain.Budget{Namespace: "shop", Name: workload, Selector: labels.Set{"app": workload}.AsSelector(), Strict: true})
	}
	return budgets, nil
}

func (w *world) Evict(ctx context.Context, pod drain.Pod) error {
	if w.held[pod.Owner] {
		return drain.ErrBudget
	}
	return w.Delete(ctx, pod)
}

func (w *world) Delete(_ context.Context, pod drain.Pod) error {
	defer w.write()()
	if pod.StandsFor != "" {
		w.pods = slices.DeleteFunc(w.pods, func(p drain.Pod) bool { return p.UID == pod.UID })
		return nil
	}
	if node := w.machine(pod.Node[len("node-"):]).node; !node.Cordoned || !node.Mark.Shielded || node.Disrupted {
		w.t.Errorf("pod %s was evicted from %+v", pod, node)
	}
	w.evicted, w.pods = append(w.evicted, pod.Owner), slices.DeleteFunc(w.pods, func(p drain.Pod) bool { return p.UID == pod.UID })
	w.addPod(pod.Owner)
	// A real pod takes the room of a placeholder, if it finds no other.
	if w.settle(); w.pods[len(w.pods)-1].Node == "" {
		if i := slices.IndexFunc(w.pods, func(p drain.Pod) bool { return p.StandsFor != "" && p.Node != "" && len(p.Rules.Requests) > 0 }); i >= 0 {
			w.pods[len(w.pods)-1].Node, w.pods[len(w.pods)-1].Ready = w.pods[i].Node, true
			w.pods = slices.Delete(w.pods, i, i+1)
		}
	}
	if w.pods[len(w.pods)-1].Node == "" && !w.forcing {
		w.t.Errorf("pod %s was evicted before there was a node for it", pod)
	}
	return nil
}

func (w *world) Attached(context.Context, string, []drain.Pod) ([]string, error) { return nil, nil }

func (w *world) Objects(context.Context) (Objects, error) {
	defer w.read()()
	return Objects{slices.Clone(w.objects.NodePools), slices.Clone(w.objects.Classes), slices.Clone(w.objects.Claims)}, nil
}

func (w *world) SetClosed(_ context.Context, pool Object, closed bool) error {
	defer w.write()()
	live := named(w.objects.NodePools, pool.Name)
	live.Annotations = maps.Clone(live.Annotations)
	if delete(live.Annotations, closedAnnotation); closed {
		live.Annotations[closedAnnotation] = "null"
	}
	return nil
}

func (w *world) Remove(_ context.Context, object Object) error {
	defer w.write()()
	if object.Kind == claimKind {
		w.objects.Claims = slices.DeleteFunc(w.objects.Claims, func(o Object) bool { return o.Name == object.Name })
		return nil
	}
	if slices.ContainsFunc(w.machines, func(m *machine) bool { return m.Tags[nodePoolKey] == object.Name }) {
		w.t.Errorf("%s was deleted before it was empty", object.ID())
	}
	same := func(o Object) bool { return o.ID() == object.ID() }
	w.objects.NodePools, w.objects.Classes = slices.DeleteFunc(w.objects.NodePools, same), slices.DeleteFunc(w.objects.Classes, same)
	return nil
}
