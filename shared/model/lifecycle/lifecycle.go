package lifecycle

import (
	"fmt"
	"strings"

	"github.com/slipway-dev/slipway/shared/base/fault"
)

// Lifecycle says what a run does about a task.
type Lifecycle string

// The lifecycles that people can choose.
const (
	Sync                     Lifecycle = "Sync"
	Ignore                   Lifecycle = "Ignore"
	WarnIfInsufficientAccess Lifecycle = "WarnIfInsufficientAccess"
	ExistsAndValidates       Lifecycle = "ExistsAndValidates"
	ExistsAndWarnIfChanges   Lifecycle = "ExistsAndWarnIfChanges"
)

// Required is the lifecycle of what the selected phases depend on. It must exist, and may differ.
const Required Lifecycle = "Required"

// Lifecycles lists those that people can choose.
func Lifecycles() []Lifecycle {
	return []Lifecycle{Sync, Ignore, WarnIfInsufficientAccess, ExistsAndValidates, ExistsAndWarnIfChanges}
}

// Writes reports whether a run may create, change or delete.
func (l Lifecycle) Writes() bool { return l == Sync || l == WarnIfInsufficientAccess }

// Insists reports whether a run fails if it cannot get at the task.
func (l Lifecycle) Insists() bool { return l != Ignore && l != ExistsAndWarnIfChanges }

// The reasons of the errors that lifecycles cause.
const (
	ReasonMissing = "MissingPrerequisite"
	ReasonDiffers = "NotAsRendered"
)

// Finding is the result of a comparison. Its zero value says that all is as it should be.
type Finding struct {
	// Missing names what does not exist: "stack demo-network".
	Missing string
	// Differs is a sentence about what exists and would be changed.
	Differs string
}

// Judge says what a finding comes to under a lifecycle that does not write.
func (l Lifecycle) Judge(task Task, found Finding) (warning string, err error) {
	switch {
	case l == Ignore || found == Finding{} || l == Required && found.Missing == "":
		return "", nil
	case l == ExistsAndWarnIfChanges && found.Missing != "":
		return fmt.Sprintf("%s is missing, and %s is %s", found.Missing, task, l), nil
	case l == ExistsAndWarnIfChanges:
		return fmt.Sprintf("%s, and %s is %s", found.Differs, task, l), nil
	case found.Missing != "":
		return "", l.Lacks(task, found.Missing)
	default:
		return "", fault.Invalid(ReasonDiffers, "%s, and %s is %s: %s", found.Differs, task, l, remedy(task))
	}
}

// Lacks is the error for something that the run needs, and under this lifecycle has not made.
func (l Lifecycle) Lacks(task Task, what string) error {
	if l == Required {
		return fault.Invalid(ReasonMissing, "%s is missing: run the phase %s first (--phase %[2]s)", what, task.Phase())
	}
	return fault.Invalid(ReasonMissing, "%s is missing, and %s is %s: %s", what, task, l, remedy(task))
}

func remedy(task Task) string {
	return fmt.Sprintf("have its owner run the phase %s (--phase %[1]s --lifecycle-overrides %s=Sync)", task.Phase(), task)
}

// Join is strings.Join for phases, tasks and lifecycles.
func Join[T ~string](names []T, separator string) string {
	return strings.Join(texts(names), separator)
}

func texts[T ~string](names []T) []string {
	all := make([]string, len(names))
	for i, name := range names {
		all[i] = string(name)
	}
	return all
}
