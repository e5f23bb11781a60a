package e2e

import (
	"bytes"
	"context"
	"hash/fnv"
	"io"
	"math/rand/v2"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/slipway-dev/slipway/sandbox/cloud"
	"github.com/slipway-dev/slipway/shared/engine/invoke"
	"github.com/slipway-dev/slipway/shared/model/state"
	"github.com/slipway-dev/slipway/shared/model/workflow"
	"github.com/slipway-dev/slipway/statemachine/runner"
)

type plot = func(*attempt) (*http.Response, error)

// The ways in which a write fails.
const (
	refused   = "refused"
	replyLost = "reply lost"
	killed    = "killed"
)

var ways = []string{refused, replyLost, killed}

// mostShapes bounds the strikes on one call to one resource, whose requests may differ by a random token for ever.
const mostShapes = 3

var varying = regexp.MustCompile(`[0-9A-Za-z]*\d[0-9A-Za-z]*`)

// blanked leaves out IDs, digests and times.
func blanked(text string) string { return varying.ReplaceAllString(text, "#") }

// eachWrite strikes the first of each distinct write in each stage, in the way that choose names, if any.
// The table and Step Functions are spared: package functions fails each write to those.
func eachWrite(choose func(write string) string) func(*saboteur) plot {
	return func(b *saboteur) plot {
		var mu sync.Mutex
		seen := map[string][]string{}
		first := func(write, shape string) bool {
			mu.Lock()
			defer mu.Unlock()
			if len(seen[write]) == mostShapes || slices.Contains(seen[write], shape) {
				return false
			}
			seen[write] = append(seen[write], shape)
			return true
		}
		return func(a *attempt) (*http.Response, error) {
			if !a.Write || a.Service == "dynamodb" || a.Service == "states" {
				return a.send()
			}
			write := strings.Join([]string{b.currentStage(), a.Service, a.Action, blanked(a.Resource)}, " ")
			if _, again := a.refused.Load(write); again {
				return a.refuse(cloud.ServerError, http.StatusInternalServerError)
			}
			way := choose(write)
			if way == "" || !first(write, blanked(string(a.body))) {
				return a.send()
			}
			b.count(a.Service + ":" + a.Action)
			b.t.Logf("%s: %s in %s", way, write, a.function)
			switch way {
			case refused:
				a.refused.Store(write, true)
				return a.refuse(cloud.ServerError, http.StatusInternalServerError)
			case replyLost:
				return a.loseReply()
			default:
				return a.kill()
			}
		}
	}
}

// oneIn chooses a share of the writes, and a way for each.
func oneIn(n int, seed uint64) func(string) string {
	return func(write string) string {
		digest := fnv.New64()
		_, _ = io.WriteString(digest, write)
		if drawn := rand.New(rand.NewPCG(seed, digest.Sum64())).IntN(n * len(ways)); drawn < len(ways) {
			return ways[drawn]
		}
		return ""
	}
}

// staleFor is how far an eventually consistent service may lag.
const staleFor = 2 * time.Second

var eventuallyConsistent = []string{"autoscaling", "ec2", "elasticloadbalancing"}

// storm is every kind of trouble at once.
type storm struct {
	*saboteur
	drawing sync.Mutex
	random  *rand.Rand
	// answers has each read's last answer, lastWrite the time of each service's last write, and disasters those of each stage.
	answers, lastWrite, disasters sync.Map
}

type pastAnswer struct {
	at     time.Time
	header http.Header
	body   []byte
}

func randomFaults(seed uint64) func(*saboteur) plot {
	return func(b *saboteur) plot {
		s := &storm{saboteur: b, random: rand.New(rand.NewPCG(seed, 0))}
		b.t.Cleanup(b.Intercept(s.deliver))
		return s.strike
	}
}

func (s *storm) draw(n int) int {
	s.drawing.Lock()
	defer s.drawing.Unlock()
	return s.random.IntN(n)
}

// once is true at most once in a stage, and then almost surely early in it.
func (s *storm) once(disaster string) bool {
	if s.draw(6) > 0 {
		return false
	}
	_, past := s.disasters.LoadOrStore(s.currentStage()+disaster, true)
	return !past
}

