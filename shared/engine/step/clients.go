package step

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/slipway-dev/slipway/shared/base/store"
	"github.com/slipway-dev/slipway/shared/cloud/account"
	"github.com/slipway-dev/slipway/shared/cloud/asset"
	"github.com/slipway-dev/slipway/shared/cloud/cloudformation"
	"github.com/slipway-dev/slipway/shared/cloud/secretsmanager"
	"github.com/slipway-dev/slipway/shared/engine/readonly"
	"github.com/slipway-dev/slipway/shared/engine/run"
	"github.com/slipway-dev/slipway/shared/model/cluster"
)

// Clients reach the world. Those among the Inputs refuse to write.
type Clients struct {
	// AWS holds credentials for the cluster's account and region.
	AWS    aws.Config
	Stacks cloudformation.Client
	Bucket *asset.Bucket
	Vault  *secretsmanager.Vault
	// Table is Slipway's own. Among the Inputs, what is written to it is forgotten.
	Table store.Table

	run      *run.Run
	home     aws.Config
	readOnly bool
}

func clientsOf(r *run.Run, readOnly bool) Clients {
	c := Clients{AWS: r.AWS, Table: r.Env.Store, run: r, home: r.Env.AWS, readOnly: readOnly}
	if readOnly {
		c.AWS, c.home, c.Table = readonly.AWS(c.AWS), readonly.AWS(c.home), readonly.Table(c.Table)
	}
	c.Stacks, c.Vault = cloudformation.New(c.AWS), r.VaultOn(c.AWS, c.home)
	c.Stacks.Run, c.Stacks.Mask = r.ID, r.Masker.Text
	c.Bucket = asset.Open(c.AWS, r.Cluster.AccountID(), r.Cluster.Bucket())
	return c
}

// KubeConfig leads to the cluster's API server. It does not check that one answers.
func (c Clients) KubeConfig(ctx context.Context) (*rest.Config, error) {
	config, err := c.run.KubeConfig(ctx)
	if err == nil && c.readOnly {
		config.Transport = readonly.Kube(config.Transport)
	}
	return config, err
}

// Kube is a client on KubeConfig.
func (c Clients) Kube(ctx context.Context) (kubernetes.Interface, error) {
	config, err := c.KubeConfig(ctx)
	if err != nil {
		return nil, err
	}
	return kubernetes.NewForConfig(config)
}

// Enter returns credentials for another cluster's account and region.
func (c Clients) Enter(ctx context.Context, other *cluster.Cluster) (aws.Config, error) {
	return account.Enter(ctx, c.home, other, c.run.Env.AssumedRole, c.run.ID)
}

// Writers are what an action is applied with.
type Writers struct {
	Clients
	Journal
}

// WritersOf is for work that undoes what a run has left, which no plan or lifecycle may stand in the way of.
func WritersOf(r *run.Run) Writers { return Writers{clientsOf(r, false), JournalOf(r)} }
