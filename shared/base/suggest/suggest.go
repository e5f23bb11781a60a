// Package suggest finds what a misspelt name was meant to be.
package suggest

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

const longestName = 256

// Nearest returns the choice closest to name, if one is close enough to be a typo.
func Nearest(name string, choices []string) (string, bool) {
	if len(name) > longestName {
		return "", false
	}
	best, bestDistance := "", max(2, len(name)/3)+1
	for _, choice := range choices {
		distance := levenshtein.ComputeDistance(strings.ToLower(name), strings.ToLower(choice))
		if distance < bestDistance {
			best, bestDistance = choice, distance
		}
	}
	return best, best != ""
}

// Hint is the remedy for an unknown name: the nearest choice, or else all of them.
func Hint(name string, choices []string) string {
	if nearest, ok := Nearest(name, choices); ok {
		return fmt.Sprintf("did you mean %q?", nearest)
	}
	return "choose from " + strings.Join(choices, ", ")
}

// IsSlip reports whether name is meant but for one slip of the hand: its case, one character, or two that are swapped.
// It is for lists that may be incomplete, where Nearest would take a new name for a typo.
func IsSlip(name, meant string) bool {
	if len(name) > len(meant)+1 || len(meant) > len(name)+1 {
		return false
	}
	a, b := strings.ToLower(name), strings.ToLower(meant)
	for a != "" && b != "" && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	for a != "" && b != "" && a[len(a)-1] == b[len(b)-1] {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	return name != meant && (len(a) <= 1 && len(b) <= 1 || len(a) == 2 && len(b) == 2 && a[0] == b[1] && a[1] == b[0])
}
