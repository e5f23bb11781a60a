package render

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/config/channel"
	"github.com/slipway-dev/slipway/shared/model/cluster"
)

func TestDefaults(t *testing.T) {
	t.Run("keep their source text, and the last of two equal keys wins", func(t *testing.T) {
		in := input(files{"config-defaults.yaml": "a: 0.10\nb: yes\nc:\nd: 1\nd: 2\ne: ~\nf: 0400\ng: 2024-01-01\nh: {{ amiID \"image-7\" \"42\" }}\n"})
		in.Discovered = &Discovered{AMIs: in.Discovered.AMIs}
		same(t, renderer(t, in).Cluster().ConfigItems,
			files{"a": "0.10", "b": "yes", "c": "", "d": "2", "e": "", "f": "0400", "g": "2024-01-01", "h": "ami-7"})
	})
	t.Run("lose to the record, to later sources and to a pool's own items", func(t *testing.T) {
		in := input(files{"config-defaults.yaml": "empty: default\nlater: first\nown: default\n"})
		in.Channel.Sources = append(in.Channel.Sources, channel.Source{Name: "extra", Files: files{"config-defaults.yaml": "later: second"}})
		in.Cluster.ConfigItems["empty"] = ""
		in.Cluster.NodePools[0].ConfigItems["own"] = "pool"
		same(t, renderer(t, in).Cluster().NodePools[0].ConfigItems, files{"empty": "", "later": "second", "own": "pool"})
		same(t, in.Cluster.ConfigItems, files{"empty": ""})
	})
	t.Run("see the pools' items but not the cluster's", func(t *testing.T) {
		in := input(files{"config-defaults.yaml": `seen: "{{ index .Cluster.ConfigItems "x" }}{{ (index .NodePools 0).ConfigItems.y }}"`})
		in.Cluster.ConfigItems["x"], in.Cluster.NodePools[0].ConfigItems["y"] = "cluster", "pool"
		same(t, renderer(t, in).Cluster().ConfigItems["seen"], "pool")
	})
	for text, want := range map[string]string{
		"a: 1\nb: {c: d}":              "config-defaults.yaml:2: b: must be a single value",
		"a: {{ .ConfigItems.x }}":      "rendered first",
		"a: {{ .Values.hosted_zone }}": "rendered first",
		"- a":                          "must be a map",
	} {
		t.Run("refuse "+text, func(t *testing.T) {
			_, err := New(t.Context(), input(files{"config-defaults.yaml": text}))
			wantError(t, err, want)
		})
	}
}

func TestDecryption(t *testing.T) {
	encrypted := func() Input {
		in := input(files{"config-defaults.yaml": "from_default: aws:kms:b25l"})
		in.Cluster.ConfigItems["token"] = "aws:kms:dHdv"
		in.Cluster.NodePools[0].ConfigItems["own"] = "aws:kms:dGhyZWU="
		return in
	}
	t.Run("covers defaults and reaches pools, but leaves a pool's own values", func(t *testing.T) {
		in := encrypted()
		in.Decrypt = func(_ context.Context, value string) (string, error) {
			return base64Decode(strings.TrimPrefix(value, cluster.EncryptedPrefix))
		}
		same(t, renderer(t, in).Cluster().NodePools[0].ConfigItems, files{"from_default": "one", "token": "two", "own": "aws:kms:dGhyZWU="})
	})
	t.Run("names the item that failed and keeps the cause", func(t *testing.T) {
		in := encrypted()
		in.Decrypt = func(context.Context, string) (string, error) { return "", fault.Transient("Throttled", "slow down") }
		_, err := New(t.Context(), in)
		wantError(t, err, "from_default")
		same(t, fault.ReasonOf(err), "Throttled")
	})
	t.Run("is not needed for a check", func(t *testing.T) {
		in := encrypted()
		in.files()["cluster.yaml"] += "Outputs: {WorkerFilesEncryptionKey: {Value: !Ref Key}}"
		in.files()["node-pools/worker-splitaz/files.yaml"] = "files: [{path: /key, data: '{{ .ConfigItems.token }}', encrypted: true}]"
		in.files()["node-pools/worker-splitaz/userdata.yaml"] = `{{ $key := base64Decode .ConfigItems.token }}` +
			`{{ $key }} {{ certificateExpiry $key }} {{ publicKey $key | generateJWKSDocument | len | lt 0 }}`
		report := must(Check(t.Context(), in))(t)
		wantProblems(t, report.Problems)
		same(t, text(report, "node-pools/general/userdata.yaml"), "aws:kms:dHdv 2100-01-01T00:00:00Z true")

		_, err := renderer(t, in).Pool(t.Context(), "general")
		wantError(t, err, "data must be base64", "not padded standard base64")
	})
	t.Run("is not assumed for a pool's own value", func(t *testing.T) {
		in := encrypted()
		in.files()[workerUserData] = "{{ base64Decode .NodePool.ConfigItems.own }}"
		report := must(Check(t.Context(), in))(t)
		wantError(t, report.Err(), "it is still encrypted")
		wantProblems(t, report.Warnings, "the config item own stays encrypted")
	})
	t.Run("would shrink a value, so a check does not hold its size against it", func(t *testing.T) {
		in := input(files{"etcd/files.yaml": "files: [{path: a, data: {{ base64 .ConfigItems.key }}, encrypted: true}]"})
		in.ManageEtcd, in.Cluster.ConfigItems["key"] = true, cluster.EncryptedPrefix+strings.Repeat("A", maxEncryptedSize)
		wantProblems(t, must(Check(t.Context(), in))(t).Problems)
	})
	t.Run("has its secrets masked in names that are built from them", func(t *testing.T) {
		in := input(nil)
		in.Cluster.ConfigItems["token"] = "hunter2"
		in.Conceal = strings.NewReplacer("hunter2", "***").Replace
		_, err := probe(t, in, `{{ amiID .ConfigItems.token "42" }}`)
		wantError(t, err, `"42/***"`)
	})
}

