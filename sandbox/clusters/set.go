// Package clusters gives each cluster in the sandbox's cloud a control plane, and a Node for each of its instances.
package clusters

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/slipway-dev/slipway/sandbox/cloud"
	"github.com/slipway-dev/slipway/sandbox/controlplane"
	"github.com/slipway-dev/slipway/sandbox/proxy"
)

// Set follows a cloud.
type Set struct {
	// AdminToken opens every cluster, those on EKS included. It is for kubeconfigs.
	AdminToken string

	cloud *cloud.Cloud
	plane controlplane.Options

	mu       sync.Mutex
	token    string
	clusters map[identity]*Cluster
	retired  map[string]bool
	running  sync.WaitGroup
}

// Follow keeps the clusters in step with the cloud until the context ends.
func Follow(ctx context.Context, aws *cloud.Cloud, plane controlplane.Options) *Set {
	s := &Set{AdminToken: rand.Text(), cloud: aws, plane: plane, token: rand.Text(), clusters: map[identity]*Cluster{}, retired: map[string]bool{}}
	aws.FindNodesWith(s.nodesOf)
	s.running.Go(func() {
		for {
			changed := aws.Changed()
			s.update(ctx, observe(aws.Stacks(), aws.EKSClusters(), aws.Instances()))
			select {
			case <-changed:
			case <-ctx.Done():
				return
			}
		}
	})
	return s
}

// Wait returns, after the context has ended, once every control plane has stopped.
func (s *Set) Wait() { s.running.Wait() }

// Token is the bearer token that self-managed clusters accept.
func (s *Set) Token() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.token
}

// Retire stops the control planes of an account for good, for a test that has finished with it.
func (s *Set) Retire(account string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.retired[account] = true
	for key, c := range s.clusters {
		if key.account == account {
			c.discard()
			delete(s.clusters, key)
		}
	}
}

func (s *Set) update(ctx context.Context, found map[identity]*footprint) {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(found, func(key identity, _ *footprint) bool { return s.retired[key.account] })
	s.followRetagged(found)
	for key, c := range s.clusters {
		if found[key] == nil {
			c.discard()
			delete(s.clusters, key)
		}
	}
	for key, footprint := range found {
		if s.clusters[key] == nil {
			c := newCluster(ctx, s, footprint)
			s.clusters[key] = c
			s.running.Go(c.run)
		}
		s.clusters[key].observe(footprint)
	}
}

// followRetagged lets an EKS cluster keep its control plane when a tag gives it another owner, and so another identity.
func (s *Set) followRetagged(found map[identity]*footprint) {
	for former, c := range maps.Clone(s.clusters) {
		was := c.footprint.Load().eks
		for key, f := range found {
			if key == former || was == nil || f.eks == nil || f.eks.Issuer != was.Issuer || s.clusters[former] != c {
				continue
			}
			if other := s.clusters[key]; other != nil {
				other.discard()
			}
			s.clusters[key] = c
			delete(s.clusters, former)
		}
	}
}

// Find returns the cluster with that ID, local ID or EKS name.
func (s *Set) Find(name string) (*Cluster, error) {
	if c, err := s.only(name, func(f *footprint) bool { return f.isCalled(name) }); c != nil || err != nil {
		return c, err
	}
	known := s.where(func(*footprint) bool { return true })
	if len(known) == 0 {
		return nil, fmt.Errorf("the sandbox has no cluster %q, and no other: provision one first", name)
	}
	return nil, fmt.Errorf("the sandbox has no cluster %q; it has %s", name, ids(known))
}

// Resolve is the proxy's.
func (s *Set) Resolve(host string) (*proxy.Target, error) {
	c, err := s.only(host, func(f *footprint) bool { return f.answersTo(host) })
	if err != nil {
		return nil, err
	}
	if c == nil {
		return nil, fmt.Errorf("%w, and %s is none", proxy.ErrUnknownHost, host)
	}
	return c.target()
}

func (s *Set) only(name string, matches func(*footprint) bool) (*Cluster, error) {
	switch found := s.where(matches); len(found) {
	case 0:
		return nil, nil
	case 1:
		return found[0], nil
	default:
		return nil, fmt.Errorf("%s could be any of %s: in the sandbox each cluster needs its own local_id", name, ids(found))
	}
}

func (s *Set) where(matches func(*footprint) bool) []*Cluster {
	s.mu.Lock()
	defer s.mu.Unlock()
	var found []*Cluster
	for _, c := range s.clusters {
		if matches(c.footprint.Load()) {
			found = append(found, c)
		}
	}
	return found
}

func ids(clusters []*Cluster) string {
	var list []string
	for _, c := range clusters {
		list = append(list, c.footprint.Load().id)
	}
	slices.Sort(list)
	return strings.Join(list, ", ")
}
