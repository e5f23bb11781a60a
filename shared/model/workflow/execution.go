package workflow

import (
	"regexp"
	"strings"
)

// LongestName is Step Functions' limit on the name of an execution.
const LongestName = 80

var unsafeInName = regexp.MustCompile(`[^A-Za-z0-9_-]`)

// SafeName fits text for use in an execution's name, in at most limit characters.
func SafeName(text string, limit int) string {
	text = unsafeInName.ReplaceAllString(text, "-")
	return text[:min(len(text), limit)]
}

// NameOf is the name in an execution's ARN.
func NameOf(execution string) string { return execution[strings.LastIndex(execution, ":")+1:] }
