package fetch

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/base/progress"
	"github.com/slipway-dev/slipway/shared/config/addon"
	"github.com/slipway-dev/slipway/shared/config/addon/kustomize"
	"github.com/slipway-dev/slipway/shared/config/channel"
	"github.com/slipway-dev/slipway/shared/config/render"
	"github.com/slipway-dev/slipway/shared/model/cluster"
)

// Report says what a person should know about a snapshot's copies.
type Report struct {
	// Failures are the references that an enabled add-on needs and the snapshot lacks.
	Failures []Failure
	// Moved tells of references whose hosts now serve other content than the copy.
	Moved []string
	// Notes tell of hosts that failed without harm.
	Notes []string
}

// Failure is a reference that could not be copied.
type Failure struct {
	Ref string
	// Clusters has the aliases of the clusters that need it. It is empty if all do.
	Clusters []string
	Err      error
}

// Err joins the failures that concern the cluster with an alias, or without one, any cluster.
func (r Report) Err(alias string) error {
	var all []error
	for _, failure := range r.Failures {
		switch {
		case len(failure.Clusters) == 0 || slices.Contains(failure.Clusters, alias):
			all = append(all, failure.Err)
		case alias == "":
			all = append(all, fmt.Errorf("%w (needed by %s)", failure.Err, progress.Names(failure.Clusters)))
		}
	}
	return errors.Join(all...)
}

// DependsOnRecords reports whether clusters may differ in what they need fetched.
func DependsOnRecords(s *channel.Snapshot) bool {
	return slices.ContainsFunc(addonFiles(s), func(text string) bool { return strings.Contains(text, "{{") })
}

func addonFiles(s *channel.Snapshot) (texts []string) {
	for _, source := range s.Sources {
		for name, text := range source.Files {
			if ok, _ := path.Match("addons/*/addon.yaml", name); ok {
				texts = append(texts, text)
			}
		}
	}
	return texts
}

// need is a remote chart, or a kustomization that may have remote bases.
type need struct {
	chart  addon.Chart
	source int
	path   string
}

// users are those who have a need.
type users struct {
	addon render.Addon
	// enabled is false if the add-on is off for all of them.
	enabled bool
	aliases []string
}

// Complete gives a snapshot the copies that its add-ons name for any of the records, which are those on its channel.
// It leaves it to the check of a cluster to report a template or a kustomization that is broken.
func (f *Fetcher) Complete(ctx context.Context, s *channel.Snapshot, records []*cluster.Cluster) (Report, error) {
	if len(addonFiles(s)) == 0 {
		return Report{}, nil
	}
	c := completion{fetcher: f, snapshot: s, copies: map[string]*channel.Copy{}}
	group := errgroup.Group{}
	group.SetLimit(hostsAtOnce)
	for need, by := range needsOf(ctx, s, records) {
		group.Go(func() error { return c.meet(ctx, need, by) })
	}
	if err := errors.Join(group.Wait(), ctx.Err()); err != nil {
		return Report{}, err
	}
	s.Copies = c.copies
	slices.SortFunc(c.report.Failures, func(a, b Failure) int { return strings.Compare(a.Err.Error(), b.Err.Error()) })
	for _, lines := range []*[]string{&c.report.Moved, &c.report.Notes} {
		slices.Sort(*lines)
		*lines = slices.DeleteFunc(slices.Compact(*lines), func(line string) bool { return line == "" })
	}
	return c.report, s.CheckSize()
}

func needsOf(ctx context.Context, s *channel.Snapshot, records []*cluster.Cluster) map[need]*users {
	if !DependsOnRecords(s) {
		records = nil
	}
	// No record stands for a cluster that is yet to come.
	all := append(slices.Clone(records), nil)
	group := errgroup.Group{}
	group.SetLimit(runtime.GOMAXPROCS(0))
	var first sync.Map // Keeps one add-on for each need, not one for each record.
	enabled := make([][]need, len(all))
	for i, record := range all {
		group.Go(func() error {
			specs, _ := render.AddonSpecs(ctx, render.Input{Cluster: record, Channel: s, Account: records})
			for _, spec := range specs {
				if n, ok := needOf(spec); ok {
					if first.LoadOrStore(n, spec); spec.Enabled {
						enabled[i] = append(enabled[i], n)
					}
				}
			}
			return nil
		})
	}
	_ = group.Wait() // None fails.
	needs := map[need]*users{}
	for n, spec := range first.Range {
		needs[n.(need)] = &users{addon: spec.(render.Addon)}
	}
	for i, record := range all {
		for _, n := range enabled[i] {
			if by := needs[n]; record != nil {
				by.enabled, by.aliases = true, append(by.aliases, record.Alias)
			} else if len(records) == 0 {
				by.enabled = true
			}
		}
	}
	return needs
}

func needOf(a render.Addon) (need, bool) {
	switch {
	case a.Chart != nil && a.Chart.Repository != "":
		return need{chart: *a.Chart}, true
	case a.Kustomize != nil:
		return need{source: a.Source, path: addon.Path(a.Name, a.Kustomize.Path)}, true
	}
	return need{}, false
}

type completion struct {
	fetcher  *Fetcher
	snapshot *channel.Snapshot

	mu     sync.Mutex
	copies map[string]*channel.Copy
	report Report
}

func (c *completion) meet(ctx context.Context, n need, by *users) error {
	if n.path == "" {
		from, err := c.fetcher.chart(n.chart)
		_, _ = c.take(ctx, fmt.Sprint(n.chart), from, err, by, "chart") // The report has the failure.
		return nil
	}
	tree, err := c.snapshot.Addons(ctx, n.source)
	if err != nil {
		return err
	}
	_, _ = kustomize.Build(ctx, tree, n.path, func(ref string) (fs.FS, string, error) {
		from, err := c.fetcher.base(ref)
		copied, err := c.take(ctx, ref, from, err, by, "kustomize")
		if err != nil {
			return nil, "", err
		}
		files, err := copied.Content.Files(ctx)
		return files, copied.Path, err
	})
	return nil
}

// take puts a copy in the snapshot, or else its failure in the report. Without an origin, invalid says why.
func (c *completion) take(ctx context.Context, ref string, from origin, invalid error, by *users, key string) (*channel.Copy, error) {
	found := outcome{err: invalid}
	if invalid == nil {
		if found.err = c.room(); found.err == nil {
			found = c.fetcher.get(ctx, from)
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.report.Moved, c.report.Notes = append(c.report.Moved, found.moved), append(c.report.Notes, found.unchecked)
	if found.err == nil {
		c.copies[from.String()] = found.copied
		return found.copied, nil
	}
	cause := fault.Classify(found.err)
	if err := fault.New(cause.Kind, cause.Reason, "%w", by.addon.Problem(found.err.Error(), key)); by.enabled {
		c.report.Failures = append(c.report.Failures, Failure{Ref: ref, Clusters: by.aliases, Err: err})
	} else {
		c.report.Notes = append(c.report.Notes, err.Error()+" (no cluster needs it yet)")
	}
	return nil, found.err
}

// room ends the downloads once they pass the limits, before they fill the memory.
func (c *completion) room() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return (&channel.Snapshot{Sources: c.snapshot.Sources, Copies: c.copies}).CheckSize()
}
