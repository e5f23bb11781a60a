package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/slipway-dev/slipway/sandbox/cloud"
	"github.com/slipway-dev/slipway/shared/cloud/memory"
	"github.com/slipway-dev/slipway/shared/config/secret"
	"github.com/slipway-dev/slipway/shared/model/workflow"
)

const databaseClient = `apiVersion: apps/v1
kind: Deployment
metadata: {name: client, namespace: default}
spec:
  replicas: 0
  selector: {matchLabels: {application: client}}
  template:
    metadata: {labels: {application: client}}
    spec:
      containers: [{name: main, image: main, env: [{name: DATABASE_URL, value: "{{ .Cluster.ConfigItems.database_url }}"}, {name: TIER, value: "{{ .Cluster.ConfigItems.tier }}"}]}]
`

// remembered is the text of all that runs have left in the site's account for later ones.
func (s *site) remembered() (text string) {
	s.t.Helper()
	storage := s3.NewFromConfig(s.aws)
	listed, err := storage.ListObjectsV2(s.t.Context(), &s3.ListObjectsV2Input{Bucket: new(s.record.Bucket()), Prefix: new(memory.Folder)})
	s.must(err)
	for _, object := range listed.Contents {
		out, err := storage.GetObject(s.t.Context(), &s3.GetObjectInput{Bucket: new(s.record.Bucket()), Key: object.Key})
		s.must(err)
		content, err := io.ReadAll(out.Body)
		s.must(err)
		s.must(out.Body.Close())
		text += fmt.Sprintf("%s: %s\n", *object.Key, content)
	}
	return text
}

var toApprove = regexp.MustCompile(`add --approve (\w+)`)

// approving runs a command of direct mode, which must ask for approval, and then again with that. It returns what the first showed.
func (s *site) approving(dir string, status int, args ...string) (shown, stdout, stderr string) {
	s.t.Helper()
	_, shown = s.slipway(dir, 1, args...)
	digest := toApprove.FindStringSubmatch(shown)
	if digest == nil {
		s.t.Fatalf("no approval was asked for:\n%s", shown)
	}
	stdout, stderr = s.slipway(dir, status, append(args, "--approve", digest[1])...)
	return shown, stdout, stderr
}

