package applier

import (
	"fmt"
	"strings"

	"github.com/slipway-dev/slipway/shared/base/progress"
	"github.com/slipway-dev/slipway/shared/config/source"
)

// A sweep is large when it passes both of these.
const (
	largeSweepPercent = 30
	largeSweepObjects = 10
)

// leftover is an object that the inventory lists and the set no longer has.
type leftover struct {
	record
	ref ref
	// live is nil if the object is gone, unless unseen says why it could not be read.
	live   *liveObject
	unseen string
	// worthRereading says that the cause may pass.
	worthRereading bool
}

// sweepRules is all, besides the leftovers, that bears on pruning.
type sweepRules struct {
	set        string
	namespaces []string
	baseline   int
	// wanted is the set, and inventory the place of its inventory.
	wanted    []ref
	inventory ID
	retire    bool
	// elsewhere may be nil.
	elsewhere func(ID) []string
}

// IsLargeSweep reports whether so many deletions need consent for their number.
func IsLargeSweep(doomed, owned int) bool {
	return doomed > largeSweepObjects && doomed*100 > owned*largeSweepPercent
}

type fate int

const (
	fateKeep fate = iota
	fateForget
	fateDelete
)

type verdict struct {
	fate         fate
	detail       string
	needsConsent bool
}

// sweep is the verdict on each leftover.
type sweep struct {
	verdicts []verdict
	// consent says why some deletions need it, and wholesale that all do.
	consent   string
	wholesale bool
}

func (r sweepRules) decide(leftovers []leftover) sweep {
	s := sweep{verdicts: make([]verdict, len(leftovers))}
	// Deleting a namespace or a CRD takes along everything in it, or of it.
	inUse := map[ID]ID{}
	use := func(object ref) {
		inUse[ID{Kind: namespaceKind.Kind, Name: object.Namespace}] = object.ID
		inUse[ID{Group: definitionKind.Group, Kind: definitionKind.Kind, Name: object.resource.Resource + "." + object.Group}] = object.ID
	}
	use(ref{ID: r.inventory})
	for _, object := range r.wanted {
		use(object)
	}
	for i, l := range leftovers {
		s.verdicts[i] = r.judge(l)
		if s.verdicts[i].fate != fateDelete && (l.unseen != "" || (l.live != nil && !l.live.terminating)) {
			use(l.ref)
		}
	}
	doomed := 0
	var precious []string
	for i, l := range leftovers {
		if s.verdicts[i].fate != fateDelete {
			continue
		}
		if user, used := inUse[l.ID]; used {
			s.verdicts[i] = verdict{detail: fmt.Sprintf("%s stays, and would go with it", user)}
			continue
		}
		if doomed++; l.traits().precious {
			s.verdicts[i].needsConsent, precious = true, append(precious, l.String())
		}
	}
	owned := max(r.baseline, doomed)
	switch {
	case !r.retire && doomed > 0 && len(r.wanted) == 0:
		s.wholesale, s.consent = true, fmt.Sprintf("the set is empty, so %s would be deleted", progress.Count(doomed, "object"))
	case !r.retire && IsLargeSweep(doomed, owned):
		s.wholesale, s.consent = true, fmt.Sprintf("%d of %d objects would be deleted, which is more than %d%%", doomed, owned, largeSweepPercent)
	case len(precious) > 0:
		s.consent = "data would be lost with " + progress.Names(precious)
	}
	for i := range s.verdicts {
		s.verdicts[i].needsConsent = s.verdicts[i].needsConsent || (s.wholesale && s.verdicts[i].fate == fateDelete)
	}
	return s
}

// judge considers one leftover by itself.
func (r sweepRules) judge(l leftover) verdict {
	switch excluded := outside(r.namespaces, l.ID); {
	case excluded != "":
		return verdict{detail: excluded}
	case l.unseen != "":
		return verdict{detail: "it cannot be checked: " + strings.TrimSpace(l.unseen)}
	case l.live == nil:
		return verdict{fate: fateForget}
	case setOf(l.ID, l.live) != r.set:
		return verdict{fate: fateForget, detail: "it does not bear this set's mark, so it is left alone from now on"}
	case l.live.terminating:
		return verdict{detail: terminatingDetail(l.live)}
	case l.live.ignore:
		return verdict{detail: ignoredLive}
	case l.live.keep:
		return verdict{detail: "it has " + source.PruneAnnotation + `: "false"`}
	case l.live.helmKeeps:
		return verdict{detail: "it has " + helmPolicyAnnotation + ": keep"}
	case l.live.ofEKS:
		return verdict{fate: fateForget, detail: "an EKS add-on manages it now, so it is left alone from now on"}
	case r.elsewhere != nil && len(r.elsewhere(l.ID)) > 0:
		return verdict{detail: "it moves to set " + r.elsewhere(l.ID)[0]}
	}
	return verdict{fate: fateDelete}
}
