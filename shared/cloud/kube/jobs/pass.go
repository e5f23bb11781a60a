package jobs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/base/progress"
	"github.com/slipway-dev/slipway/shared/cloud/kube"
	"github.com/slipway-dev/slipway/shared/cloud/secretsmanager"
	"github.com/slipway-dev/slipway/shared/model/cluster"
	"github.com/slipway-dev/slipway/shared/model/service"
	"github.com/slipway-dev/slipway/shared/model/state"
)

// pass goes over the cluster once.
type pass struct {
	*Task
	journal *Journal
	// jobs holds each service's Jobs, oldest first.
	jobs  map[string][]job
	seen  map[string]Standing
	moved bool

	// These are read when first needed.
	nodes   map[string][]node
	hashKey []byte
}

func (t *Task) newPass(ctx context.Context, journal *Journal) (*pass, error) {
	p := &pass{Task: t, journal: journal, jobs: map[string][]job{}, seen: map[string]Standing{}}
	found, err := t.Kube.BatchV1().Jobs(metav1.NamespaceAll).List(ctx, metav1.ListOptions{LabelSelector: ownerLabel + "=" + t.owner()})
	if err != nil {
		return nil, fmt.Errorf("listing the services' Jobs: %w", err)
	}
	for i := range found.Items {
		if j, ok := jobOf(&found.Items[i]); ok {
			p.jobs[j.Key] = append(p.jobs[j.Key], j)
		}
	}
	for _, own := range p.jobs {
		slices.SortFunc(own, func(a, b job) int { return cmp.Compare(a.Attempt, b.Attempt) })
	}
	return p, nil
}

func put[V any](target *map[string]V, key string, value V) {
	if *target == nil {
		*target = map[string]V{}
	}
	(*target)[key] = value
}

// standing advances one service, for the pools that have reached it. What a person must fix fails those pools alone.
func (p *pass) standing(ctx context.Context, s *service.Service, pools []string) (Standing, error) {
	key := s.Key()
	if known := cmp.Or(p.journal.Settled[key], p.seen[key]); known.Status != "" {
		return known, nil
	}
	standing, err := p.advance(ctx, s, pools)
	_, refused := errors.AsType[*apierrors.StatusError](err)
	switch {
	case err == nil:
	case kube.Classify(err).Kind == fault.KindTransient || !refused && fault.ReasonOf(err) == "":
		return standing, err
	default:
		standing = failed(cmp.Or(fault.ReasonOf(err), "JobRefused"), "service %s: %v", s.Name, err)
	}
	if p.seen[key] = standing; standing.Status != cluster.Unknown {
		put(&p.journal.Settled, key, standing)
		p.moved = true
	}
	return standing, nil
}

func (p *pass) advance(ctx context.Context, s *service.Service, pools []string) (Standing, error) {
	last, exists := p.last(s)
	switch own := exists && last.Name == p.jobName(s); {
	case own && last.ending() == nil:
		return p.await(ctx, s, last)
	case own && last.succeeded():
		return Standing{Status: cluster.True, Reason: ran}, p.conclude(ctx, last)
	case own:
		return p.failure(ctx, s, last), p.conclude(ctx, last)
	case p.journal.Started[s.Key()+"/"+p.jobName(s)]:
		return failed("JobDeleted", "service %s: its Job %s was deleted before its result was seen", s.Name, p.jobName(s)), nil
	case exists && last.ending() == nil:
		return p.takeOver(ctx, s, last)
	case exists:
		if err := p.conclude(ctx, last); err != nil {
			return Standing{}, err
		}
	}

	wanted, err := p.inputs(ctx, s)
	switch {
	case err != nil:
		return Standing{}, err
	case len(wanted.nodes) == 0:
		p.waiveRenewal(s)
		return Standing{Status: cluster.True, Reason: noNodes}, nil
	case p.cause(s, wanted.hashes) == "":
		return Standing{Status: cluster.True, Reason: unchanged}, nil
	}
	if other, found := p.inTheWay(pools); found {
		return p.yield(ctx, s, other)
	}
	if standing := p.readiness(s, wanted.nodes, pools); standing.Status != cluster.True {
		return standing, nil
	}
	started, err := p.start(ctx, s, wanted, last.Attempt+1)
	if err != nil {
		return Standing{}, err
	}
	p.moved = true
	return p.await(ctx, s, started)
}

