package registrysync_test

import (
	"context"
	"net/http"
	"testing"
	"time"

	"github.com/slipway-dev/slipway/shared/engine/control"
	"github.com/slipway-dev/slipway/shared/engine/target"
	"github.com/slipway-dev/slipway/shared/fleet/adoption"
	"github.com/slipway-dev/slipway/shared/fleet/dispatch"
	"github.com/slipway-dev/slipway/shared/model/cluster"
)

// command may be called from the external registry's goroutine.
func (f *fixture) command(c *cluster.Cluster, command control.Command) {
	f.t.Helper()
	_, err := control.Apply(f.t.Context(), f.env, c.ID, command)
	if err == nil {
		err = dispatch.Cluster(f.t.Context(), f.env, c.ID)
	}
	if err != nil {
		f.t.Error(err)
	}
}

func TestAnAdoptionThatIsCalledOffLeavesNoBlock(t *testing.T) {
	callOff := func(f *fixture) { f.command(f.two, adoption.Release(false)) }
	for name, meanwhile := range map[string]func(*fixture){
		"before the block is sent": func(f *fixture) {
			callOff(f)
			f.two.Status = &cluster.Status{CurrentVersion: "later#clm"}
			if f.sync(); f.patches != 0 {
				f.t.Errorf("CLM's status was overwritten with %+v", f.two.Status)
			}
		},
		"while the block is on its way": func(f *fixture) {
			f.after = func(r *http.Request) {
				if r.Method == http.MethodPut {
					callOff(f)
				}
			}
			f.sync()
			f.want(f.two.Adopted(), "true")
		},
		"by removing the block, as a sync is about to send it again": func(f *fixture) {
			f.sync()
			delete(f.two.ConfigItems, cluster.UpdateBlockItem)
			// The trigger for the block is late, and the one for its removal is prompt.
			trigger := func(context.Context) error { return dispatch.Cluster(f.t.Context(), f.env, f.two.ID) }
			f.env.Store = aroundRecordWrite{f.local.Table, trigger, trigger}
			f.sync()
			f.env.Store = f.local.Table
			f.want(f.two.Adopted(), "true")
		},
		"after a block that could not be copied": func(f *fixture) {
			f.two.ConfigItems["slipway_misspelt"] = "x"
			f.sync()
			f.want(f.two.Adopted(), "true")
			callOff(f)
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.env.Filter.ObserveOnly = true
			f.command(f.two, adoption.Adopt(time.Hour, 0))
			meanwhile(f)
			f.sync()
			if known := f.copyOf("two").State; f.two.Adopted() || known.Handover != nil || !known.Released {
				t.Errorf("the external items are %v, the handover is %+v, and released is %t", f.two.ConfigItems, known.Handover, known.Released)
			}
		})
	}
}

func TestAnAdoptionSparesABlockThatIsNewerThanTheListing(t *testing.T) {
	f := newFixture(t)
	f.command(f.two, adoption.Adopt(time.Hour, 0))
	f.after = func(r *http.Request) {
		if r.URL.Path == "/api/kubernetes-clusters" {
			f.two.ConfigItems[cluster.UpdateBlockItem] = "incident"
		}
	}
	f.sync()
	f.want(f.two.ConfigItems[cluster.UpdateBlockItem], "incident")
}

func TestAReleasedClusterSaysThatItsRecordKeepsCLMOff(t *testing.T) {
	f := newFixture(t)
	f.command(f.two, adoption.Release(true))
	f.sync()
	f.two.ConfigItems[cluster.UpdateBlockItem] = cluster.AdoptedValue
	f.sync()
	situation, err := target.Load(t.Context(), f.env.Store, f.two.ID)
	f.must(err)
	_, held := situation.Pick(f.env.Filter)
	f.want(held, "type `slipway release two`")

	f.command(f.two, adoption.Release(false))
	f.sync()
	f.want(f.two.Adopted(), "false")
}

func TestARefusedRecordCanReturnAClusterToCLMAndCannotAdoptOne(t *testing.T) {
	f := newFixture(t)
	f.env.Filter.ObserveOnly = true
	f.one.ConfigItems[cluster.UpdateBlockItem] = cluster.AdoptedValue
	f.sync()
	f.want(f.copyOf("one").Cluster.Adopted(), "true")

	f.one.ConfigItems = map[string]string{"slipway_misspelt": "x"}
	f.two.ConfigItems = map[string]string{"slipway_misspelt": "x", cluster.UpdateBlockItem: cluster.AdoptedValue}
	f.sync()
	f.want(f.copyOf("one").Cluster.Adopted() || f.copyOf("two").Cluster.Adopted(), "false")
}