func TestClusterData(t *testing.T) {
	for expression, want := range map[string]string{
		".Cluster.Name":                    "aws:123456789012:eu-west-1:kube-1",
		".Cluster.InfrastructureAccountID": "123456789012",
		".Cluster.WorkerRoleARN":           "arn:aws:iam::123456789012:role/kube-1-worker",
		".Cluster.OIDCProviderARN":         "arn:aws:iam::123456789012:oidc-provider/kube-1.shop.example.org",
		".Cluster.OIDCSubjectKey":          "kube-1.shop.example.org:sub",
		".Cluster.ChannelOverrides":        "map[extra:v2 main:v1]",
		".Cluster.ConfigItems.vpc_id":      "vpc-1",
		".Cluster.ConfigItems.subnets":     "subnet-a,subnet-b,subnet-c",
		".Cluster.CreatedAt.IsZero":        "true",
		"not .Cluster.Status":              "true",
		"not .NodePool":                    "true",
		".Values.hosted_zone":              "shop.example.org",
		".Values.availability_zones":       "[eu-west-1a eu-west-1b eu-west-1c]",
		".Values.vpc_ipv6_cidrs":           "[]",

		`index .Cluster.ConfigItems "absent"`:                                "",
		`index (index .Cluster.NodePools 0).ConfigItems "subnets"`:           "",
		`(index .Cluster.KarpenterPools 0).Name`:                             "elastic",
		`(index .Cluster.ASGBackedPools 0).InstanceType`:                     "m5.large",
		`printf "%T %T" .Cluster.CriticalityLevel .LifecycleStatus`:          "int32 string",
		`print .Environment .Values.node_labels .Values.apiserver_count`:     "testlifecycle-status=ready1",
		`print .ConfigItems.override_channel (len .Cluster.AccountClusters)`: "main=v1,extra=v21",
	} {
		t.Run(expression, func(t *testing.T) {
			in := input(nil)
			in.Cluster.ConfigItems["override_channel"] = "main=v1,extra=v2"
			same(t, must(probe(t, in, "{{ "+expression+" }}"))(t), want)
		})
	}
}

