// Package state is what Slipway itself knows about a cluster. It is stored apart
// from the record, so that none of these writes can erase a user's change.
package state

import (
	"time"

	"github.com/slipway-dev/slipway/shared/base/store"
	"github.com/slipway-dev/slipway/shared/model/cluster"
	"github.com/slipway-dev/slipway/shared/model/workflow"
)

// Items is the table's kind for a cluster's state, keyed by cluster ID.
var Items = store.Declare[Cluster]("state", 1)

// FullRunDue is the reason of the Ready condition after a partial run.
const FullRunDue = "FullRunDue"

// Cluster is the state of one cluster.
type Cluster struct {
	// Reached is Ready once a launch has finished, Decommissioned once a teardown has, and else empty.
	Reached cluster.Lifecycle `json:"reached,omitempty"`
	Status  cluster.Status    `json:"status,omitzero"`
	// Workflow is the one whose steps the conditions describe.
	Workflow workflow.Workflow `json:"workflow,omitempty"`

	Admitted *Admission `json:"admitted,omitempty"`
	// Applied is the last revision that was provisioned to the end, and Previous the different one before it.
	Applied  *Applied `json:"applied,omitempty"`
	Previous *Applied `json:"previous,omitempty"`
	// Unfinished is set from the start of a run until one succeeds. So long, even the applied revision needs a run.
	Unfinished bool `json:"unfinished,omitempty"`
	// Partial is the revision of a partial run that has finished. No full run of it starts unasked.
	Partial *Revision `json:"partial,omitempty"`
	// Lifecycles are the overrides that the last provisioning saw, the channel's defaults included.
	Lifecycles string `json:"lifecycles,omitempty"`
	// Protected rises as soon as a run sees deletion protection, and falls only when one finishes without it.
	Protected bool `json:"protected,omitempty"`
	// SecretMarks stand for the secret config items that the cluster may hold. They too rise at once, and fall only when a run finishes.
	SecretMarks []string `json:"secret_marks,omitempty"`
	// SharedGuards are those that the cluster's account was last seen to have, if any.
	SharedGuards *Guards `json:"shared_guards,omitempty"`
	// Kubernetes is the minor version that the control plane has, or that a run has set it on its way to.
	Kubernetes string   `json:"kubernetes,omitempty"`
	Stepwise   Stepwise `json:"stepwise,omitzero"`
	Releases   Releases `json:"releases,omitzero"`

	Attempt *Attempt `json:"attempt,omitempty"`
	// Attachment is set from the first run on a cluster that another tool made until that is let go.
	Attachment *Attachment `json:"attachment,omitempty"`

	Lock *Lock `json:"lock,omitempty"`
	// Lease outlives a lost lock: its holder may be writing to the cluster until it ends.
	Lease *Lease `json:"lease,omitempty"`
	// AccountLock is set from before the lease in the cluster's account is taken until it has been given up.
	AccountLock *AccountLock `json:"tenure,omitempty"`
	// Starts counts executions, to give each its own name.
	Starts int64  `json:"starts,omitempty"`
	Delay  *Delay `json:"delay,omitempty"`

	// Released is set from a cluster's return to CLM until it is adopted again.
	Released bool      `json:"released,omitempty"`
	Handover *Handover `json:"handover,omitempty"`

	Review   Review   `json:"review,omitzero"`
	Observed Observed `json:"observed,omitzero"`
	Control
	Footprint
}

