package roll

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/cloud/nodegroup"
)

// The tags that a roll puts on a group.
const (
	LedgerTag = "slipway.dev/roll"
	// savedAutoscalerTag keeps the autoscaler's tag while a pool is being emptied.
	savedAutoscalerTag = "slipway.dev/autoscaler-enabled"
)

const ledgerLayout = "format=1 since=%d base=%d surge=%d stack=%d:%d set=%d:%d was=%d:%d suspended=%t protected=%t failed=%d evened=%d zones=%s"

// ledger is what a roll has done to a group. Each entry is written before the change that it
// describes, and reads correctly whether or not that change followed.
type ledger struct {
	// since is when the roll began. It is zero in a ledger that only keeps what could not be undone.
	since time.Time
	// base is the desired capacity without the roll, and surge the most that the roll has added to it.
	base, surge int
	// stack holds the limits to put back. They were changed from was to set.
	stack, set, was nodegroup.Limits
	// suspended and protected say that AZRebalance and scale-in protection are the roll's to put back.
	suspended, protected bool
	// failed counts the replacements that never became Ready; evened, the launches made to balance zones.
	failed, evened int
	// zones are the instances that each of the group's zones had at the start.
	zones []int
}

func (l *ledger) String() string {
	zones := make([]string, len(l.zones))
	for i, count := range l.zones {
		zones[i] = strconv.Itoa(count)
	}
	return fmt.Sprintf(ledgerLayout, max(l.since.Unix(), 0), l.base, l.surge, l.stack.Min, l.stack.Max, l.set.Min, l.set.Max,
		l.was.Min, l.was.Max, l.suspended, l.protected, l.failed, l.evened, strings.Join(zones, ":"))
}

// readLedger returns nil for a group that has none. What others have changed since it was written is theirs.
func readLedger(group *nodegroup.Group) (*ledger, error) {
	tag, tagged := group.Tags[LedgerTag]
	if !tagged {
		return nil, nil
	}
	l, err := parseLedger(tag.Value)
	if err != nil {
		return nil, fault.Invalid("UnreadableMark", "group %s: the tag %s is not in format 1; use the Slipway that wrote it, or remove it", group.Name, LedgerTag)
	}
	if group.Min != l.set.Min && group.Min != l.was.Min {
		l.stack.Min = group.Min
	}
	if group.Max != l.set.Max && group.Max != l.was.Max {
		l.stack.Max = group.Max
	}
	l.stack.Min = min(l.stack.Min, l.stack.Max)
	l.set, l.was = group.Limits, group.Limits
	// A fall in desired capacity comes out of the surge first. A rise beyond the surge is the autoscaler's.
	l.surge = l.surgeAt(group.Desired)
	l.surge = min(l.surge, group.Desired-group.Min)
	l.base = group.Desired - l.surge
	return l, nil
}

func (l *ledger) surgeAt(desired int) int { return min(max(desired-l.base, 0), l.surge) }

func parseLedger(text string) (*ledger, error) {
	var l ledger
	var format, since int
	fields := strings.Fields(text)
	sound := len(fields) == 12
	value := func(key string) (text string) {
		if sound {
			text, sound = strings.CutPrefix(fields[0], key)
			fields = fields[1:]
		}
		return text
	}
	number := func(text string) int {
		n, err := strconv.Atoi(text)
		sound = sound && err == nil && n >= 0
		return n
	}
	limits := func(text string) nodegroup.Limits {
		least, most, _ := strings.Cut(text, ":")
		return nodegroup.Limits{Min: number(least), Max: number(most)}
	}
	format, since, l.base, l.surge = number(value("format=")), number(value("since=")), number(value("base=")), number(value("surge="))
	l.stack, l.set, l.was = limits(value("stack=")), limits(value("set=")), limits(value("was="))
	l.suspended, l.protected = value("suspended=") == "true", value("protected=") == "true"
	l.failed, l.evened = number(value("failed=")), number(value("evened="))
	for count := range strings.SplitSeq(value("zones="), ":") {
		l.zones = append(l.zones, number(count))
	}
	if !sound || format != 1 {
		return nil, strconv.ErrSyntax
	}
	if since > 0 {
		l.since = time.Unix(int64(since), 0)
	}
	return &l, nil
}

// LimitsWithoutRoll are those that a group goes back to when no roll is under way.
func LimitsWithoutRoll(group nodegroup.Group) (nodegroup.Limits, error) {
	l, err := readLedger(&group)
	if l == nil {
		return group.Limits, err
	}
	return l.stack, nil
}
