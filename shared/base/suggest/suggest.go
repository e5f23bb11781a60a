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
