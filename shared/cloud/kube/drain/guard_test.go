package drain_test

import (
	"context"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/slipway-dev/slipway/shared/cloud/kube/drain"
)

// withRoom is a drainer that believes in a twin of each node, so that only budgets and the pods themselves can hold it.
func withRoom(cluster drain.Cluster) drain.Drainer {
	return drain.Drainer{Cluster: cluster, Guard: func(ctx context.Context) (*drain.Guard, error) {
		nodes, err := cluster.Nodes(ctx)
		for _, twin := range nodes {
			twin.Name, twin.Cordoned, twin.Mark = twin.Name+"-twin", false, drain.Mark{}
			nodes = append(nodes, twin)
		}
		if err != nil {
			return nil, err
		}
		workloads, err := cluster.Workloads(ctx)
		return drain.NewGuard(nodes, workloads, nil), err
	}}
}

func TestWhichPodsNothingBringsBack(t *testing.T) {
	t.Parallel()
	const onDisruption = "podFailurePolicy: {rules: [{onPodConditions: [{type: DisruptionTarget}], action: "
	for name, test := range map[string]struct {
		owner, job, annotation string
		failed                 int32
		onKarpenter            bool
		want                   string
	}{
		"one without a controller":             {want: "no controller"},
		"not one of a ReplicaSet":              {owner: "ReplicaSet"},
		"one of a Job without retries":         {owner: "Job", job: "backoffLimit: 0", want: "no retry left"},
		"one of a Job that has used them up":   {owner: "Job", job: "backoffLimit: 2", failed: 2, want: "no retry left"},
		"not one of a Job that has one left":   {owner: "Job", job: "backoffLimit: 2", failed: 1},
		"not if the Job ignores disruptions":   {owner: "Job", job: "backoffLimit: 0\n" + onDisruption + "Ignore}]}"},
		"one of a Job that fails on them":      {owner: "Job", job: onDisruption + "FailJob}]}", want: "no retry left"},
		"one of a Job that fails on any exit":  {owner: "Job", job: "podFailurePolicy: {rules: [{action: FailJob, onExitCodes: {operator: NotIn, values: [1]}}]}", want: "no retry left"},
		"one whose index has no retries":       {owner: "Job", job: "{completionMode: Indexed, completions: 2, backoffLimitPerIndex: 0}", want: "no retry left"},
		"one that Karpenter must not disrupt":  {owner: "ReplicaSet", annotation: "true", onKarpenter: true, want: "do-not-disrupt"},
		"one that it must not disrupt yet":     {owner: "ReplicaSet", annotation: "10h", onKarpenter: true, want: "do-not-disrupt"},
		"not one whose time is up":             {owner: "ReplicaSet", annotation: "1ns", onKarpenter: true},
		"not one on a node of another's pools": {owner: "ReplicaSet", annotation: "true"},
	} {
		t.Run(name, func(t *testing.T) {
			s, ctx := siteOn(t, bare.Config(t)), t.Context()
			template := s.template("app")
			template.Spec.RestartPolicy, template.Annotations = corev1.RestartPolicyNever, map[string]string{drain.ShieldAnnotation: test.annotation}
			if test.owner == "Job" {
				job := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Name: "app"}}
				s.must(yaml.Unmarshal([]byte(test.job), &job.Spec))
				job.Spec.Template = template
				job, err := s.BatchV1().Jobs(s.name).Create(ctx, job, metav1.CreateOptions{})
				s.must(err)
				job.Status.Failed = test.failed
				_, err = s.BatchV1().Jobs(s.name).UpdateStatus(ctx, job, metav1.UpdateOptions{})
				s.must(err)
			}
			if template.Name, template.Spec.NodeName = "app", s.name; test.owner != "" {
				template.OwnerReferences = ownedBy(test.owner)
			}
			_, err := s.CoreV1().Pods(s.name).Create(ctx, &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}, metav1.CreateOptions{})
			s.must(err)
			node := drain.Node{Name: s.name}
			if test.onKarpenter {
				node.Labels = map[string]string{drain.NodePoolLabel: "batch"}
			}
			load, err := drain.Drainer{Cluster: s.kube}.Evict(ctx, node)
			if s.must(err); load.Stuck() != (test.want != "") || load.Stuck() && (!load.Lasting() || !strings.Contains(load.Blocked[0].String(), test.want)) {
				t.Fatalf("got %+v", load)
			}
			if load, err = (drain.Drainer{Cluster: s.kube, Force: drain.Force{Now: true}}).Evict(ctx, node); err != nil || len(load.Blocked) > 0 {
				t.Errorf("forcing gave %+v and error %v", load, err)
			}
		})
	}
}

func ownedBy(kind string) []metav1.OwnerReference {
	return []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: kind, Name: "app", UID: "owner", Controller: new(true)}}
}
