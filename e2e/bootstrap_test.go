package e2e

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"
	"github.com/google/go-cmp/cmp"
	"golang.org/x/crypto/ssh"
	batchv1 "k8s.io/api/batch/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/slipway-dev/slipway/sandbox"
	"github.com/slipway-dev/slipway/sandbox/calllog"
	"github.com/slipway-dev/slipway/shared/engine/invoke"
	"github.com/slipway-dev/slipway/shared/fleet/api"
	"github.com/slipway-dev/slipway/shared/model/cluster"
	"github.com/slipway-dev/slipway/shared/model/keyring"
	"github.com/slipway-dev/slipway/shared/model/workflow"
)

const (
	furtherSecrets = `secrets:
  - {name: password, type: token}
  - {name: ssh, type: keypair, algorithm: ed25519}
  # {{ if index .Cluster.ConfigItems "brief" }}
  - {name: brief, type: certificate, signed_by: ca, valid_for: 1m, renew_before: 54s}
  # {{ end }}
`
	passwordSecret = `apiVersion: v1
kind: Secret
metadata: {name: password, namespace: kube-system}
data: {password: "{{ base64 .Secrets.password.Value }}"}
`
	serviceJob = `apiVersion: batch/v1
kind: Job
metadata: {annotations: {%s}}
spec:
  backoffLimit: 0
  template:
    metadata: {annotations: {%s}}
    spec:
      containers: [{name: main, image: busybox, %s}]
`
)

// withServices has the pool general run prepare, announce and check, and the pool batch the last two.
func (s *site) withServices() *site {
	s.files["secrets.yaml"] = strings.Replace(s.files["secrets.yaml"], "secrets:\n", furtherSecrets, 1)
	s.files["manifests/password/secret.yaml"] = passwordSecret
	s.files["services/prepare.yaml"] = fmt.Sprintf(serviceJob, "slipway.dev/ssh-key: ssh, slipway.dev/node-certificates: ca",
		"sandbox.slipway.dev/start-after: 2s", "envFrom: [{secretRef: {name: password}}]")
	s.files["services/announce.yaml"] = fmt.Sprintf(serviceJob, `slipway.dev/global: "true"`, "", "")
	s.files["services/check.yaml"] = fmt.Sprintf(serviceJob, "", `sandbox.slipway.dev/exit-code: "{{ or (index .NodePool.ConfigItems "exit") 0 }}",`+
		` sandbox.slipway.dev/start-after: "{{ index .NodePool.ConfigItems "delay" }}"`, "")
	batch := s.record.NodePools[1]
	batch.Name, batch.MinSize, batch.ConfigItems = "batch", 1, map[string]string{"slipway_services": "announce,check"}
	s.record.NodePools[1].ConfigItems = map[string]string{"slipway_services": "prepare,announce,check"}
	s.record.NodePools = append(s.record.NodePools, batch)
	return s
}

// jobWatch tells which Jobs are new.
type jobWatch struct {
	*site
	api  kubernetes.Interface
	seen map[string]bool
}

// expect checks the new Jobs, as pool/service, and returns them.
func (w *jobWatch) expect(want ...string) map[string]batchv1.Job {
	w.t.Helper()
	list, err := w.api.BatchV1().Jobs("").List(w.t.Context(), metav1.ListOptions{})
	w.must(err)
	var got []string
	jobs := map[string]batchv1.Job{}
	for _, job := range list.Items {
		if key := job.Labels["slipway.dev/pool"] + "/" + job.Labels["slipway.dev/service"]; !w.seen[job.Name] {
			w.seen[job.Name], jobs[key], got = true, job, append(got, key)
		}
	}
	if diff := cmp.Diff(slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(got))); diff != "" {
		w.t.Fatalf("new Jobs (-want +got):\n%s", diff)
	}
	return jobs
}

// files returns what a Job was given, and etcd's revision at that moment.
func (w *jobWatch) files(job batchv1.Job) (map[string]string, int) {
	given, err := w.api.CoreV1().ConfigMaps(job.Namespace).Get(w.t.Context(), job.Name, metav1.GetOptions{})
	w.must(err)
	revision, _ := strconv.Atoi(given.ResourceVersion)
	return given.Data, revision
}

func (w *jobWatch) expectOrder(first, second batchv1.Job) {
	w.t.Helper()
	ended, _ := strconv.Atoi(first.ResourceVersion)
	if _, started := w.files(second); first.Status.Succeeded == 0 || started < ended {
		w.t.Errorf("%s started before %s had succeeded", second.Name, first.Name)
	}
}

func (s *site) generatedSecrets() keyring.Ring {
	manager, ring := secretsmanager.NewFromConfig(s.aws), keyring.Ring{}
	list, err := manager.ListSecrets(s.t.Context(), &secretsmanager.ListSecretsInput{})
	s.must(err)
	for _, entry := range list.SecretList {
		value, err := manager.GetSecretValue(s.t.Context(), &secretsmanager.GetSecretValueInput{SecretId: entry.Name})
		s.must(err)
		var material keyring.Material
		s.must(json.Unmarshal([]byte(*value.SecretString), &material))
		ring[path.Base(*entry.Name)] = material
	}
	return ring
}

