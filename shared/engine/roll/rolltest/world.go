// Package rolltest is a cluster and its groups of all three kinds in memory, for tests in virtual time.
//
// It has no goroutines: whatever was due happens at the next call. Its scheduler knows taints,
// selectors, cordons, the zones of volumes and one resource.
package rolltest

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sort"
	"sync"
	"time"

	"github.com/slipway-dev/slipway/shared/cloud/nodegroup"
)

// ErrKilled is the answer to every call between a kill and Revive.
var ErrKilled = errors.New("the process was killed")

// World implements a kind of pool, its load balancers and drain.Cluster. Set its fields before the first call, or inside At.
type World struct {
	nodegroup.Stackless
	Rand *rand.Rand
	// Boot says how long an instance takes to become a Ready node. With a negative time it never does.
	Boot func(*Instance) time.Duration
	// Lag is how old a listing of the groups may be.
	Lag time.Duration
	// KillAfter is asked after each write whether the caller dies there.
	KillAfter func() bool
	// Fail is asked before each write for an error to answer with, and whether the write takes effect all the same.
	Fail func(call string) (takesEffect bool, err error)
	// OnDrain and OnTerminate see a node before it is cordoned, and an instance before the caller ends it.
	OnDrain, OnTerminate func(*Instance)
	// Forcing says that a person has asked for evictions which would else be harm.
	Forcing bool
	// APIDown fails every call to Kubernetes.
	APIDown bool

	// Harm lists what no roll may cause.
	Harm []string
	// Calls counts requests by name, and Writes those that change something.
	Calls  map[string]int
	Writes int

	mutex     sync.Mutex
	now       time.Time
	events    []event
	serial    int
	killed    bool
	groups    []*Group
	instances map[string]*Instance
	nodes     []*Instance
	workloads []*Workload
	pending   []*Pod
	listing   listing
}

type event struct {
	at time.Time
	do func()
}

// New returns an empty world in which instances boot in a minute.
func New(seed uint64) *World {
	return &World{
		Rand:      rand.New(rand.NewPCG(seed, 0)),
		Boot:      func(*Instance) time.Duration { return time.Minute },
		Calls:     map[string]int{},
		now:       time.Now(),
		instances: map[string]*Instance{},
	}
}

// At has something happen after a time.
func (w *World) At(after time.Duration, do func()) {
	at := w.now.Add(after)
	i := sort.Search(len(w.events), func(i int) bool { return w.events[i].at.After(at) })
	w.events = slices.Insert(w.events, i, event{at, do})
}

// Now is the time of the event or call that is being handled.
func (w *World) Now() time.Time { return w.now }

// Do brings the world up to the present, and lets the caller change it.
func (w *World) Do(change func()) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.catchUp()
	change()
}

// Revive lets calls through again after a kill.
func (w *World) Revive() { w.killed = false }

// Between draws a duration.
func (w *World) Between(least, most time.Duration) time.Duration {
	return least + time.Duration(w.Rand.Int64N(int64(most-least)+1))
}

func (w *World) catchUp() {
	now := time.Now()
	for len(w.events) > 0 && !w.events[0].at.After(now) {
		next := w.events[0]
		w.events, w.now = w.events[1:], next.at
		next.do()
	}
	w.now = now
}

func (w *World) harm(format string, args ...any) {
	w.Harm = append(w.Harm, fmt.Sprintf(format, args...))
}

func (w *World) nextSerial() int {
	w.serial++
	return w.serial
}

func (w *World) read(name string, call func() error) error {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if w.killed {
		return ErrKilled
	}
	w.catchUp()
	w.Calls[name]++
	return call()
}

func (w *World) write(name string, call func() error) error {
	return w.read(name, func() error {
		w.Writes++
		if w.Fail != nil {
			if takesEffect, err := w.Fail(name); err != nil {
				if takesEffect {
					_ = call() // Nobody hears of it.
				}
				return err
			}
		}
		err := call()
		if w.killed = w.KillAfter != nil && w.KillAfter(); w.killed {
			return ErrKilled
		}
		return err
	})
}
