package teardown

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	iamtypes "github.com/aws/aws-sdk-go-v2/service/iam/types"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/cloud/awsapi"
	"github.com/slipway-dev/slipway/shared/cloud/ec2api"
	"github.com/slipway-dev/slipway/shared/cloud/network"
	"github.com/slipway-dev/slipway/shared/model/cluster"
)

// The tags that Karpenter gives its launch templates and instance profiles.
const (
	karpenterClusterTag = "karpenter.k8s.aws/cluster"
	karpenterClassTag   = "karpenter.k8s.aws/ec2nodeclass"
	regionTag           = "topology.kubernetes.io/region"
)

// isKarpenters reports whether this cluster's Karpenter made something.
func (t *Teardown) isKarpenters(tags map[string]string) bool {
	if name := tags[karpenterClusterTag]; name != "" && slices.Contains(t.cluster.OwnerTags(), cluster.OwnerTagPrefix+name) {
		tags = maps.Clone(tags)
		tags[cluster.OwnerTagPrefix+name] = cmp.Or(tags[cluster.OwnerTagPrefix+name], cluster.Owned)
	}
	// IAM is not regional, and an EKS cluster of another region may have the same name.
	return tags[karpenterClusterTag]+tags[karpenterClassTag] != "" && isLoose(t.cluster, tags) && cmp.Or(tags[regionTag], t.cluster.Region) == t.cluster.Region
}

func (t *Teardown) launchTemplates(ctx context.Context) ([]stray, error) {
	input := &ec2.DescribeLaunchTemplatesInput{Filters: []ec2types.Filter{ec2api.Filter("tag-key", karpenterClusterTag, karpenterClassTag)}}
	return awsapi.List(ctx, "launch templates", ec2.NewDescribeLaunchTemplatesPaginator(t.ec2, input), func(page *ec2.DescribeLaunchTemplatesOutput) (strays []stray) {
		for _, template := range page.LaunchTemplates {
			if t.isKarpenters(network.TagMap(template.Tags)) {
				strays = append(strays, stray{"launch template " + aws.ToString(template.LaunchTemplateName), func(ctx context.Context) error {
					_, err := t.ec2.DeleteLaunchTemplate(ctx, &ec2.DeleteLaunchTemplateInput{LaunchTemplateId: template.LaunchTemplateId})
					return err
				}})
			}
		}
		return strays
	})
}

// instanceProfiles are made for a class with spec.role. IAM deletes no role that is in one, so they would hold up its stack.
func (t *Teardown) instanceProfiles(ctx context.Context) (strays []stray, _ error) {
	profiles, err := t.listProfiles(ctx)
	if fault.IsDenied(err) {
		return nil, nil // Should one be in a stack's way, its failure says so.
	}
	for _, listed := range profiles {
		name := aws.ToString(listed.InstanceProfileName)
		// A listing has no tags, and reading those of a whole account would take long.
		if !strings.HasPrefix(aws.ToString(listed.Path), "/karpenter/") && !slices.ContainsFunc(append(t.cluster.EKSNames(), t.cluster.LocalID, t.cluster.Alias),
			func(prefix string) bool { return strings.Contains(name, prefix+"_") }) {
			continue
		}
		out, err := t.iam.GetInstanceProfile(ctx, &iam.GetInstanceProfileInput{InstanceProfileName: &name})
		if unlessGone(err) != nil {
			return nil, fmt.Errorf("reading instance profile %s: %w", name, err)
		} else if err != nil {
			continue
		}
		tags := map[string]string{}
		for _, tag := range out.InstanceProfile.Tags {
			tags[aws.ToString(tag.Key)] = aws.ToString(tag.Value)
		}
		if t.isKarpenters(tags) {
			strays = append(strays, stray{"instance profile " + name, func(ctx context.Context) error { return t.deleteProfile(ctx, out.InstanceProfile) }})
		}
	}
	return strays, err
}

func (t *Teardown) listProfiles(ctx context.Context) ([]iamtypes.InstanceProfile, error) {
	return awsapi.List(ctx, "instance profiles", iam.NewListInstanceProfilesPaginator(t.iam, &iam.ListInstanceProfilesInput{MaxItems: new(int32(1000))}),
		func(page *iam.ListInstanceProfilesOutput) []iamtypes.InstanceProfile { return page.InstanceProfiles })
}

func (t *Teardown) deleteProfile(ctx context.Context, profile *iamtypes.InstanceProfile) error {
	for _, role := range profile.Roles {
		_, err := t.iam.RemoveRoleFromInstanceProfile(ctx, &iam.RemoveRoleFromInstanceProfileInput{InstanceProfileName: profile.InstanceProfileName, RoleName: role.RoleName})
		if unlessGone(err) != nil {
			return err
		}
	}
	_, err := t.iam.DeleteInstanceProfile(ctx, &iam.DeleteInstanceProfileInput{InstanceProfileName: profile.InstanceProfileName})
	return err
}
