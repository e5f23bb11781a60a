package sandbox_test

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/slipway-dev/slipway/sandbox"
	"github.com/slipway-dev/slipway/sandbox/cloud"
	"github.com/slipway-dev/slipway/sandbox/sandboxtest"
	"github.com/slipway-dev/slipway/sandbox/stream"
	"github.com/slipway-dev/slipway/shared/base/store"
	"github.com/slipway-dev/slipway/shared/cloud/discovery"
	"github.com/slipway-dev/slipway/shared/config/registry"
	"github.com/slipway-dev/slipway/shared/config/render"
	"github.com/slipway-dev/slipway/shared/engine/invoke"
	"github.com/slipway-dev/slipway/shared/model/cluster"
	"github.com/slipway-dev/slipway/shared/model/workflow"
)

var shared = sandboxtest.Shared{Options: sandbox.Options{SweepEvery: -1}}

func TestMain(m *testing.M) { shared.Main(m) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

const poolTemplate = `
Resources:
  Template:
    Type: AWS::EC2::LaunchTemplate
    Properties:
      LaunchTemplateData: {ImageId: %s, InstanceType: m5.large}
  Group:
    Type: AWS::AutoScaling::AutoScalingGroup
    Properties:
      MinSize: "0"
      MaxSize: "1"
      DesiredCapacity: "1"
      VPCZoneIdentifier: [%s]
      LaunchTemplate: {LaunchTemplateId: !Ref Template, Version: !GetAtt Template.LatestVersionNumber}`

// byHand makes a cluster with nothing but CloudFormation.
type byHand struct {
	*sandbox.Sandbox
	t    *testing.T
	name string
}

// newByHand creates the main stack, and returns the way to the API server.
func newByHand(t *testing.T, name string) (h byHand, config *rest.Config) {
	h = byHand{shared.Get(t), t, name}
	h.create(name, "Resources: {Key: {Type: AWS::KMS::Key}}", map[string]string{cluster.MainStackTag: "true"})
	sandboxtest.Eventually(t, func() (err error) { config, err = h.Kube(t.Context(), name); return err })
	return h, config
}

func (h byHand) ownerTag() string {
	return cluster.OwnerTagPrefix + "aws:123456789012:eu-central-1:" + h.name
}

func (h byHand) instances() []cloud.Instance {
	return slices.DeleteFunc(h.Cloud.Instances(), func(instance cloud.Instance) bool { return instance.Tags[h.ownerTag()] == "" })
}

func (h byHand) stacks() *cloudformation.Client {
	return cloudformation.NewFromConfig(h.Cloud.Config(cloud.Account))
}

func (h byHand) create(name, body string, tags map[string]string) {
	input := &cloudformation.CreateStackInput{StackName: &name, TemplateBody: &body}
	tags[h.ownerTag()] = cluster.Owned
	for key, value := range tags {
		input.Tags = append(input.Tags, types.Tag{Key: aws.String(key), Value: aws.String(value)})
	}
	must(h.stacks().CreateStack(h.t.Context(), input))
}

func (h byHand) createPool(name, image string) {
	subnet := must(h.Cloud.DefaultVPC(h.t.Context(), cloud.Account)).SubnetIDs()[0]
	h.create(name, fmt.Sprintf(poolTemplate, image, subnet), map[string]string{cluster.PoolNameTag: name, cluster.PoolProfileTag: name})
}

func (h byHand) delete(name string) {
	must(h.stacks().DeleteStack(h.t.Context(), &cloudformation.DeleteStackInput{StackName: &name}))
}

func (h byHand) nodes(config *rest.Config) ([]corev1.Node, error) {
	list, err := coreclient.NewForConfigOrDie(config).Nodes().List(h.t.Context(), metav1.ListOptions{})
	return list.Items, err
}

// awaitNodes waits until the Nodes are those of the instances with a good image.
func (h byHand) awaitNodes(config *rest.Config, count int) {
	h.t.Helper()
	sandboxtest.Eventually(h.t, func() error {
		nodes, err := h.nodes(config)
		var got, want []string
		for _, node := range nodes {
			got = append(got, node.Spec.ProviderID+" "+node.Labels["node.kubernetes.io/node-pool"])
		}
		for _, instance := range h.instances() {
			if instance.Image != cloud.BadImage {
				want = append(want, "aws:///"+instance.Zone+"/"+instance.ID+" "+instance.Tags[cluster.PoolNameTag])
			}
		}
		slices.Sort(got)
		if slices.Sort(want); len(want) != count || !slices.Equal(got, want) {
			return errors.Join(err, fmt.Errorf("nodes %v, want these %d: %v", got, count, want))
		}
		return nil
	})
}

func (h byHand) awaitRefusal(config *rest.Config, want string) {
	h.t.Helper()
	sandboxtest.Eventually(h.t, func() error {
		if _, err := h.nodes(config); err == nil || !strings.Contains(err.Error(), want) {
			return fmt.Errorf("want %q, got: %w", want, err)
		}
		return nil
	})
}

func TestAControlPlaneFollowsItsStacksAndInstances(t *testing.T) {
	t.Parallel()
	h, config := newByHand(t, "plain")
	config.Host, config.BearerToken = "https://plain.any.example.org", h.Clusters.Token()
	h.awaitRefusal(config, "no master")

	h.createPool("master", "ami-11111111")
	h.createPool("broken", cloud.BadImage)
	h.createPool("worker", "ami-11111111")
	h.awaitNodes(config, 2)
	h.delete("worker")
	h.awaitNodes(config, 1)

	plain := must(h.Clusters.Find("plain"))
	plain.SetReachable(false)
	h.awaitRefusal(config, "unreachable")
	plain.SetReachable(true)
	marker := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "marker"}}
	namespaces := coreclient.NewForConfigOrDie(config).Namespaces()
	must(namespaces.Create(t.Context(), marker, metav1.CreateOptions{}))

	h.delete("master")
	h.awaitRefusal(config, "no master")
	h.createPool("master-2", "ami-11111111")
	h.awaitNodes(config, 1)
	if _, err := namespaces.Create(t.Context(), marker, metav1.CreateOptions{}); !apierrors.IsAlreadyExists(err) {
		t.Errorf("the data did not outlive the masters: %v", err)
	}

	admin := must(plain.Admin(t.Context()))
	for _, stack := range []string{"master-2", "broken", "plain"} {
		h.delete(stack)
	}
	h.awaitRefusal(config, "only to its own clusters")
	h.awaitRefusal(admin, "connection refused")
}

