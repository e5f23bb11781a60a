package jobs

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/model/service"
	"github.com/slipway-dev/slipway/shared/model/state"
)

const (
	ownerLabel        = "slipway.dev/services-of"
	serviceLabel      = "slipway.dev/service"
	poolLabel         = "slipway.dev/pool"
	receiptAnnotation = "slipway.dev/receipt"
	receiptFormat     = 1

	// jobsKept is how many Jobs of a service stay, for their logs.
	jobsKept = 3
	// longestStem leaves room in a label for the run's hash, and for the suffix of the Job's pods.
	longestStem = 46
)

// receipt travels on the Job, so that whichever run sees it end knows what it deployed.
type receipt struct {
	Format  int                 `json:"format"`
	Key     string              `json:"key"`
	Attempt int                 `json:"attempt"`
	Hashes  state.ServiceHashes `json:"hashes"`
	Version string              `json:"version"`
	Request int64               `json:"request,omitempty"`
	Partial bool                `json:"partial,omitempty"`
	Keys    bool                `json:"keys,omitempty"`
	RenewAt time.Time           `json:"renew_at,omitzero"`
}

type job struct {
	*batchv1.Job
	receipt
}

// jobOf refuses a copy that someone made of a Job under another name.
func jobOf(found *batchv1.Job) (job, bool) {
	j := job{Job: found}
	return j, json.Unmarshal([]byte(found.Annotations[receiptAnnotation]), &j.receipt) == nil && found.Labels[serviceLabel] != "" &&
		found.Annotations[nameAnnotation] == found.Name
}

const nameAnnotation = "slipway.dev/job"

func (j job) ending() *batchv1.JobCondition {
	for _, condition := range j.Status.Conditions {
		if condition.Status == corev1.ConditionTrue && (condition.Type == batchv1.JobComplete || condition.Type == batchv1.JobFailed) {
			return &condition
		}
	}
	return nil
}

func (j job) succeeded() bool { return j.ending() != nil && j.ending().Type == batchv1.JobComplete }

func (t *Task) owner() string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(t.Cluster.ID))) }

// jobName is the same throughout a run, so the API server refuses a second Job.
func (t *Task) jobName(s *service.Service) string {
	stem := strings.Map(func(r rune) rune {
		if r >= 'a' && r <= 'z' || r >= '0' && r <= '9' {
			return r
		}
		return '-'
	}, s.Name+"-"+strings.ToLower(s.Pool))
	return fmt.Sprintf("%s-%.5x", strings.TrimRight(stem[:min(len(stem), longestStem)], "-"), sha256.Sum256([]byte(t.Run+"\n"+s.Key())))
}

func merged(parts ...map[string]string) map[string]string {
	all := map[string]string{}
	for _, one := range parts {
		maps.Copy(all, one)
	}
	return all
}

func (p *pass) start(ctx context.Context, s *service.Service, wanted inputs, attempt int) (job, error) {
	made := job{Job: s.Job.DeepCopy(), receipt: receipt{
		Format: receiptFormat, Key: s.Key(), Attempt: attempt, Hashes: wanted.hashes, Version: p.Version,
		Partial: p.Asked.Partial(), Keys: s.SSHKey != "" || s.CA != "",
	}}
	if p.Asked.Forced() {
		made.Request = p.Request
	}
	if s.CA != "" {
		made.RenewAt = time.Now().Add(certificateLife / 3 * 2).UTC()
	}
	text, err := json.Marshal(made.receipt)
	if err != nil {
		return made, fmt.Errorf("encoding the receipt: %w", err)
	}
	made.Name, made.GenerateName = p.jobName(s), ""
	labels := map[string]string{serviceLabel: s.Name, poolLabel: s.Pool}
	made.Labels = merged(made.Labels, labels, map[string]string{ownerLabel: p.owner()})
	made.Annotations = merged(made.Annotations, map[string]string{receiptAnnotation: string(text), nameAnnotation: made.Name})
	made.Spec.Template.Labels = merged(made.Spec.Template.Labels, labels)
	p.equip(s, made)

	made.Job, err = p.Kube.BatchV1().Jobs(made.Namespace).Create(ctx, made.Job, metav1.CreateOptions{})
	// client-go repeats a request that has timed out on the server, where it may have succeeded. The next pass finds the Job.
	if apierrors.IsAlreadyExists(err) {
		return made, fault.Transient("Unavailable", "creating its Job: %w", err)
	} else if err != nil {
		return made, fmt.Errorf("creating its Job: %w", err)
	}
	p.jobs[s.Key()] = append(p.jobs[s.Key()], made)
	return made, nil
}

