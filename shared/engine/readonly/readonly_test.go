package readonly_test

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	cfn "github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"
	"github.com/aws/aws-sdk-go-v2/service/kms"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/slipway-dev/slipway/shared/base/blob"
	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/base/store"
	"github.com/slipway-dev/slipway/shared/config/deployment"
	"github.com/slipway-dev/slipway/shared/engine/readonly"
)

// wire counts the requests that got past a guard, and sends none.
type wire struct{ requests int }

func (w *wire) RoundTrip(*http.Request) (*http.Response, error) {
	w.requests++
	return &http.Response{StatusCode: http.StatusBadRequest, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(""))}, nil
}

func (w *wire) expect(t *testing.T, what string, allowed bool, err error) {
	t.Helper()
	if refused := fault.ReasonOf(err) == readonly.Reason; refused == allowed || (w.requests > 0) != allowed {
		t.Errorf("%s: allowed is %t, and %d requests were sent: %v", what, allowed, w.requests, err)
	}
	w.requests = 0
}

func errorOf[T any](_ T, err error) error { return err }

func TestAPlansAWSClientsRefuseToWrite(t *testing.T) {
	ctx, w := t.Context(), &wire{}
	env := &deployment.Env{Store: &store.Memory{}, Blobs: &blob.Memory{}}
	env.AWS = aws.Config{Region: "eu-central-1", Credentials: aws.AnonymousCredentials{}, HTTPClient: &http.Client{Transport: w}}
	// Guarded twice and then copied, as on the way to a cluster's account.
	config := readonly.Env(readonly.Env(env)).AWS.Copy()
	stacks, files, groups := cfn.NewFromConfig(config), s3.NewFromConfig(config), autoscaling.NewFromConfig(config)
	name, temporary := new("demo"), new(readonly.Temporary+"1")
	changeSet := func(called *string, kind types.ChangeSetType) error {
		return errorOf(stacks.CreateChangeSet(ctx, &cfn.CreateChangeSetInput{StackName: name, ChangeSetName: called, ChangeSetType: kind}))
	}

	w.expect(t, "creating a stack", false, errorOf(stacks.CreateStack(ctx, &cfn.CreateStackInput{StackName: name})))
	w.expect(t, "updating a stack", false, errorOf(stacks.UpdateStack(ctx, &cfn.UpdateStackInput{StackName: name})))
	w.expect(t, "deleting a stack", false, errorOf(stacks.DeleteStack(ctx, &cfn.DeleteStackInput{StackName: name})))
	w.expect(t, "executing a change set", false, errorOf(stacks.ExecuteChangeSet(ctx, &cfn.ExecuteChangeSetInput{ChangeSetName: temporary})))
	w.expect(t, "a change set that leaves a stack", false, changeSet(temporary, types.ChangeSetTypeCreate))
	w.expect(t, "a change set of another name", false, changeSet(name, types.ChangeSetTypeUpdate))
	w.expect(t, "deleting another's change set", false, errorOf(stacks.DeleteChangeSet(ctx, &cfn.DeleteChangeSetInput{ChangeSetName: name})))
	w.expect(t, "creating a bucket", false, errorOf(files.CreateBucket(ctx, &s3.CreateBucketInput{Bucket: name})))
	w.expect(t, "writing a file", false, errorOf(files.PutObject(ctx, &s3.PutObjectInput{Bucket: name, Key: name})))
	w.expect(t, "deleting a file", false, errorOf(files.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: name, Key: name})))
	w.expect(t, "resizing a group", false, errorOf(groups.UpdateAutoScalingGroup(ctx, &autoscaling.UpdateAutoScalingGroupInput{AutoScalingGroupName: name})))
	w.expect(t, "detaching instances", false, errorOf(groups.DetachInstances(ctx, &autoscaling.DetachInstancesInput{AutoScalingGroupName: name})))

	w.expect(t, "describing stacks", true, errorOf(stacks.DescribeStacks(ctx, &cfn.DescribeStacksInput{})))
	w.expect(t, "decrypting", true, errorOf(kms.NewFromConfig(config).Decrypt(ctx, &kms.DecryptInput{CiphertextBlob: []byte("x")})))
	w.expect(t, "a temporary change set", true, changeSet(temporary, types.ChangeSetTypeUpdate))
	w.expect(t, "its template", true, errorOf(files.PutObject(ctx, &s3.PutObjectInput{Bucket: name, Key: temporary})))
	w.expect(t, "the run's own client", true, errorOf(cfn.NewFromConfig(env.AWS).DeleteStack(ctx, &cfn.DeleteStackInput{StackName: name})))
}