// expectNoSecret looks for each value, or a line of each private key, as it is and in base64.
func (s *site) expectNoSecret(ring keyring.Ring, places map[string]string) {
	s.t.Helper()
	for name, material := range ring {
		whole := material.Value + material.PrivateKey
		lines := strings.Split(whole, "\n")
		for place, text := range places {
			if strings.Contains(text, lines[min(1, len(lines)-1)]) || strings.Contains(text, base64.StdEncoding.EncodeToString([]byte(whole))) {
				s.t.Errorf("secret %s is in %s", name, place)
			}
		}
	}
}

// written is all that the deployment has logged, recorded and stored.
func (s *site) written() map[string]string {
	places := map[string]string{}
	for _, name := range []string{sandbox.FunctionsFile, sandbox.CallsFile} {
		text, err := os.ReadFile(s.Path(name))
		s.must(err)
		places[name] = string(text)
	}
	for _, execution := range s.Workflows.List() {
		history, err := s.Workflows.History(execution.ARN)
		s.must(err)
		places["the history of "+execution.Name] = fmt.Sprintf("%+v", history)
	}
	overview := s.overview()
	status, err := json.Marshal(overview)
	s.must(err)
	pin, err := s.FunctionEnv(workflow.Begin).Blobs.Get(s.t.Context(), "pins", overview.State.Applied.Pin)
	s.must(err)
	places["the status"], places["the pin"] = string(status), string(pin)
	return places
}

// keepKeys copies each Secret that is deleted, as a Job's keys are when it ends.
func (s *site) keepKeys() func(name string) map[string][]byte {
	var kept sync.Map
	s.t.Cleanup(s.Proxy.Intercept(func(call calllog.Call) *apierrors.StatusError {
		if call.Account == s.account && call.Action == "delete" && strings.Contains(call.Resource, "/secrets/") {
			if found, err := s.kube().CoreV1().Secrets("kube-system").Get(s.t.Context(), path.Base(call.Resource), metav1.GetOptions{}); err == nil {
				kept.Store(found.Name, found.Data)
			}
		}
		return nil
	}))
	return func(name string) map[string][]byte {
		data, _ := kept.Load(name)
		keys, _ := data.(map[string][]byte)
		return keys
	}
}

func (s *site) expectKeys(keys map[string][]byte, hosts string, ring keyring.Ring) {
	s.t.Helper()
	signer, err := ssh.ParsePrivateKey(keys["ssh-key"])
	s.must(err)
	fields, err := ring["ssh"].Fields()
	s.must(err)
	s.contains(string(ssh.MarshalAuthorizedKey(signer.PublicKey())), fields["SSHPublicKey"])
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(ring["ca"].Certificate))
	for line := range strings.Lines(hosts) {
		address, name := strings.Fields(line)[0], strings.Fields(line)[1]
		pair, err := tls.X509KeyPair(keys[name+".crt"], keys[name+".key"])
		s.must(err)
		_, err = pair.Leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: address})
		s.must(err)
	}
}

// listNodesWith signs in with what `slipway kubeconfig` prints.
func (s *site) listNodesWith(args ...string) error {
	text, _ := s.slipway(s.t.TempDir(), 0, append([]string{"kubeconfig", s.record.Alias}, args...)...)
	config, err := clientcmd.RESTConfigFromKubeConfig([]byte(text))
	s.must(err)
	pair, err := tls.X509KeyPair(config.CertData, config.KeyData)
	if s.must(err); time.Until(pair.Leaf.NotAfter) > time.Hour || config.BearerToken != "" {
		s.t.Errorf("the kubeconfig lasts until %s, or has a token", pair.Leaf.NotAfter)
	}
	config.Proxy = http.ProxyURL(s.Proxy.URL(""))
	_, err = kubernetes.NewForConfigOrDie(config).CoreV1().Nodes().List(s.t.Context(), metav1.ListOptions{})
	return err
}

