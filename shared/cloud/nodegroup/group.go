// Package nodegroup describes the groups of instances that make up a cluster's pools. Each kind of pool is a package below it.
package nodegroup

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/base/progress"
)

// Names that Auto Scaling and the cluster autoscaler define.
const (
	AZRebalance   = "AZRebalance"
	AutoscalerTag = "k8s.io/cluster-autoscaler/enabled"
)

// ErrBusy means that a group refused a change because of another that is under way. Look again.
var ErrBusy = errors.New("the group is changing")

// Limits bound a group's desired capacity.
type Limits struct{ Min, Max int }

// Size is a group's capacity.
type Size struct {
	Limits
	Desired int
}

// Tag is the value of a group's tag.
type Tag struct {
	Value     string
	Propagate bool
}

// Balancer is a target group or a classic load balancer.
type Balancer struct {
	Name string
	// ARN is empty for a classic load balancer.
	ARN string
}

// TargetState is an instance's state in a Balancer.
type TargetState string

// The states that a roll tells apart. Any other gets no traffic for now.
const (
	TargetHealthy  TargetState = "healthy"
	TargetDraining TargetState = "draining"
	TargetUnused   TargetState = "unused"
)

// Group is instances that are launched alike: an Auto Scaling group, a managed node group, or a NodePool of Karpenter.
type Group struct {
	Kind Kind
	// At most one of these is set. With neither, the provider replaces and drains the nodes itself.
	Scaler     Scaler
	Autoscaler Autoscaler
	// Closed says that the Autoscaler has been told to launch no more.
	Closed bool
	// Fixed says that it keeps a number of nodes whatever pods wait, and Spare that it has been told to keep one more.
	Fixed, Spare bool
	// SpareLost says that someone has changed that number since.
	SpareLost bool
	// Hindered says why it cannot launch, Full which of its limits it has reached, and Tight which it is close to. Selector finds its nodes.
	Hindered, Full, Tight string
	Selector              map[string]string
	// FollowsVersion says that its autoscaler may choose other images once the control plane has another version.
	FollowsVersion bool
	// Updating says that the provider is changing the group.
	Updating bool
	// Refresh describes the instance refresh with which someone else is replacing its instances, if there is one.
	Refresh string
	// Complaints is what the provider finds wrong with the group, to be added to a sentence.
	Complaints string

	Name, Pool string
	// LogicalID is the group's name in its stack's template.
	LogicalID string
	Master    bool
	Size
	// Zones and Subnets are sorted.
	Zones, Subnets []string
	Suspended      []string
	// ProtectsNew says that instances are born with scale-in protection.
	ProtectsNew bool
	// Weighted says that capacity is counted in units other than instances: weights, vCPUs or memory.
	Weighted  bool
	Tags      map[string]Tag
	Balancers []Balancer
	Launches  Spec
	// Instances count towards the desired capacity: those that are warm, on standby or going are left out.
	Instances []Instance
	// Standby are the IDs of those on standby. They run, and end with the group.
	Standby []string
	// Retained are the IDs of those whose termination a lifecycle hook has abandoned. They run, and keep the group from being deleted.
	Retained []string
}

// Missing is how many instances the group has yet to launch for a capacity. Of a Weighted one, only that it lacks one can be told.
func (g *Group) Missing(capacity int) int {
	if !g.Weighted {
		return max(capacity-len(g.Instances), 0)
	}
	for _, instance := range g.Instances {
		if capacity -= instance.Weight; instance.Weight == 0 {
			return 0
		}
	}
	return min(max(capacity, 0), 1)
}

// CheckSetAside refuses to give up a group with instances that run outside its capacity, and so are never drained.
func (g *Group) CheckSetAside() error {
	if len(g.Retained) > 0 {
		return fault.Refused("InstancesRetained", "group %s is to lose all its nodes, and keeps %s because a lifecycle hook was abandoned: "+
			"save what is needed, and run `aws autoscaling terminate-instance-in-auto-scaling-group` for each", g.Name, progress.Names(g.Retained))
	}
	if len(g.Standby) == 0 {
		return nil
	}
	return fault.Refused("InstancesOnStandby", "group %s is to lose all its nodes, and %s cannot be drained while on standby: run `aws autoscaling exit-standby` first",
		g.Name, progress.Names(g.Standby))
}

// Spec is what a group launches.
type Spec struct {
	Template Template
	// Overrides are the further templates of a mixed instances policy.
	Overrides []Template
	// Types, if any, are the only instance types.
	Types []string
	// Images, if known, are by instance type, or under "" for any.
	Images map[string][]string
	// Market is empty where the template decides, or the group mixes both.
	Market Market
}

// Template is a numbered version of a launch template, or a launch configuration with no Version.
type Template struct{ ID, Version string }

func (t Template) String() string {
	if t.Version == "" {
		return "launch configuration " + t.ID
	}
	return fmt.Sprintf("launch template %s version %s", t.ID, t.Version)
}

// Market is how an instance is bought.
type Market string

// The markets.
const (
	OnDemand Market = "on-demand"
	Spot     Market = "spot"
)

// Instance is a member of a group.
type Instance struct {
	ID, Zone, Type string
	// Image is empty where it is not known.
	Image    string
	Template Template
	// Market and Launched are unknown for a moment after the launch, until EC2 lists the instance.
	Market   Market
	Launched time.Time
	// Weight is for how many units it counts in a Weighted group, or 0 if the group does not tell.
	Weight int
	// InService is false while the instance starts or waits for a lifecycle hook.
	InService, Healthy, Protected bool
	// Unready says why its autoscaler does not yet take its node for usable.
	Unready string
	// Stale says why the instance is outdated, where the group's Spec does not show it.
	Stale string
	// Drifted says why its autoscaler would replace it, even if it is not Stale.
	Drifted string
	// StaleAtLaunch says that it was launched after the change that it lacks, so that its successor would lack it too.
	StaleAtLaunch bool
	// PredatesPin says that its launch template differs from the group's only in that its image was not pinned.
	PredatesPin bool
}

// Outdated says why the group would not launch this instance today, or "" if it would.
func (s Spec) Outdated(i Instance) string {
	switch {
	case i.Stale != "":
		return i.Stale
	case !i.PredatesPin && i.Template != s.Template && !slices.Contains(s.Overrides, i.Template):
		if i.Template.ID == "" {
			return "not launched from " + s.Template.String()
		}
		if i.Template.ID == s.Template.ID {
			return "launch template version " + i.Template.Version + ", not " + s.Template.Version
		}
		return i.Template.String() + ", not " + s.Template.String()
	case len(s.Types) > 0 && i.Type != "" && !slices.Contains(s.Types, i.Type):
		return "instance type " + i.Type + " is no longer listed"
	case !i.PredatesPin && s.lacksImage(i):
		return "its image " + i.Image + " is no longer listed"
	case s.Market != "" && i.Market != "" && i.Market != s.Market:
		return string(i.Market) + ", not " + string(s.Market)
	default:
		return ""
	}
}

// lacksImage is false where an image is named by anything but its ID.
func (s Spec) lacksImage(i Instance) bool {
	images := slices.Concat(s.Images[i.Type], s.Images[""])
	return i.Image != "" && len(images) > 0 && !slices.ContainsFunc(images, func(image string) bool { return image == i.Image || !strings.HasPrefix(image, "ami-") })
}