// waiveRenewal keeps the certificates of nodes that are gone from making runs due. New nodes run the service anyway.
func (p *pass) waiveRenewal(s *service.Service) {
	if deployed, known := p.journal.Deployed[s.Key()]; known && len(p.Asked.Nodes) == 0 {
		deployed.RenewAt = time.Time{}
		p.journal.Deployed[s.Key()] = deployed
	}
}

func (p *pass) last(s *service.Service) (job, bool) {
	own := p.jobs[s.Key()]
	if len(own) == 0 {
		return job{}, false
	}
	return own[len(own)-1], true
}

// cause says why a service must run, or is empty.
func (p *pass) cause(s *service.Service, now state.ServiceHashes) string {
	deployed := p.journal.Deployed[s.Key()]
	last, exists := p.last(s)
	switch then := deployed.Hashes; {
	case p.Asked.Forced() && deployed.Request == p.Request:
		return ""
	case p.Asked.Forced():
		return "it was asked for"
	case exists && !last.Partial && !last.succeeded():
		return "its last Job did not succeed"
	case then == state.ServiceHashes{}:
		return "it has not run yet"
	case then.Job != now.Job:
		return "its Job has changed"
	case then.Mounts != now.Mounts:
		return "a ConfigMap or Secret that it uses has changed"
	case then.Pool != now.Pool:
		return "the pool's configuration has changed"
	case then.Members != now.Members:
		return "the pool's nodes have changed"
	case !deployed.RenewAt.IsZero() && !time.Now().Before(deployed.RenewAt):
		return "its nodes' certificates are due"
	}
	return ""
}

func (p *pass) readiness(s *service.Service, nodes []node, pools []string) Standing {
	var unready []string
	var limit time.Duration
	for _, n := range nodes {
		if !n.ready && slices.Contains(pools, n.pool) {
			unready, limit = append(unready, n.name), max(limit, p.JoinTimeouts[n.pool])
		}
	}
	if len(unready) == 0 {
		return Standing{Status: cluster.True}
	}
	if _, noted := p.journal.Unready[s.Key()]; !noted {
		put(&p.journal.Unready, s.Key(), time.Now().UTC())
	}
	if time.Since(p.journal.Unready[s.Key()]) > limit {
		return failed("NodesNotReady", "service %s did not start, as %s stayed not Ready for %s: repair or terminate them",
			s.Name, progress.Names(unready), progress.Duration(limit))
	}
	return waiting("service %s waits up to %s for %s to be Ready", s.Name, progress.Duration(limit), progress.Names(unready))
}

// takeOver waits for an earlier run's Job, since two must never work on the same nodes. One that
// is outdated and has not begun makes way, so that a fix gets past an image that cannot be pulled.
func (p *pass) takeOver(ctx context.Context, s *service.Service, earlier job) (Standing, error) {
	wanted, err := p.inputs(ctx, s)
	if err != nil {
		return Standing{}, err
	}
	pods, err := p.pods(ctx, earlier.Job)
	if err != nil {
		return Standing{}, err
	}
	if earlier.Hashes == wanted.hashes || slices.ContainsFunc(pods, hasBegun) {
		return p.await(ctx, s, earlier)
	}
	return waiting("service %s: its outdated Job %s has not begun, and is being deleted", s.Name, earlier.Name),
		p.remove(ctx, earlier.Job, metav1.DeletePropagationForeground)
}

// inTheWay finds an earlier run's Job that is still at work in one of the pools.
func (p *pass) inTheWay(pools []string) (job, bool) {
	for _, key := range slices.Sorted(maps.Keys(p.jobs)) {
		for _, other := range p.jobs[key] {
			of := &service.Service{Name: other.Labels[serviceLabel], Pool: other.Labels[poolLabel]}
			if other.ending() == nil && other.Name != p.jobName(of) && (of.Pool == "" || slices.Contains(pools, of.Pool)) {
				return other, true
			}
		}
	}
	return job{}, false
}

// yield keeps a pool to one service at a time when a run takes over from another. A Job that has not
// begun is deleted: its service comes again in its turn.
func (p *pass) yield(ctx context.Context, s *service.Service, other job) (Standing, error) {
	pods, err := p.pods(ctx, other.Job)
	if err != nil {
		return Standing{}, err
	}
	if standing, is := stuck(s, other, pods); is {
		return standing, nil
	}
	if !slices.ContainsFunc(pods, hasBegun) {
		err = p.remove(ctx, other.Job, metav1.DeletePropagationForeground)
	}
	return waiting("service %s waits for Job %s/%s of an earlier run: %s", s.Name, other.Namespace, other.Name, describe(pods)), err
}

