package examples_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/slipway-dev/slipway/examples"
	"github.com/slipway-dev/slipway/shared/base/yamlfile"
	"github.com/slipway-dev/slipway/shared/config/render"
)

// machine runs the self-managed starter's scripts in a folder, with fakes for all that would leave it.
type machine struct {
	t    *testing.T
	root string
}

// fakes log their calls. One fails for each line of the file "failures" that its call starts with.
const fakes = `fake() {
  echo "$*" >> "$ROOT/calls"
  local next; next=$(head -n 1 "$ROOT/failures")
  if [[ -n $next && "$*" == "$next"* ]]; then tail -n +2 "$ROOT/failures" > "$ROOT/rest"; mv "$ROOT/rest" "$ROOT/failures"; return 1; fi
}
for name in aws tar jq sed kubeadm systemctl ec2metadata sleep pkill blkid mkfs.ext4 mount; do eval "$name() { fake $name \"\$@\"; }"; done
`

var machinePath = regexp.MustCompile(`/(etc|var/lib|dev/disk)/`)

func newMachine(t *testing.T) machine {
	m := machine{t, t.TempDir()}
	for _, file := range []string{"etc/kubernetes/tokens/join", "etc/kubernetes/pki/etcd/ca.crt", "dev/disk/by-id/nvme-Amazon_Elastic_Block_Store_given"} {
		must(0, os.MkdirAll(filepath.Dir(m.path(file)), 0o700))
		must(0, os.WriteFile(m.path(file), nil, 0o600))
	}
	return m
}

func (m machine) path(name string) string { return filepath.Join(m.root, name) }

func (m machine) run(script string, failures ...string) (calls string, err error) {
	must(0, os.WriteFile(m.path("calls"), nil, 0o600))
	must(0, os.WriteFile(m.path("failures"), []byte(strings.Join(failures, "\n")), 0o600))
	bash := exec.CommandContext(m.t.Context(), "bash", "-c", fakes+machinePath.ReplaceAllString(script, m.root+"$0"))
	bash.Env, bash.Stderr = []string{"ROOT=" + m.root, "PATH=" + os.Getenv("PATH")}, m.t.Output()
	err = bash.Run()
	return strings.ReplaceAll(string(must(os.ReadFile(m.path("calls")))), m.root, ""), err
}

func (m machine) wantCounts(text string, want map[string]int) {
	m.t.Helper()
	for part, count := range want {
		if strings.Count(text, part) != count {
			m.t.Errorf("want %q %d times in:\n%s", part, count, text)
		}
	}
}

func rendered(t *testing.T, folder, name string) *yaml.Node {
	c, snapshot, err := examples.Load(examples.SelfManaged())
	report := must(render.Check(t.Context(), render.Input{Cluster: must(c, err), Channel: snapshot, Discovered: &render.Discovered{}, ManageEtcd: true, Offline: true}))
	for _, file := range report.Files {
		if strings.Contains(file.Path, folder) && filepath.Base(file.Path) == name {
			return must(yamlfile.Parse(name, []byte(file.Text))).Documents[0]
		}
	}
	t.Fatalf("no %s of %s", name, folder)
	return nil
}

func TestAMasterRetriesItsStartAndRenewsItsCertificates(t *testing.T) {
	m, files := newMachine(t), map[string]string{}
	for _, file := range yamlfile.Child(rendered(t, "master", "userdata.yaml"), "write_files").Content {
		files[filepath.Base(yamlfile.Child(file, "path").Value)] = yamlfile.Child(file, "content").Value
	}
	const initialise, renew = "kubeadm init --config", "kubeadm certs renew all"
	m.wantCounts(must(m.run(files["start-master"], initialise, initialise)),
		map[string]int{initialise: 3, "Port-6443": 3, "reset": 0, "enable --now renew-certificates.timer": 1})

	renewal := files["renew-certificates"]
	m.wantCounts(must(m.run(renewal)), map[string]int{renew: 0, "pkill": 0})
	old := time.Now().AddDate(0, 0, -181)
	must(0, os.Chtimes(m.path("etc/kubernetes/renewed"), old, old))
	if calls, err := m.run(renewal, renew); err == nil || strings.Contains(calls, "pkill") {
		t.Errorf("a failed renewal gave %v after:\n%s", err, calls)
	}
	m.wantCounts(must(m.run(renewal)), map[string]int{renew: 1, "pkill": 3})
	m.wantCounts(must(m.run(renewal)), map[string]int{renew: 0})
}

func TestAnEtcdMemberRenewsEachCertificateThatItMakes(t *testing.T) {
	m := newMachine(t)
	script := yamlfile.Child(rendered(t, "etcd", "stack.yaml"), "Resources", "Template1a", "Properties", "LaunchTemplateData", "UserData", "Fn::Base64").Value
	calls := must(m.run(regexp.MustCompile(`\$\{[^}]*\}`).ReplaceAllString(script, "given")))
	m.wantCounts(calls, map[string]int{"init phase certs": 3, "enable --now renew-certificates.timer": 1})
	service := string(must(os.ReadFile(m.path("etc/systemd/system/renew-certificates.service"))))
	for _, made := range regexp.MustCompile(`init phase certs (\S+)`).FindAllStringSubmatch(calls, -1) {
		m.wantCounts(service, map[string]int{"kubeadm certs renew " + made[1] + " ": 1})
	}
}