// deliver drops the stream's records of every other stage, and doubles the rest.
func (s *storm) deliver(ctx context.Context, function workflow.Function, event []byte, next invoke.Handler) ([]byte, error) {
	if function != workflow.Trigger || !bytes.Contains(event, []byte(s.account)) {
		return next(ctx, event)
	}
	if slices.Index(stages, s.currentStage())%2 == 1 {
		s.count("dropped stream record")
		return []byte("{}"), nil
	}
	s.count("duplicated stream record")
	_, _ = next(ctx, event) // The second delivery's answer counts.
	return next(ctx, event)
}

func (s *storm) strike(a *attempt) (*http.Response, error) {
	if a.toCluster && a.Write && a.run != "" {
		s.disaster(a)
	}
	switch drawn := s.draw(100); {
	case a.toCluster && a.expired.Load():
		return a.refuse(cloud.Expired, http.StatusUnauthorized)
	case drawn < 10:
		s.count("throttled")
		return a.refuse(cloud.Throttled, http.StatusTooManyRequests)
	case drawn < 20 && a.Write && drawn%2 == 0:
		s.count("5xx")
		if response, err := a.send(); err == nil {
			_ = response.Body.Close()
		}
		return a.refuse(cloud.ServerError, http.StatusGatewayTimeout)
	case drawn < 20:
		s.count("5xx")
		return a.refuse(cloud.ServerError, http.StatusInternalServerError)
	case !slices.Contains(eventuallyConsistent, a.Service):
		return a.send()
	case a.Write:
		defer func() { s.lastWrite.Store(a.Service, time.Now()) }()
		return a.send()
	default:
		return s.readStale(a)
	}
}

// readStale may repeat an answer from before the service's last write.
func (s *storm) readStale(a *attempt) (*http.Response, error) {
	known, _ := s.answers.Load(string(a.body))
	written, _ := s.lastWrite.Load(a.Service)
	past, _ := known.(pastAnswer)
	if at, ok := written.(time.Time); ok && past.at.Before(at) && time.Since(past.at) < staleFor && s.draw(2) == 0 {
		s.count("stale read")
		return &http.Response{StatusCode: http.StatusOK, Header: past.header.Clone(), Body: io.NopCloser(bytes.NewReader(past.body)), ContentLength: -1, Request: a.request}, nil
	}
	response, err := a.send()
	if err != nil || response.StatusCode != http.StatusOK {
		return response, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, err
	}
	s.answers.Store(string(a.body), pastAnswer{time.Now(), response.Header.Clone(), body})
	response.Body = io.NopCloser(bytes.NewReader(body))
	return response, nil
}

// disaster strikes just before a write to the cluster.
func (s *storm) disaster(a *attempt) {
	switch {
	case s.once("expiry"):
		s.count("expired credentials")
		a.expired.Store(true)
	case s.once("outage"):
		if found, err := s.Clusters.Find(s.record.ID); err == nil {
			s.count("vanished API server")
			found.SetReachable(false)
			time.AfterFunc(4*time.Second, func() { found.SetReachable(true) })
		}
	case s.once("stop"):
		s.stopAndRedrive(a)
	}
}

// stopAndRedrive holds the write back until its run has lost the lock, and a successor could have begun.
func (s *storm) stopAndRedrive(a *attempt) {
	executions := s.Workflows.List()
	i := slices.IndexFunc(executions, func(e runner.Execution) bool { return e.Name == a.run && e.Status == runner.Running })
	if i < 0 {
		return
	}
	arn := executions[i].ARN
	if _, err := s.Workflows.Stop(arn, "", "stopped from outside"); err != nil {
		s.find("stopping %s: %v", arn, err)
	}
	s.count("stopped execution")
	// In one stage the redrive comes at once, and may still find the lock its own.
	if s.currentStage() != stages[0] {
		for ctx := a.request.Context(); ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
			if known, _, err := state.Items.Get(ctx, s.Registry().Table, s.record.ID); err == nil && known.Lock != nil && known.Lock.Run != a.run {
				s.count("write after the lock was lost")
				time.Sleep(time.Second)
				break
			}
		}
	}
	if _, err := s.Workflows.Redrive(arn); err == nil {
		s.count("redrive")
	}
}
