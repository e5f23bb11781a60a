package discovery

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/smithy-go"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/base/progress"
	"github.com/slipway-dev/slipway/shared/cloud/ec2api"
	"github.com/slipway-dev/slipway/shared/config/render"
)

// Lookups answers the questions that only rendering brings up. The renderer records the answers.
type Lookups struct {
	ec2    *ec2api.Client
	region string
}

// NewLookups makes no call.
func NewLookups(account aws.Config) Lookups {
	return Lookups{ec2: ec2api.New(account), region: account.Region}
}

// AMI returns the ID of the one image with that name and owner.
func (l Lookups) AMI(ctx context.Context, name, owner string) (string, error) {
	ids, err := l.images(ctx, name, owner, false)
	// EC2 hides a public image after two years, and still launches it. Asking second keeps a pattern from matching old ones too.
	if err == nil && len(ids) == 0 {
		ids, err = l.images(ctx, name, owner, true)
	}
	if err != nil {
		return "", err
	}
	switch len(ids) {
	case 1:
		return ids[0], nil
	case 0:
		return "", fault.Invalid("NoImage",
			"no image %q of owner %s is visible in %s: check the name, and that it is available and shared with this account", name, owner, l.region)
	default:
		slices.Sort(ids)
		return "", fault.Invalid("NoImage", "several images of owner %s match %q (%s): give a full name", owner, name, progress.Names(ids))
	}
}

// images stops at two. Without the state, EC2 also lists those that are pending, have failed or were just deregistered.
func (l Lookups) images(ctx context.Context, name, owner string, deprecated bool) (ids []string, _ error) {
	pages := ec2.NewDescribeImagesPaginator(l.ec2, &ec2.DescribeImagesInput{IncludeDeprecated: &deprecated, Filters: []types.Filter{
		{Name: new("name"), Values: []string{name}},
		{Name: new("owner-id"), Values: []string{owner}},
		{Name: new("state"), Values: []string{string(types.ImageStateAvailable)}},
	}})
	for len(ids) < 2 && pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, fmt.Errorf("looking for image %q: %w", name, err)
		}
		for _, image := range page.Images {
			ids = append(ids, aws.ToString(image.ImageId))
		}
	}
	return ids, nil
}

// InstanceType describes a type that the region offers.
func (l Lookups) InstanceType(ctx context.Context, name string) (render.InstanceType, error) {
	out, err := l.ec2.DescribeInstanceTypes(ctx, &ec2.DescribeInstanceTypesInput{InstanceTypes: []types.InstanceType{types.InstanceType(name)}})
	refusal, refused := errors.AsType[smithy.APIError](err)
	if err != nil && (!refused || !slices.Contains([]string{"InvalidInstanceType", "InvalidInstanceType.NotFound"}, refusal.ErrorCode())) {
		return render.InstanceType{}, fmt.Errorf("describing instance type %s: %w", name, err)
	}
	if err != nil || len(out.InstanceTypes) == 0 {
		return render.InstanceType{}, fault.Invalid("UnknownInstanceType", "%s offers no instance type %q", l.region, name)
	}
	return describe(out.InstanceTypes[0])
}

func describe(info types.InstanceTypeInfo) (render.InstanceType, error) {
	var described render.InstanceType
	switch processor := info.ProcessorInfo; {
	case processor != nil && slices.Contains(processor.SupportedArchitectures, types.ArchitectureTypeX8664):
		described.Architecture = "amd64"
	case processor != nil && slices.Contains(processor.SupportedArchitectures, types.ArchitectureTypeArm64):
		described.Architecture = "arm64"
	default:
		return described, fault.Invalid("UnknownInstanceType", "instance type %s runs neither amd64 nor arm64 Linux", info.InstanceType)
	}
	if info.VCpuInfo != nil {
		described.VCPU = int64(aws.ToInt32(info.VCpuInfo.DefaultVCpus))
	}
	if info.MemoryInfo != nil {
		described.Memory = aws.ToInt64(info.MemoryInfo.SizeInMiB) << 20
	}
	if storage := info.InstanceStorageInfo; storage != nil && len(storage.Disks) > 0 {
		described.StorageDevices = int64(aws.ToInt32(storage.Disks[0].Count))
		described.StorageDeviceSize = aws.ToInt64(storage.Disks[0].SizeInGB) * 1e9
	}
	return described, nil
}
