package render

import (
	"context"
	"testing"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/model/cluster"
)

func TestReferences(t *testing.T) {
	referring := func() Input {
		in := input(files{"config-defaults.yaml": "from_default: aws:ssm:/{{ .Cluster.Alias }}/a"})
		in.Cluster.ConfigItems["token"] = "aws:secretsmanager:b#key"
		in.Cluster.NodePools[0].ConfigItems["own"] = "aws:ssm:c"
		return in
	}
	t.Run("are read for the record, the defaults and a pool", func(t *testing.T) {
		in := referring()
		in.Dereference = func(_ context.Context, ref cluster.Reference) (string, error) { return ref.Name + "," + ref.Key, nil }
		r := renderer(t, in)
		same(t, r.Cluster().NodePools[0].ConfigItems, files{"from_default": "/shop/a,", "token": "b,key", "own": "c,"})
		var items []string
		for _, found := range r.References() {
			items = append(items, found.Item)
		}
		same(t, items, []string{"from_default", "token", "own of pool general"})
	})
	t.Run("are not followed from one secret to another", func(t *testing.T) {
		in := referring()
		in.Cluster.ConfigItems["encrypted"] = "aws:kms:b25l"
		in.Decrypt = func(context.Context, string) (string, error) { return "aws:ssm:decrypted", nil }
		in.Dereference = func(_ context.Context, ref cluster.Reference) (string, error) {
			if ref.Key != "" {
				return "aws:kms:dHdv", nil
			}
			return ref.Source() + "-next", nil
		}
		same(t, renderer(t, in).Cluster().NodePools[0].ConfigItems,
			files{"encrypted": "aws:ssm:decrypted", "from_default": "aws:ssm:/shop/a-next", "token": "aws:kms:dHdv", "own": "aws:ssm:c-next"})
	})
	t.Run("name the item that failed, and keep the cause", func(t *testing.T) {
		in := referring()
		in.Dereference = func(_ context.Context, ref cluster.Reference) (string, error) {
			if ref.Name == "c" {
				return "", fault.Transient("Throttled", "slow down")
			}
			return "", nil
		}
		_, err := New(t.Context(), in)
		wantError(t, err, "config item own of pool general: slow down")
		same(t, fault.ReasonOf(err), "Throttled")
	})
	t.Run("need not be read for a check", func(t *testing.T) {
		in := referring()
		in.files()[workerUserData] = "{{ base64Decode .ConfigItems.token }} {{ parseInt64 .NodePool.ConfigItems.own }}"
		report := must(Check(t.Context(), in))(t)
		wantProblems(t, append(report.Problems, report.Warnings...))
		same(t, text(report, "node-pools/general/userdata.yaml"), "aws:secretsmanager:b#key 1")
	})
	t.Run("are refused at their line in the defaults, unless the record replaces them", func(t *testing.T) {
		in := input(files{"config-defaults.yaml": "replaced: 'aws:ssm:'\nca: aws:secretsmanager:slipway/clusters/aws/1/ca\n"})
		in.Cluster.ConfigItems["replaced"] = ""
		in.Dereference = func(_ context.Context, ref cluster.Reference) (string, error) {
			t.Errorf("%s is read", ref.Name)
			return "", nil
		}
		wantProblems(t, must(Check(t.Context(), in))(t).Problems, "cluster/config-defaults.yaml:2: config item ca: the secrets under slipway/clusters/")
	})
	t.Run("draw a warning when their prefix is misspelt", func(t *testing.T) {
		in := input(nil)
		in.Cluster.ConfigItems = files{"a": "aws:secretmanager:db", "b": " aws:ssm:/db", "c": "AWS:SSM:/db", "d": "aws:123456789012:eu-west-1:kube-1", "e": "aws:sts:x"}
		wantProblems(t, must(Check(t.Context(), in))(t).Warnings, "the config item a is taken as plain text", "the config item b is", "the config item c is")
	})
}
