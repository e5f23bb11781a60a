package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
)

// thing is whatever a run may change. Another identity means that it was replaced, and another version that it was updated.
type thing struct{ identity, version string }

// world has each thing under its sort and its name, such as "stack demo". It is observed without any of the steps' code.
type world map[string]thing

func (s *site) world() world {
	s.t.Helper()
	w := world{}
	s.observeStacks(w)
	s.observeStorage(w)
	s.observeNetwork(w)
	for id := range s.instances() {
		w["instance "+id] = thing{}
	}
	if found, err := eks.NewFromConfig(s.aws).DescribeCluster(s.t.Context(), &eks.DescribeClusterInput{Name: &s.record.Alias}); err == nil {
		w["control-plane "+s.record.Alias] = thing{version: *found.Cluster.Version}
	}
	if _, err := s.Clusters.Find(s.record.ID); err == nil && s.kube().Discovery().RESTClient().Get().AbsPath("/version").Do(s.t.Context()).Error() == nil {
		s.observeObjects(w)
	}
	return w
}

func (s *site) observeStacks(w world) {
	ctx, client := s.t.Context(), cloudformation.NewFromConfig(s.aws)
	var stacks []types.Stack
	for pages := cloudformation.NewDescribeStacksPaginator(client, &cloudformation.DescribeStacksInput{}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		s.must(err)
		stacks = append(stacks, page.Stacks...)
	}
	for _, stack := range stacks {
		w["stack "+*stack.StackName] = thing{*stack.StackId, aws.ToTime(stack.LastUpdatedTime).String()}
		for pages := cloudformation.NewListStackResourcesPaginator(client, &cloudformation.ListStackResourcesInput{StackName: stack.StackName}); pages.HasMorePages(); {
			page, err := pages.NextPage(ctx)
			s.must(err)
			for _, r := range page.StackResourceSummaries {
				w["resource "+*stack.StackName+"/"+*r.LogicalResourceId] = thing{*r.PhysicalResourceId, r.LastUpdatedTimestamp.String()}
			}
		}
	}
}

func (s *site) observeStorage(w world) {
	ctx, storage := s.t.Context(), s3.NewFromConfig(s.aws)
	secrets, err := secretsmanager.NewFromConfig(s.aws).ListSecrets(ctx, &secretsmanager.ListSecretsInput{})
	s.must(err)
	for _, secret := range secrets.SecretList {
		for version, stages := range secret.SecretVersionsToStages {
			if slices.Contains(stages, "AWSCURRENT") && secret.DeletedDate == nil {
				w["secret "+path.Base(*secret.Name)] = thing{identity: version}
			}
		}
	}
	buckets, err := storage.ListBuckets(ctx, &s3.ListBucketsInput{})
	s.must(err)
	for _, bucket := range buckets.Buckets {
		w["bucket "+*bucket.Name] = thing{}
		objects, err := storage.ListObjectsV2(ctx, &s3.ListObjectsV2Input{Bucket: bucket.Name})
		s.must(err)
		for _, object := range objects.Contents {
			// The others are the account lock and large templates.
			if path.Ext(*object.Key) == ".userdata" {
				w["archive "+*object.Key] = thing{}
			}
		}
	}
}

func (s *site) observeNetwork(w world) {
	ctx, client := s.t.Context(), ec2.NewFromConfig(s.aws)
	subnets, err := client.DescribeSubnets(ctx, &ec2.DescribeSubnetsInput{})
	s.must(err)
	for _, subnet := range subnets.Subnets {
		w["subnet "+*subnet.SubnetId] = thing{identity: *subnet.VpcId}
		for _, tag := range subnet.Tags {
			if *tag.Key == s.record.IDTag() {
				w["tag "+*subnet.SubnetId] = thing{}
			}
		}
	}
	peerings, err := client.DescribeVpcPeeringConnections(ctx, &ec2.DescribeVpcPeeringConnectionsInput{})
	s.must(err)
	for _, found := range peerings.VpcPeeringConnections {
		if found.Status.Code != "deleted" {
			w["peering "+*found.VpcPeeringConnectionId] = thing{}
		}
	}
}

