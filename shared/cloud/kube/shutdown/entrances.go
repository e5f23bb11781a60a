package shutdown

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/slipway-dev/slipway/shared/cloud/kube"
)

// copyLabel is on the Secrets that keep what DeleteEntrances has deleted. An Ingress's annotations may hold credentials.
const copyLabel = "slipway.dev/deleted-by-teardown"

// Entrance is a copy of a Service or an Ingress.
type Entrance struct {
	Service *corev1.Service       `json:"service,omitempty"`
	Ingress *networkingv1.Ingress `json:"ingress,omitempty"`

	secret string
}

// Kind is that of the object.
func (e Entrance) Kind() string {
	if e.Service != nil {
		return "Service"
	}
	return "Ingress"
}

func (e Entrance) meta() *metav1.ObjectMeta {
	if e.Service != nil {
		return &e.Service.ObjectMeta
	}
	return &e.Ingress.ObjectMeta
}

// Name has the namespace too.
func (e Entrance) Name() string { return e.meta().Namespace + "/" + e.meta().Name }

// DeleteEntrances deletes the objects for which controllers make load balancers, and names those that it found.
// One that cannot be deleted does not spare the others.
func DeleteEntrances(ctx context.Context, api kubernetes.Interface) ([]string, error) {
	var found []string
	var problems []error
	remove := func(e Entrance, call func(context.Context, string, metav1.DeleteOptions) error) {
		name := e.Kind() + " " + e.Name()
		if found = append(found, name); e.meta().DeletionTimestamp != nil {
			return
		}
		err := e.keep(ctx, api)
		if err == nil {
			err = call(ctx, e.meta().Name, metav1.DeleteOptions{})
		}
		if err != nil && !apierrors.IsNotFound(err) && len(problems) == 0 {
			problems = append(problems, fmt.Errorf("deleting %s: %w", name, err))
		}
	}
	services := kube.Each(ctx, api.CoreV1().Services("").List, func(service *corev1.Service) {
		if service.Spec.Type == corev1.ServiceTypeLoadBalancer {
			remove(Entrance{Service: service}, api.CoreV1().Services(service.Namespace).Delete)
		}
	})
	ingresses := kube.Each(ctx, api.NetworkingV1().Ingresses("").List, func(ingress *networkingv1.Ingress) {
		remove(Entrance{Ingress: ingress}, api.NetworkingV1().Ingresses(ingress.Namespace).Delete)
	})
	return found, errors.Join(append(problems, services, ingresses)...)
}

func (e Entrance) keep(ctx context.Context, api kubernetes.Interface) error {
	text, err := json.Marshal(e)
	if err != nil {
		return err
	}
	_, err = api.CoreV1().Secrets(metav1.NamespaceSystem).Create(ctx, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: "slipway-deleted-" + string(e.meta().UID), Labels: map[string]string{copyLabel: "true"}},
		Data:       map[string][]byte{"object": text},
	}, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

// Deleted lists the copies that DeleteEntrances has kept.
func Deleted(ctx context.Context, api kubernetes.Interface) (entrances []Entrance, _ error) {
	list, err := api.CoreV1().Secrets(metav1.NamespaceSystem).List(ctx, metav1.ListOptions{LabelSelector: copyLabel})
	if err != nil {
		return nil, fmt.Errorf("listing the objects that a teardown has deleted: %w", err)
	}
	for _, secret := range list.Items {
		e := Entrance{secret: secret.Name}
		if json.Unmarshal(secret.Data["object"], &e) == nil && (e.Service != nil || e.Ingress != nil) {
			entrances = append(entrances, e)
		}
	}
	return entrances, nil
}

// Recreate makes the object again, unless a namesake has taken its place. It reports false while the original is still being deleted.
func (e Entrance) Recreate(ctx context.Context, api kubernetes.Interface) (done bool, err error) {
	meta := e.meta()
	meta.UID, meta.ResourceVersion, meta.Finalizers = "", "", nil
	var live metav1.Object
	if e.Service != nil {
		e.Service.Spec.ClusterIP, e.Service.Spec.ClusterIPs = "", nil // Another may have them by now.
		services := api.CoreV1().Services(meta.Namespace)
		if live, err = services.Get(ctx, meta.Name, metav1.GetOptions{}); apierrors.IsNotFound(err) {
			live, err = services.Create(ctx, e.Service, metav1.CreateOptions{})
		}
	} else {
		ingresses := api.NetworkingV1().Ingresses(meta.Namespace)
		if live, err = ingresses.Get(ctx, meta.Name, metav1.GetOptions{}); apierrors.IsNotFound(err) {
			live, err = ingresses.Create(ctx, e.Ingress, metav1.CreateOptions{})
		}
	}
	switch {
	case apierrors.IsNotFound(err): // Its namespace has gone since.
	case err != nil:
		return false, fmt.Errorf("making %s %s again from Secret %s/%s: %w", e.Kind(), e.Name(), metav1.NamespaceSystem, e.secret, err)
	case live.GetDeletionTimestamp() != nil:
		return false, nil
	}
	if err := api.CoreV1().Secrets(metav1.NamespaceSystem).Delete(ctx, e.secret, metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
		return false, fmt.Errorf("deleting the copy of %s %s: %w", e.Kind(), e.Name(), err)
	}
	return true, nil
}
