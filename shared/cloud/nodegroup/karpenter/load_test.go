package karpenter

import (
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/shared/config/channel"
	"github.com/slipway-dev/slipway/shared/config/render"
	"github.com/slipway-dev/slipway/shared/model/cluster"
	"github.com/slipway-dev/slipway/shared/model/cluster/clustertest"
)

func channelWith(provisioners string) *channel.Snapshot {
	const profile = "node-pools/worker-karpenter/"
	return &channel.Snapshot{Sources: []channel.Source{{Name: "main", Files: items{
		profile + "files.yaml": "", profile + "userdata.yaml": "boot", profile + "provisioners.yaml": provisioners,
	}}}}
}

func TestOnlyAChannelThatKnowsTheSwitchHonoursIt(t *testing.T) {
	early, late := channelWith(`{{ .Cluster.ConfigItems.karpenter_pools_enabled }}`), channelWith("")
	with := func(value string) *cluster.Cluster {
		return &cluster.Cluster{ConfigItems: items{"karpenter_pools_enabled": value}}
	}
	same(t, []bool{Enabled(with("true"), early), Enabled(with("false"), early), Enabled(with("false"), late), Enabled(&cluster.Cluster{}, late)},
		[]bool{true, false, true, true})
}

func load(t *testing.T, provisioners string) ([]Pool, error) {
	t.Helper()
	record := clustertest.New("shop")
	record.NodePools = []cluster.NodePool{
		{Name: "plain", Profile: cluster.KarpenterProfile},
		{Name: "rocket", Profile: cluster.KarpenterProfile, ConfigItems: items{"karpenter_ami_family_alias": "bottlerocket@latest"}},
	}
	renderer, err := render.New(t.Context(), render.Input{Cluster: record, Channel: channelWith(provisioners)})
	if err != nil {
		t.Fatal(err)
	}
	pools, _, err := Load(t.Context(), renderer)
	return pools, err
}

func TestLoading(t *testing.T) {
	const class = "apiVersion: karpenter.k8s.aws/v1\nkind: EC2NodeClass\nmetadata: {name: %s}\nspec: {userData: {{ .Values.UserData }}, tags: {size: %s}}\n"
	text := func(name, tag string) string {
		return strings.Replace(strings.Replace(class, "%s", name, 1), "%s", tag, 1)
	}

	t.Run("an AMI family alias leaves the verdict to the NodeClaims", func(t *testing.T) {
		pools, err := load(t, text("{{ .NodePool.Name }}", "large"))
		if err != nil {
			t.Fatal(err)
		}
		same(t, []any{pools[0].ByClaims, pools[1].ByClaims, pools[1].Classes[0].Spec.UserData}, []any{false, true, "boot"})
	})
	for name, test := range map[string][2]string{
		"a tag that is no text is named":                 {text("{{ .NodePool.Name }}", "5"), "provisioners.yaml:1: EC2NodeClass plain: spec.tags has the wrong type"},
		"two pools may not define one class in two ways": {text("shared", "{{ .NodePool.Name }}"), "also defined, differently"},
	} {
		t.Run(name, func(t *testing.T) {
			if _, err := load(t, test[0]); err == nil || !strings.Contains(err.Error(), test[1]) {
				t.Errorf("got %v, want %q", err, test[1])
			}
		})
	}
}
