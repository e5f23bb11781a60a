package eks

import (
	"maps"
	"slices"
	"strings"
)

// NodeGroup is a managed node group.
type NodeGroup struct {
	Cluster, Name, Status, Version string
	Min, Max, Desired              int32
	// Group and Template are the Auto Scaling group and the launch template that EKS has made for it.
	Group, Template string
	// Launches sums up what its nodes were made from. A change of that replaces them.
	Launches string
	Tags     map[string]string
	// Given is the launch template that it was made with, and Release that of its image, unless the template names one.
	Given   LaunchTemplate
	Release string
	// Expected is the version of Template that EKS has given the Group.
	Expected string
	// Spec is for whoever made it.
	Spec any
}

// ID is what CloudFormation knows the group by.
func (g NodeGroup) ID() string { return g.Cluster + "/" + g.Name }

// PutNodeGroup creates or updates a group.
func (s *Service) PutNodeGroup(g NodeGroup) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.groups[g.ID()] = g
}

// DeleteNodeGroup removes a group, if it exists.
func (s *Service) DeleteNodeGroup(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.groups, id)
}

// FindNodeGroup returns a group by its ID.
func (s *Service) FindNodeGroup(id string) (NodeGroup, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	g, ok := s.groups[id]
	return g, ok
}

// NodeGroups returns those of a cluster, by name.
func (s *Service) NodeGroups(cluster string) []NodeGroup {
	s.mu.Lock()
	defer s.mu.Unlock()
	all := slices.SortedFunc(maps.Values(s.groups), func(a, b NodeGroup) int { return strings.Compare(a.Name, b.Name) })
	return slices.DeleteFunc(all, func(g NodeGroup) bool { return g.Cluster != cluster })
}

func (g NodeGroup) describe(repointed bool) object {
	described := object{
		"nodegroupName": g.Name, "clusterName": g.Cluster, "status": g.Status, "version": g.Version, "tags": g.Tags,
		"scalingConfig": object{"minSize": g.Min, "maxSize": g.Max, "desiredSize": g.Desired},
		"resources":     object{"autoScalingGroups": []object{{"name": g.Group}}},
		"health":        object{"issues": []object{}},
		"amiType":       "AL2023_x86_64_STANDARD", "releaseVersion": g.Release,
	}
	if g.Release == "" {
		described["amiType"], described["releaseVersion"] = "CUSTOM", "ami-custom"
	}
	if g.Given.ID != "" {
		described["launchTemplate"] = object{"id": g.Given.ID, "name": g.Given.Name, "version": g.Given.Version}
	}
	if g.Status == "ACTIVE" && repointed {
		described["status"], described["health"] = "DEGRADED", object{"issues": []object{{
			"code": "Ec2LaunchTemplateVersionMismatch", "message": "The Auto Scaling group should have version " + g.Expected + " of launch template " + g.Template,
		}}}
	}
	return described
}
