package deployed

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-lambda-go/lambda/messages"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/sfn"
	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/slipway-dev/slipway/examples"
	"github.com/slipway-dev/slipway/infra/template"
	"github.com/slipway-dev/slipway/sandbox/apigateway"
	"github.com/slipway-dev/slipway/sandbox/calllog"
	"github.com/slipway-dev/slipway/sandbox/cloud"
	"github.com/slipway-dev/slipway/sandbox/motostates"
	"github.com/slipway-dev/slipway/sandbox/sandboxtest"
	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/config/channel"
	"github.com/slipway-dev/slipway/shared/config/gitsource/gittest"
	"github.com/slipway-dev/slipway/shared/config/registry"
	"github.com/slipway-dev/slipway/shared/fleet/api/client"
	"github.com/slipway-dev/slipway/shared/fleet/proposal"
	"github.com/slipway-dev/slipway/shared/model/cluster"
	"github.com/slipway-dev/slipway/shared/model/workflow"
	"github.com/slipway-dev/slipway/statemachine/runner"
)

const (
	scheduled = `{"version":"0","source":"aws.events","detail-type":"Scheduled Event","detail":{}}`
	service   = "{apiVersion: batch/v1, kind: Job, spec: {template: {spec: {containers: [{name: greet, image: busybox}]}}}}"
	nextImage = "ami-0fedcba9876543210"
)

func TestTheLifecycleOnMotoWithTheExecutables(t *testing.T) {
	d := deploy(t)
	d.checkTable()
	phases := d.lifecycle()
	report, _ := d.costs(phases)
	t.Log(report)
	checkPaidCalls(t, phases)
	d.checkAccess()
}

// usage is what one phase of the lifecycle took.
type usage struct {
	phase     string
	calls     calllog.Calls
	histories [][]runner.Event
	gbSeconds float64
}

func (d *deployed) lifecycle() (phases []usage) {
	t, seen := d.t, map[string]bool{}
	record, snapshot, err := examples.Load(examples.SelfManaged())
	must(0, err)
	record.NodePools[1].ConfigItems = map[string]string{"slipway_services": "greet"}
	snapshot.Sources[0].Files["services/greet.yaml"] = service
	files := gittest.Files{}
	for path, text := range snapshot.Sources[0].Files {
		files["cluster/"+path] = text
	}
	d.git.Commit(record.Channel, files)
	api := must(client.New(d.RegistryURL, client.Options{}))
	put := func() { must(api.Put(t.Context(), record, registry.Options{})) }
	// phase returns the last event of the execution that act starts.
	phase := func(name string, machine workflow.Workflow, want runner.EventType, act func()) runner.Event {
		mark, billed := d.Calls.Mark(), d.gbSeconds()
		act()
		var histories [][]runner.Event
		sandboxtest.Eventually(t, func() error {
			if histories = d.newHistories(machine, seen); histories == nil {
				return fmt.Errorf("%s: no execution has started", name)
			}
			return nil
		})
		last := histories[0][len(histories[0])-1]
		if last.Type != want {
			t.Fatalf("%s ended with %+v, after %v", name, last, runner.Visited(histories[0]))
		}
		histories = slices.Concat(histories, d.newHistories(workflow.Roll, seen), d.newHistories(workflow.Rollout, seen))
		phases = append(phases, usage{name, d.Calls.Since(mark), histories, d.gbSeconds() - billed})
		return last
	}

	phase("create", workflow.Provision, runner.ExecutionSucceeded, func() {
		put()
		d.invoke(workflow.ChannelSync, scheduled)
		if head, _, err := channel.Heads.Get(t.Context(), d.Registry().Table, record.Channel); head.Snapshot == "" {
			t.Fatalf("channel sync has published nothing: %v", err)
		}
	})
	d.checkNodes(record.ConfigItems[examples.ImageItem])

	phase("plan", workflow.Provision, runner.ExecutionSucceeded, func() { d.moto.Run(t, workflow.Provision, "plan", `{"cluster": "demo", "dryRun": true}`) })

	phase("check drift", workflow.Provision, runner.ExecutionSucceeded, func() { d.moto.Run(t, workflow.Provision, "drift", `{"cluster": "demo", "checkDrift": true}`) })
	if visited := runner.Visited(phases[len(phases)-1].histories[0]); !slices.Contains(visited, "Wait for CloudFormation") {
		t.Errorf("the function has waited for CloudFormation, as the workflow has not: %q", visited)
	}

	record.ConfigItems[examples.ImageItem] = nextImage
	outline := must(api.Propose(t.Context(), proposal.Proposal{Clusters: []*cluster.Cluster{record}}, map[string]*channel.Snapshot{record.Channel: snapshot}))
	if plans := must(api.PlanProposal(t.Context(), outline)); len(plans) != 1 || plans[0].Empty() || len(plans[0].Problems) > 0 {
		t.Errorf("a pull request's plans are %s", must(json.Marshal(plans)))
	}
	phase("replace every node", workflow.Provision, runner.ExecutionSucceeded, put)
	d.checkNodes(nextImage)

	failure := phase("fail", workflow.Provision, runner.ExecutionFailed, func() { d.push("kind: ConfigMap\nname: {{ .Broken\n") })
	if failure.Error != "Slipway.Invalid" || !strings.Contains(failure.Cause, "added.yaml:") {
		t.Errorf("a broken template gave %+v", failure)
	}
	phase("change a manifest", workflow.Provision, runner.ExecutionSucceeded, func() {
		d.push("{apiVersion: v1, kind: ConfigMap, metadata: {name: added, namespace: default}}\n")
	})
	must(d.kube().ConfigMaps("default").Get(t.Context(), "added", metav1.GetOptions{}))

	for _, function := range []workflow.Function{workflow.Sweep, workflow.ChannelSync} {
		mark, billed := d.Calls.Mark(), d.gbSeconds()
		d.invoke(function, scheduled)
		phases = append(phases, usage{phase: string(function), gbSeconds: d.gbSeconds() - billed, calls: d.Calls.Since(mark).Where(func(c calllog.Call) bool { return c.Function == string(function) })})
	}

	record.LifecycleStatus = cluster.DecommissionRequested
	phase("decommission", workflow.Decommission, runner.ExecutionSucceeded, put)
	if left := d.Cloud.Instances(); len(left) > 0 {
		t.Errorf("instances are left: %v", left)
	}

	d.invoke(workflow.RegistrySync, scheduled)
	must(d.Registry().Get(t.Context(), "mirrored"))
	d.checkEveryFunctionAnswered(record.ID)
	return phases
}

