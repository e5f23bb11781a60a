//go:build chaos

package e2e

import (
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbtypes "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing/types"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	elbv2types "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	"github.com/google/go-cmp/cmp"

	"github.com/slipway-dev/slipway/sandbox/cloud"
	"github.com/slipway-dev/slipway/shared/model/cluster"
	"github.com/slipway-dev/slipway/shared/model/settings"
	"github.com/slipway-dev/slipway/shared/steps/teardown"
)

// entangled is the self-managed life with a pool service, a peer, and at its end all that controllers leave in an account.
func entangled(s *site, pass func(string, func())) {
	peer := newMember(s.t, s.record.Alias+"peer", "", "").networkOnly()
	peer.create()
	network, err := s.Cloud.DefaultVPC(s.t.Context(), s.account)
	s.must(err)
	s.tag(network.ID, "Name", s.record.Alias)
	s.record.ConfigItems[settings.PeersItem] = peer.record.Alias
	s.files["services/prepare.yaml"] = fmt.Sprintf(serviceJob, "slipway.dev/node-certificates: ca", "", "")
	s.record.NodePools[1].ConfigItems = map[string]string{"slipway_services": "prepare"}

	selfManaged(s, func(stage string, change func()) {
		if stage != "decommission" {
			pass(stage, change)
			s.expectPeers(peer)
			peer.expectPeers(s)
			return
		}
		s.leaveWorkloads()
		s.leaveBalancers(network)
		pass(stage, change)
		s.expectPeers()
		peer.expectPeers()
		if diff := cmp.Diff([]string{"load balancer theirs", "volume retained", "volume theirs"}, s.strays()); diff != "" {
			s.t.Errorf("what stays in the account (-want +got):\n%s", diff)
		}
	})
}

func (s *site) tag(id, key, value string) {
	s.t.Helper()
	_, err := ec2.NewFromConfig(s.aws).CreateTags(s.t.Context(), &ec2.CreateTagsInput{Resources: []string{id}, Tags: []types.Tag{{Key: &key, Value: &value}}})
	s.must(err)
}

const leftWorkloads = `---
{apiVersion: v1, kind: Service, metadata: {name: shop, namespace: default}, spec: {type: LoadBalancer, ports: [{port: 80}]}}
---
{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: shop, namespace: default}, spec: {defaultBackend: {service: {name: shop, port: {number: 80}}}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: controller, namespace: kube-system}
spec:
  selector: {matchLabels: {app: controller}}
  template: {metadata: {labels: {app: controller}}, spec: {containers: [{name: main, image: busybox}]}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: retained}
spec:
  persistentVolumeReclaimPolicy: Retain
  accessModes: [ReadWriteOnce]
  capacity: {storage: 1Gi}
  csi: {driver: ebs.csi.aws.com, volumeHandle: %s}
`

func (s *site) leaveWorkloads() {
	volume := func(name, owner string) string {
		out, err := ec2.NewFromConfig(s.aws).CreateVolume(s.t.Context(), &ec2.CreateVolumeInput{AvailabilityZone: new(cloud.Region + "a"), Size: new(int32(1))})
		s.must(err)
		s.tag(*out.VolumeId, "Name", name)
		s.tag(*out.VolumeId, owner, cluster.Owned)
		return *out.VolumeId
	}
	// Without the tag, an API server that vanishes at the wrong time would rightly save this one.
	s.tag(volume("scratch", s.record.IDTag()), teardown.PolicyTag, "Delete")
	s.tag(volume("theirs", s.record.IDTag()+"-two"), teardown.PolicyTag, "Delete")
	s.kubectl()(fmt.Sprintf(leftWorkloads, volume("retained", s.record.IDTag())), "create", "--validate=false", "--filename=-")
}

