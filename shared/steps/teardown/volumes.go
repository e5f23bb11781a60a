package teardown

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/rs/zerolog"

	"github.com/slipway-dev/slipway/shared/base/progress"
	"github.com/slipway-dev/slipway/shared/cloud/awsapi"
	"github.com/slipway-dev/slipway/shared/cloud/cloudformation"
	"github.com/slipway-dev/slipway/shared/cloud/network"
	"github.com/slipway-dev/slipway/shared/model/cluster"
)

// PolicyTag holds a volume's reclaim policy. On the volume, it outlives the API server, the run and Slipway's own state.
const PolicyTag = "slipway.dev/reclaim-policy"

// stackTag names the stack that made a volume, where CloudFormation has given it none of its own tags.
const stackTag = "slipway.dev/stack"

// The values of PolicyTag.
const (
	policyDelete = "Delete"
	policyRetain = "Retain"
	// policyNone marks a volume that no PersistentVolume referred to.
	policyNone = "None"
)

// WhyKeep says why a volume with the cluster's tag stays, or returns "" for one to delete.
func WhyKeep(c *cluster.Cluster, volume types.Volume, removeVolumes bool) string {
	tags := network.TagMap(volume.Tags)
	switch policy := tags[PolicyTag]; {
	case !c.Owns(tags) || isShared(c, tags):
		return "shared"
	case policy == policyRetain:
		return "reclaim policy Retain"
	// The cluster's stacks and instances are gone by now, so these two are etcd's, or were retained on purpose.
	case !isLoose(c, tags) || tags[stackTag] != "" || tags[cluster.MainStackTag] == "true":
		return "made by a stack"
	case policy == policyNone && len(volume.Attachments) > 0:
		return "attached to an instance that stays"
	case !removeVolumes:
		return "--remove-volumes was not given"
	case policy != policyDelete && policy != policyNone:
		return "reclaim policy unknown"
	default:
		return ""
	}
}

// notePolicies tags each of the cluster's volumes with its policy, given those by volume ID.
func (t *Teardown) notePolicies(ctx context.Context, policies map[string]string) error {
	volumes, err := t.volumes(ctx)
	if err != nil {
		return err
	}
	byPolicy := map[string][]string{}
	for _, volume := range volumes {
		id, tags := aws.ToString(volume.VolumeId), network.TagMap(volume.Tags)
		if policy := policyToNote(policies[id], tags[PolicyTag]); policy != tags[PolicyTag] && t.cluster.Owns(tags) {
			byPolicy[policy] = append(byPolicy[policy], id)
		}
	}
	for _, policy := range []string{policyRetain, policyDelete, policyNone} {
		for batch := range slices.Chunk(byPolicy[policy], ec2Batch) {
			input := &ec2.CreateTagsInput{Resources: batch, Tags: []types.Tag{{Key: new(PolicyTag), Value: &policy}}}
			if _, err := t.ec2.CreateTags(ctx, input); err != nil {
				return retryIfGone(err, "noting the reclaim policy of "+progress.Names(batch))
			}
		}
	}
	return nil
}

// policyToNote lets a PersistentVolume that went away since an earlier attempt leave its policy behind.
func policyToNote(present, noted string) string { return cmp.Or(present, noted, policyNone) }

// deleteVolumes returns the volumes that are still to go.
func (t *Teardown) deleteVolumes(ctx context.Context, remove bool) (left []string, err error) {
	volumes, err := t.volumes(ctx)
	if err != nil {
		return nil, err
	}
	for _, volume := range volumes {
		id := aws.ToString(volume.VolumeId)
		if WhyKeep(t.cluster, volume, remove) != "" {
			continue
		}
		name := fmt.Sprintf("volume %s (%s)", id, volume.State)
		if len(volume.Attachments) > 0 {
			name = fmt.Sprintf("volume %s (attached to %s)", id, aws.ToString(volume.Attachments[0].InstanceId))
		}
		if volume.State == types.VolumeStateAvailable || volume.State == types.VolumeStateError {
			zerolog.Ctx(ctx).Info().Str("volume", id).Msg("deleting a volume")
			if _, err := t.ec2.DeleteVolume(ctx, &ec2.DeleteVolumeInput{VolumeId: &id}); unlessGone(err) != nil && !isInUse(err) {
				return nil, fmt.Errorf("deleting volume %s: %w", id, err)
			}
			name = "volume " + id
		}
		left = append(left, name)
	}
	return left, nil
}

func (t *Teardown) volumes(ctx context.Context) ([]types.Volume, error) {
	input := &ec2.DescribeVolumesInput{Filters: []types.Filter{t.marked()}, MaxResults: new(int32(500))}
	return awsapi.List(ctx, "the cluster's volumes", ec2.NewDescribeVolumesPaginator(t.ec2, input), func(page *ec2.DescribeVolumesOutput) []types.Volume {
		return slices.DeleteFunc(page.Volumes, func(v types.Volume) bool { return v.State == types.VolumeStateDeleted })
	})
}

// volumesOfStacks names the stack of each of these volumes that one has made, and that its tags do not give away.
func (t *Teardown) volumesOfStacks(ctx context.Context, volumes []types.Volume) (map[string]string, error) {
	unclear := map[string]bool{}
	for _, volume := range volumes {
		if tags := network.TagMap(volume.Tags); isLoose(t.cluster, tags) && tags[stackTag] == "" {
			unclear[aws.ToString(volume.VolumeId)] = true
		}
	}
	if len(unclear) == 0 {
		return nil, nil
	}
	stacks, err := t.stacks.List(ctx, func(tags map[string]string) bool { return t.cluster.Owns(tags) || cloudformation.IsEtcd(tags) })
	made := map[string]string{}
	for len(stacks) > 0 && err == nil {
		var resources []cloudformation.Resource
		stack := stacks[0]
		resources, err = t.stacks.Resources(ctx, stack.ID)
		stacks = stacks[1:]
		for _, resource := range resources {
			if resource.Type == "AWS::CloudFormation::Stack" && resource.PhysicalID != "" {
				stacks = append(stacks, cloudformation.Stack{ID: resource.PhysicalID, Name: stack.Name})
			} else if unclear[resource.PhysicalID] {
				made[resource.PhysicalID] = stack.Name
			}
		}
	}
	return made, err
}

// noteStacksVolumes precedes the deletion of any stack. A volume that one retains would else pass for a controller's.
func (t *Teardown) noteStacksVolumes(ctx context.Context) error {
	volumes, err := t.volumes(ctx)
	if err != nil {
		return err
	}
	made, err := t.volumesOfStacks(ctx, volumes)
	for id, stack := range made {
		if _, err := t.ec2.CreateTags(ctx, &ec2.CreateTagsInput{Resources: []string{id}, Tags: []types.Tag{{Key: new(stackTag), Value: &stack}}}); unlessGone(err) != nil {
			return fmt.Errorf("noting the stack of volume %s: %w", id, err)
		}
	}
	return err
}