func TestAPlansKubernetesTransportRefusesToWrite(t *testing.T) {
	w := &wire{}
	transport := readonly.Env(&deployment.Env{Blobs: &blob.Memory{}}).WrapKube(w)
	send := func(request *http.Request) error {
		response, err := transport.RoundTrip(request)
		if err == nil {
			_ = response.Body.Close()
		}
		return err
	}
	for call, allowed := range map[string]bool{
		"GET /api/v1/nodes":                true,
		"PATCH /api/v1/nodes/a?dryRun=All": true,
		"POST /api/v1/pods?dryRun=All":     true,

		"PATCH /api/v1/nodes/a":             false,
		"PATCH /api/v1/nodes/a?dryRun=":     false,
		"PUT /api/v1/nodes/a":               false,
		"POST /api/v1/pods/a/eviction":      false,
		"DELETE /api/v1/nodes/a":            false,
		"DELETE /api/v1/nodes/a?dryRun=All": false,
	} {
		method, path, _ := strings.Cut(call, " ")
		w.expect(t, call, allowed, send(httptest.NewRequest(method, path, nil)))
	}
	exec := httptest.NewRequest(http.MethodGet, "/api/v1/pods/a/exec", nil)
	exec.Header.Set("Upgrade", "websocket")
	w.expect(t, "a command in a pod", false, send(exec))
}

func TestAPlansWritesToTheTableStayItsOwn(t *testing.T) {
	ctx, kind := t.Context(), store.Kind[string]{Name: "note", Format: 1}
	env := &deployment.Env{Store: &store.Memory{}, Blobs: &blob.Memory{}}
	shadow := readonly.Env(env)
	digest, err := shadow.Blobs.Put(ctx, "pins", []byte("pin"))
	err = errors.Join(err,
		kind.Set(ctx, env.Store, "changed", "real"), kind.Set(ctx, env.Store, "deleted", "real"), kind.Set(ctx, env.Store, "read", "early"),
		kind.Set(ctx, shadow.Store, "changed", "planned"), kind.Delete(ctx, shadow.Store, "deleted"), kind.Set(ctx, shadow.Store, "new", "planned"),
		errorOf(shadow.Store.Get(ctx, kind.Name, "read")), kind.Set(ctx, env.Store, "read", "late"), errorOf(shadow.Blobs.Get(ctx, "pins", digest)),
	)
	if err != nil {
		t.Fatal(err)
	}
	if real, _ := kind.All(ctx, env.Store); len(real) != 3 || real["changed"] != "real" || real["deleted"] != "real" {
		t.Errorf("the table holds %v", real)
	}
	if seen, _ := kind.All(ctx, shadow.Store); len(seen) != 3 || seen["changed"] != "planned" || seen["new"] != "planned" || seen["read"] != "early" {
		t.Errorf("the plan sees %v", seen)
	}
	if _, err := env.Blobs.Get(ctx, "pins", digest); !errors.Is(err, blob.ErrNotFound) {
		t.Errorf("the blob was stored: %v", err)
	}
	if stale, _ := kind.Put("changed", 1, "stale"); !errors.Is(shadow.Store.Commit(ctx, stale), store.ErrConflict) {
		t.Error("a stale write was taken")
	}
}
