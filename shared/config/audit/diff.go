package audit

import (
	"regexp"
	"strings"

	"github.com/slipway-dev/slipway/shared/base/treediff"
	"github.com/slipway-dev/slipway/shared/model/cluster"
)

// Hidden stands for a value that may be secret.
const Hidden = "***"

// Change is one field or file.
type Change = treediff.Change

// FieldsOf lays plain data flat, with paths as the log writes them.
func FieldsOf(prefix string, value any) treediff.Leaves {
	return treediff.Flatten(prefix, value, treediff.Dotted)
}

// Diff lists what differs, in the order of the paths. Mask is given each value before it is shown.
func Diff(before, after treediff.Leaves, mask func(path, value string) string) []Change {
	changes := treediff.Compare(before, after)
	for _, change := range changes {
		for _, value := range []*string{change.Before, change.After} {
			if value != nil {
				*value = mask(change.Path, *value)
			}
		}
	}
	return changes
}

// Plain masks nothing.
func Plain(_, value string) string { return value }

var (
	harmless   = regexp.MustCompile(`^(|true|false|on|off|yes|no|enabled|disabled|v?\d{1,4}(\.\d{1,3}){0,2}(%|[smh]|[KMGT]i)?)$`)
	secretName = regexp.MustCompile(`(?i)key|token|pass|secret|credential|(^|_)(pin|code|salt|seed)($|_)`)
)

// MaskItems hides the values of config items, which may be secrets in the clear and would stay in the log for ever.
// It spares Slipway's own settings, and switches, small numbers and versions under a harmless name.
func MaskItems(path, value string) string {
	_, name, isItem := strings.Cut(path, "config_items.")
	own := strings.HasPrefix(name, "slipway_") || name == cluster.UpdateBlockItem
	if !isItem || own && !cluster.IsSealed(strings.TrimSpace(value)) || harmless.MatchString(value) && !secretName.MatchString(name) {
		return value
	}
	return Hidden
}
