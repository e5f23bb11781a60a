package addon

import (
	"maps"
	"slices"
)

// Levels sorts add-ons so that each comes after all that it needs. Those of one level are independent.
// A need that is not among them counts as met. If there is a cycle, it is returned, with its first name repeated at the end.
func Levels(needs map[string][]string) (levels [][]string, cycle []string) {
	left := maps.Clone(needs)
	isLeft := func(name string) bool {
		_, found := left[name]
		return found
	}
	for len(left) > 0 {
		names := slices.Sorted(maps.Keys(left))
		ready := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.ContainsFunc(left[name], isLeft) })
		if len(ready) == 0 {
			name := names[0]
			for ; !slices.Contains(cycle, name); name = left[name][slices.IndexFunc(left[name], isLeft)] {
				cycle = append(cycle, name)
			}
			return append(levels, names), append(cycle[slices.Index(cycle, name):], name)
		}
		for _, name := range ready {
			delete(left, name)
		}
		levels = append(levels, ready)
	}
	return levels, nil
}
