package render

import (
	"encoding/json"
	"slices"

	"github.com/slipway-dev/slipway/shared/config/channel"
	"github.com/slipway-dev/slipway/shared/model/cluster"
)

// UsesAccountClusters reports whether a channel may look at the account's other clusters.
// If not, Input.Account can stay empty.
func UsesAccountClusters(snapshot *channel.Snapshot) bool {
	return Mentions(snapshot, ".AccountClusters", ".SiblingCluster", ".IsOldestReadyClusterInTheRegion", ".IAMRoleTrustRelationshipTemplate")
}

// view returns c as templates see it, among the other clusters of its account. Those stay as stored.
func (r *Renderer) view(c *cluster.Cluster) *Cluster {
	self := newView(c)
	var account []*Cluster
	for _, other := range r.in.Account {
		switch {
		case other.ID == c.ID:
			account = append(account, self)
		case other.InfrastructureAccount == c.InfrastructureAccount:
			account = append(account, newView(other))
		}
	}
	if !slices.Contains(account, self) {
		account = append(account, self)
	}
	for _, member := range account {
		member.AccountClusters = account
	}
	return self
}

func (c *Cluster) isReady() bool { return c.LifecycleStatus == string(cluster.Ready) }

// SiblingCluster is the oldest other ready cluster of the account and region, or nil.
func (c *Cluster) SiblingCluster() *Cluster {
	for _, other := range c.AccountClusters {
		if other.ID != c.ID && other.Region == c.Region && other.isReady() {
			return other
		}
	}
	return nil
}

// IsOldestReadyClusterInTheRegion elects one cluster to hold what those of an account and region share.
func (c *Cluster) IsOldestReadyClusterInTheRegion() bool {
	for _, other := range c.AccountClusters {
		if other.Region == c.Region && other.isReady() {
			return other.ID == c.ID
		}
	}
	return false
}

// IAMRoleTrustRelationshipTemplate is a policy that trusts the nodes and service accounts of the account's ready clusters.
func (c *Cluster) IAMRoleTrustRelationshipTemplate() (string, error) {
	type statement struct {
		Effect    string
		Principal map[string]string
		Action    []string
		Condition map[string]map[string]string `json:",omitempty"`
		Sid       string                       `json:",omitempty"`
	}
	allow := func(kind, principal string, actions ...string) statement {
		return statement{Effect: "Allow", Principal: map[string]string{kind: principal}, Action: actions}
	}
	statements := []statement{
		allow("Service", "ec2.amazonaws.com", "sts:AssumeRole"),
		allow("Service", "pods.eks.amazonaws.com", "sts:AssumeRole", "sts:TagSession"),
	}
	statements[0].Sid = "CLMApplied"
	for _, other := range c.AccountClusters {
		if !other.isReady() {
			continue
		}
		federated := allow("Federated", other.OIDCProviderARN(), "sts:AssumeRoleWithWebIdentity")
		federated.Condition = map[string]map[string]string{
			"StringLike": {other.OIDCSubjectKey(): "system:serviceaccount:${SERVICE_ACCOUNT}"},
		}
		statements = append(statements, allow("AWS", other.WorkerRoleARN(), "sts:AssumeRole"), federated)
	}
	policy, err := json.Marshal(struct {
		Version   string
		Statement []statement
	}{"2012-10-17", statements})
	return string(policy), err
}
