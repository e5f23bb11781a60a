package karpenter

import (
	"testing"
	"time"

	"github.com/slipway-dev/slipway/shared/cloud/controlplane"
	"github.com/slipway-dev/slipway/shared/cloud/kube/drain"
)

// The world itself fails any test in which an outdated node loses its shield.
func TestKarpenterCannotCarryOnARollThatHasStopped(t *testing.T) {
	ids := func(w *world) (all []string) {
		for _, m := range w.machines {
			all = append(all, m.ID)
		}
		return all
	}
	shield := drain.Mark{Stage: drain.Staying, Shielded: true}

	scenario(t, "after a failure, until the change is taken back", 3, func(t *testing.T, w *world) {
		old := ids(w)
		w.class().AMISelectorTerms = []Term{{ID: badImage}}
		w.fails(w.task(nil, "batch"), "NodesNotReady", "the trial node")
		w.cleansUp()
		same(t, w.shielded(), old)

		writes := w.writes
		w.cleansUp()
		same(t, w.writes, writes)

		w.class().AMISelectorTerms = []Term{{ID: oldImage}}
		w.finishes(w.task(nil, "batch"))
		same(t, []any{w.marked(), w.evicted, ids(w)}, []any{[]drain.Stage{}, []string{}, old})
	})
	scenario(t, "after a cancel in the middle of a drain, which loses its cordon and its clock", 1, func(t *testing.T, w *world) {
		w.class().UserData, w.held["app-0"] = "new", true
		_, _ = w.runFor(5*time.Minute, w.task(nil, "batch"))
		same(t, w.marked(), []drain.Stage{drain.Draining})
		w.cleansUp()
		same(t, w.machines[0].node.Mark, shield)
	})
	scenario(t, "for a node that is skipped", 2, func(t *testing.T, w *world) {
		old := ids(w)
		w.class().UserData, w.machines[0].node.Mark, w.machines[1].node.Mark = "new", shield, shield
		task := w.task(nil, "batch")
		task.SkipNodes = old[:1]
		same(t, len(w.finishes(task).Skipped), 1)
		same(t, w.shielded(), old[:1])
	})
	scenario(t, "under clc, once the window has closed", 1, func(t *testing.T, w *world) {
		w.class().UserData = "new"
		task := w.task(items{"slipway_maintenance_window": "Mon-Sun 01:00-02:00 UTC", "slipway_clc_timeout": "3h"}, "batch")
		task.Controller = true
		report, err := w.runFor(2*time.Hour, task)
		same(t, []any{report.Until.IsZero(), err, w.machines[0].node.Mark}, []any{false, nil, shield})
	})
	scenario(t, "for a node that Karpenter has taken, and may give up again", 2, func(t *testing.T, w *world) {
		old := ids(w)
		w.class().AMISelectorTerms, w.machines[0].node.Disrupted = []Term{{ID: badImage}}, true
		w.fails(w.task(nil, "batch"), "NodesNotReady", "the trial node")
		w.cleansUp()
		same(t, w.shielded(), old)
	})
	for name, test := range map[string]struct {
		late    time.Duration
		upgrade bool
	}{"for drift that Karpenter reports late": {20 * time.Second, false}, "until Karpenter has learnt of an upgrade": {6 * time.Minute, true}} {
		scenario(t, name, 2, func(t *testing.T, w *world) {
			old, task := ids(w), w.task(nil, "batch")
			for _, m := range w.machines {
				m.node.Mark, m.node.Kubelet = shield, "v1.36.1"
			}
			if test.upgrade {
				w.class().AMISelectorTerms, task.Skew.EKS = []Term{{ID: oldImage}, {}}, controlplane.Parse("1.37")
			}
			time.AfterFunc(test.late, func() {
				defer w.read()()
				same(t, w.shielded(), old)
				w.claim(w.machines[0], nil, true)
				w.claim(w.machines[1], nil, true)
			})
			w.finishes(task)
			same(t, []any{w.terminated, w.marked()}, []any{old, []drain.Stage{}})
		})
	}
	scenario(t, "for drift that only Karpenter sees, if Slipway's change came before it", 2, func(t *testing.T, w *world) {
		old := ids(w)
		w.claim(w.machines[0], nil, true)
		w.claim(w.machines[1], nil, true)
		w.machines[0].node.Mark = shield
		w.finishes(w.task(nil, "batch"))
		same(t, []any{w.terminated, w.marked()}, []any{old[:1], []drain.Stage{}})
	})
}
