package registry_test

import (
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sync/errgroup"

	"github.com/slipway-dev/slipway/shared/base/store"
	"github.com/slipway-dev/slipway/shared/config/registry"
	"github.com/slipway-dev/slipway/shared/model/cluster"
	"github.com/slipway-dev/slipway/shared/model/cluster/clustertest"
	"github.com/slipway-dev/slipway/shared/model/state"
)

type fixture struct {
	registry.Registry
	t      *testing.T
	writes atomic.Int64
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{t: t}
	f.Table = &store.Memory{OnWrite: func(string, string) { f.writes.Add(1) }}
	return f
}

func (f *fixture) put(c *cluster.Cluster) registry.Result {
	f.t.Helper()
	result, err := f.Put(f.t.Context(), c, registry.Options{})
	if err != nil {
		f.t.Fatal(err)
	}
	return result
}

func (f *fixture) get(name string) *registry.Entry {
	f.t.Helper()
	entry, err := f.Get(f.t.Context(), name)
	if err != nil {
		f.t.Fatal(err)
	}
	return &entry
}

func (f *fixture) setState(c *cluster.Cluster, known state.Cluster) {
	f.t.Helper()
	if err := state.Items.Set(f.t.Context(), f.Table, c.ID, known); err != nil {
		f.t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got %v, want an error with %q", err, part)
		}
	}
}

func with(c *cluster.Cluster, change func(*cluster.Cluster)) *cluster.Cluster {
	c = c.Clone()
	change(c)
	return c
}

func at(c *cluster.Cluster, lifecycle cluster.Lifecycle) *cluster.Cluster {
	return with(c, func(c *cluster.Cluster) { c.LifecycleStatus = lifecycle })
}

func TestTheVersionIsCLMs(t *testing.T) {
	if got := at(clustertest.New("kube-1"), cluster.Ready).Version("<dir>"); got != "<dir>#FziYcJmQHiDb92YprwznATeAwPw" {
		t.Errorf("got %s", got)
	}
}

func TestOnlyAChangeRaisesTheGeneration(t *testing.T) {
	f, c := newFixture(t), clustertest.New("one")
	c.NodePools = append(c.NodePools, cluster.NodePool{Name: "auto", Profile: cluster.KarpenterProfile})
	f.put(c)
	f.setState(c, state.Cluster{Reached: cluster.Ready, Status: cluster.Status{CurrentVersion: "v#1"}})
	exported, err := registry.EncodeFile([]*cluster.Cluster{f.get("one").View()})
	if err != nil {
		t.Fatal(err)
	}
	reread, err := registry.ParseFile("export", exported)
	if err != nil {
		t.Fatal(err)
	}
	before := f.writes.Load()
	for _, same := range []*cluster.Cluster{c, reread[0]} {
		if result := f.put(same); result.Outcome != registry.Unchanged || result.Generation != 1 || f.writes.Load() != before {
			t.Errorf("got %+v after %d writes", result, f.writes.Load()-before)
		}
	}
	result := f.put(with(c, func(c *cluster.Cluster) {
		c.ConfigItems = map[string]string{"a": "secret", "c": "3"}
		c.NodePools[0].MaxSize++
		c.NodePools[0], c.NodePools[1] = c.NodePools[1], c.NodePools[0]
	}))
	want := []string{"config_items.a", "-config_items.b", "+config_items.c", "node_pools.pool-1.max_size", "order of node_pools"}
	if diff := cmp.Diff(want, result.Changed); diff != "" || result.Generation != 2 {
		t.Error(result.Generation, diff)
	}
	if got := f.get(c.ID).View(); got.LifecycleStatus != cluster.Ready || got.Status.CurrentVersion != "v#1" {
		t.Errorf("the write touched the state: %+v", got)
	}
}

