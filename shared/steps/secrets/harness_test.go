package secrets_test

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	sm "github.com/aws/aws-sdk-go-v2/service/secretsmanager"
	"github.com/aws/smithy-go/middleware"

	"github.com/slipway-dev/slipway/sandbox/cloud/cloudtest"
	"github.com/slipway-dev/slipway/shared/base/blob"
	"github.com/slipway-dev/slipway/shared/base/store"
	"github.com/slipway-dev/slipway/shared/cloud/secretsmanager"
	"github.com/slipway-dev/slipway/shared/config/channel"
	"github.com/slipway-dev/slipway/shared/config/deployment"
	"github.com/slipway-dev/slipway/shared/config/secret"
	"github.com/slipway-dev/slipway/shared/engine/run"
	"github.com/slipway-dev/slipway/shared/model/cluster/clustertest"
	"github.com/slipway-dev/slipway/shared/model/keyring"
	"github.com/slipway-dev/slipway/shared/model/state"
	"github.com/slipway-dev/slipway/shared/model/workflow"
	"github.com/slipway-dev/slipway/shared/steps/secrets"
)

func TestMain(m *testing.M) { cloudtest.Main(m) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// site is an account and a table.
type site struct {
	t       *testing.T
	account string
	env     deployment.Env
}

func newSite(t *testing.T) *site {
	s := &site{t: t, account: cloudtest.NewAccount()}
	s.env = deployment.Env{AWS: cloudtest.Shared(t).Config(s.account), Store: new(store.Memory), Blobs: new(blob.Memory)}
	return s
}

// elsewhere is the same account as another state folder sees it.
func (s *site) elsewhere() *site {
	other := *s
	other.env.Store = new(store.Memory)
	return &other
}

func (s *site) id(name string) string { return "aws:" + s.account + ":eu-central-1:" + name }

// begin leaves a cluster as the step of that name would.
func (s *site) begin(name, declarations string, rotate ...string) {
	record := clustertest.New(name)
	record.ID, record.InfrastructureAccount, record.Region = s.id(name), "aws:"+s.account, "eu-central-1"
	snapshot := &channel.Snapshot{Sources: []channel.Source{{Name: "main", Files: map[string]string{"secrets.yaml": declarations}}}}
	head, _, err := channel.Publish(s.t.Context(), s.env.Store, s.env.Blobs, "main", snapshot)
	pin := run.Pin{Record: *record, Snapshot: must(head, err).Snapshot}
	digest := must(pin.Save(s.t.Context(), s.env.Blobs))
	s.update(name, func(known *state.Cluster) {
		known.Ask(workflow.Options{RotateSecrets: rotate}, state.Revision{}, time.Now())
		known.Lock = &state.Lock{Run: "run", Workflow: workflow.Provision, Pin: digest, Revision: state.Revision{Request: known.Request.Serial}}
	})
}

func (s *site) update(name string, change func(*state.Cluster)) state.Cluster {
	return must(state.Items.Update(s.t.Context(), s.env.Store, s.id(name), func(known *state.Cluster) error {
		change(known)
		return nil
	}))
}

func (s *site) state(name string) state.Cluster { return s.update(name, func(*state.Cluster) {}) }

func (s *site) invoke(env deployment.Env, name string) (workflow.Payload, error) {
	return secrets.Step.Harness().Invoke(s.t.Context(), &env, workflow.Payload{Cluster: s.id(name), Run: "run"})
}

func (s *site) succeeds(name string) string {
	s.t.Helper()
	out, err := s.invoke(s.env, name)
	if err != nil || out.Outcome != workflow.Done {
		s.t.Fatalf("the step ended as %q, %q, %v", out.Outcome, out.Reason, err)
	}
	return out.Reason
}

func (s *site) fails(name, fragment string) {
	s.t.Helper()
	if _, err := s.invoke(s.env, name); err == nil || !strings.Contains(err.Error(), fragment) {
		s.t.Fatalf("got %v, want an error with %q", err, fragment)
	}
}

func (s *site) manager() *sm.Client { return sm.NewFromConfig(s.env.AWS) }

// stored reads every secret that is not deleted, by the last part of its name.
func (s *site) stored() keyring.Ring {
	ring := keyring.Ring{}
	for _, entry := range must(s.manager().ListSecrets(s.t.Context(), &sm.ListSecretsInput{})).SecretList {
		var material keyring.Material
		out := must(s.manager().GetSecretValue(s.t.Context(), &sm.GetSecretValueInput{SecretId: entry.Name}))
		must(0, json.Unmarshal([]byte(*out.SecretString), &material))
		ring[(*entry.Name)[strings.LastIndex(*entry.Name, "/")+1:]] = material
	}
	return ring
}

func (s *site) vault(env deployment.Env, name string) *secretsmanager.Vault {
	return &secretsmanager.Vault{Cluster: s.id(name), Account: env.AWS, Home: env.AWS, Masker: new(secret.Masker), Held: s.state(name).Secrets.Held}
}

func (s *site) decommission(name string) secretsmanager.Released {
	released := must(s.vault(s.env, name).Release(s.t.Context()))
	s.update(name, func(known *state.Cluster) { known.Secrets = state.Secrets{} })
	return released
}

var errKilled = errors.New("killed")

// killer lets a number of points pass, and nothing after them. There is a point before and after each call to AWS and each commit.
type killer struct {
	store.Table
	left atomic.Int64
}

func (k *killer) around(call func() error) error {
	if k.left.Add(-1) < 0 {
		return errKilled
	}
	err := call()
	if k.left.Add(-1) < 0 {
		return errKilled
	}
	return err
}

func (k *killer) Commit(ctx context.Context, writes ...store.Write) error {
	return k.around(func() error { return k.Table.Commit(ctx, writes...) })
}

// dying returns an environment that is cut off at a point, and a function that says whether it came to that.
func (s *site) dying(point int) (env deployment.Env, died func() bool) {
	k := &killer{Table: s.env.Store}
	k.left.Store(int64(point))
	env = s.env
	env.Store = k
	env.AWS.APIOptions = append(slices.Clone(env.AWS.APIOptions), func(stack *middleware.Stack) error {
		return stack.Initialize.Add(middleware.InitializeMiddlewareFunc("kill",
			func(ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler) (out middleware.InitializeOutput, meta middleware.Metadata, _ error) {
				err := k.around(func() (err error) {
					out, meta, err = next.HandleInitialize(ctx, in)
					return err
				})
				return out, meta, err
			}), middleware.Before)
	})
	return env, func() bool { return k.left.Load() < 0 }
}