func (d *deployed) invoke(function workflow.Function, event string) {
	must(d.Function(function)(d.t.Context(), []byte(event)))
}

// push commits a manifest and delivers GitLab's webhook. The sandbox has no stream to channel sync, so its schedule follows.
func (d *deployed) push(manifest string) {
	d.git.Commit("stable", gittest.Files{"cluster/manifests/hello/added.yaml": manifest})
	delivery, answer := httptest.NewRequest(http.MethodPost, "/webhooks/channel", strings.NewReader("{}")), httptest.NewRecorder()
	delivery.Header.Set("X-Gitlab-Token", sharedSecret)
	if apigateway.Serve(d.Function(workflow.ChannelSync)).ServeHTTP(answer, delivery); answer.Code != http.StatusAccepted {
		d.t.Fatalf("the webhook got %d: %s", answer.Code, answer.Body)
	}
	d.invoke(workflow.ChannelSync, scheduled)
}

// newHistories waits for the executions that it has not seen before.
func (d *deployed) newHistories(workflow workflow.Workflow, seen map[string]bool) (histories [][]runner.Event) {
	listed := must(sfn.NewFromConfig(d.Cloud.Config(cloud.Account)).ListExecutions(d.t.Context(),
		&sfn.ListExecutionsInput{StateMachineArn: aws.String(motostates.MachinePrefix + string(workflow))}))
	for _, execution := range listed.Executions {
		if arn := *execution.ExecutionArn; !seen[arn] {
			seen[arn], histories = true, append(histories, d.moto.History(d.t, arn))
		}
	}
	return histories
}

func (d *deployed) kube() *coreclient.CoreV1Client {
	return coreclient.NewForConfigOrDie(must(d.Kube(d.t.Context(), "demo")))
}

func (d *deployed) checkNodes(image string) {
	sandboxtest.Eventually(d.t, func() error {
		nodes, instances := must(d.kube().Nodes().List(d.t.Context(), metav1.ListOptions{})).Items, d.Cloud.Instances()
		for _, node := range nodes {
			if !slices.ContainsFunc(instances, func(i cloud.Instance) bool { return strings.HasSuffix(node.Spec.ProviderID, i.ID) && i.Image == image }) {
				return fmt.Errorf("node %s does not run %s", node.Name, image)
			}
		}
		if len(nodes) != 7 {
			return fmt.Errorf("there are %d nodes, and the example has 7", len(nodes))
		}
		return nil
	})
}

// checkEveryFunctionAnswered gives the steps that this cluster does not need the payload of a run that has ended.
// They must read the table to refuse it.
func (d *deployed) checkEveryFunctionAnswered(id string) {
	for name, function := range d.lambdas {
		if function.answers() > 0 {
			continue
		}
		_, err := d.Function(name)(d.t.Context(), must(json.Marshal(workflow.Payload{Format: workflow.Format, Cluster: id, Run: "ended"})))
		if failure, _ := errors.AsType[messages.InvokeResponse_Error](err); failure.Type != string(fault.KindLockLost) {
			d.t.Errorf("%s has answered no event of the lifecycle, and a late one with %v", name, err)
		}
	}
}

// checkTable holds the sandbox's table against the template's.
func (d *deployed) checkTable() {
	table := must(dynamodb.NewFromConfig(d.Cloud.Config(cloud.Account)).DescribeTable(d.t.Context(), &dynamodb.DescribeTableInput{TableName: &place.Table})).Table
	var described template.Value
	must(0, json.Unmarshal(must(json.Marshal(table)), &described.Raw))
	properties := d.template.All("DynamoDB::Table")[0].Get("Properties")
	for _, path := range []string{"KeySchema", "AttributeDefinitions", "GlobalSecondaryIndexes", "LocalSecondaryIndexes", "StreamSpecification.StreamViewType"} {
		if diff := cmp.Diff(properties.Get(path).List(), described.Get(path).List()); diff != "" {
			d.t.Errorf("%s (-template +sandbox):\n%s", path, diff)
		}
	}
	if filter := d.template.Resources["TriggerStream"].Get("Properties.FilterCriteria.Filters").List()[0].Get("Pattern").String(); filter != d.Stream.Filter {
		d.t.Errorf("the template filters by %s, and the sandbox by %s", filter, d.Stream.Filter)
	}
}