func TestANamesakeRepeatsNoGenerationAndInheritsNoStatus(t *testing.T) {
	f, c := newFixture(t), clustertest.New("one")
	f.put(c)
	f.put(at(c, cluster.DecommissionRequested))
	f.setState(c, state.Cluster{Reached: cluster.Decommissioned, Starts: 4, Status: cluster.Status{LastVersion: "v#1"}})
	if err := f.Delete(t.Context(), c.ID, registry.Options{}); err != nil {
		t.Fatal(err)
	}
	if _, err := f.Get(t.Context(), "one"); !errors.Is(err, registry.ErrNotFound) {
		t.Errorf("after the delete: %v", err)
	}
	f.put(c)
	if entry := f.get("one"); entry.Generation != 3 || !cmp.Equal(entry.State, state.Cluster{Starts: 4}) {
		t.Errorf("got generation %d, state %+v", entry.Generation, entry.State)
	}
}

func TestWhatAFileDoesToTheLifecycle(t *testing.T) {
	const requested, ready, ending, ended = cluster.Requested, cluster.Ready, cluster.DecommissionRequested, cluster.Decommissioned
	for _, test := range []struct {
		asked, reached, given cluster.Lifecycle
		revive                bool
		// shown is empty for a refusal.
		shown   cluster.Lifecycle
		changes bool
	}{
		{requested, ready, requested, false, ready, false},
		{requested, ready, ready, false, ready, false},
		{ready, "", requested, false, ready, false},
		{requested, "", ready, false, ready, true},
		{requested, ready, ending, false, ending, true},
		{requested, ready, ended, false, "", false},
		{ending, ready, ended, false, "", false},
		{ready, "", ended, false, ended, true},
		{ending, ready, ready, false, "", false},
		{ending, ready, requested, false, "", false},
		{ending, ready, ready, true, ready, true},
		{ending, ended, ending, false, ended, false},
		{ending, ended, ended, false, ended, false},
		{ending, ended, requested, false, "", false},
		{ending, ended, requested, true, requested, true},
		{ended, "", ending, false, ended, false},
	} {
		t.Run(fmt.Sprintf("%+v", test), func(t *testing.T) {
			f, c := newFixture(t), clustertest.New("one")
			f.put(at(c, test.asked))
			f.setState(c, state.Cluster{Reached: test.reached})
			_, err := f.Put(t.Context(), at(c, test.given), registry.Options{Revive: test.revive})
			entry := f.get("one")
			if (err != nil) != (test.shown == "") || err == nil && entry.Lifecycle() != test.shown || (entry.Generation == 2) != test.changes {
				t.Errorf("got %s at generation %d, %v", entry.Lifecycle(), entry.Generation, err)
			}
		})
	}
}

func TestARevivedClusterCanBeDecommissionedAgain(t *testing.T) {
	f, c := newFixture(t), clustertest.New("one")
	f.put(at(c, cluster.DecommissionRequested))
	f.setState(c, state.Cluster{Reached: cluster.Decommissioned})
	if _, err := f.Put(t.Context(), c, registry.Options{Revive: true}); err != nil {
		t.Fatal(err)
	}
	if got := f.put(at(c, cluster.DecommissionRequested)).View.LifecycleStatus; got != cluster.DecommissionRequested {
		t.Errorf("got %s before any teardown", got)
	}
}

func TestALiveClusterKeepsItsIdentityAndItsRecord(t *testing.T) {
	eks := with(clustertest.New("one"), func(c *cluster.Cluster) { c.Provider = cluster.ProviderEKS })
	for field, change := range map[string]func(*cluster.Cluster){
		"infrastructure_account": func(c *cluster.Cluster) { c.InfrastructureAccount = "aws:210987654321" },
		"region":                 func(c *cluster.Cluster) { c.Region = "eu-west-1" },
		"local_id":               func(c *cluster.Cluster) { c.LocalID = "two" },
		"provider":               func(c *cluster.Cluster) { c.Provider = cluster.ProviderAWS },
		"alias":                  func(c *cluster.Cluster) { c.Alias = "two" },
	} {
		t.Run(field, func(t *testing.T) {
			f := newFixture(t)
			f.put(eks)
			for _, live := range []state.Cluster{{Reached: cluster.Ready}, {Footprint: state.Footprint{Launch: &state.Launch{}}}, {Lock: &state.Lock{Run: "r"}}} {
				f.setState(eks, live)
				_, err := f.Put(t.Context(), with(eks, change), registry.Options{})
				wantError(t, err, field+" cannot change")
				wantError(t, f.Delete(t.Context(), eks.ID, registry.Options{}), "delete the record")
			}
			f.setState(eks, state.Cluster{})
			f.put(with(eks, change))
		})
	}
}