func TestPoolData(t *testing.T) {
	const (
		instance = `{{ with .Values.InstanceInfo }}{{ . }} {{ .MemoryFraction 25 }} {{ .AvailableStorage 0.9 50 858993459 }}{{ end }}`
		zones    = `{{ .Values.availability_zones }} {{ index .Values.subnets "*" }}`
		strategy = `{{ .NodePool.KarpenterInstanceTypeStrategy }}`
	)
	for name, c := range map[string]struct {
		karpenter, spot bool
		types           []string
		items           files
		text, want      string
	}{
		"one type":         {types: []string{"m6gd.xlarge"}, text: instance, want: "{m6gd.xlarge 4 17179869184 1 237000000000 arm64} 4294967296 213300000000"},
		"the least of two": {types: []string{"m6gd.xlarge", "m5.large"}, text: instance, want: "{<multiple> 2 8589934592 0 0 arm64} 2147483648 42949672950"},
		"only t2":          {types: []string{"t2.large"}, text: "{{ .Values.supports_t2_unlimited }}", want: "true"},
		"not only t2":      {types: []string{"t2.large", "m5.large"}, text: "{{ .Values.supports_t2_unlimited }}", want: "false"},
		"no spot price":    {text: "{{ .NodePool.IsSpot }}{{ .Values.spot_price }}", want: "false"},
		"a spot price":     {spot: true, items: files{"spot_price": "0.1"}, text: "{{ .Values.spot_price }}", want: "0.1"},

		"a group's zones shrink": {items: files{zonesItem: "eu-west-1c,eu-west-1a,eu-west-1x"}, text: zones, want: "[eu-west-1a eu-west-1c] subnet-a,subnet-c"},
		"Karpenter's do not": {karpenter: true, items: files{zonesItem: "eu-west-1c"}, text: zones,
			want: "[eu-west-1a eu-west-1b eu-west-1c] subnet-a,subnet-b,subnet-c"},

		"no taints": {text: "{{ .NodePool.Taints }}", want: "[]"},
		"bad taints are dropped": {items: files{"taints": "a,b:NoExecute,c=d:NoSchedule,e=f,g:Never,h=i=j:NoSchedule,k:NoSchedule:x"},
			text: "{{ range .NodePool.Taints }}{{ .Key }}/{{ .Value }}/{{ .Effect }} {{ end }}", want: "a// b//NoExecute c/d/NoSchedule "},
		"requirements": {karpenter: true, items: files{"requirements": "- {key: size, operator: In, values: [2, large]}"},
			text: "{{ .NodePool.KarpenterRequirements }}", want: "[{size In [2 large]}]"},
		"bad requirements": {karpenter: true, items: files{"requirements": "["}, text: "{{ .NodePool.KarpenterRequirements }}", want: "[]"},

		"no types":              {karpenter: true, text: strategy, want: "not-specified"},
		"not-specified":         {karpenter: true, types: []string{"not-specified"}, text: strategy, want: "not-specified"},
		"default-for-karpenter": {karpenter: true, types: []string{"default-for-karpenter"}, text: strategy, want: "default-for-karpenter"},
		"custom types":          {karpenter: true, types: []string{"default-for-karpenter", "m5.large"}, text: strategy, want: "custom"},
	} {
		t.Run(name, func(t *testing.T) {
			in, index := input(nil), 0
			if c.karpenter {
				index = 1
			}
			pool := &in.Cluster.NodePools[index]
			if pool.ConfigItems = c.items; c.types != nil {
				pool.InstanceTypes = c.types
			}
			if c.spot {
				pool.DiscountStrategy = "spot"
			}
			same(t, must(probePool(t, in, index, c.text))(t), c.want)
		})
	}
}

func TestAccountClusters(t *testing.T) {
	in := input(nil)
	other := func(name, account, region string, status cluster.Lifecycle) *cluster.Cluster {
		return &cluster.Cluster{ID: name, Alias: name, LocalID: name, InfrastructureAccount: account, Region: region,
			LifecycleStatus: status, APIServerURL: "https://" + name + ".example.org"}
	}
	own := in.Cluster.InfrastructureAccount
	gone, abroad := other("gone", own, "eu-west-1", cluster.Decommissioned), other("abroad", own, "us-east-1", cluster.Ready)
	stranger, twin := other("stranger", "aws:1", "eu-west-1", cluster.Ready), other("twin", own, "eu-west-1", cluster.Ready)

	const text = `{{ range .Cluster.AccountClusters }}{{ .Alias }} {{ end }}` +
		`{{ with .Cluster.SiblingCluster }}sibling={{ .Alias }} {{ end }}{{ .Cluster.IsOldestReadyClusterInTheRegion }}`
	for want, account := range map[string][]*cluster.Cluster{
		"gone abroad shop true":        {stranger, gone, abroad, in.Cluster},
		"shop twin sibling=twin true":  {in.Cluster, twin},
		"twin shop sibling=twin false": {twin, in.Cluster},
	} {
		in.Account = account
		same(t, must(probe(t, in, text))(t), want)
	}
	same(t, UsesAccountClusters(in.Channel), true)
	same(t, UsesAccountClusters(input(nil).Channel), false)

	in.Cluster.LifecycleStatus, in.Account = cluster.Requested, []*cluster.Cluster{gone, abroad}
	same(t, must(probe(t, in, text))(t), "gone abroad shop false")
	same(t, must(probe(t, in, "{{ .Cluster.IAMRoleTrustRelationshipTemplate }}"))(t), `{"Version":"2012-10-17","Statement":[`+
		`{"Effect":"Allow","Principal":{"Service":"ec2.amazonaws.com"},"Action":["sts:AssumeRole"],"Sid":"CLMApplied"},`+
		`{"Effect":"Allow","Principal":{"Service":"pods.eks.amazonaws.com"},"Action":["sts:AssumeRole","sts:TagSession"]},`+
		`{"Effect":"Allow","Principal":{"AWS":"arn:aws:iam::123456789012:role/abroad-worker"},"Action":["sts:AssumeRole"]},`+
		`{"Effect":"Allow","Principal":{"Federated":"arn:aws:iam::123456789012:oidc-provider/abroad.example.org"},`+
		`"Action":["sts:AssumeRoleWithWebIdentity"],`+
		`"Condition":{"StringLike":{"abroad.example.org:sub":"system:serviceaccount:${SERVICE_ACCOUNT}"}}}]}`)
}