var observedResources = map[string][]string{
	"":                          {"namespaces", "configmaps", "secrets", "services", "serviceaccounts"},
	"apps":                      {"deployments", "daemonsets"},
	"batch":                     {"jobs"},
	"policy":                    {"poddisruptionbudgets"},
	"rbac.authorization.k8s.io": {"clusterroles", "clusterrolebindings"},
	"scheduling.k8s.io":         {"priorityclasses"},
	"apiextensions.k8s.io":      {"customresourcedefinitions"},
	"shop.example.org":          {"carts"},
	"karpenter.sh":              {"nodepools"},
	"karpenter.k8s.aws":         {"ec2nodeclasses"},
}

// observeObjects takes those that the channel has had applied, and the Jobs of services.
func (s *site) observeObjects(w world) {
	config, err := s.Kube(s.t.Context(), s.record.ID)
	s.must(err)
	client := dynamic.NewForConfigOrDie(config)
	for group, resources := range observedResources {
		for _, resource := range resources {
			list, err := client.Resource(schema.GroupVersionResource{Group: group, Version: "v1", Resource: resource}).List(s.t.Context(), metav1.ListOptions{})
			if apierrors.IsNotFound(err) {
				continue
			}
			s.must(err)
			for _, object := range list.Items {
				// Hooks come and go within a run, so tests read them from the call log.
				if object.GetAnnotations()["helm.sh/hook"] != "" {
					continue
				}
				if resource == "jobs" {
					w["job "+object.GetName()] = thing{}
				} else if isApplied(object) {
					w["object "+object.GetKind()+" "+path.Join(object.GetNamespace(), object.GetName())] = thing{string(object.GetUID()), contentOf(object)}
				}
			}
		}
	}
}

func isApplied(object unstructured.Unstructured) bool {
	return object.GetDeletionTimestamp() == nil && slices.ContainsFunc(object.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		return (entry.Operation == metav1.ManagedFieldsOperationApply || object.GetKind() == "Namespace") && (strings.HasPrefix(entry.Manager, "slipway") || entry.Manager == "helm")
	})
}

// contentOf leaves out what controllers write.
func contentOf(object unstructured.Unstructured) string {
	content := maps.Clone(object.Object)
	content["metadata"], content["status"] = []any{object.GetLabels(), object.GetAnnotations()["slipway.dev/mark"]}, nil
	text, _ := json.Marshal(content)
	return string(text)
}

// events say what became of each thing that changed.
type events map[string]string

// counted are the sorts whose names no plan can know. Only their number is compared.
var counted = []string{"instance", "archive", "peering", "job"}

func happened(before, after world) events {
	e := events{}
	for name, was := range before {
		switch now, exists := after[name]; {
		case !exists:
			e[name] = "delete"
		case now.identity != was.identity:
			e[name] = "replace"
		case now.version != was.version:
			e[name] = "update"
		}
	}
	for name := range after {
		if _, existed := before[name]; !existed {
			e[name] = "create"
		}
	}
	counts := map[string]int{}
	for name, action := range e {
		sort, own, _ := strings.Cut(name, " ")
		switch {
		case slices.Contains(counted, sort):
			counts[sort+" "+action]++
		case sort == "resource" && e["stack "+path.Dir(own)] == "delete":
		case sort == "control-plane" && action != "update":
		case sort == "tag" && action == "delete" && after["subnet "+own] == (thing{}):
		case sort == "subnet":
		default:
			continue
		}
		defer delete(e, name)
	}
	// New nodes come of stacks and of Karpenter, and finished Jobs are removed in time.
	delete(counts, "instance create")
	delete(counts, "job delete")
	e.addCounts(counts)
	return e
}

func (e events) addCounts(counts map[string]int) {
	for what, n := range counts {
		// Pools with the same files share an archive.
		if what == "archive create" {
			n = 1
		}
		e[what] = fmt.Sprint(n)
	}
}