func TestARecordThatIsCutShortTakesNoPoolsFromALiveCluster(t *testing.T) {
	f, c := newFixture(t), clustertest.New("demo")
	short := with(c, func(c *cluster.Cluster) { c.NodePools = nil })
	f.put(c)
	f.put(short)
	f.put(c)

	f.setState(c, state.Cluster{Reached: cluster.Ready})
	_, err := f.Put(t.Context(), short, registry.Options{})
	wantError(t, err, "would lose all its node pools")
	if pools := f.get("demo").Cluster.NodePools; len(pools) != 1 {
		t.Errorf("its pools are %v", pools)
	}
	f.put(at(short, cluster.DecommissionRequested))
}

func TestOfClustersThatRaceForANameOneGetsIt(t *testing.T) {
	for field, share := range map[string]func(*cluster.Cluster){
		"alias":    func(c *cluster.Cluster) { c.Alias = "same" },
		"local_id": func(c *cluster.Cluster) { c.LocalID = "same" },
	} {
		f := newFixture(t)
		var writers errgroup.Group
		for i := range 8 {
			writers.Go(func() error {
				_, err := f.Put(t.Context(), with(clustertest.New(fmt.Sprint("c", i)), share), registry.Options{})
				if taken, ok := errors.AsType[*registry.TakenError](err); ok && taken.Field == field {
					return nil
				}
				return err
			})
		}
		err := writers.Wait()
		if entries, _, _ := f.List(t.Context()); err != nil || len(entries) != 1 {
			t.Errorf("%s: %d clusters, %v", field, len(entries), err)
		}
	}
}

func TestARenamedClusterFreesItsAlias(t *testing.T) {
	f, one := newFixture(t), clustertest.New("one")
	f.put(at(one, cluster.Ready))
	f.put(with(one, func(c *cluster.Cluster) { c.Alias = "first" }))
	two := f.put(with(clustertest.New("two"), func(c *cluster.Cluster) { c.Alias = "one" }))
	if f.get("one").Cluster.ID != two.ID || f.get("first").Cluster.ID != one.ID {
		t.Error("the aliases lead to the wrong clusters")
	}
}

func TestConcurrentEditsAndStatusWritesAreAllKept(t *testing.T) {
	f, c := newFixture(t), clustertest.New("one")
	f.put(c)
	var writers errgroup.Group
	for i := range 20 {
		writers.Go(func() error {
			_, err := f.Update(t.Context(), c.ID, registry.Options{}, func(c *cluster.Cluster) error {
				c.ConfigItems[fmt.Sprint("item_", i)] = "x"
				return nil
			})
			return err
		})
		writers.Go(func() error {
			_, err := state.Items.Update(t.Context(), f.Table, c.ID, func(s *state.Cluster) error {
				s.Starts++
				return nil
			})
			return err
		})
	}
	err := writers.Wait()
	if entry := f.get("one"); err != nil || entry.Generation != 21 || len(entry.Cluster.ConfigItems) != 22 || entry.State.Starts != 20 {
		t.Errorf("got %+v, %v", entry, err)
	}
}

func TestADamagedRecordIsReportedAndCanBeWrittenAgain(t *testing.T) {
	for _, body := range []string{`{"cluster": {"id`, `{}`} {
		f, c := newFixture(t), clustertest.New("one")
		f.put(c)
		f.put(clustertest.New("two"))
		f.setState(c, state.Cluster{Reached: cluster.Ready})
		if err := f.Table.Commit(t.Context(), store.Write{Item: store.Item{Kind: registry.Records.Name, Key: c.ID, Version: 1, Body: []byte(body)}}); err != nil {
			t.Fatal(err)
		}
		entries, unreadable, err := f.List(t.Context())
		if err != nil || len(entries) != 1 || len(unreadable) != 1 || unreadable[0].ID != c.ID {
			t.Errorf("listed %d and %v, %v", len(entries), unreadable, err)
		}
		wantError(t, f.Delete(t.Context(), c.ID, registry.Options{}), "may exist in AWS")
		_, err = f.Put(t.Context(), with(c, func(c *cluster.Cluster) { c.Region = "eu-west-1" }), registry.Options{})
		wantError(t, err, "its record is lost")
		if result := f.put(c); result.Generation <= 1 || f.get("one").Lifecycle() != cluster.Ready {
			t.Errorf("got %+v", result)
		}
	}
}

