package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/sandbox/cloud"
	"github.com/slipway-dev/slipway/shared/config/render"
)

const (
	seededVPC = "vpc-00000001"
	// subnetBits makes room for 16 subnets.
	subnetBits = 4
)

// Seed gives an account what the discovered values describe, so that a channel finds there what it finds on AWS:
// the VPC and its subnets, the images and instance types, a certificate for the hosted zone, and the etcd key.
func (s *Sandbox) Seed(ctx context.Context, account string, discovered *render.Discovered) error {
	if err := s.seedNetwork(ctx, account, discovered); err != nil {
		return fmt.Errorf("seeding the VPC: %w", err)
	}
	for key, id := range discovered.AMIs {
		owner, name, _ := strings.Cut(key, "/")
		if _, err := s.Cloud.SeedImage(ctx, cloud.Image{Account: account, ID: id, Name: name, Owner: owner}); err != nil {
			return fmt.Errorf("seeding image %s: %w", key, err)
		}
	}
	for name, described := range discovered.InstanceTypes {
		err := s.Cloud.SeedInstanceType(ctx, cloud.InstanceType{
			Name: name, Architecture: strings.Replace(described.Architecture, "amd64", "x86_64", 1),
			VCPUs: described.VCPU, MemoryMiB: described.Memory >> 20, Disks: described.StorageDevices, DiskGB: described.StorageDeviceSize / 1e9,
		})
		if err != nil {
			return err
		}
	}
	if zone := discovered.Values.HostedZone; zone != "" {
		if _, err := s.Cloud.SeedCertificate(ctx, cloud.Certificate{Account: account, Names: []string{"*." + zone}}); err != nil {
			return fmt.Errorf("seeding a certificate for %s: %w", zone, err)
		}
	}
	if discovered.Values.EtcdKMSKeyARN != "" {
		if _, err := s.Cloud.SeedKey(ctx, account, render.EtcdKeyAlias); err != nil {
			return fmt.Errorf("seeding the etcd key: %w", err)
		}
	}
	return nil
}

// seedNetwork replaces the default VPC.
func (s *Sandbox) seedNetwork(ctx context.Context, account string, discovered *render.Discovered) error {
	subnets := maps.Clone(discovered.Values.Subnets)
	if delete(subnets, render.AllZones); len(subnets) == 0 {
		return nil
	}
	block, err := netip.ParsePrefix(discovered.Values.VPCIPv4CIDR)
	if err != nil || !block.Addr().Is4() || block.Bits() < 16 || block.Bits() > 24 {
		return fmt.Errorf("vpc_ipv4_cidr %q is not an IPv4 block of /16 to /24", discovered.Values.VPCIPv4CIDR)
	}
	vpc := cloud.VPC{Account: account, ID: cmp.Or(discovered.VPCID, seededVPC), CIDR: block.String(), Default: true}
	start, bits := block.Masked().Addr(), block.Bits()+subnetBits
	for _, zone := range slices.Sorted(maps.Keys(subnets)) {
		subnet := netip.PrefixFrom(start, bits)
		vpc.Subnets = append(vpc.Subnets, cloud.Subnet{ID: subnets[zone], Zone: zone, CIDR: subnet.String()})
		for subnet.Contains(start) {
			start = start.Next()
		}
	}
	_, err = s.Cloud.SeedVPC(ctx, vpc)
	return err
}