func TestEKSFactsReachOnlyWhatFollowsTheMainStack(t *testing.T) {
	const seen = `{{ .Cluster.Name }}|{{ .Cluster.APIServerURL }}|{{ index .ConfigItems "service_cidr" }}|{{ .Cluster.OIDCProvider }}`
	in := input(files{"cluster.yaml": someStack + "# " + seen})
	in.Cluster.Provider, in.Cluster.APIServerURL = cluster.ProviderEKS, ""
	in.Discovered.EKS = &EKS{Endpoint: "https://eks.example.org", OIDCIssuerURL: "https://oidc.example.org/id/1", ServiceCIDR: "10.9.0.0/16"}
	same(t, must(probe(t, in, seen))(t), "shop|https://eks.example.org|10.9.0.0/16|oidc.example.org/id/1")
	same(t, must(renderer(t, in).MainStack(t.Context()))(t).Text, someStack+"# shop|||")
}

func TestAbsentValuesFailOnlyWhereTheyAreRead(t *testing.T) {
	in := input(nil)
	in.Discovered.SetMissing(ValueCertificate, "no certificate covers kube-1.shop.example.org")
	same(t, must(probe(t, in, `{{ if index .Values "load_balancer_certificate" }}tls{{ else }}plain{{ end }}`))(t), "plain")
	for text, want := range map[string]string{
		`{{ .Values.load_balancer_certificate }}`:                             "no certificate covers",
		`{{ with $v := .Values }}{{ $v.load_balancer_certificate }}{{ end }}`: "no certificate covers",
		`{{ index .Values "load_balancer_certificate" }}`:                     "no certificate covers",
		`{{ .Values.etcd_kms_key_arn }}`:                                      "--manage-etcd-stack",
		`{{ .Values.InstanceInfo.VCPU }}`:                                     "Auto Scaling group",
		`{{ .Values.hosted_zones }}`:                                          `did you mean "hosted_zone"?`,
		`{{ .NodePool.Name }}`:                                                "only the files under node-pools",
	} {
		_, err := probe(t, in, "\n"+text)
		wantError(t, err, "probe.yaml:2: ", want)
	}
}

func TestHandwrittenFacts(t *testing.T) {
	t.Run("may leave out what follows from the subnets", func(t *testing.T) {
		in := input(nil)
		in.Discovered = must(ParseDiscovered("facts.yaml", []byte("values: {subnets: {zone-b: two, zone-a: one}}")))(t)
		same(t, must(probe(t, in, `{{ .Values.availability_zones }} {{ index .Values.subnets "*" }}`))(t), "[zone-a zone-b] one,two")
	})
	t.Run("may not leave out part of an instance type", func(t *testing.T) {
		_, err := ParseDiscovered("facts.yaml", []byte("instance_types:\n  m5.large: {vcpu: 2, memory: 1024}"))
		wantError(t, err, "facts.yaml:2: ", "architecture")
	})
}

type countingLookups struct {
	standInLookups
	calls int
	err   error
}

func (l *countingLookups) AMI(context.Context, string, string) (string, error) {
	l.calls++
	return "ami-live", l.err
}

func TestLookups(t *testing.T) {
	const text = `{{ amiID "image-7" "42" }} {{ amiID "new" "42" }} {{ amiID "new" "42" }}`
	t.Run("are made once, and pinned values replay them", func(t *testing.T) {
		in, live := input(nil), &countingLookups{}
		in.Lookups = live
		same(t, must(probe(t, in, text))(t), "ami-7 ami-live ami-live")
		same(t, live.calls, 1)
		in.Lookups, in.Discovered = nil, must(ParseDiscovered("facts.json", must(json.Marshal(in.Discovered))(t)))(t)
		same(t, must(probe(t, in, text))(t), "ami-7 ami-live ami-live")
	})
	t.Run("that find nothing are the template's problem", func(t *testing.T) {
		in := input(files{probeFile: text})
		in.Lookups = &countingLookups{err: fault.Invalid("NoImage", "no such image")}
		wantError(t, must(Check(t.Context(), in))(t).Err(), "probe.yaml:1:", "no such image")
	})
	t.Run("that fail otherwise are not blamed on the channel", func(t *testing.T) {
		in, throttled := input(files{probeFile: text}), errors.New("throttled")
		in.Lookups = &countingLookups{err: throttled}
		if _, err := Check(t.Context(), in); !errors.Is(err, throttled) || isInvalid(err) {
			t.Errorf("got %v", err)
		}
	})
}
