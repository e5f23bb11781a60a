package e2e

import (
	"archive/zip"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/slipway-dev/slipway/sandbox/cloud"
	"github.com/slipway-dev/slipway/shared/base/blob"
	"github.com/slipway-dev/slipway/shared/base/store"
	"github.com/slipway-dev/slipway/shared/base/store/dynamo"
	"github.com/slipway-dev/slipway/shared/base/store/schema"
	"github.com/slipway-dev/slipway/shared/config/channel"
	"github.com/slipway-dev/slipway/shared/config/registry"
	"github.com/slipway-dev/slipway/shared/engine/run"
	"github.com/slipway-dev/slipway/shared/model/workflow"
)

// releases unpacks what each release has stored.
func (s *site) releases() (dirs []string) {
	s.t.Helper()
	names, err := filepath.Glob("testdata/releases/*.zip")
	if s.must(err); len(names) == 0 && *saveRelease == "" {
		s.t.Fatal("no release is saved")
	}
	for _, name := range names {
		archive, err := zip.OpenReader(name)
		s.must(err)
		dirs = append(dirs, filepath.Join(s.t.TempDir(), filepath.Base(name)))
		s.must(os.CopyFS(dirs[len(dirs)-1], archive))
		s.must(archive.Close())
	}
	return dirs
}

func (s *site) read(dir, name string) string {
	s.t.Helper()
	content, err := os.ReadFile(filepath.Join(dir, name))
	s.must(err)
	return string(content)
}

// lost names a value of before that after does not hold.
func lost(path string, before, after any) string {
	switch before := before.(type) {
	case map[string]any:
		after, _ := after.(map[string]any)
		for key, value := range before {
			if what := lost(path+"."+key, value, after[key]); what != "" {
				return what
			}
		}
	case []any:
		after, _ := after.([]any)
		if len(after) != len(before) {
			return path
		}
		for i, value := range before {
			if what := lost(fmt.Sprintf("%s[%d]", path, i), value, after[i]); what != "" {
				return what
			}
		}
	default:
		if before != nil && before != after {
			return path
		}
	}
	return ""
}

// opensWhole fails the test if what was read from the stored text would be written without a part of it.
func (s *site) opensWhole(what, stored string, opened any, err error) {
	s.t.Helper()
	if err != nil {
		s.t.Errorf("%s: %v", what, err)
		return
	}
	var before, after any
	again, err := json.Marshal(opened)
	s.must(err)
	s.must(json.Unmarshal([]byte(stored), &before))
	s.must(json.Unmarshal(again, &after))
	if path := lost("$", before, after); path != "" {
		s.t.Errorf("%s has lost %s", what, path)
	}
}

func (s *site) itemsOpen(table store.Table, kinds map[string]int) {
	s.t.Helper()
	for kind, count := range kinds {
		items, err := table.List(s.t.Context(), kind)
		if s.must(err); len(items) != count {
			s.t.Errorf("%d of %d items of the kind %s are listed", len(items), count, kind)
		}
		for _, item := range items {
			opened, err := store.Open(item)
			s.opensWhole(kind+" "+item.Key, string(item.Body), opened, err)
		}
	}
}

func (s *site) importTable(name, export string) (_ store.Table, kinds map[string]int) {
	s.t.Helper()
	home, kinds := s.Cloud.Config(cloud.Account), map[string]int{}
	table := dynamo.New(home, name)
	_, err := table.Create(s.t.Context())
	s.must(err)
	for line := range strings.Lines(export) {
		var exported exportedItem
		s.must(json.Unmarshal([]byte(line), &exported))
		item := map[string]types.AttributeValue{}
		for name, value := range exported.Item {
			if item[name] = (&types.AttributeValueMemberS{Value: value["S"]}); value["N"] != "" {
				item[name] = &types.AttributeValueMemberN{Value: value["N"]}
			}
		}
		_, err := dynamodb.NewFromConfig(home).PutItem(s.t.Context(), &dynamodb.PutItemInput{TableName: &name, Item: item})
		s.must(err)
		kinds[exported.Item[schema.PartitionKey]["S"]]++
	}
	return table, kinds
}

