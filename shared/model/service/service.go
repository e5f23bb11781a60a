// Package service describes pool services: Jobs that run in order once a pool is ready. It does no I/O.
package service

import (
	"cmp"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/json"

	"github.com/slipway-dev/slipway/shared/base/suggest"
	"github.com/slipway-dev/slipway/shared/model/keyring"
)

// The annotations with which a Job asks for more.
const (
	GlobalAnnotation       = "slipway.dev/global"
	SSHKeyAnnotation       = "slipway.dev/ssh-key"
	CertificatesAnnotation = "slipway.dev/node-certificates"
)

// Where a Job finds what it is given.
const (
	Volume = "slipway"
	Folder = "/slipway"
)

const defaultDeadline int64 = 3600

// Service is one Job, rendered for one pool or, if it is global, for all.
type Service struct {
	Name string
	// Pool is empty if the service is global.
	Pool string
	Job  *batchv1.Job
	// Text is the Job as rendered, in JSON. Unlike Job, it does not change with the release of Slipway.
	Text string
	// SSHKey names a generated key pair, and CA the authority that signs the nodes' certificates.
	SSHKey, CA string
}

// Key tells the service from all others of its cluster.
func (s *Service) Key() string { return cmp.Or(s.Pool, "*") + "/" + s.Name }

// List is the services of one pool, in order. Lists share their global services.
type List struct {
	Pool     string
	Services []*Service
}

// Mistake is something wrong with a Job.
type Mistake struct {
	// Path holds the keys and list indexes that lead to it.
	Path    []any
	Message string
}

// Mistakes is the only error of Parse.
type Mistakes []Mistake

func (ms Mistakes) Error() string {
	messages := make([]string, len(ms))
	for i, mistake := range ms {
		messages[i] = mistake.Message
	}
	return strings.Join(messages, "\n")
}

func (ms *Mistakes) add(path []any, format string, args ...any) {
	*ms = append(*ms, Mistake{path, fmt.Sprintf(format, args...)})
}

// at reads a path as the JSON decoder writes it: spec.containers[0].name.
func at(field string, further ...any) (path []any) {
	for _, step := range strings.FieldsFunc(field, func(r rune) bool { return strings.ContainsRune(".[]", r) }) {
		if index, err := strconv.Atoi(step); err == nil && index >= 0 {
			path = append(path, index)
		} else {
			path = append(path, step)
		}
	}
	return append(path, further...)
}

func decode(text []byte) (job *batchv1.Job, mistakes Mistakes, readable bool) {
	job = new(batchv1.Job)
	unknown, err := json.UnmarshalStrict(text, job)
	if job.APIVersion != "batch/v1" || job.Kind != "Job" {
		mistakes.add(at("kind"), "a service is a Job of batch/v1: put other objects under manifests/")
	} else if mismatch, ok := errors.AsType[*stdjson.UnmarshalTypeError](err); ok {
		mistakes.add(at(mismatch.Field), "%s has a value of the wrong type: quote numbers and booleans where text belongs, and nowhere else", mismatch.Field)
	} else if err != nil {
		mistakes.add(nil, "is no valid Job: %v", err)
	}
	readable = len(mistakes) == 0
	for _, problem := range unknown {
		if field, ok := errors.AsType[json.FieldError](problem); ok && readable {
			mistakes.add(at(field.FieldPath()), "%v", problem)
		}
	}
	return job, mistakes, readable
}

// Parse reads a Job in JSON, and fills in the defaults.
func Parse(name, pool string, text []byte, secrets keyring.Declarations) (*Service, error) {
	job, mistakes, readable := decode(text)
	if !readable {
		return nil, mistakes
	}
	s := &Service{Name: name, Pool: pool, Job: job, Text: string(text), SSHKey: job.Annotations[SSHKeyAnnotation], CA: job.Annotations[CertificatesAnnotation]}
	s.readAnnotations(secrets, &mistakes)

	job.Namespace = cmp.Or(job.Namespace, "kube-system")
	job.Spec.ActiveDeadlineSeconds = cmp.Or(job.Spec.ActiveDeadlineSeconds, new(defaultDeadline))
	// A Job that went before its result was seen would have to run again.
	job.Spec.TTLSecondsAfterFinished = nil
	pod := &job.Spec.Template.Spec
	pod.RestartPolicy = cmp.Or(pod.RestartPolicy, corev1.RestartPolicyNever)
	if checkJob(job, &mistakes); len(mistakes) > 0 {
		return nil, mistakes
	}
	return s, nil
}

