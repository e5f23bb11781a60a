// Package step is the contract between the engine and the steps.
//
// A step says once what it would do, as actions. A plan collects them. A run passes each through
// lifecycle and maintenance window, and applies it. So what people approve is what happens.
package step

import (
	"context"
	"slices"
	"time"

	"github.com/slipway-dev/slipway/shared/base/progress"
	"github.com/slipway-dev/slipway/shared/engine/plan"
	"github.com/slipway-dev/slipway/shared/model/lifecycle"
	"github.com/slipway-dev/slipway/shared/model/workflow"
)

// Step is one part of a cluster's life.
type Step struct {
	// Function is the Lambda that runs the step. Without one, the step is only planned, before any other runs.
	Function workflow.Function
	// ID tells the step from others of its Function.
	ID     workflow.Function
	States workflow.States
	// Condition is the type of the step's condition in the cluster's status.
	Condition string
	// Timeout fails the run if the step is not done so long after it first ran. A step without one keeps deadlines of its own.
	Timeout time.Duration
	// Long moves the step's loop into the child workflow, where it can go on for days.
	Long bool

	// Check, if set, is called before the run's first write. Its error ends the run.
	Check func(context.Context, *Inputs, Journal) error
	// Optional names the entry of the payload's needs without which the step is skipped. Needed decides it, once the inputs are pinned.
	Optional string
	Needed   func(context.Context, *Inputs) (bool, error)

	// Work makes no call.
	Work func(*Inputs) Work
}

// Work is a step within one invocation, or within one plan.
type Work struct {
	Stages []Stage
	// Notes, if set, points to what the step remembers between its invocations. Losing them must cost no more than time.
	Notes any
	// Watch has the step planned again at once for as long as things move, in place of returning to the workflow.
	Watch bool
	// Summary, if set, begins the step's last message. What its actions said when they were done follows.
	Summary func() string
}

// Stage is work that can be planned once the stages before it are done. It has either Plan or Parts.
type Stage struct {
	// Section is where a plan shows its changes. Parts inherit it.
	Section Section
	// Tasks are those that the stage works on or for. A run that ignores them all does not plan it.
	// If there is just one, its lifecycle governs the actions.
	Tasks []lifecycle.Task
	// Instances narrow a single task. The strictest of their lifecycles holds.
	Instances []string
	// Within, if set, is the lifecycle of work that this is part of. Unless that writes, neither does this.
	Within lifecycle.Lifecycle
	// Subject names what the stage works on, for when it fails beside others, or a teardown spares it.
	Subject string

	// Plan observes the world, through clients that cannot write, and says what it takes to reach the goal.
	// It is called again until all its actions are done.
	Plan func(context.Context) ([]Action, error)
	// Together, if set, carries out the admitted actions as one, in place of their own Apply.
	Together func(context.Context, Writers, []Action) (progress.Result, error)

	// Parts divides the stage. It gives the same parts in the same order throughout a run.
	Parts func(context.Context) ([]Stage, error)
	// Parallel parts are worked on side by side. Their failures are reported once none is still at work.
	Parallel bool
}

// Section is a heading of a plan.
type Section struct{ Name, Title string }

// The sections that several steps write to.
var (
	NodesSection      = Section{"nodes", "Nodes"}
	RemovalsSection   = Section{"removals", "Removals"}
	WithdrawalSection = Section{"withdrawal", "Withdrawn teardown"}
)

// Action is a change, as a person reads it and as it is carried out.
type Action struct {
	// Task, Instances and Section default to the stage's.
	Task      lifecycle.Task
	Instances []string
	Section   Section

	// Changes are all that Apply may do. If none of them acts, Apply gets clients that cannot write.
	Changes []plan.Change
	// Compare is for work that has a dry run of its own, which costs as much as doing it. It fills in the Changes when they are needed.
	Compare func(context.Context, *Action) error
	// Explain adds the details that only a reader needs, and tells Inputs.Ahead what later steps will find. Only a plan calls it.
	Explain func(context.Context, *Action) error
	// Finding, if set, is what a lifecycle that only compares judges, in place of the Changes.
	Finding func(context.Context) (lifecycle.Finding, error)

	// Refusal says why the action must not be applied.
	Refusal error
	// Disrupts is set for a change that others carry out on nodes, and that nothing can call back.
	Disrupts Disruption

	// Unchanged counts what was compared and found right.
	Unchanged int
	// Unseen says what could not be compared. If Unobserved is the cause, a run fails with that.
	Unseen     []string
	Unobserved error
	// Busy names a stack whose operation must end before it can be compared.
	Busy string
	// Problems are the failures that a plan foresees without being sure enough to refuse.
	Problems []string
	Warnings []string
	// Remarks are for a section of their own, about which a run does nothing.
	Remarks plan.Section

	// Apply does a bounded amount. It must be safe to repeat, and to kill at any instruction.
	// An action without it only reports, or describes what another action brings about.
	Apply func(context.Context, Writers) (progress.Result, error)

	mode lifecycle.Lifecycle
}

// Disruption waits for the maintenance window.
type Disruption struct {
	// What names it in a sentence: "the upgrade from Kubernetes 1.33 to 1.34".
	What string
	// Pools are those whose nodes get replaced. A run that is to replace none of them leaves the action to a later one.
	Pools []string
}

// Lifecycle is the one that governs the action. It is known from Compare on.
func (a *Action) Lifecycle() lifecycle.Lifecycle { return a.mode }

// Acts reports whether the action may write.
func (a Action) Acts() bool {
	return a.Compare != nil || slices.ContainsFunc(a.Changes, plan.Change.Acts)
}

// Done is the result of an action that has nothing to say.
var Done = progress.Result{Done: true}

// Quiet leaves a result that is done out of the step's last message.
func Quiet(result progress.Result, err error) (progress.Result, error) {
	if result.Done {
		result.Reason = ""
	}
	return result, err
}

// One is the result of a Plan that has a single action.
func One(action Action, err error) ([]Action, error) { return []Action{action}, err }

// Stages is the Work of a step that needs nothing else.
func Stages(stages ...Stage) Work { return Work{Stages: stages} }

// Bookkeeping is a stage that changes nothing but Slipway's own state, and so has no place in a plan.
func Bookkeeping(do func(context.Context, Writers) error) Stage {
	return Stage{Plan: func(context.Context) ([]Action, error) {
		return One(Action{Apply: func(ctx context.Context, w Writers) (progress.Result, error) { return Done, do(ctx, w) }}, nil)
	}}
}

// Keeping is the action of a teardown that leaves something in place.
func Keeping(subject, why string) Action {
	return Action{
		Changes: []plan.Change{{Action: plan.Keep, Kind: "any", Name: subject, Reason: why}},
		Apply: func(context.Context, Writers) (progress.Result, error) {
			return progress.Done("kept any %s (%s)", subject, why), nil
		},
	}
}

// For lists a stage's Tasks.
func For(tasks ...lifecycle.Task) []lifecycle.Task { return tasks }

// InstancesOf lists the instances that actions are for.
func InstancesOf(actions []Action) (instances []string) {
	for _, action := range actions {
		instances = append(instances, action.Instances...)
	}
	return instances
}