func TestTheStreamBringsTheTriggerOnlyWhatItsFilterPasses(t *testing.T) {
	box := shared.Get(t)
	var records, others atomic.Int32
	defer box.Intercept(func(_ context.Context, function workflow.Function, event []byte, _ invoke.Handler) ([]byte, error) {
		if function == workflow.Trigger {
			records.Add(int32(strings.Count(string(event), "streamed-record")))
			others.Add(int32(strings.Count(string(event), "streamed-other")))
		}
		return []byte("{}"), nil
	})()
	box.Stream.SetDelivery(stream.Twice)
	defer box.Stream.SetDelivery(stream.Once)
	table := box.Registry().Table
	put := func(kind, key string) store.Write {
		return store.Write{Item: store.Item{Kind: kind, Key: key, Format: 1, Body: []byte("{}")}}
	}

	must(0, table.Commit(t.Context(), put("other", "streamed-other")))
	if err := table.Commit(t.Context(), put("other", "second"), put("other", "streamed-other")); !errors.Is(err, store.ErrConflict) {
		t.Fatalf("the transaction was to be cancelled: %v", err)
	}
	must(0, table.Commit(t.Context(), put(registry.Records.Name, "streamed-record")))

	sandboxtest.Eventually(t, func() error {
		if records.Load() != 2 || others.Load() != 0 {
			return fmt.Errorf("the record came %d times and the other item %d", records.Load(), others.Load())
		}
		return nil
	})
}

func TestSeededFactsAreFoundAgain(t *testing.T) {
	const account = "210987654321"
	box := shared.Get(t)
	seeded := &render.Discovered{VPCID: "vpc-0000abcd", AMIs: map[string]string{"111111111111/node/1.34": "ami-0000abcd"}, Values: render.Values{
		HostedZone: "lab.example.org", VPCIPv4CIDR: "10.8.0.0/16", EtcdKMSKeyARN: "any",
		Subnets: render.WithAllZones(map[string]string{"eu-central-1a": "subnet-0000000a", "eu-central-1b": "subnet-0000000b"}),
	}}
	must(0, box.Seed(t.Context(), account, seeded))

	config, found := box.Cloud.Config(account), &render.Discovered{}
	record := &cluster.Cluster{
		ID: "aws:" + account + ":eu-central-1:seeded", LocalID: "seeded", InfrastructureAccount: "aws:" + account, Region: cloud.Region,
		Provider: cluster.ProviderAWS, APIServerURL: "https://seeded.lab.example.org",
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(box.Cloud.CA().PEM)
	must(0, discovery.Gather(t.Context(), config, roots, record, true, found))
	if found.VPCID != seeded.VPCID || found.Values.Subnets["*"] != seeded.Values.Subnets["*"] || len(found.Missing) > 0 {
		t.Errorf("found %+v", found)
	}
	if image := must(discovery.NewLookups(config).AMI(t.Context(), "node/1.34", "111111111111")); image != "ami-0000abcd" {
		t.Errorf("found image %s", image)
	}
}
