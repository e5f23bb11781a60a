package placement

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

func podOf(t *testing.T, id, node, spec string) Pod {
	var pod corev1.Pod
	if err := yaml.UnmarshalStrict([]byte(spec), &pod.Spec); err != nil {
		t.Fatal(err)
	}
	return Pod{ID: id, Namespace: "shop", Node: node, Labels: map[string]string{"app": id[:2]}, Rules: RulesOf(&pod)}
}

func nodeIn(name, zone string, taints ...corev1.Taint) Node {
	return Node{Name: name, Taints: taints, Labels: map[string]string{corev1.LabelHostname: name, "zone": zone}, Allocatable: Resources{"cpu": 2000, "pods": 10}}
}

func anywhere(string) bool { return true }

func among(kind, app, key string) string {
	return "affinity: {" + kind + ": {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: " + key + ", labelSelector: {matchLabels: {app: " + app + "}}}]}}"
}

// The pod db-0 is to leave the node old in zone a. The only other node, new, is in zone b and has one pod.
func TestWhatKeepsAPodFromANode(t *testing.T) {
	const (
		large  = "containers: [{name: main, resources: {requests: {cpu: 1500m}}}]"
		port   = "containers: [{name: main, ports: [{containerPort: 80, hostPort: 80}]}]"
		spread = "topologySpreadConstraints: [{maxSkew: 1, topologyKey: zone, labelSelector: {matchLabels: {app: db}}, whenUnsatisfiable: "
	)
	for name, test := range map[string]struct {
		spec, neighbour, neighboursSpec string
		taint                           corev1.TaintEffect
		volumeIn, want                  string
	}{
		"nothing":                      {},
		"a selector":                   {spec: "nodeSelector: {zone: a}", want: "the label zone=a"},
		"node affinity":                {spec: "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: zone, operator: NotIn, values: [b]}]}]}}}", want: "node affinity"},
		"a taint":                      {taint: corev1.TaintEffectNoSchedule, want: "the taint agent=starting:NoSchedule"},
		"not a taint that is a wish":   {taint: corev1.TaintEffectPreferNoSchedule},
		"not a tolerated taint":        {taint: corev1.TaintEffectNoExecute, spec: "tolerations: [{key: agent, operator: Exists}]"},
		"a volume":                     {volumeIn: "a", want: "attach its volume"},
		"not a volume in that zone":    {volumeIn: "b"},
		"room":                         {spec: large, neighboursSpec: large, want: "enough free cpu"},
		"room for an init container":   {spec: "initC" + large[1:], neighboursSpec: large, want: "enough free cpu"},
		"a host port":                  {spec: port, neighboursSpec: port, want: "host port 80"},
		"its anti-affinity":            {spec: among("podAntiAffinity", "ui", "zone"), want: "anti-affinity"},
		"another's anti-affinity":      {neighboursSpec: among("podAntiAffinity", "db", corev1.LabelHostname), want: "anti-affinity"},
		"not anti-affinity to itself":  {spec: among("podAntiAffinity", "db", "zone")},
		"affinity to an absent pod":    {spec: among("podAffinity", "mq", "zone"), want: "its affinity"},
		"not affinity to a pod there":  {spec: among("podAffinity", "ui", "zone")},
		"not affinity to itself alone": {spec: among("podAffinity", "db", "zone")},
		"its spread":                   {spec: spread + "DoNotSchedule}]", neighbour: "db-1", want: "spread over zone"},
		"not a spread that is a wish":  {spec: spread + "ScheduleAnyway}]", neighbour: "db-1"},
	} {
		t.Run(name, func(t *testing.T) {
			pod, target := podOf(t, "db-0", "old", test.spec), nodeIn("new", "b")
			if test.taint != "" {
				target.Taints = []corev1.Taint{{Key: "agent", Value: "starting", Effect: test.taint}}
			}
			if test.volumeIn != "" {
				var volume Rules
				volume.Require(corev1.NodeSelectorRequirement{Key: "zone", Operator: corev1.NodeSelectorOpIn, Values: []string{test.volumeIn}})
				pod.Volumes = append(pod.Volumes, volume.NodeAffinity)
			}
			if test.neighbour == "" {
				test.neighbour = "ui-0"
			}
			layout := New([]Node{nodeIn("old", "a"), target}, []Pod{pod, podOf(t, test.neighbour, "new", test.neighboursSpec)})
			if got := layout.Move("db-0", anywhere); !strings.Contains(got, test.want) || (got == "") != (test.want == "") {
				t.Errorf("got %q, want %q", got, test.want)
			}
		})
	}
}

func TestRoomIsGivenOutOnceUntilTheMoveIsTakenBack(t *testing.T) {
	const large = "containers: [{name: main, resources: {requests: {cpu: 1500m}}}]"
	layout := New([]Node{nodeIn("a", "a"), nodeIn("b", "a"), nodeIn("new", "a")}, []Pod{podOf(t, "db-0", "a", large), podOf(t, "db-1", "b", large)})
	onlyNew := func(node string) bool { return node == "new" }
	undo := layout.Checkpoint()
	first, second := layout.Move("db-0", onlyNew), layout.Move("db-1", onlyNew)
	undo()
	if again := layout.Move("db-1", onlyNew); first != "" || second == "" || again != "" {
		t.Errorf("the moves gave %q, %q and %q", first, second, again)
	}
}

func TestAStandInMayUseTheZoneOfItsOriginalAndNotThoseOfTheOthers(t *testing.T) {
	apart := among("podAntiAffinity", "db", "zone")
	nodes, pods := []Node{nodeIn("a", "a"), nodeIn("b", "b")}, []Pod{podOf(t, "db-0", "a", apart), podOf(t, "db-1", "b", apart)}
	standIn := Pod{ID: "stand-in", Namespace: "kube-system", Rules: New(nodes, pods).Like("db-0")}
	for zone, takes := range map[string]bool{"a": true, "b": false, "c": true} {
		layout := New(append(nodes, nodeIn("new", zone)), append(pods, standIn))
		if why := layout.Move("stand-in", func(node string) bool { return node == "new" }); (why == "") != takes {
			t.Errorf("in zone %s: %q", zone, why)
		}
	}
}
