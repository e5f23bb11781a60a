package karpenter

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/slipway-dev/slipway/shared/cloud/kube/drain"
	"github.com/slipway-dev/slipway/shared/cloud/nodegroup"
)

var errUnavailable = errors.New("the service is unavailable")

// flaky fails one write to the world. After a kill, no write of that invocation gets through.
type flaky struct {
	*world
	at    int64
	way   string
	tried atomic.Int64
	dead  atomic.Bool
}

func (f *flaky) try(write func() error) error {
	if f.dead.Load() {
		return errUnavailable
	}
	if f.tried.Add(1) != f.at {
		return write()
	}
	if f.dead.Store(f.way == "killed"); f.way != "refused" {
		_ = write() // Nobody hears of it.
	}
	return errUnavailable
}

func (f *flaky) Terminate(ctx context.Context, instance string) error {
	return f.try(func() error { return f.world.Terminate(ctx, instance) })
}

func (f *flaky) Register(ctx context.Context, balancer nodegroup.Balancer, instance string, register bool) error {
	return f.try(func() error { return f.world.Register(ctx, balancer, instance, register) })
}

func (f *flaky) SetMark(ctx context.Context, node drain.Node, mark drain.Mark) error {
	return f.try(func() error { return f.world.SetMark(ctx, node, mark) })
}

func (f *flaky) Evict(ctx context.Context, pod drain.Pod) error {
	return f.try(func() error { return f.world.Evict(ctx, pod) })
}

func (f *flaky) Reserve(ctx context.Context, placeholder drain.Placeholder) error {
	return f.try(func() error { return f.world.Reserve(ctx, placeholder) })
}

func (f *flaky) Delete(ctx context.Context, pod drain.Pod) error {
	return f.try(func() error { return f.world.Delete(ctx, pod) })
}

func (f *flaky) SetClosed(ctx context.Context, pool Object, closed bool) error {
	return f.try(func() error { return f.world.SetClosed(ctx, pool, closed) })
}

func (f *flaky) Remove(ctx context.Context, object Object) error {
	return f.try(func() error { return f.world.Remove(ctx, object) })
}

func (f *flaky) finishes(task task) {
	r := &run{task: task}
	for deadline := time.Now().Add(time.Hour); time.Now().Before(deadline); time.Sleep(20 * time.Second) {
		report, err := r.invoke(f.t.Context(), f)
		switch {
		case f.dead.Swap(false), errors.Is(err, errUnavailable):
		case err != nil:
			f.t.Fatalf("write %d, %s: %v", f.at, f.way, err)
		case report.Done:
			return
		}
	}
	f.t.Fatalf("write %d, %s: it never ends", f.at, f.way)
}

func TestAFaultAtAnyWriteChangesNoEnding(t *testing.T) {
	for name, change := range map[string]func(*world) task{
		"a new image": func(w *world) task {
			w.class().AMISelectorTerms = []Term{{ID: newImage}}
			return w.task(nil, "batch")
		},
		"the removal of a pool": func(w *world) task {
			w.addPool("next")
			return w.task(nil, "next")
		},
	} {
		t.Run(name, func(t *testing.T) {
			try := func(at int64, way string) (ending map[string]any, struck bool) {
				synctest.Test(t, func(t *testing.T) {
					f := &flaky{world: newWorld(t, 4), at: at, way: way}
					f.finishes(change(f.world))
					time.Sleep(2 * bootTime)
					f.settle()
					struck, ending = f.tried.Load() >= at, map[string]any{
						"images": f.images(), "marks": f.marked(), "pods": len(f.pods), "evictions": len(f.evicted), "terminations": len(f.terminated),
						"pools": len(f.objects.NodePools), "classes": len(f.objects.Classes), "closed": f.objects.NodePools[0].closed(),
					}
				})
				return ending, struck
			}
			clean, _ := try(0, "")
			points := 0
			for _, way := range []string{"refused", "reply lost", "killed"} {
				for at := int64(1); ; at++ {
					ending, struck := try(at, way)
					if !struck {
						break
					}
					points++
					if diff := cmp.Diff(clean, ending); diff != "" {
						t.Errorf("write %d, %s (-clean +got):\n%s", at, way, diff)
					}
				}
			}
			if t.Logf("%d fault points", points); points == 0 {
				t.Error("nothing was written")
			}
		})
	}
}