func (s *site) blobsOpen(dir string) {
	s.t.Helper()
	each := func(kind string, check func(digest, stored string)) {
		names, err := fs.Glob(os.DirFS(dir), kind+"/*")
		if s.must(err); len(names) == 0 {
			s.t.Errorf("%s holds no %s", dir, kind)
		}
		for _, name := range names {
			check(path.Base(name), s.read(dir, name))
		}
	}
	each("pins", func(digest, stored string) {
		pin, err := run.LoadPin(s.t.Context(), blob.Folder(dir), digest)
		s.opensWhole("pin "+digest, stored, pin, err)
	})
	each(channel.BlobKind, func(digest, stored string) {
		snapshot, err := channel.Open(s.t.Context(), blob.Folder(dir), digest)
		s.must(err)
		again, err := snapshot.Encode()
		if s.must(err); s.unzip(string(again)) != s.unzip(stored) {
			s.t.Errorf("snapshot %s is not packed as it was", digest)
		}
	})
}

func (s *site) unzip(packed string) string {
	s.t.Helper()
	reader, err := gzip.NewReader(strings.NewReader(packed))
	s.must(err)
	content, err := io.ReadAll(reader)
	s.must(err)
	return string(content)
}

func TestWhatEarlierReleasesStoredOpensWhole(t *testing.T) {
	t.Parallel()
	s := newSite(t, "archive")
	for _, dir := range s.releases() {
		table, kinds := s.importTable("release-"+filepath.Base(dir), s.read(dir, tableFile))
		s.itemsOpen(table, kinds)
		if entries, unreadable, err := (registry.Registry{Table: table}).List(t.Context()); len(entries) == 0 || len(unreadable) > 0 {
			t.Errorf("the registry lists %d clusters, and cannot read %v: %v", len(entries), unreadable, err)
		}
		s.blobsOpen(filepath.Join(dir, "bucket"))

		clear(kinds)
		items, err := fs.Glob(os.DirFS(dir), "state/table/*/*.item")
		s.must(err)
		for _, name := range items {
			kinds[path.Base(path.Dir(name))]++
		}
		s.itemsOpen(store.Folder(filepath.Join(dir, "state", "table")), kinds)
		s.blobsOpen(filepath.Join(dir, "state", "blobs"))
		status, _ := s.slipway(dir, 0, "status", "scripted", "-f", recordFile, "--state-dir", "state")
		s.contains(status, "Provisioned")

		for line := range strings.Lines(s.read(dir, executionsFile)) {
			var saved savedExecution
			s.must(json.Unmarshal([]byte(line), &saved))
			if saved.Workflow != workflow.Provision && saved.Workflow != workflow.Decommission {
				continue
			}
			input, err := workflow.ReadInput([]byte(saved.Input))
			s.opensWhole("the input "+saved.Input, saved.Input, input, err)
			// An execution in flight hands its payload to the next release's functions.
			if payload := (&workflow.Payload{}); strings.Contains(saved.Output, `"needs"`) {
				s.opensWhole("the payload "+saved.Output, saved.Output, payload, json.Unmarshal([]byte(saved.Output), payload))
			}
		}
	}
}

var setByTheServer = regexp.MustCompile(`(?m)^ *(uid|resourceVersion): .*\n`)

// prunesByEarlierInventories puts each release's set into the cluster, and drops one of its objects.
func (s *site) prunesByEarlierInventories(dir string) {
	s.t.Helper()
	kubectl := s.kubectl()
	s.must(os.WriteFile(filepath.Join(dir, "set", "maps.yaml"), []byte(keptMap), 0o600))
	for _, saved := range s.releases() {
		objects := setByTheServer.ReplaceAllString(s.read(saved, objectsFile), "")
		kubectl(objects, "delete", "--ignore-not-found", "-f", "-")
		kubectl(objects, "create", "--validate=false", "-f", "-")
		report, _ := s.slipway(dir, 0, "sync", "--kubeconfig", "kubeconfig", "--name", "saved", "--dir", "set", "--prune")
		s.contains(report, "1 pruned")
		s.equal("what is left", kubectl("", "get", "configmap", "kept", "dropped", "--ignore-not-found", "--output=name"), "configmap/kept")
	}
}