// equip mounts the Job's files in every container, and says where they are.
func (p *pass) equip(s *service.Service, j job) {
	named := corev1.LocalObjectReference{Name: j.Name}
	sources := []corev1.VolumeProjection{{ConfigMap: &corev1.ConfigMapProjection{LocalObjectReference: named}}}
	if j.Keys {
		sources = append(sources, corev1.VolumeProjection{Secret: &corev1.SecretProjection{LocalObjectReference: named}})
	}
	files := &corev1.ProjectedVolumeSource{Sources: sources}
	if j.Keys {
		files.DefaultMode = new(int32(0o400)) // SSH refuses a key that others can read.
	}
	pod := &j.Spec.Template.Spec
	pod.Volumes = append(pod.Volumes, corev1.Volume{Name: service.Volume, VolumeSource: corev1.VolumeSource{Projected: files}})

	var variables []corev1.EnvVar
	for _, pair := range [][2]string{
		{"SLIPWAY_SERVICE", s.Name}, {"SLIPWAY_POOL", s.Pool}, {"ANSIBLE_INVENTORY", service.Folder + "/" + inventoryFile},
		{"ANSIBLE_RUN_TAGS", strings.Join(p.Asked.Tags, ",")}, {"ANSIBLE_SKIP_TAGS", strings.Join(p.Asked.SkipTags, ",")},
	} {
		if pair[1] != "" {
			variables = append(variables, corev1.EnvVar{Name: pair[0], Value: pair[1]})
		}
	}
	for _, containers := range [][]corev1.Container{pod.InitContainers, pod.Containers} {
		for i := range containers {
			own := slices.DeleteFunc(containers[i].Env, func(own corev1.EnvVar) bool {
				return slices.ContainsFunc(variables, func(given corev1.EnvVar) bool { return given.Name == own.Name })
			})
			containers[i].Env = slices.Concat(variables, own)
			containers[i].VolumeMounts = append(containers[i].VolumeMounts, corev1.VolumeMount{Name: service.Volume, MountPath: service.Folder, ReadOnly: true})
		}
	}
}

func (p *pass) remove(ctx context.Context, old *batchv1.Job, how metav1.DeletionPropagation) error {
	options := metav1.DeleteOptions{PropagationPolicy: &how, Preconditions: metav1.NewUIDPreconditions(string(old.UID))}
	if err := p.Kube.BatchV1().Jobs(old.Namespace).Delete(ctx, old.Name, options); err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("deleting Job %s/%s: %w", old.Namespace, old.Name, err)
	}
	return nil
}

// cleanUp deletes old Jobs, and forgets the services that no pool lists. A run with a list of its own cannot tell which those are.
func (p *pass) cleanUp(ctx context.Context) error {
	maps.DeleteFunc(p.journal.Deployed, func(key string, _ state.Service) bool { return !p.keeps(key, 1) })
	p.journal.Jobs = len(p.journal.Deployed) > 0
	for key, own := range p.jobs {
		for i, old := range own {
			if old.ending() == nil || p.keeps(key, len(own)-i) {
				p.journal.Jobs = true
			} else if err := p.remove(ctx, old.Job, metav1.DeletePropagationBackground); err != nil {
				return err
			}
		}
	}
	return nil
}

// keeps reports whether a service's nth newest Job stays once it has ended.
func (p *pass) keeps(key string, nth int) bool {
	return nth <= jobsKept && (len(p.Asked.Names) > 0 || slices.ContainsFunc(p.Lists, func(list service.List) bool {
		return slices.ContainsFunc(list.Services, func(s *service.Service) bool { return s.Key() == key })
	}))
}

// pods returns the Job's pods, oldest first.
func (p *pass) pods(ctx context.Context, of *batchv1.Job) ([]corev1.Pod, error) {
	found, err := p.Kube.CoreV1().Pods(of.Namespace).List(ctx, metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(of.Spec.Selector)})
	if err != nil {
		return nil, fmt.Errorf("listing the pods of Job %s: %w", of.Name, err)
	}
	slices.SortStableFunc(found.Items, func(a, b corev1.Pod) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	return found.Items, nil
}

func hasBegun(pod corev1.Pod) bool {
	return pod.Status.Phase != corev1.PodPending ||
		slices.ContainsFunc(pod.Status.InitContainerStatuses, func(c corev1.ContainerStatus) bool { return c.State.Waiting == nil })
}

// describe says how the newest pod is. It leaves out what containers wrote, which may be secret.
func describe(pods []corev1.Pod) string {
	if len(pods) == 0 {
		return "it has no pod"
	}
	pod := pods[len(pods)-1]
	for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if ended := cmp.Or(c.State.Terminated, c.LastTerminationState.Terminated); ended != nil && ended.ExitCode != 0 {
			return fmt.Sprintf("container %s of pod %s exited with %d (%s)", c.Name, pod.Name, ended.ExitCode, ended.Reason)
		}
		if c.State.Waiting != nil {
			return fmt.Sprintf("container %s of pod %s waits (%s)", c.Name, pod.Name, c.State.Waiting.Reason)
		}
	}
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionFalse {
			return fmt.Sprintf("pod %s has no node (%s)", pod.Name, condition.Message)
		}
	}
	return fmt.Sprintf("pod %s is %s", pod.Name, cmp.Or(pod.Status.Reason, string(pod.Status.Phase)))
}
