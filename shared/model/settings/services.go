package settings

import (
	"errors"
	"slices"
)

// IsServiceName reports whether name is an RFC 1123 label.
func IsServiceName(name string) bool { return namespaceName.MatchString(name) }

func serviceList(field *[]string) func(string) error {
	return func(text string) error {
		var names []string
		if nameList(&names, namespaceName, "")(text) != nil {
			return errors.New("write RFC 1123 labels (up to 63 lower-case letters, digits and inner hyphens) with commas between them, such as sysctl,check-disks")
		}
		if len(slices.Compact(slices.Sorted(slices.Values(names)))) < len(names) {
			return errors.New("name each service once")
		}
		*field = names
		return nil
	}
}