// Footprint is what steps remember of what they have made. It is the only part of the state that they are given to change.
type Footprint struct {
	Launch       *Launch       `json:"launch,omitempty"`
	NeedsCleanUp *NeedsCleanUp `json:"untidy,omitempty"`
	// Karpenter is set from before the first Karpenter pool is applied until the last is gone.
	Karpenter bool `json:"karpenter,omitempty"`
	// Shielded is set while nodes may be kept from Karpenter's own replacement.
	Shielded bool `json:"shielded,omitempty"`
	// HealthDeferred is set while the manifests are applied, and the end of the run has yet to judge their health.
	HealthDeferred bool   `json:"health_deferred,omitempty"`
	Addons         Addons `json:"addons,omitzero"`
	// Unpruned says, by set, what has left the channel and is still in the cluster.
	Unpruned map[string]string `json:"unpruned,omitempty"`
	// Unhealthy has, by add-on, the objects for which a run has failed since the last observation.
	Unhealthy map[string][]string `json:"unhealthy,omitempty"`
	// LentBudgets is set while workloads may have temporary disruption budgets.
	LentBudgets bool    `json:"lent_budgets,omitempty"`
	Network     Network `json:"network,omitzero"`
	Secrets     Secrets `json:"secrets,omitzero"`
	// Templates are the launch templates that pools' stacks have left their groups with, where a stack names no particular version.
	Templates []GroupTemplate `json:"templates,omitempty"`
	// Harmed are the workloads that a roll has moved or found worse off, by key, until they have recovered.
	Harmed map[string]Harm `json:"harmed,omitempty"`
	// Services holds each service's last success, by pool and name. ServiceJobs is set while any of their Jobs may exist.
	Services    map[string]Service `json:"services,omitempty"`
	ServiceJobs bool               `json:"service_jobs,omitempty"`
}

// GroupTemplate is a version of a launch template, and the group that has it by its logical ID.
type GroupTemplate struct {
	Pool    string `json:"pool"`
	Group   string `json:"group"`
	ID      string `json:"id"`
	Version string `json:"version"`
}

// Revision identifies what a run aims at.
type Revision struct {
	// Generation counts the users' writes to the record.
	Generation int64  `json:"generation"`
	Snapshot   string `json:"snapshot,omitempty"`
	// Request is the serial number of the last request to run.
	Request int64 `json:"request,omitempty"`
}

// SameInputs reports whether two revisions have the same record and channel.
func (r Revision) SameInputs(other Revision) bool {
	return r.Generation == other.Generation && r.Snapshot == other.Snapshot
}

// Applied is a finished provisioning.
type Applied struct {
	Revision Revision  `json:"revision"`
	Pin      string    `json:"pin"`
	Version  string    `json:"version"`
	Started  time.Time `json:"started,omitzero"`
	At       time.Time `json:"at"`
	// Commit and Published are the version and the time of the channel's snapshot.
	Commit    string    `json:"commit,omitempty"`
	Published time.Time `json:"published,omitzero"`
	// Kubernetes is the minor version that the cluster then had.
	Kubernetes string `json:"kubernetes,omitempty"`
}

// Launch lasts from the creation of the main stack until a run first finishes. So long, the cluster is new.
type Launch struct {
	Revision Revision `json:"revision"`
	// APIAnswered is set once the API server has been seen ready. From then on it may have workloads.
	APIAnswered bool `json:"api_answered,omitempty"`
}

// NeedsCleanUp says that a run may have left temporary changes, such as surge nodes and cordons.
type NeedsCleanUp struct {
	// Pin is the run's, and tells the clean-up how to reach the cluster.
	Pin string `json:"pin"`
	// RetryAt puts the clean-up off: after a failed attempt, or while the run that carries on waits for its window.
	RetryAt time.Time `json:"retry_at,omitzero"`
}

// Delay keeps a revision from being tried again before a time.
type Delay struct {
	Revision Revision  `json:"revision"`
	Until    time.Time `json:"until"`
	// Failures counts the failed runs at this revision. A wait for a maintenance window is none.
	Failures int `json:"failures,omitempty"`
	// Final says that the revision is never tried again by itself.
	Final bool `json:"final,omitempty"`
}

// Lifecycle is the status that the registry shows, given what the record asks for.
func (s *Cluster) Lifecycle(asked cluster.Lifecycle) cluster.Lifecycle {
	switch {
	case asked == cluster.DecommissionRequested && s.Reached == cluster.Decommissioned:
		return cluster.Decommissioned
	case (asked == cluster.Requested || asked == cluster.Creating) && s.Reached == cluster.Ready:
		return cluster.Ready
	default:
		return asked
	}
}
