// Package karpenter is the kind of pool whose nodes Karpenter makes, from the NodePools and classes that the pool renders.
package karpenter

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"k8s.io/client-go/rest"

	"github.com/slipway-dev/slipway/shared/base/parallel"
	"github.com/slipway-dev/slipway/shared/cloud/nodegroup"
	"github.com/slipway-dev/slipway/shared/model/cluster"
)

const (
	// cacheLag is how long Karpenter may go on launching from a class as it was before the apply.
	cacheLag      = time.Minute
	parallelCalls = 8
)

// Pool is a Karpenter pool of the record.
type Pool struct {
	Name string
	// NodePools and Classes are the objects that its provisioners.yaml renders.
	NodePools, Classes []Object
	// ByClaims leaves it to the NodeClaims to say which nodes are outdated.
	ByClaims bool
}

// Instance is one that Karpenter launched for the cluster, and that has not begun to shut down.
type Instance struct {
	ID, Image string
	Tags      map[string]string
	Launched  time.Time
}

// Cloud is what the kind needs from AWS.
type Cloud interface {
	Instances(ctx context.Context) ([]Instance, error)
	// HasUserData is true for an instance that is gone.
	HasUserData(ctx context.Context, instance, text string) (bool, error)
	Terminate(ctx context.Context, instance string) error
}

// Cluster is what the kind needs from Kubernetes. Changing something that is gone succeeds.
type Cluster interface {
	// Objects has none of a kind that is not installed.
	Objects(ctx context.Context) (Objects, error)
	// SetClosed keeps a NodePool that Objects has returned from launching, or lets it again.
	SetClosed(ctx context.Context, pool Object, closed bool) error
	// SetSpare gives a static NodePool one replica more, or takes it back.
	SetSpare(ctx context.Context, pool Object, spare bool) error
	Remove(ctx context.Context, object Object) error
}

// Memory is what the world cannot tell. It lasts for one run.
type Memory struct {
	// Applied is when the pools' objects were in place.
	Applied time.Time `json:"applied,omitzero"`
	// SameUserData says, by instance, whether it has its class's user data. Asking takes a call for each.
	SameUserData map[string]bool `json:"same_user_data,omitempty"`
}

// Kind has a group for each NodePool.
type Kind struct {
	nodegroup.Stackless
	Cloud   Cloud
	Cluster Cluster
	// Pools are those of the record. With Unlisted, the groups are the other NodePools.
	Pools    []Pool
	Unlisted bool
	// OnlyApplied leaves out the NodePools that Slipway has not applied, or is to leave alone.
	OnlyApplied bool
	// Takeover counts the pools that CLM made as Slipway's.
	Takeover bool
	// Foreseen judges the nodes by the objects as they are rendered, which are yet to be applied.
	Foreseen bool
	Memory   *Memory

	// objects are those of the latest listing.
	objects Objects
}

// New makes no call.
func New(account aws.Config, c *cluster.Cluster, config func(context.Context) (*rest.Config, error)) *Kind {
	return &Kind{Cloud: NewAWS(account, c), Cluster: &Kube{Config: config}, Memory: &Memory{}}
}

// Groups implements nodegroup.Kind.
func (k *Kind) Groups(ctx context.Context) (groups []nodegroup.Group, err error) {
	if err := k.list(ctx); err != nil || len(k.objects.NodePools) == 0 {
		return nil, err
	}
	instances, err := k.Cloud.Instances(ctx)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(instances, func(a, b Instance) int { return cmp.Or(a.Launched.Compare(b.Launched), cmp.Compare(a.ID, b.ID)) })
	claims, byPool, alive := map[string]*Object{}, map[string][]Instance{}, map[string]bool{}
	for i := range k.objects.Claims {
		claims[k.objects.Claims[i].instance()] = &k.objects.Claims[i]
	}
	for _, instance := range instances {
		byPool[instance.Tags[nodePoolKey]], alive[instance.ID] = append(byPool[instance.Tags[nodePoolKey]], instance), true
	}
	maps.DeleteFunc(k.Memory.SameUserData, func(id string, _ bool) bool { return !alive[id] })
	for i := range k.objects.NodePools {
		object := &k.objects.NodePools[i]
		if k.OnlyApplied && (!k.owns(object, k.objects.Classes) || object.kept()) {
			continue
		}
		if listed := k.poolOf(object); (listed == nil) == k.Unlisted {
			group, err := k.groupOf(ctx, object, listed, byPool[object.Name], claims)
			if err != nil {
				return nil, err
			}
			groups = append(groups, group)
		}
	}
	return groups, nil
}

func (k *Kind) list(ctx context.Context) (err error) {
	if k.objects, err = k.Cluster.Objects(ctx); err == nil && k.Foreseen {
		for _, pool := range k.Pools {
			k.objects.NodePools, k.objects.Classes = overlay(k.objects.NodePools, pool.NodePools), overlay(k.objects.Classes, pool.Classes)
		}
	}
	return err
}