func (s *site) leaveBalancers(network cloud.VPC) {
	ctx, compute, owner, subnets := s.t.Context(), ec2.NewFromConfig(s.aws), s.record.IDTag(), []string{network.Subnets[0].ID}
	for name, key := range map[string]string{"classic": owner, "theirs": owner + "-two"} {
		_, err := elb.NewFromConfig(s.aws).CreateLoadBalancer(ctx, &elb.CreateLoadBalancerInput{
			LoadBalancerName: &name, Subnets: subnets, Tags: []elbtypes.Tag{{Key: &key, Value: new(cluster.Owned)}},
			Listeners: []elbtypes.Listener{{Protocol: new("TCP"), LoadBalancerPort: 80, InstancePort: new(int32(30080))}},
		})
		s.must(err)
	}
	modern, owned := elbv2.NewFromConfig(s.aws), []elbv2types.Tag{{Key: &owner, Value: new(cluster.Owned)}}
	_, err := modern.CreateLoadBalancer(ctx, &elbv2.CreateLoadBalancerInput{Name: new("k8s-shop"), Type: elbv2types.LoadBalancerTypeEnumNetwork, Subnets: subnets, Tags: owned})
	s.must(err)
	_, err = modern.CreateTargetGroup(ctx, &elbv2.CreateTargetGroupInput{Name: new("k8s-shop"), Protocol: elbv2types.ProtocolEnumTcp, Port: new(int32(80)), VpcId: &network.ID, Tags: owned})
	s.must(err)
	group, err := compute.CreateSecurityGroup(ctx, &ec2.CreateSecurityGroupInput{GroupName: new("k8s-shop"), Description: new("shop"), VpcId: &network.ID})
	s.must(err)
	s.tag(*group.GroupId, owner, cluster.Owned)
	loose, err := compute.CreateNetworkInterface(ctx, &ec2.CreateNetworkInterfaceInput{SubnetId: &subnets[0], Groups: []string{*group.GroupId}})
	s.must(err)
	s.tag(*loose.NetworkInterface.NetworkInterfaceId, owner, cluster.Owned)
}

// strays names the account's load balancers, target groups and named volumes, and the cluster's interfaces and security groups.
func (s *site) strays() (names []string) {
	ctx, compute, modern := s.t.Context(), ec2.NewFromConfig(s.aws), elbv2.NewFromConfig(s.aws)
	classic, err := elb.NewFromConfig(s.aws).DescribeLoadBalancers(ctx, nil)
	s.must(err)
	for _, found := range classic.LoadBalancerDescriptions {
		names = append(names, "load balancer "+*found.LoadBalancerName)
	}
	balancers, err := modern.DescribeLoadBalancers(ctx, nil)
	s.must(err)
	for _, found := range balancers.LoadBalancers {
		names = append(names, "load balancer "+*found.LoadBalancerName)
	}
	targets, err := modern.DescribeTargetGroups(ctx, nil)
	s.must(err)
	for _, found := range targets.TargetGroups {
		names = append(names, "target group "+*found.TargetGroupName)
	}
	volumes, err := compute.DescribeVolumes(ctx, nil)
	s.must(err)
	for _, found := range volumes.Volumes {
		if i := slices.IndexFunc(found.Tags, func(tag types.Tag) bool { return *tag.Key == "Name" }); i >= 0 {
			names = append(names, "volume "+*found.Tags[i].Value)
		}
	}
	owned := []types.Filter{{Name: new("tag-key"), Values: []string{s.record.IDTag()}}}
	interfaces, err := compute.DescribeNetworkInterfaces(ctx, &ec2.DescribeNetworkInterfacesInput{Filters: owned})
	s.must(err)
	for _, found := range interfaces.NetworkInterfaces {
		names = append(names, "interface "+*found.NetworkInterfaceId)
	}
	groups, err := compute.DescribeSecurityGroups(ctx, &ec2.DescribeSecurityGroupsInput{Filters: owned})
	s.must(err)
	for _, found := range groups.SecurityGroups {
		names = append(names, "security group "+*found.GroupName)
	}
	return slices.Sorted(slices.Values(names))
}