func TestGuardsHoldFromAnyStateFolderAndAcrossModes(t *testing.T) {
	t.Parallel()
	const sealed, plain = "postgres://marker-of-a-secret@db", "marker-of-a-plain-item"
	s, dir := newSite(t, "guarded").small(), t.TempDir()
	inputs := []string{"-f", "clusters.yaml", "--directory", "channel"}
	command := func(words ...string) []string { s.save(dir); return slices.Concat(words, inputs) }
	refused := func(fragment string, words ...string) {
		t.Helper()
		mark := s.Calls.Mark()
		_, refusal := s.slipway(dir, 1, command(words...)...)
		if s.contains(refusal, fragment); len(s.allWritesSince(mark).To("cloudformation", "DeleteStack")) > 0 {
			t.Fatalf("%s deleted a stack", words[0])
		}
	}
	items, extra := s.record.ConfigItems, s.record.NodePools[1]
	extra.Name, extra.MinSize = "extra", 0
	s.record.NodePools = append(s.record.NodePools, extra)
	s.files["manifests/client/client.yaml"] = databaseClient
	items["database_url"], items["tier"], items["unread"] = s.encrypt(sealed), "bronze", plain
	items["slipway_require_approval"], items["slipway_deletion_protection"] = "destructive", "true"
	s.slipway(dir, 0, command("provision", "--state-dir", "first")...)
	s.must(os.CopyFS(filepath.Join(dir, "stale"), os.DirFS(filepath.Join(dir, "first"))))

	t.Log("a plan from a fresh folder writes nothing, and shows earlier values unless one may be a secret")
	before := s.remembered()
	items["tier"] = "silver"
	shown, _ := s.slipway(dir, 0, command("plan", "-o", "markdown")...)
	s.contains(shown, "bronze", "silver")
	items["database_url"] = "postgres://db"
	if shown, _ = s.slipway(dir, 0, command("plan", "-o", "markdown")...); strings.Contains(shown, "marker-of") || s.remembered() != before {
		t.Errorf("the plan shows a secret, or has written:\n%s", shown)
	}
	s.contains(shown, secret.Hidden, "postgres://db")

	t.Log("one edit drops both guards and a pool")
	delete(items, "slipway_require_approval")
	delete(items, "slipway_deletion_protection")
	s.record.NodePools = s.record.NodePools[:2]
	refused("add --approve", "provision")
	refused("deletion protection", "decommission", "--cluster", "guarded", "--yes")

	t.Log("a deployment that has never run the cluster heeds them too")
	s.push()
	s.write()
	s.awaitsApproval()
	s.slipway(dir, 0, "pause", "guarded")
	if known := s.overview().State; !known.Protected {
		t.Errorf("the deployment has the guards %+v", known.Guards())
	}

	t.Log("an approved run lifts them, and a stale folder brings back neither them nor what it knew")
	s.approving(dir, 0, command("provision")...)
	mark := s.Calls.Mark()
	s.slipway(dir, 0, command("plan", "--detailed-exitcode", "--state-dir", "stale")...)
	s.slipway(dir, 0, command("provision", "--state-dir", "stale")...)
	if writes := s.writesSince(mark); len(writes) > 0 {
		t.Errorf("from the stale folder there were writes: %v", writes)
	}

	t.Log("a guard that the deployment raises holds in direct mode, also for a folder that knows of none")
	items["slipway_deletion_protection"] = "true"
	s.write()
	s.slipway(dir, 0, "resume", "guarded")
	s.succeeds()
	delete(items, "slipway_deletion_protection")
	refused("deletion protection", "decommission", "--cluster", "guarded", "--yes", "--state-dir", "stale")

	t.Log("a folder from before accounts remembered anything is carried over")
	s.slipway(dir, 0, "pause", "guarded")
	for _, key := range regexp.MustCompile(`(?m)^\S+json`).FindAllString(s.remembered(), -1) {
		_, err := s3.NewFromConfig(s.aws).DeleteObject(t.Context(), &s3.DeleteObjectInput{Bucket: new(s.record.Bucket()), Key: &key})
		s.must(err)
	}
	s.must(os.RemoveAll(filepath.Join(dir, "first", "table", "edition")))
	refused("add --approve", "provision", "--state-dir", "first")
	refused("deletion protection", "decommission", "--cluster", "guarded", "--yes")
	s.approving(dir, 0, command("provision", "--state-dir", "first")...)
	s.contains(s.remembered(), `"reached":"ready"`)

	if all := before + s.remembered(); strings.Contains(all, "marker-of") || strings.Contains(all, "aws:kms:") {
		t.Errorf("the account holds a config item:\n%s", all)
	}
	s.expectNoSecret(s.generatedSecrets(), map[string]string{"the account": before + s.remembered()})
}

func TestARunIsNotFinishedUntilTheAccountHasItsGuards(t *testing.T) {
	t.Parallel()
	var first atomic.Pointer[invocation]
	s := newSite(t, "settled").small()
	s.sabotage(func(*saboteur) plot {
		return func(a *attempt) (*http.Response, error) {
			if a.function == workflow.Finish && a.Write && strings.Contains(a.Resource, memory.Folder) {
				if first.CompareAndSwap(nil, a.invocation); first.Load() == a.invocation {
					return a.refuse(cloud.ServerError, http.StatusInternalServerError)
				}
			}
			return a.send()
		}
	})
	s.record.ConfigItems[windowItem] = "Mon-Sun 02:00-04:00 UTC"
	s.push()
	s.write()
	s.succeeds()
	if first.Load() == nil {
		t.Error("no write was refused")
	}
	s.contains(s.remembered(), `"window":`, `"keeps_budgets":true`)
}
