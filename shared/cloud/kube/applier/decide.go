package applier

import (
	"fmt"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/shared/config/source"
)

// situation is all that bears on applying one object.
type situation struct {
	id       ID
	set      string
	checksum string
	// replicas is what the file says, and autoscaled whether an autoscaler targets the object.
	replicas   string
	autoscaled bool
	// undoEdits says that what people have added is to go.
	undoEdits bool
	// reconciler names what still applies the object for another tool.
	reconciler string
	recorded   record
	// live is nil if the object does not exist.
	live *liveObject
}

// decision is what to do about it. Created and Updated call for an apply, and Failed without a detail for a later try.
type decision struct {
	outcome      Outcome
	detail       string
	omitReplicas bool
	// verify says that the object is probably right, and only an apply can tell.
	verify bool
}

func decide(s situation) decision {
	live, applied := s.live, s.recorded.Fields != ""
	switch {
	case (live == nil || live.terminating) && s.recorded.Ran == s.checksum:
		return decision{outcome: Unchanged, detail: "it has run, and was cleaned up"}
	case live == nil && applied && s.recorded.Ran == "":
		return decision{outcome: Created, detail: "it had been deleted"}
	case live == nil:
		return decision{outcome: Created}
	case live.ignore:
		return decision{outcome: Skipped, detail: ignoredLive}
	case live.terminating:
		return decision{outcome: Failed}
	case s.reconciler != "":
		return decision{outcome: Failed, detail: fmt.Sprintf(`%s still manages it, and the two would undo each other's work: take it out there without deleting it, `+
			`and add the annotation %s: "true"`, s.reconciler, source.TakeoverAnnotation)}
	}

	// The autoscaler that set the size may be gone by now, and then a new number in the file wins. One that is
	// still there would only have to scale up again, unless the number is zero, which switches it off.
	scaled := live.autoscaler != "" && (!applied || s.replicas == s.recorded.Replicas || s.autoscaled && s.replicas != "0")
	d := decision{outcome: Updated, omitReplicas: scaled && s.replicas != ""}
	resized := s.replicas != "" && !live.ownsReplicas && !scaled
	switch owner := setOf(s.id, live); {
	case owner != "" && owner != s.set:
		d.detail = fmt.Sprintf("taken over from set %s", owner)
	case live.tool != "":
		d.detail = "taken over from " + live.tool
	case owner == "" && !applied:
		d.detail = "taken over"
	case live.checksum != s.checksum:
	case resized || s.undoEdits || owner == "":
		d.detail = editedDetail
	case live.departure != "":
		d.detail = live.departure
	case !applied || live.fields != s.recorded.Fields:
		d.detail, d.verify = editedDetail, true
	default:
		return decision{outcome: Unchanged}
	}
	return d
}

const (
	ignoredLive  = "the live object has slipway.dev/ignore"
	ignoredFile  = "the file has slipway.dev/ignore"
	editedDetail = "it had been edited in the cluster"
)

func terminatingDetail(live *liveObject) string {
	if len(live.finalizers) == 0 {
		return "it is still being deleted"
	}
	return "it is still being deleted, held by finalizer " + strings.Join(live.finalizers, ", ")
}

// outside explains why a list of allowed namespaces excludes an object, or returns "".
func outside(allowed []string, id ID) string {
	namespace := id.Namespace
	if id.groupKind() == namespaceKind {
		namespace = id.Name
	}
	if len(allowed) == 0 || namespace == "" || slices.Contains(allowed, namespace) {
		return ""
	}
	return fmt.Sprintf("namespace %s is not among the allowed ones", namespace)
}
