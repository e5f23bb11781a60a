// Package eks keeps the clusters and node groups that stacks have created, answers the calls that read them, and manages their add-ons.
package eks

import (
	"context"
	"encoding/base64"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/slipway-dev/slipway/sandbox/cloud/query"
)

// Cluster is an EKS cluster.
type Cluster struct {
	Name, Account, Region string
	ARN, Endpoint, Issuer string
	Version, RoleARN      string
	IPFamily, ServiceCIDR string
	// Authority is the PEM of the API server's CA, in base64.
	Authority string
	Subnets   []string
	Tags      map[string]string
	Created   time.Time

	// Updating is set while the version changes, and Former is the version before the last upgrade.
	Updating bool
	Former   string
	Insights []Insight
}

// Insight is one of EKS's findings on whether a cluster is ready for a version.
type Insight struct{ Name, Version, Status, Reason string }

// Service is EKS in one account and region.
type Service struct {
	// Resize changes a node group's sizes. Those that are nil stay.
	Resize func(ctx context.Context, group NodeGroup, least, most, desired *int32) error
	// Repointed reports whether a node group's Auto Scaling group has a launch template that EKS has not given it.
	Repointed func(context.Context, NodeGroup) bool
	// Relaunch checks an update of a node group's version, and returns the work that carries it out.
	Relaunch func(ctx context.Context, group NodeGroup, update VersionUpdate) (work func() error, _ error)
	Addons   *Addons

	scope     query.Scope
	authority string
	changed   func()

	mu       sync.Mutex
	clusters map[string]Cluster
	groups   map[string]NodeGroup
	// updates are the descriptions of node groups' updates, by the group's ID and their own.
	updates sync.Map
}

// New returns a service whose clusters trust caPEM. It calls changed after each change.
func New(scope query.Scope, caPEM []byte, changed func()) *Service {
	return &Service{
		scope: scope, authority: base64.StdEncoding.EncodeToString(caPEM), changed: changed,
		clusters: map[string]Cluster{}, groups: map[string]NodeGroup{}, Addons: newAddons(scope),
	}
}

// Put creates or updates a cluster, and returns it with what EKS assigns.
func (s *Service) Put(c Cluster) Cluster {
	defer s.changed()
	s.mu.Lock()
	defer s.mu.Unlock()
	c.Account, c.Region, c.Authority = s.scope.Account, s.scope.Region, s.authority
	c.ARN = s.scope.ARN("eks", "cluster/"+c.Name)
	c.Endpoint = "https://" + c.Name + ".eks.sandbox.test"
	c.Issuer = "https://oidc.eks.sandbox.test/id/" + strings.ToUpper(strings.ReplaceAll(query.UUID(), "-", ""))
	c.Created = time.Now()
	if former, ok := s.clusters[c.Name]; ok {
		c.Issuer, c.Created, c.Insights = former.Issuer, former.Created, former.Insights
	}
	s.clusters[c.Name] = c
	return c
}

// AddInsight reports whether there is such a cluster.
func (s *Service) AddInsight(cluster string, insight Insight) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	c, ok := s.clusters[cluster]
	if ok {
		c.Insights = append(slices.Clone(c.Insights), insight)
		s.clusters[cluster] = c
	}
	return ok
}

// Delete removes a cluster, if it exists.
func (s *Service) Delete(name string) {
	defer s.changed()
	s.Addons.forget(name)
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.clusters, name)
}

// Find returns a cluster by name.
func (s *Service) Find(name string) (Cluster, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c, ok := s.clusters[name]
	return c, ok
}

// Clusters returns all clusters, by name.
func (s *Service) Clusters() []Cluster {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.SortedFunc(maps.Values(s.clusters), func(a, b Cluster) int { return strings.Compare(a.Name, b.Name) })
}

func (c Cluster) describe() object {
	network := object{"ipFamily": c.IPFamily, "serviceIpv4Cidr": c.ServiceCIDR}
	if c.IPFamily == "ipv6" {
		network = object{"ipFamily": c.IPFamily, "serviceIpv6Cidr": c.ServiceCIDR}
	}
	status := "ACTIVE"
	if c.Updating {
		status = "UPDATING"
	}
	return object{
		"name": c.Name, "arn": c.ARN, "status": status, "createdAt": c.Created.Unix(),
		"version": c.Version, "roleArn": c.RoleARN, "endpoint": c.Endpoint, "tags": c.Tags,
		"certificateAuthority":    object{"data": c.Authority},
		"identity":                object{"oidc": object{"issuer": c.Issuer}},
		"kubernetesNetworkConfig": network,
		"resourcesVpcConfig":      object{"subnetIds": c.Subnets, "endpointPublicAccess": true},
	}
}
