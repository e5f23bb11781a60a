package applier_test

import (
	"fmt"
	"strings"
)

func namespace(name string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Namespace, metadata: {name: %s}}", name)
}

func configMap(name, data string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, namespace: NS}, data: {%s}}", name, data)
}

// numbered gives the ConfigMaps c<from> up to, and without, c<to>.
func numbered(from, to int) string {
	var documents []string
	for i := from; i < to; i++ {
		documents = append(documents, configMap(fmt.Sprintf("c%d", i), "a: b"))
	}
	return strings.Join(documents, "\n---\n")
}

// with adds fields to the first metadata of a manifest.
func with(metadata, text string) string {
	return strings.Replace(text, "metadata: {", "metadata: {"+metadata+", ", 1)
}

func annotated(name, value, text string) string {
	return with(fmt.Sprintf("annotations: {slipway.dev/%s: %q}", name, value), text)
}

func inNamespace(name, text string) string {
	return strings.ReplaceAll(text, "namespace: NS", "namespace: "+name)
}

func deployment(spec, container string) string {
	return fmt.Sprintf(`apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: NS}
spec:
  %s
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, %s}]}`, spec, container)
}

func job(image string) string {
	return fmt.Sprintf(`{apiVersion: batch/v1, kind: Job, metadata: {name: once, namespace: NS},
  spec: {backoffLimit: 0, template: {metadata: {labels: {a: b}}, spec: {restartPolicy: Never, containers: [{name: once, image: %q}]}}}}`, image)
}

func claim(class string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, namespace: NS},
  spec: {storageClassName: %s, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`, class)
}

func service(port int) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Service, metadata: {name: front, namespace: NS}, spec: {ports: [{name: http, port: %d}]}}", port)
}

const (
	widgetDefinition = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.NS.example.com}
spec:
  group: NS.example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {size: {type: integer}}}}}`

	widget = "{apiVersion: NS.example.com/v1, kind: Widget, metadata: {name: gear, namespace: NS}, size: 3}"
)

// scripted gives a workload's pods an annotation of the sandbox's kubelet.
func scripted(name, value, text string) string {
	return strings.Replace(text, "metadata: {labels:", fmt.Sprintf("metadata: {annotations: {sandbox.slipway.dev/%s: %q}, labels:", name, value), 1)
}

func withSpec(spec, text string) string {
	return strings.Replace(text, "spec: {", "spec: {"+spec+", ", 1)
}

// freeDefinition lets a Widget have any spec and status.
var freeDefinition = strings.Replace(widgetDefinition, "properties: {size: {type: integer}}}}", `properties: {size: {type: integer},
      spec: {type: object, x-kubernetes-preserve-unknown-fields: true}, status: {type: object, x-kubernetes-preserve-unknown-fields: true}}}}, subresources: {status: {}}`, 1)

func webhook(kind, rest string) string {
	return fmt.Sprintf(`{apiVersion: admissionregistration.k8s.io/v1, kind: %sWebhookConfiguration, metadata: {name: NS}, webhooks: [{name: NS.example.com,
  sideEffects: None, admissionReviewVersions: [v1], namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: NS}}, %s}]}`, kind, rest)
}
