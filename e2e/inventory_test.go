package e2e

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/metadata"

	"github.com/slipway-dev/slipway/shared/cloud/network"
	"github.com/slipway-dev/slipway/shared/cloud/nodegroup/asg"
)

// inventory lists what is in the cluster and its account, in words that are the same for its twins.
func (s *site) inventory(withKubernetes bool) []string {
	lines := slices.Concat(s.stackInventory(), s.computeInventory(), s.storageInventory())
	if withKubernetes {
		lines = append(lines, s.objectInventory()...)
	}
	anonymous := strings.NewReplacer(s.account, "ACCOUNT", s.record.Alias, "ALIAS")
	for i, line := range lines {
		lines[i] = anonymous.Replace(line)
	}
	return slices.Sorted(slices.Values(lines))
}

func (s *site) stackInventory() (lines []string) {
	for name, status := range s.stacks() {
		sets, err := cloudformation.NewFromConfig(s.aws).ListChangeSets(s.t.Context(), &cloudformation.ListChangeSetsInput{StackName: &name})
		s.must(err)
		lines = append(lines, fmt.Sprintf("stack %s is %s, with %d change sets", name, status, len(sets.Summaries)))
	}
	return lines
}

func (s *site) allInstances() (instances []ec2types.Instance) {
	input := &ec2.DescribeInstancesInput{Filters: []ec2types.Filter{{Name: aws.String("instance-state-name"), Values: []string{"pending", "running"}}}}
	for pages := ec2.NewDescribeInstancesPaginator(ec2.NewFromConfig(s.aws), input); pages.HasMorePages(); {
		page, err := pages.NextPage(s.t.Context())
		s.must(err)
		for _, reservation := range page.Reservations {
			instances = append(instances, reservation.Instances...)
		}
	}
	return instances
}

func (s *site) computeInventory() (lines []string) {
	ctx, client := s.t.Context(), ec2.NewFromConfig(s.aws)
	for _, instance := range s.allInstances() {
		// Karpenter launches and ends its own after a run is over.
		if tags := network.TagMap(instance.Tags); tags["karpenter.sh/nodepool"] == "" {
			lines = append(lines, fmt.Sprintf("instance %q of %s", tags["Name"], *instance.ImageId))
		}
	}
	groups, err := asg.New(s.aws, s.record).Groups(ctx)
	s.must(err)
	for _, group := range groups {
		lines = append(lines, fmt.Sprintf("group of %s has %+v, suspends %v, and has the tags %v", group.Pool, group.Size, group.Suspended, slices.Sorted(maps.Keys(group.Tags))))
	}
	subnets, err := client.DescribeSubnets(ctx, &ec2.DescribeSubnetsInput{})
	s.must(err)
	for _, subnet := range subnets.Subnets {
		lines = append(lines, fmt.Sprintf("subnet in %s has the tags %v", *subnet.AvailabilityZone, slices.Sorted(maps.Keys(network.TagMap(subnet.Tags)))))
	}
	templates, err := client.DescribeLaunchTemplates(ctx, &ec2.DescribeLaunchTemplatesInput{})
	s.must(err)
	for _, template := range templates.LaunchTemplates {
		lines = append(lines, fmt.Sprintf("launch template with %d versions", *template.LatestVersionNumber))
	}
	security, err := client.DescribeSecurityGroups(ctx, &ec2.DescribeSecurityGroupsInput{})
	s.must(err)
	return append(lines, fmt.Sprintf("%d security groups", len(security.SecurityGroups)))
}

func (s *site) storageInventory() (lines []string) {
	ctx, storage := s.t.Context(), s3.NewFromConfig(s.aws)
	input := &secretsmanager.ListSecretsInput{IncludePlannedDeletion: aws.Bool(true)}
	for pages := secretsmanager.NewListSecretsPaginator(secretsmanager.NewFromConfig(s.aws), input); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		s.must(err)
		for _, secret := range page.SecretList {
			lines = append(lines, fmt.Sprintf("secret %s has %d versions; deleted is %t", *secret.Name, len(secret.SecretVersionsToStages), secret.DeletedDate != nil))
		}
	}
	buckets, err := storage.ListBuckets(ctx, &s3.ListBucketsInput{})
	s.must(err)
	for _, bucket := range buckets.Buckets {
		objects, err := storage.ListObjectsV2(ctx, &s3.ListObjectsV2Input{Bucket: bucket.Name})
		s.must(err)
		for _, object := range objects.Contents {
			lines = append(lines, fmt.Sprintf("object %s/%s", *bucket.Name, blanked(strings.ReplaceAll(*object.Key, s.record.Alias, "ALIAS"))))
		}
	}
	return lines
}

func (s *site) objectInventory() (lines []string) {
	config, err := s.Kube(s.t.Context(), s.record.ID)
	s.must(err)
	client := metadata.NewForConfigOrDie(config)
	for group, resources := range map[string][]string{
		"":                          {"namespaces", "configmaps", "secrets", "services", "serviceaccounts"},
		"apps":                      {"deployments", "daemonsets"},
		"batch":                     {"jobs"},
		"policy":                    {"poddisruptionbudgets"},
		"rbac.authorization.k8s.io": {"clusterroles", "clusterrolebindings"},
		"scheduling.k8s.io":         {"priorityclasses"},
	} {
		for _, resource := range resources {
			list, err := client.Resource(schema.GroupVersionResource{Group: group, Version: "v1", Resource: resource}).List(s.t.Context(), metav1.ListOptions{})
			s.must(err)
			for _, object := range list.Items {
				// Kubernetes makes these in its own time.
				if object.Name != "kube-root-ca.crt" && (resource != "serviceaccounts" || len(object.Labels) > 0) {
					lines = append(lines, fmt.Sprintf("%s %s/%s at generation %d, labelled %v", resource, object.Namespace, blanked(object.Name), object.Generation, slices.Sorted(maps.Keys(object.Labels))))
				}
			}
		}
	}
	return lines
}
