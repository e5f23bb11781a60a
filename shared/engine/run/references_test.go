package run_test

import (
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ssm"

	"github.com/slipway-dev/slipway/sandbox/cloud"
	"github.com/slipway-dev/slipway/sandbox/cloud/cloudtest"
	"github.com/slipway-dev/slipway/shared/base/blob"
	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/base/store"
	"github.com/slipway-dev/slipway/shared/config/channel"
	"github.com/slipway-dev/slipway/shared/config/deployment"
	"github.com/slipway-dev/slipway/shared/config/secret"
	"github.com/slipway-dev/slipway/shared/engine/run"
	"github.com/slipway-dev/slipway/shared/engine/target"
	"github.com/slipway-dev/slipway/shared/model/cluster/clustertest"
)

func TestMain(m *testing.M) { cloudtest.Main(m) }

func TestASecretThatHasGoneStopsAStepButNoCleanUp(t *testing.T) {
	ctx, account := t.Context(), cloudtest.NewAccount()
	env := &deployment.Env{AWS: cloudtest.Shared(t).Config(account), Store: new(store.Memory), Blobs: new(blob.Memory)}
	record := clustertest.New("shop")
	record.InfrastructureAccount, record.Region, record.ConfigItems = "aws:"+account, cloud.Region, map[string]string{"token": "aws:ssm:/token"}
	head, _, err := channel.Publish(ctx, env.Store, env.Blobs, "main", &channel.Snapshot{Sources: []channel.Source{{Name: "main", Files: map[string]string{"cluster.yaml": ""}}}})
	if err != nil {
		t.Fatal(err)
	}
	digest, err := (&run.Pin{Record: *record, Snapshot: head.Snapshot, SecretVersions: secret.Versions{"aws:ssm:/token": "7@earlier"}}).Save(ctx, env.Blobs)
	if err != nil {
		t.Fatal(err)
	}
	expect := func(reason, forCleanUp string) {
		t.Helper()
		if err := run.Inspect(env, target.Situation{}, "step", func(r *run.Run) error { return r.Open(ctx, digest) }); fault.ReasonOf(err) != reason {
			t.Errorf("a step gets %v, want %s", err, reason)
		}
		err := run.Inspect(env, target.Situation{}, "clean-up", func(r *run.Run) error {
			err := r.OpenUnrendered(ctx, digest)
			if got := r.Cluster.ConfigItems["token"]; got != forCleanUp {
				t.Errorf("a clean-up sees %q, want %q", got, forCleanUp)
			}
			return err
		})
		if err != nil {
			t.Errorf("a clean-up gets %v", err)
		}
	}

	expect(secret.ReasonUnreadable, "aws:ssm:/token")
	if _, err := ssm.NewFromConfig(env.AWS).PutParameter(ctx, &ssm.PutParameterInput{Name: new("/token"), Value: new("current"), Type: "String"}); err != nil {
		t.Fatal(err)
	}
	expect(secret.ReasonVersionGone, "current")
}