func TestAClusterMakesItsOwnSecretsAndRunsItsServices(t *testing.T) {
	t.Parallel()
	s := newSite(t, "boot").small().withServices()
	dir, keysOf := t.TempDir(), s.keepKeys()
	command := func(status int, args ...string) string {
		t.Helper()
		stdout, stderr := s.slipway(dir, status, args...)
		return stdout + stderr
	}
	// Each reply of the step is lost once.
	defer s.Intercept(func(ctx context.Context, function workflow.Function, event []byte, next invoke.Handler) ([]byte, error) {
		if function == workflow.RunServices && strings.Contains(string(event), s.record.ID) {
			_, _ = next(ctx, event)
		}
		return next(ctx, event)
	})()

	s.save(dir)
	s.contains(command(0, "plan", "-f", "clusters.yaml", "--directory", "channel", "--manage-etcd-stack"), "join_token", "general/prepare", "*/announce")
	s.create()
	first, jobs := s.generatedSecrets(), &jobWatch{site: s, api: s.kube(), seen: map[string]bool{}}

	t.Log("services run in order, a global one once, each with its inventory and keys")
	started := jobs.expect("general/prepare", "/announce", "general/check", "batch/check")
	jobs.expectOrder(started["general/prepare"], started["/announce"])
	jobs.expectOrder(started["/announce"], started["general/check"])
	jobs.expectOrder(started["/announce"], started["batch/check"])
	for key, nodes := range map[string]int{"general/prepare": 2, "batch/check": 1, "/announce": 4} {
		if files, _ := jobs.files(started[key]); strings.Count(files["inventory.json"], "ansible_host") != nodes {
			t.Errorf("%s has the inventory %s, want %d nodes", key, files["inventory.json"], nodes)
		}
	}
	files, _ := jobs.files(started["general/prepare"])
	s.expectKeys(keysOf(started["general/prepare"].Name), files["hosts"], first)

	t.Log("a kubeconfig has the rights of its groups")
	s.must(s.listNodesWith())
	if err := s.listNodesWith("--groups", "nobody"); !apierrors.IsForbidden(err) {
		t.Errorf("a user without rights got %v", err)
	}

	t.Log("a run without a change starts no Job and makes no secret")
	mark := s.Calls.Mark()
	command(0, "run", "boot")
	s.succeeds()
	jobs.expect()
	if writes := s.writesSince(mark); len(writes) > 0 {
		t.Errorf("it wrote %v", writes)
	}

	t.Log("a rotation changes one secret, and reruns the service that reads it")
	s.contains(command(1, "rotate", "boot", "pasword"), `did you mean "password"`)
	s.contains(command(1, "rotate", "boot", "ca"), "is a CA")
	printed := command(0, "run", "boot", "--dry-run", "--rotate-secret", "password", "-o", "json")
	s.contains(printed, `"replace"`, "data.password")
	command(0, "rotate", "boot", "password")
	s.succeeds()
	jobs.expect("general/prepare")
	second := s.generatedSecrets()
	for name := range first {
		if changed := first[name] != second[name]; changed != (name == "password") {
			t.Errorf("secret %s has changed: %t", name, changed)
		}
	}

	t.Log("a run can choose services and nodes, and pass tags and variables")
	node := strings.Fields(files["hosts"])[1]
	command(0, "run", "boot", "--services", "check", "--service-nodes", node, "--tags", "disk,net", "--extra-var", `say=a,"b"`)
	s.succeeds()
	limited := jobs.expect("general/check")["general/check"]
	files, _ = jobs.files(limited)
	s.contains(fmt.Sprint(limited.Spec.Template.Spec.Containers[0].Env), "ANSIBLE_RUN_TAGS disk,net")
	if strings.Count(files["hosts"], "\n") != 1 || files["vars.json"] != `{"say":"a,\"b\""}` {
		t.Errorf("the Job was given %v", files)
	}

	t.Log("one pool fails while another finishes")
	general, batch := s.record.NodePools[1].ConfigItems, s.record.NodePools[2].ConfigItems
	general["delay"], batch["exit"] = "4s", "3"
	s.write()
	s.fails("pool batch: service check exhausted its backoff limit of 0", "exited with 3 (Error)")
	jobs.expect("general/prepare", "/announce", "general/check", "batch/check")
	conditions := s.overview().State.Status.Conditions
	for pool, want := range map[string]string{"general": "True Done", "batch": "False BackoffLimitExceeded"} {
		if got, _ := conditions.Get("ServicesRun/" + pool); string(got.Status)+" "+got.Reason != want {
			t.Errorf("pool %s is %+v, want %s", pool, got, want)
		}
	}

	t.Log("a service that is no longer listed loses its Jobs, and a certificate is renewed with no change at all")
	batch["slipway_services"], s.record.ConfigItems["brief"] = "", "true"
	s.write()
	s.until(func(overview api.Overview) error {
		if serial := overview.State.Secrets.Held[keyring.Folder(s.record.ID)+"brief"].Serial; serial < 2 || overview.State.Applied.Revision.Generation != overview.Generation {
			if overview.Due && overview.State.Lock == nil {
				s.must(s.Sweep(t.Context()))
			}
			return fmt.Errorf("the certificate is at version %d", serial)
		}
		return nil
	})
	jobs.expect()
	left, err := jobs.api.BatchV1().Jobs("").List(t.Context(), metav1.ListOptions{LabelSelector: "slipway.dev/pool=batch"})
	if s.must(err); len(left.Items) > 0 {
		t.Errorf("pool batch still has %d Jobs", len(left.Items))
	}

	t.Log("no value has been written anywhere")
	places := s.written()
	places["the plan"], places["slipway status"] = printed, command(0, "status", "boot")
	s.expectNoSecret(first, places)
	s.expectNoSecret(s.generatedSecrets(), places)

	s.record.LifecycleStatus = cluster.DecommissionRequested
	s.write()
	s.contains(s.succeeds().Message, "can be restored for 30 days")
	if kept := slices.Collect(maps.Keys(s.generatedSecrets())); !slices.Equal(kept, []string{"etcd_ca"}) {
		t.Errorf("the secrets %q are left", kept)
	}
}
