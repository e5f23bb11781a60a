package render

import (
	"maps"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/slipway-dev/slipway/shared/config/channel"
	"github.com/slipway-dev/slipway/shared/model/cluster"
)

type files = map[string]string

const (
	someStack = "Resources: {Topic: {Type: AWS::SNS::Topic}}\n"
	probeFile = "manifests/probe/probe.yaml"
)

func configMap(name string) string {
	return "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: " + name + "}\n"
}

// input is a sound cluster and channel, with some files added or replaced.
func input(changed files) Input {
	all := files{
		"cluster.yaml":                                  someStack,
		"etcd/files.yaml":                               "files: []\n",
		"etcd/stack.yaml":                               someStack,
		"node-pools/worker-splitaz/files.yaml":          "",
		"node-pools/worker-splitaz/userdata.yaml":       "#cloud-config\n",
		"node-pools/worker-splitaz/stack.yaml":          someStack,
		"node-pools/worker-karpenter/files.yaml":        "",
		"node-pools/worker-karpenter/userdata.yaml":     "#cloud-config\n",
		"node-pools/worker-karpenter/provisioners.yaml": "",
	}
	maps.Copy(all, changed)
	return Input{
		Channel: &channel.Snapshot{Sources: []channel.Source{{Name: "main", Files: all}}},
		Cluster: &cluster.Cluster{
			ID: "aws:123456789012:eu-west-1:kube-1", Alias: "shop", LocalID: "kube-1", InfrastructureAccount: "aws:123456789012",
			Region: "eu-west-1", Provider: cluster.ProviderAWS, APIServerURL: "https://kube-1.shop.example.org",
			Environment: "test", CriticalityLevel: 2, LifecycleStatus: cluster.Ready, ConfigItems: files{},
			NodePools: []cluster.NodePool{
				{Name: "general", Profile: "worker-splitaz", InstanceTypes: []string{"m5.large"}, MaxSize: 21, ConfigItems: files{}},
				{Name: "elastic", Profile: cluster.KarpenterProfile, ConfigItems: files{}},
			},
		},
		Discovered: &Discovered{
			Values: Values{
				Subnets:     WithAllZones(files{"eu-west-1a": "subnet-a", "eu-west-1b": "subnet-b", "eu-west-1c": "subnet-c"}),
				VPCIPv4CIDR: "10.0.0.0/16",
			},
			VPCID: "vpc-1",
			AMIs:  files{"42/image-7": "ami-7"},
			InstanceTypes: map[string]InstanceType{
				"m5.large":    {VCPU: 2, Memory: 8 << 30, Architecture: "amd64"},
				"c5.xlarge":   {VCPU: 4, Memory: 4 << 30, Architecture: "amd64"},
				"t2.large":    {VCPU: 2, Memory: 8 << 30, Architecture: "amd64"},
				"m6gd.xlarge": {VCPU: 4, Memory: 16 << 30, StorageDevices: 1, StorageDeviceSize: 237e9, Architecture: "arm64"},
			},
		},
	}
}

func (in Input) files() files { return in.Channel.Sources[0].Files }

func renderer(t *testing.T, in Input) *Renderer {
	t.Helper()
	return must(New(t.Context(), in))(t)
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// probe renders text as a manifest, without parsing the result.
func probe(t *testing.T, in Input, text string) (string, error) {
	t.Helper()
	in.files()[probeFile] = text
	components, err := renderer(t, in).Manifests(t.Context())
	for _, component := range components {
		for _, file := range component.Files {
			if file.Path == probeFile {
				return file.Text, nil
			}
		}
	}
	return "", err
}

// probePool renders text as a pool's user data.
func probePool(t *testing.T, in Input, index int, text string) (string, error) {
	t.Helper()
	record := in.Cluster.NodePools[index]
	in.files()["node-pools/"+record.Profile+"/userdata.yaml"] = text
	pool, err := renderer(t, in).Pool(t.Context(), record.Name)
	if err != nil {
		return "", err
	}
	return pool.UserData.Text, nil
}

func same[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error, want one with %q", parts)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("error lacks %q:\n%v", part, err)
		}
	}
}

// wantProblems matches each problem, in order, with the start of its text.
func wantProblems(t *testing.T, problems Problems, starts ...string) {
	t.Helper()
	if len(problems) != len(starts) {
		t.Fatalf("got %d problems, want %d:\n%v", len(problems), len(starts), problems)
	}
	for i, start := range starts {
		if !strings.HasPrefix(problems[i].Error(), start) {
			t.Errorf("problem %d:\n got %v\nwant %s...", i, problems[i], start)
		}
	}
}
