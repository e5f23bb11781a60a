package stacks_test

import (
	"context"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/slipway-dev/slipway/sandbox/calllog"
	"github.com/slipway-dev/slipway/sandbox/cloud"
	"github.com/slipway-dev/slipway/sandbox/kubelet"
	"github.com/slipway-dev/slipway/shared/model/cluster"
)

func (f *fleet) group() types.AutoScalingGroup {
	return must(f.scaling.DescribeAutoScalingGroups(f.t.Context(), &autoscaling.DescribeAutoScalingGroupsInput{})).AutoScalingGroups[0]
}

// autoscale grows the account's only group, as the cluster autoscaler would.
func (f *fleet) autoscale(size int32) {
	must(f.scaling.SetDesiredCapacity(f.t.Context(), &autoscaling.SetDesiredCapacityInput{AutoScalingGroupName: f.group().AutoScalingGroupName, DesiredCapacity: &size}))
	f.until(func() bool {
		instances := f.group().Instances
		return len(instances) == int(size) && !slices.ContainsFunc(instances, func(i types.Instance) bool { return i.LifecycleState != "InService" })
	})
}

func (f *fleet) wantSize(desired, most int32) {
	f.t.Helper()
	if group := f.group(); *group.DesiredCapacity != desired || *group.MaxSize != most {
		f.t.Errorf("the group wants %d of at most %d, not %d of %d", *group.DesiredCapacity, *group.MaxSize, desired, most)
	}
}

// connect gives the cluster the shared API server, with a node for each instance.
func (f *fleet) connect(c *cluster.Cluster) kubernetes.Interface {
	f.t.Helper()
	config := plane.Config(f.t)
	proxy := httputil.NewSingleHostReverseProxy(must(url.Parse(config.Host)))
	proxy.Transport = must(rest.TransportFor(config))
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Header.Del("Authorization")
		proxy.ServeHTTP(w, r)
	}))
	f.t.Cleanup(server.Close)
	if err := os.WriteFile(f.env.CAFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600); err != nil {
		f.t.Fatal(err)
	}
	c.APIServerURL, f.env.Token = server.URL, func(context.Context, *cluster.Cluster) (string, error) { return "token", nil }
	for _, instance := range f.group().Instances {
		machine := kubelet.Machine{Name: *instance.InstanceId, InstanceID: *instance.InstanceId, Zone: *instance.AvailabilityZone}
		if err := plane.Kubelets(f.t).Join(f.t.Context(), machine); err != nil {
			f.t.Fatal(err)
		}
	}
	return must(kubernetes.NewForConfig(config))
}

func TestAnUpdateDoesNotUndoTheAutoscaler(t *testing.T) {
	f := newFleet(t)
	c := f.cluster("demo", "general")
	c.NodePools[0].ConfigItems["desired"] = "2"
	f.succeeds(c)
	f.wantSize(2, 6)
	f.autoscale(5)

	c.NodePools[0].MaxSize = 8
	f.succeeds(c)
	f.wantSize(5, 8)
	wantText(t, fmt.Sprint(f.state(c).Status.Warnings), "DesiredCapacity")
	f.succeeds(c)
	f.wantNoWrites()
}

func TestTheSurplusIsDrainedBeforeTheMaximumIsLowered(t *testing.T) {
	f := newFleet(t)
	c := f.cluster("demo", "general")
	f.succeeds(c)
	f.autoscale(5)
	api := f.connect(c)

	var cordonedAtUpdate int
	var sizeAtUpdate int32
	defer f.cloud.Inject(cloud.Rule{Account: f.account, Action: "UpdateStack", Hook: func(calllog.Call) {
		sizeAtUpdate = *f.group().DesiredCapacity
		cordonedAtUpdate = len(must(api.CoreV1().Nodes().List(t.Context(), metav1.ListOptions{FieldSelector: "spec.unschedulable=true"})).Items)
	}})()
	c.NodePools[0].MaxSize = 3
	f.succeeds(c)
	f.wantSize(3, 3)
	f.wantCalls(2, "autoscaling", "TerminateInstanceInAutoScalingGroup")
	if sizeAtUpdate != 3 || cordonedAtUpdate != 2 {
		t.Errorf("the stack was updated at size %d, with %d nodes cordoned", sizeAtUpdate, cordonedAtUpdate)
	}
}

func TestAnUpdateThatWouldReplaceAGroupIsRefusedWhileItHasInstances(t *testing.T) {
	f := newFleet(t)
	c := f.cluster("demo", "general")
	f.succeeds(c)
	f.autoscale(1)
	f.files[poolFile] = strings.Replace(f.files[poolFile], "  Group:", "  Renamed:", 1)
	f.fails(c, "PoolWouldBeReplaced", "pool general", "give the pool a new name")
	f.wantNoWrites()

	f.autoscale(0)
	wantText(t, f.succeeds(c), "updated "+c.PoolStackName("general"))
}
