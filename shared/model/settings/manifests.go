package settings

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"
)

const pruneItem = "slipway_prune"

// Manifests says how Kubernetes objects are applied.
type Manifests struct {
	// Prune is on, dry-run or off. AddonPrune is the same for add-ons, where it is on unless the item is set.
	Prune, AddonPrune string
	AllowedNamespaces []string
	ComponentOrder    []string
	// ApplyTimeout is how long unknown kinds and passing errors are retried.
	ApplyTimeout time.Duration
	// HealthTimeout is zero if health is not awaited.
	HealthTimeout time.Duration
}

var (
	namespaceName = regexp.MustCompile(`^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$`)
	componentName = regexp.MustCompile(`^(\*|[^*"'\[\]]+)$`)
)

func (m *Manifests) items() []item {
	return []item{
		{name: pruneItem, fallback: "dry-run", set: pruneMode(&m.Prune)},
		{name: "slipway_allowed_namespaces", set: nameList(&m.AllowedNamespaces, namespaceName, "kube-system,monitoring")},
		{name: "slipway_component_order", set: nameList(&m.ComponentOrder, componentName, "cni,dns,*,ingress")},
		{name: "slipway_apply_timeout", fallback: "5m", set: manifestWait(&m.ApplyTimeout)},
		{name: "slipway_health_timeout", fallback: "10m", set: manifestWait(&m.HealthTimeout)},
	}
}

// manifestWait stays within the three hours that the whole step may take.
func manifestWait(field *time.Duration) func(string) error {
	return func(text string) error {
		if err := duration(field)(text); err != nil || *field > 2*time.Hour {
			return errors.New("write a duration of at most 2h, such as 90s or 15m")
		}
		return nil
	}
}

// pruneMode accepts what YAML tools make of an unquoted on or off.
func pruneMode(field *string) func(string) error {
	set := oneOf(field, "on", "dry-run", "off")
	return func(text string) error {
		if spelt, ok := map[string]string{"true": "on", "false": "off"}[text]; ok {
			text = spelt
		}
		return set(text)
	}
}

func nameList(field *[]string, form *regexp.Regexp, example string) func(string) error {
	return func(text string) error {
		names := strings.FieldsFunc(text, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
		if len(names) == 0 || slices.ContainsFunc(names, func(name string) bool { return !form.MatchString(name) }) {
			return errors.New("write names with commas between them, such as " + example)
		}
		*field = names
		return nil
	}
}
