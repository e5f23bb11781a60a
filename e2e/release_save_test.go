package e2e

import (
	"archive/zip"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"io"
	"io/fs"
	"os"
	"testing/fstest"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/slipway-dev/slipway/sandbox"
	"github.com/slipway-dev/slipway/sandbox/cloud"
	"github.com/slipway-dev/slipway/shared/model/workflow"
)

var saveRelease = flag.String("save-release", "", "write what the tests have stored to this zip file; see CONTRIBUTING.md")

// A release's archive holds these, its bucket under bucket/, and a state folder under state/.
const (
	tableFile      = "table.jsonl"
	executionsFile = "executions.jsonl"
	objectsFile    = "objects.yaml"
	recordFile     = "clusters.yaml"
)

const (
	keptMap    = "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: kept}}\n"
	droppedMap = "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: dropped}}\n"
)

// exportedItem is a line of DynamoDB's export to S3.
type exportedItem struct{ Item map[string]map[string]string }

// savedExecution is a workflow's input, and what it came to.
type savedExecution struct {
	Workflow      workflow.Workflow
	Input, Output string
}

var release = fstest.MapFS{}

func keepJSON(name string, value any) error {
	line, err := json.Marshal(value)
	if release[name] == nil {
		release[name] = &fstest.MapFile{}
	}
	release[name].Data = append(append(release[name].Data, line...), '\n')
	return err
}

// keepForRelease takes the state folder in dir, and the set called saved with its inventory.
func (s *site) keepForRelease(dir string) {
	s.t.Helper()
	files := os.DirFS(dir)
	for _, root := range []string{"state", recordFile} {
		s.must(fs.WalkDir(files, root, func(name string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				release[name] = &fstest.MapFile{}
				release[name].Data, err = fs.ReadFile(files, name)
			}
			return err
		}))
	}
	kubectl := s.kubectl()
	objects := kubectl("", "get", "configmap/kept", "configmap/dropped", "--output=yaml", "--show-managed-fields") + "\n---\n" +
		kubectl("", "get", "secret/slipway-inventory-saved", "--namespace=kube-system", "--output=yaml", "--show-managed-fields")
	release[objectsFile] = &fstest.MapFile{Data: []byte(objects)}
}

func writeRelease(box *sandbox.Sandbox) error {
	if *saveRelease == "" {
		return nil
	}
	if release[objectsFile] == nil {
		return errors.New("-save-release needs the test of scripts to have run")
	}
	err := errors.Join(keepTable(context.Background(), box), keepBucket(context.Background(), box))
	for _, execution := range box.Workflows.List() {
		err = errors.Join(err, keepJSON(executionsFile, savedExecution{execution.Workflow, execution.Input, execution.Output}))
	}
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	if err = errors.Join(err, archive.AddFS(release), archive.Close()); err != nil {
		return err
	}
	return os.WriteFile(*saveRelease, packed.Bytes(), 0o644)
}

func keepTable(ctx context.Context, box *sandbox.Sandbox) error {
	pages := dynamodb.NewScanPaginator(dynamodb.NewFromConfig(box.Cloud.Config(cloud.Account)), &dynamodb.ScanInput{TableName: &box.Deployment.Table})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return err
		}
		for _, item := range page.Items {
			line := exportedItem{map[string]map[string]string{}}
			for name, value := range item {
				switch value := value.(type) {
				case *types.AttributeValueMemberS:
					line.Item[name] = map[string]string{"S": value.Value}
				case *types.AttributeValueMemberN:
					line.Item[name] = map[string]string{"N": value.Value}
				default:
					return errors.New("the attribute " + name + " is neither text nor a number")
				}
			}
			if err := keepJSON(tableFile, line); err != nil {
				return err
			}
		}
	}
	return nil
}

func keepBucket(ctx context.Context, box *sandbox.Sandbox) error {
	client := s3.NewFromConfig(box.Cloud.Config(cloud.Account))
	for pages := s3.NewListObjectsV2Paginator(client, &s3.ListObjectsV2Input{Bucket: &box.Deployment.Bucket}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return err
		}
		for _, listed := range page.Contents {
			object, err := client.GetObject(ctx, &s3.GetObjectInput{Bucket: &box.Deployment.Bucket, Key: listed.Key})
			if err != nil {
				return err
			}
			content, err := io.ReadAll(object.Body)
			if err = errors.Join(err, object.Body.Close()); err != nil {
				return err
			}
			release["bucket/"+*listed.Key] = &fstest.MapFile{Data: content}
		}
	}
	return nil
}
