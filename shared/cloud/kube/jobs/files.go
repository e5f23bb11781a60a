package jobs

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"path"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/model/keyring"
	"github.com/slipway-dev/slipway/shared/model/service"
)

const (
	inventoryFile = "inventory.json"
	hostsFile     = "hosts"
	variablesFile = "vars.json"
	sshKeyFile    = "ssh-key"
	authorityFile = "ca.crt"

	certificateLife = 365 * 24 * time.Hour
)

// supply makes the Job's files. They follow the Job, whose pod waits for them, so that they have an owner from the start.
func (p *pass) supply(ctx context.Context, s *service.Service, to job) error {
	nodes, err := p.members(ctx, s)
	if err != nil {
		return err
	}
	meta := metav1.ObjectMeta{
		Name: to.Name, Labels: map[string]string{serviceLabel: s.Name, poolLabel: s.Pool},
		OwnerReferences: []metav1.OwnerReference{{APIVersion: "batch/v1", Kind: "Job", Name: to.Name, UID: to.UID}},
	}
	files := &corev1.ConfigMap{ObjectMeta: meta, Immutable: new(true), Data: p.files(s, nodes)}
	if _, err := p.Kube.CoreV1().ConfigMaps(to.Namespace).Create(ctx, files, metav1.CreateOptions{}); err != nil && !apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("storing its inventory: %w", err)
	}
	if !to.Keys {
		return nil
	}
	keys := &corev1.Secret{ObjectMeta: meta, Immutable: new(true)}
	if keys.Data, err = p.keys(ctx, s, nodes); err != nil {
		return err
	}
	if _, err := p.Kube.CoreV1().Secrets(to.Namespace).Create(ctx, keys, metav1.CreateOptions{}); err != nil && !apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("storing its keys: %w", err)
	}
	return nil
}

func (p *pass) files(s *service.Service, nodes []node) map[string]string {
	type group struct {
		Hosts map[string]map[string]string `json:"hosts"`
	}
	groups := map[string]*group{}
	var hosts strings.Builder
	for _, n := range nodes {
		address := cmp.Or(cmp.Or(n.addresses...), n.name)
		// Ansible takes no hyphen in a group's name.
		name := strings.NewReplacer("-", "_", ".", "_").Replace(n.pool)
		if groups[name] == nil {
			groups[name] = new(group)
		}
		put(&groups[name].Hosts, n.name, map[string]string{"ansible_host": address, "pool": n.pool, "zone": n.zone, "instance_id": path.Base(n.providerID)})
		fmt.Fprintln(&hosts, address, n.name, n.pool)
	}
	shared := map[string]string{"cluster_id": p.Cluster.ID, "cluster_alias": p.Cluster.Alias}
	if s.SSHKey != "" {
		shared["ansible_ssh_private_key_file"] = service.Folder + "/" + sshKeyFile
	}
	// Maps of text always encode.
	inventory, _ := json.Marshal(map[string]any{"all": map[string]any{"vars": shared, "children": groups}})
	variables, _ := json.Marshal(merged(p.Asked.Vars))
	return map[string]string{inventoryFile: string(inventory), hostsFile: hosts.String(), variablesFile: string(variables)}
}

func (p *pass) keys(ctx context.Context, s *service.Service, nodes []node) (map[string][]byte, error) {
	keys := map[string][]byte{}
	if s.SSHKey != "" {
		pair, err := p.Secret(ctx, s.SSHKey)
		if err == nil {
			keys[sshKeyFile], err = pair.SSHPrivateKey()
		}
		if err != nil {
			return nil, err
		}
	}
	if s.CA == "" {
		return keys, nil
	}
	ca, err := p.Secret(ctx, s.CA)
	if err != nil {
		return nil, err
	}
	keys[authorityFile] = []byte(ca.Certificate)
	for _, n := range nodes {
		// Whoever can register a Node chooses its name, so the name must not be one that the API server grants rights to.
		holder := keyring.Holder{Name: "node:" + n.name, DNSNames: []string{n.name}, IPAddresses: n.addresses}
		issued, err := ca.Issue(holder, certificateLife, time.Now())
		if err != nil {
			return nil, fault.Failed("NoCertificate", "signing a certificate for node %s: %w", n.name, err)
		}
		keys[n.name+".crt"], keys[n.name+".key"] = []byte(issued.Certificate), []byte(issued.PrivateKey)
	}
	return keys, nil
}

func (p *pass) hasKeys(ctx context.Context, of job) (bool, error) {
	if !of.Keys {
		return false, nil
	}
	_, err := p.Kube.CoreV1().Secrets(of.Namespace).Get(ctx, of.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return false, nil
	}
	return err == nil, err
}

// withdrawKeys follows the end of a Job, so that its keys are not left lying about.
func (p *pass) withdrawKeys(ctx context.Context, ended job) error {
	has, err := p.hasKeys(ctx, ended)
	if has {
		err = p.Kube.CoreV1().Secrets(ended.Namespace).Delete(ctx, ended.Name, metav1.DeleteOptions{})
	}
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("deleting the keys of Job %s: %w", ended.Name, err)
	}
	return nil
}
