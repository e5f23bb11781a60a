package store

import "github.com/slipway-dev/slipway/shared/base/fault"

// DynamoDB's limits, less room for an item's other attributes. Every Table keeps
// them, so that what works in direct mode also works when deployed.
const (
	MaxBody       = 390 << 10
	MaxKey        = 1024
	maxWrites     = 100
	maxCommitBody = 3800 << 10
)

// TooLarge is the reason of the error for a body above MaxBody.
const TooLarge = "ItemTooLarge"

// CheckLimits refuses a commit that no Table may take.
func CheckLimits(writes []Write) error {
	total, seen := 0, map[address]bool{}
	for _, write := range writes {
		item := write.Item
		switch {
		case item.Kind == "" || !ValidKey(item.Key):
			return fault.Invalid("BadKey", "the name of a %s must have 1 to %d bytes", item.Kind, MaxKey)
		case len(item.Body) > MaxBody:
			return fault.Invalid(TooLarge, "%s %q takes %d KiB, and the table holds at most %d KiB in one item",
				item.Kind, item.Key, len(item.Body)>>10, MaxBody>>10)
		case seen[item.address()]:
			return fault.Invalid("BadCommit", "%s %q is written twice in one commit", item.Kind, item.Key)
		}
		seen[item.address()] = true
		total += len(item.Body)
	}
	if len(writes) > maxWrites || total > maxCommitBody {
		return fault.Invalid("BadCommit", "one commit takes at most %d items and %d KiB", maxWrites, maxCommitBody>>10)
	}
	return nil
}

// ValidKey reports whether an item can have this key.
func ValidKey(key string) bool { return key != "" && len(key) <= MaxKey }

type address struct{ kind, key string }

func (i Item) address() address { return address{i.Kind, i.Key} }