// overdue is how long after its deadline a Job may take to end.
const overdue = 15 * time.Minute

func (p *pass) await(ctx context.Context, s *service.Service, running job) (Standing, error) {
	if key := s.Key() + "/" + running.Name; !p.journal.Started[key] {
		if err := p.supply(ctx, s, running); err != nil {
			return Standing{}, err
		}
		put(&p.journal.Started, key, true)
	}
	pods, err := p.pods(ctx, running.Job)
	if standing, is := stuck(s, running, pods); is {
		return standing, err
	}
	return waiting("service %s runs as Job %s/%s, for up to %s: %s",
		s.Name, running.Namespace, running.Name, progress.Duration(deadline(s, running)), describe(pods)), err
}

func deadline(s *service.Service, running job) time.Duration {
	return time.Duration(*cmp.Or(running.Spec.ActiveDeadlineSeconds, s.Job.Spec.ActiveDeadlineSeconds)) * time.Second
}

func stuck(s *service.Service, running job, pods []corev1.Pod) (Standing, bool) {
	return failed("JobStuck", "service %s: Job %s/%s is past its deadline and does not end: %s; delete it", s.Name, running.Namespace, running.Name, describe(pods)),
		time.Since(running.CreationTimestamp.Time) > deadline(s, running)+overdue
}

func (p *pass) failure(ctx context.Context, s *service.Service, ended job) Standing {
	reason, how := cmp.Or(ended.ending().Reason, "JobFailed"), "failed"
	switch reason {
	case batchv1.JobReasonBackoffLimitExceeded:
		how = fmt.Sprintf("exhausted its backoff limit of %d", *cmp.Or(ended.Spec.BackoffLimit, new(int32(0))))
	case batchv1.JobReasonDeadlineExceeded:
		how = "ran past its activeDeadlineSeconds"
	}
	pods, _ := p.pods(ctx, ended.Job) // The Job's own verdict stands without them.
	return failed(reason, "service %s %s: %s; see `kubectl -n %s logs job/%s`", s.Name, how, describe(pods), ended.Namespace, ended.Name)
}

// conclude records a Job's success from its own receipt, and takes its keys away.
func (p *pass) conclude(ctx context.Context, ended job) error {
	if ended.succeeded() {
		deployed := p.journal.Deployed[ended.Key]
		deployed.Request = max(deployed.Request, ended.Request)
		if !ended.Partial {
			deployed.Hashes, deployed.Version, deployed.RenewAt = ended.Hashes, ended.Version, ended.RenewAt
			deployed.At = ended.ending().LastTransitionTime.UTC()
		}
		put(&p.journal.Deployed, ended.Key, deployed)
	}
	return p.withdrawKeys(ctx, ended)
}

// Change is a service that a run would start.
type Change struct {
	Service *service.Service
	Cause   string
}

// Preview lists the services that must run, by what the cluster holds now, and says whether earlier runs have left anything. It writes nothing.
func (t *Task) Preview(ctx context.Context, deployed map[string]state.Service) (changes []Change, leftovers bool, _ error) {
	p, err := t.newPass(ctx, &Journal{Deployed: deployed})
	if err != nil {
		return nil, false, err
	}
	for _, s := range t.Services() {
		wanted, err := p.inputs(ctx, s)
		if fault.ReasonOf(err) == missingReference || secretsmanager.IsMissing(err) {
			changes = append(changes, Change{s, "what it uses is yet to be made"})
		} else if err != nil {
			return nil, false, err
		} else if cause := p.cause(s, wanted.hashes); cause != "" && len(wanted.nodes) > 0 {
			changes = append(changes, Change{s, cause})
		}
	}
	for key, own := range p.jobs {
		for i, old := range own {
			leftovers = leftovers || old.ending() == nil || !p.keeps(key, len(own)-i)
		}
		if last := own[len(own)-1]; !leftovers && err == nil {
			leftovers, err = p.hasKeys(ctx, last)
		}
	}
	return changes, leftovers, err
}

// Services lists those of the pools that the run is for, each once.
func (t *Task) Services() []*service.Service {
	var all []*service.Service
	for _, list := range t.selected() {
		for _, s := range list.Services {
			if !slices.Contains(all, s) {
				all = append(all, s)
			}
		}
	}
	return all
}