func TestAnImportWithOneRefusalWritesNothing(t *testing.T) {
	f, retired := newFixture(t), clustertest.New("retired")
	f.put(at(retired, cluster.DecommissionRequested))
	huge := with(clustertest.New("huge"), func(c *cluster.Cluster) { c.ConfigItems["a"] = strings.Repeat("x", store.MaxBody) })
	before := f.writes.Load()
	_, err := registry.Import(t.Context(), f, []*cluster.Cluster{clustertest.New("fresh"), retired, huge}, registry.ImportOptions{})
	wantError(t, err, "--revive retired", "move large config items", "nothing was imported")
	if f.writes.Load() != before {
		t.Error("something was written")
	}
	results, err := registry.Import(t.Context(), f, []*cluster.Cluster{clustertest.New("fresh"), retired}, registry.ImportOptions{Revive: []string{"retired"}})
	if err != nil || results[0].Outcome != registry.Created || f.get("retired").Lifecycle() != cluster.Requested {
		t.Errorf("got %+v, %v", results, err)
	}
}

func TestOnlyANewRecordBringsItsStatus(t *testing.T) {
	f := newFixture(t)
	for _, version := range []string{"taken#over", "stale#file"} {
		f.put(with(clustertest.New("one"), func(c *cluster.Cluster) { c.Status = &cluster.Status{CurrentVersion: version} }))
	}
	if got := f.get("one").State.Status.CurrentVersion; got != "taken#over" {
		t.Errorf("got %s", got)
	}
}

func TestALiveClusterMayGiveItsProviderEitherName(t *testing.T) {
	for plain, clm := range map[string]string{"aws": "zalando-aws", "eks": "zalando-eks"} {
		f := newFixture(t)
		before := with(clustertest.New("one"), func(c *cluster.Cluster) { c.Provider = clm })
		after := with(before, func(c *cluster.Cluster) { c.Provider = plain })
		f.put(before)
		f.setState(before, state.Cluster{Reached: cluster.Ready})
		for _, c := range []*cluster.Cluster{after, before} {
			result, err := f.Put(t.Context(), c, registry.Options{})
			if err != nil || result.View.Provider != c.Provider {
				t.Fatalf("as %s: %+v, %v", c.Provider, result.View, err)
			}
		}
		if before.Hash() != after.Hash() || before.OwnerTag() != after.OwnerTag() {
			t.Errorf("%s has another version or tag than %s", plain, clm)
		}
	}
	for _, other := range []string{"aks", "gke", "k3s"} {
		if c := with(clustertest.New("one"), func(c *cluster.Cluster) { c.Provider = other }); registry.Check(c) != nil || c.Served() {
			t.Errorf("%s is not left alone: %v", other, registry.Check(c))
		}
	}
}

func TestLabelsAreKeptThroughAnExportAndLeaveTheVersionAlone(t *testing.T) {
	f, bare := newFixture(t), clustertest.New("one")
	labels := map[string]string{"example.org/team": "no", "tier": "1.10", "canary": ""}
	f.put(bare)
	result, err := f.Put(t.Context(), with(bare, func(c *cluster.Cluster) { c.Labels = labels }), registry.Options{})
	if err != nil || len(result.Changed) != len(labels) || result.View.Hash() != bare.Hash() {
		t.Fatalf("%+v, %v", result, err)
	}
	entry, err := f.Get(t.Context(), "one")
	if err != nil {
		t.Fatal(err)
	}
	exported, err := registry.EncodeFile([]*cluster.Cluster{entry.View()})
	if err != nil {
		t.Fatal(err)
	}
	read, err := registry.ParseFile("export", exported)
	if err != nil || !maps.Equal(read[0].Labels, labels) {
		t.Fatalf("%v in\n%s", err, exported)
	}
	for i := range 98 {
		labels[fmt.Sprint("key", i)] = ""
	}
	wantError(t, registry.Check(with(bare, func(c *cluster.Cluster) { c.Labels = labels })), "has 101 entries")
}
