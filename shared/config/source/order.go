package source

import (
	"path"
	"slices"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/base/suggest"
)

// OtherComponents stands, in an order, for all that it does not name.
const OtherComponents = "*"

// CheckOrder refuses an order that repeats a name or names none of the components.
func CheckOrder(order, components []string) error {
	for i, name := range order {
		if slices.Index(order, name) != i {
			return fault.Invalid("BadOrder", "the component order names %q twice: keep one", name)
		}
		if name == OtherComponents || slices.ContainsFunc(components, func(component string) bool { return Names(name, component) }) {
			continue
		}
		if len(components) == 0 {
			return fault.Invalid("BadOrder", "the component order names %q, and there are no components: a component is a folder of manifests", name)
		}
		return fault.Invalid("BadOrder", "the component order names the unknown component %q: %s", name, suggest.Hint(name, components))
	}
	return nil
}

// Names says whether a name in an order means the component. It may leave out the source.
func Names(name, component string) bool { return name == component || name == path.Base(component) }