func (k *Kind) poolOf(object *Object) *Pool {
	if i := slices.IndexFunc(k.Pools, func(pool Pool) bool { return named(pool.NodePools, object.Name) != nil }); i >= 0 {
		return &k.Pools[i]
	}
	return nil
}

// comparableClass is nil if only the NodeClaims can say which of the NodePool's nodes are outdated.
func (k *Kind) comparableClass(object *Object, listed *Pool) *Object {
	if class := named(k.objects.Classes, object.className()); !listed.ByClaims && class != nil && class.comparable() {
		return class
	}
	return nil
}

func (k *Kind) groupOf(ctx context.Context, object *Object, listed *Pool, instances []Instance, claims map[string]*Object) (nodegroup.Group, error) {
	template := nodegroup.Template{ID: object.Name}
	group := nodegroup.Group{Name: object.Name, Pool: object.Name, Autoscaler: k, Closed: object.closed(), Launches: nodegroup.Spec{Template: template}}
	group.Selector, group.Hindered, group.Full = map[string]string{nodePoolKey: object.Name}, k.hindered(object), object.full(len(instances))
	own := named(k.objects.Classes, object.className())
	group.Tight, group.FollowsVersion = object.tight(len(instances)), own != nil && !own.selectsByID()
	group.Fixed, group.Spare = object.Spec.Replicas != nil, object.Annotations[spareAnnotation] != ""
	// An apply has taken the spare back, and left the annotation.
	group.SpareLost = group.Spare && group.Fixed && object.Annotations[spareAnnotation] != strconv.Itoa(*object.Spec.Replicas-1)
	var class *Object
	if listed != nil {
		group.Pool, class = listed.Name, k.comparableClass(object, listed)
	}
	if err := k.compareUserData(ctx, instances, class); err != nil {
		return group, err
	}
	for _, found := range instances {
		instance := nodegroup.Instance{ID: found.ID, Template: template, Launched: found.Launched, InService: true, Healthy: true, Unready: uninitialized(claims[found.ID])}
		switch claim := claims[found.ID]; {
		case listed == nil:
		case class == nil:
			instance.Stale = cmp.Or(byHashes(claim, object, own), byImage(found, own))
		default:
			instance.Drifted = byHashes(claim, object, own)
			if instance.Stale = differs(found, class); instance.Stale == "" && !k.Memory.SameUserData[found.ID] {
				instance.Stale = "its user data is not its class's"
			}
			instance.StaleAtLaunch = !k.Memory.Applied.IsZero() && found.Launched.After(k.Memory.Applied.Add(cacheLag))
			if instance.Stale == "" && !k.Takeover && hashDiffers(claim, object, poolHash) {
				instance.Stale, instance.StaleAtLaunch = "its NodePool has changed", false
			}
		}
		group.Instances = append(group.Instances, instance)
	}
	group.Desired, group.Max = len(instances), len(instances)
	return group, nil
}

// compareUserData asks about each instance that nothing else shows to be outdated, once.
func (k *Kind) compareUserData(ctx context.Context, instances []Instance, class *Object) error {
	unknown := slices.DeleteFunc(slices.Clone(instances), func(i Instance) bool {
		_, known := k.Memory.SameUserData[i.ID]
		return known || class == nil || differs(i, class) != ""
	})
	same := make([]bool, len(unknown))
	err := parallel.Each(parallelCalls, unknown, func(i int, instance Instance) (err error) {
		same[i], err = k.Cloud.HasUserData(ctx, instance.ID, class.Spec.UserData)
		return err
	})
	if err != nil {
		return err
	}
	if k.Memory.SameUserData == nil {
		k.Memory.SameUserData = map[string]bool{}
	}
	for i, instance := range unknown {
		k.Memory.SameUserData[instance.ID] = same[i]
	}
	return nil
}

// LaunchFailure implements nodegroup.Kind. A group has all that it wants, as only waiting pods make it want more.
func (*Kind) LaunchFailure(context.Context, string) (string, error) { return "", nil }

// Terminate implements nodegroup.Autoscaler. The NodeClaim goes first: Karpenter counts one that is left towards its limits,
// and if it never had a Node, launches nothing for the pods that it would take for 15 minutes.
func (k *Kind) Terminate(ctx context.Context, instance string, _ bool) error {
	if i := slices.IndexFunc(k.objects.Claims, func(claim Object) bool { return claim.instance() == instance }); i >= 0 {
		if err := k.Cluster.Remove(ctx, k.objects.Claims[i]); err != nil {
			return err
		}
	}
	return k.Cloud.Terminate(ctx, instance)
}

// SetClosed implements nodegroup.Autoscaler.
func (k *Kind) SetClosed(ctx context.Context, group string, closed bool) error {
	return k.Cluster.SetClosed(ctx, *named(k.objects.NodePools, group), closed)
}

// SetSpare implements nodegroup.Autoscaler.
func (k *Kind) SetSpare(ctx context.Context, group string, spare bool) error {
	return k.Cluster.SetSpare(ctx, *named(k.objects.NodePools, group), spare)
}
