package addons

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/base/progress"
	"github.com/slipway-dev/slipway/shared/cloud/kube/applier"
	"github.com/slipway-dev/slipway/shared/config/addon/chart"
	"github.com/slipway-dev/slipway/shared/config/source"
	"github.com/slipway-dev/slipway/shared/engine/step"
)

// helmRelease is zero once Helm has let go.
type helmRelease struct {
	Revision int `json:"revision,omitempty"`
}

// helmSecrets are the revisions of the release of the add-on's name, the latest first.
func (i *installation) helmSecrets(ctx context.Context, api kubernetes.Interface) ([]corev1.Secret, error) {
	selector := labels.Set{"owner": "helm", "name": i.addon.Release}.String()
	list, err := api.CoreV1().Secrets(i.addon.Namespace).List(ctx, metav1.ListOptions{LabelSelector: selector})
	if err != nil {
		return nil, fmt.Errorf("looking for a Helm release %s: %w", i.addon.Release, err)
	}
	slices.SortFunc(list.Items, func(a, b corev1.Secret) int { return cmp.Compare(revisionOf(b), revisionOf(a)) })
	return list.Items, nil
}

func revisionOf(secret corev1.Secret) int {
	revision, _ := strconv.Atoi(secret.Labels["version"])
	return revision
}

// takeOver carries on from a live Helm release, with its revision and its generated values. It reports whether it has begun that.
func (i *installation) takeOver(ctx context.Context, api kubernetes.Interface, edition string) (bool, error) {
	r := &i.record
	if api == nil || i.addon.Chart == nil || r.Applied {
		return false, nil
	}
	secrets, err := i.helmSecrets(ctx, api)
	if err != nil || len(secrets) == 0 || revisionOf(secrets[0]) == r.Helm.Revision {
		return false, err
	}
	switch status := secrets[0].Labels["status"]; {
	case status == "uninstalled":
		return false, nil
	case strings.HasPrefix(status, "pending") || status == "uninstalling":
		return false, fault.Refused("HelmReleaseBusy", "add-on %s cannot take over Helm release %s, which is %s: let Helm finish, or run `helm rollback`", i.name, i.addon.Release, status)
	}
	live, err := chart.DecodeRelease(secrets[0].Data["release"])
	if err != nil {
		return false, fault.Refused("HelmReleaseBusy", "add-on %s cannot read its Helm release, Secret %s: %w", i.name, secrets[0].Name, err)
	}
	r.Helm.Revision, r.Revision, r.Edition, r.Operation, r.Due = live.Revision, live.Revision, edition, upgrade, nil
	if live.Revision == 1 {
		r.Operation = install
	}
	if err := i.recoverGenerated(ctx, live); err != nil {
		return false, err
	}
	same := live.Status == "deployed"
	for _, had := range live.Objects {
		at := slices.IndexFunc(i.out.Objects, func(o source.Object) bool {
			return o.Group() == had.Group() && o.Kind == had.Kind && o.Name == had.Name && o.Namespace == cmp.Or(had.Namespace, i.addon.Namespace)
		})
		if same = same && at >= 0 && bytes.Equal(i.out.Objects[at].JSON, had.JSON); at < 0 {
			i.abandoned = append(i.abandoned, had.String())
		}
	}
	if same && len(live.Objects) == len(i.out.Objects) {
		return true, nil
	}
	return true, i.begin(ctx, edition, "")
}

func (i *installation) recoverGenerated(ctx context.Context, live chart.LiveRelease) error {
	loaded, err := builderOf(i.in).Chart(ctx, i.addon)
	if err != nil {
		return err
	}
	input, err := i.input(ctx)
	if err != nil {
		return err
	}
	input.Release, input.Namespace, input.Values = i.addon.Release, i.addon.Namespace, i.addon.Values
	if i.record.Generated, err = loaded.Recover(ctx, input, live); err != nil {
		return fmt.Errorf("add-on %s: %w", i.name, err)
	}
	return i.build(ctx)
}

// retireHelm hides the release from Helm, whose upgrade or uninstall would now fight the add-on. Its history stays, for the way back.
func (i *installation) retireHelm(ctx context.Context, w step.Writers) (progress.Result, error) {
	if i.record.Helm.Revision == 0 {
		return step.Done, nil
	}
	api, err := w.Kube(ctx)
	if err != nil {
		return progress.Result{}, err
	}
	secrets, err := i.helmSecrets(ctx, api)
	if err != nil {
		return progress.Result{}, err
	}
	// The latest goes last, or Helm would take an earlier one for it.
	for _, secret := range slices.Backward(secrets) {
		const patch = `{"metadata": {"labels": {"owner": "` + applier.FieldManager + `"}}}`
		if _, err := api.CoreV1().Secrets(secret.Namespace).Patch(ctx, secret.Name, types.MergePatchType, []byte(patch), metav1.PatchOptions{}); err != nil {
			return progress.Result{}, fmt.Errorf("taking Secret %s from Helm: %w", secret.Name, err)
		}
	}
	i.record.Helm = helmRelease{}
	return step.Done, nil
}
