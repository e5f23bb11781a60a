package applier

import (
	"fmt"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/base/progress"
	"github.com/slipway-dev/slipway/shared/cloud/kube"
	"github.com/slipway-dev/slipway/shared/cloud/kube/health"
	"github.com/slipway-dev/slipway/shared/config/source"
)

// ID names an object whatever its API version.
type ID struct {
	Group     string `json:"group,omitempty"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// IDOf is an object's, with the namespace that its file gives.
func IDOf(object source.Object) ID {
	return ID{Group: object.Group(), Kind: object.Kind, Namespace: object.Namespace, Name: object.Name}
}

// Path is the object's name, after its namespace if it has one.
func (id ID) Path() string {
	if id.Namespace == "" {
		return id.Name
	}
	return id.Namespace + "/" + id.Name
}

func (id ID) String() string { return id.Kind + " " + id.Path() }

// Outcome is what happened to an object or, in a plan, what would.
type Outcome string

// The outcomes.
const (
	Created   Outcome = "created"
	Updated   Outcome = "updated"
	Unchanged Outcome = "unchanged"
	Skipped   Outcome = "skipped"
	Pruned    Outcome = "pruned"
	// Deleted is by an entry of deletions.yaml.
	Deleted Outcome = "deleted"
	Failed  Outcome = "failed"
	// Pending was not reached before the call ended.
	Pending Outcome = "pending"
)

// Change is the outcome for one object.
type Change struct {
	ID
	File      string  `json:"file,omitempty"`
	Line      int     `json:"line,omitempty"`
	Component string  `json:"component,omitempty"`
	Outcome   Outcome `json:"outcome"`
	Detail    string  `json:"detail,omitempty"`
	// Retryable marks a failure that may pass by itself.
	Retryable bool `json:"retryable,omitempty"`
	// Prunable marks a skipped object that has left the set and that pruning would delete.
	Prunable bool `json:"prunable,omitempty"`
	// NeedsConsent marks one that only AllowPruneAll lets go.
	NeedsConsent bool `json:"needsConsent,omitempty"`
	// Consented marks a deletion that needed consent and has it.
	Consented bool `json:"-"`
	// Recreated marks, in a plan, an update that deletes the object first.
	Recreated bool `json:"-"`
}

// Source is the object's file and line.
func (c Change) Source() string { return source.Position{File: c.File, Line: c.Line}.String() }

// Ailment is an applied object that is not healthy.
type Ailment struct {
	ID
	Detail string `json:"detail"`
	// Final says that waiting is of no use, as for a failed Job.
	Final          bool `json:"final,omitempty"`
	health.Verdict `json:"-"`
}

// Describe names the first few ailments.
func Describe(ailments []Ailment) string {
	lines := make([]string, len(ailments))
	for i, ailment := range ailments {
		lines[i] = fmt.Sprintf("%s (%s)", ailment.ID, ailment.Detail)
	}
	return firstFew(lines)
}

// Report is the change set of a plan or of a run.
type Report struct {
	Set       string    `json:"set"`
	DryRun    bool      `json:"dryRun"`
	Changes   []Change  `json:"objects"`
	Unhealthy []Ailment `json:"unhealthy,omitempty"`
	// AlreadyUnhealthy are objects that this edition of the set has not changed. They fail nothing.
	AlreadyUnhealthy []Ailment `json:"alreadyUnhealthy,omitempty"`
	// Deferred are those whose verdict Options.Defer has put off.
	Deferred []Ailment `json:"-"`
	// Listed counts the objects in the inventory at the end.
	Listed int `json:"-"`
	// Consent says why pruning was asked for and held back.
	Consent string `json:"consentNeeded,omitempty"`
	// Warnings come from the API server, such as for deprecated versions.
	Warnings []string `json:"warnings,omitempty"`
}

// With returns the changes that have the outcome.
func (r *Report) With(outcome Outcome) []Change {
	return r.Where(func(c Change) bool { return c.Outcome == outcome })
}

// Where returns the changes that match.
func (r *Report) Where(match func(Change) bool) []Change { return filter(r.Changes, match) }

// Changed says whether any object was written or, in a plan, would be.
func (r *Report) Changed() bool {
	return len(r.With(Created))+len(r.With(Updated))+len(r.With(Pruned))+len(r.With(Deleted)) > 0
}

// Summary counts the outcomes: "2 created, 366 unchanged".
func (r *Report) Summary() string { return Summarise(r.Counts()) }

// Counts has an entry for each outcome that occurs.
func (r *Report) Counts() map[Outcome]int {
	counts := map[Outcome]int{}
	for _, change := range r.Changes {
		counts[change.Outcome]++
	}
	return counts
}

// Summarise writes counts as Report.Summary does.
func Summarise(counts map[Outcome]int) string {
	var parts []string
	for _, outcome := range []Outcome{Created, Updated, Unchanged, Skipped, Pruned, Deleted, Failed, Pending} {
		if n := counts[outcome]; n > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", n, outcome))
		}
	}
	if len(parts) == 0 {
		return "no objects"
	}
	return strings.Join(parts, ", ")
}

// Err says what kept the call from finishing: failed, unhealthy or pending objects. Missing consent is not among them.
func (r *Report) Err() error {
	var lines []string
	// What a person must fix comes before what may only follow from it.
	for _, retryable := range []bool{false, true} {
		for _, change := range r.Where(func(c Change) bool { return c.Outcome == Failed && c.Retryable == retryable }) {
			lines = append(lines, fmt.Sprintf("%s (%s): %s", change.ID, change.Source(), change.Detail))
		}
	}
	if len(lines) > 0 {
		return fault.Failed(r.failureReason(), "%s failed: %s", progress.Count(len(lines), "object"), firstFew(lines))
	}
	if len(r.Unhealthy) > 0 {
		return fault.Failed("Unhealthy", "%s not healthy: %s", progress.Count(len(r.Unhealthy), "object"), Describe(r.Unhealthy))
	}
	if pending := r.With(Pending); len(pending) > 0 {
		return fault.Transient("Unfinished", "%s not reached yet", progress.Count(len(pending), "object"))
	}
	return nil
}

// clean reports whether all is applied and known to work, so that what has left the set may go.
func (r *Report) clean() bool { return r.Err() == nil && len(r.Deferred) == 0 }

// failureReason tells a want of permission from other failures. One that may pass can be the result of a denial.
func (r *Report) failureReason() string {
	lasting := r.Where(func(c Change) bool { return c.Outcome == Failed && !c.Retryable })
	if len(lasting) > 0 && !slices.ContainsFunc(lasting, func(c Change) bool { return !kube.DeniedIn(c.Detail) }) {
		return fault.ReasonDenied
	}
	return "ApplyFailed"
}

func firstFew(lines []string) string { return progress.FirstFew(5, lines) }

// Names lists the first few objects.
func Names(changes []Change) string {
	names := make([]string, len(changes))
	for i, change := range changes {
		names[i] = change.String()
	}
	return progress.Names(names)
}