func (s *Service) readAnnotations(secrets keyring.Declarations, mistakes *Mistakes) {
	const annotations = "metadata.annotations"
	known := []string{GlobalAnnotation, SSHKeyAnnotation, CertificatesAnnotation}
	for _, key := range slices.Sorted(maps.Keys(s.Job.Annotations)) {
		if strings.HasPrefix(key, "slipway.dev/") && !slices.Contains(known, key) {
			mistakes.add(at(annotations, key), "unknown annotation %q: %s", key, suggest.Hint(key, known))
		}
	}
	for _, key := range known {
		if _, misplaced := s.Job.Spec.Template.Annotations[key]; misplaced {
			mistakes.add(at("spec.template."+annotations, key), "the annotation %s does nothing on the pod: move it to the Job's own metadata", key)
		}
	}
	switch s.Job.Annotations[GlobalAnnotation] {
	case "true":
		s.Pool = ""
	case "false", "":
	default:
		mistakes.add(at(annotations, GlobalAnnotation), `the annotation %s must be "true" or "false"`, GlobalAnnotation)
	}
	if s.SSHKey != "" && !slices.Contains(secrets.Names(keyring.KeyPair), s.SSHKey) {
		mistakes.add(at(annotations, SSHKeyAnnotation), "the annotation %s must name a secret of type keypair in cluster/secrets.yaml", SSHKeyAnnotation)
	}
	if s.CA != "" && !slices.Contains(secrets.Names(keyring.CA), s.CA) {
		mistakes.add(at(annotations, CertificatesAnnotation), "the annotation %s must name a secret of type ca in cluster/secrets.yaml", CertificatesAnnotation)
	}
}

func checkJob(job *batchv1.Job, mistakes *Mistakes) {
	const inPod = "spec.template.spec"
	label := func(path []any, what, name string) {
		if len(validation.IsDNS1123Label(name)) > 0 {
			mistakes.add(path, "%s must be an RFC 1123 label: write up to 63 lower-case letters, digits and inner hyphens", what)
		}
	}
	containers := func(key, noun string, list []corev1.Container) {
		for i, container := range list {
			label(at(inPod, key, i, "name"), fmt.Sprintf("the name of %s %d", noun, i+1), container.Name)
			if container.Image == "" {
				mistakes.add(at(inPod, key, i), "%s %d needs an image", noun, i+1)
			}
			if slices.ContainsFunc(container.VolumeMounts, func(mount corev1.VolumeMount) bool { return mount.MountPath == Folder }) {
				mistakes.add(at(inPod, key, i, "volumeMounts"), "Slipway mounts the inventory at %s: mount yours elsewhere", Folder)
			}
		}
	}
	pod := job.Spec.Template.Spec
	label(at("metadata.namespace"), "the namespace", job.Namespace)
	containers("initContainers", "init container", pod.InitContainers)
	containers("containers", "container", pod.Containers)
	for i, volume := range pod.Volumes {
		if label(at(inPod, "volumes", i), fmt.Sprintf("the name of volume %d", i+1), volume.Name); volume.Name == Volume {
			mistakes.add(at(inPod, "volumes", i), "the volume %s is Slipway's: rename yours", Volume)
		}
	}
	if len(pod.Containers) == 0 {
		mistakes.add(at(inPod), "spec.template.spec.containers needs a container")
	}
	if pod.RestartPolicy != corev1.RestartPolicyNever && pod.RestartPolicy != corev1.RestartPolicyOnFailure {
		mistakes.add(at(inPod, "restartPolicy"), "restartPolicy must be Never or OnFailure")
	}
	if job.Spec.Suspend != nil && *job.Spec.Suspend {
		mistakes.add(at("spec.suspend"), "a suspended Job never ends: remove spec.suspend")
	}
}

// MostServices bounds the services of all pools together, as the cluster's state has an entry for each.
const MostServices = 300

// CheckOrder refuses lists that would wait for each other for ever. A global service waits for every pool that lists it.
func CheckOrder(lists []List) error {
	keys := map[string]bool{}
	waiting := make([][]*Service, len(lists))
	for i, list := range lists {
		for _, s := range list.Services {
			if keys[s.Key()] = true; s.Pool == "" {
				waiting[i] = append(waiting[i], s)
			}
		}
	}
	if len(keys) > MostServices {
		return fmt.Errorf("the pools list %d services, and the limit is %d: join some, or make them global", len(keys), MostServices)
	}
	for {
		var stuck []string
		var free *Service
		for i, own := range waiting {
			if len(own) == 0 {
				continue
			}
			stuck = append(stuck, fmt.Sprintf("pool %s has %s first", lists[i].Pool, own[0].Name))
			if !slices.ContainsFunc(waiting, func(other []*Service) bool { return slices.Index(other, own[0]) > 0 }) {
				free = own[0]
			}
		}
		switch {
		case len(stuck) == 0:
			return nil
		case free == nil:
			return fmt.Errorf("global services run once, so pools must list them in the same order: %s", strings.Join(stuck, ", "))
		}
		for i := range waiting {
			waiting[i] = slices.DeleteFunc(waiting[i], func(s *Service) bool { return s == free })
		}
	}
}
