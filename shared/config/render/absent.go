package render

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// placeholders are what Go prints for a value that is not there, as for `index .Values "key"`, which it lets pass.
var placeholders = []string{"<nil>", "<no value>"}

// encoders are the functions in whose result a placeholder could no longer be seen.
var encoders = []string{"base64", "html", "js", "urlquery"}

// absentValue is the error of an action that has printed a placeholder.
type absentValue struct{ placeholder string }

func (a absentValue) Error() string {
	return fmt.Sprintf("an action prints %s, as its value is absent: correct the name, or print the value inside {{ with ... }}", a.placeholder)
}

// refuseAbsent looks for a placeholder in what an action prints. One may be part of a text that somebody wrote.
func (e *execution) refuseAbsent(printed string) error {
	for _, placeholder := range placeholders {
		if strings.Contains(printed, placeholder) && (printed == placeholder || !e.wasGiven(placeholder)) {
			return absentValue{placeholder}
		}
	}
	return nil
}

// wasGiven reports whether a config item or a string of the template has the placeholder among other text.
func (e *execution) wasGiven(placeholder string) bool {
	given, known := e.given[placeholder]
	if !known {
		texts := slices.AppendSeq(slices.Clone(e.parsed.strings), maps.Values(e.scope.cluster.ConfigItems))
		for _, pool := range e.scope.cluster.NodePools {
			texts = slices.AppendSeq(texts, maps.Values(pool.ConfigItems))
		}
		// A pool's stack prints the user data, which has been checked.
		texts = append(texts, e.scope.root().UserData)
		given = slices.ContainsFunc(texts, func(text string) bool { return text != placeholder && strings.Contains(text, placeholder) })
		put(&e.given, placeholder, given)
	}
	return given
}

// explainAbsent names the action that follows the last literal text.
func (e *execution) explainAbsent(absent absentValue) Problem {
	rest := e.parsed.text[e.copiedTo:]
	start := max(strings.Index(rest, "{{"), 0)
	problem := Problem{Line: lineAt(e.parsed.text, e.copiedTo+start), Message: absent.Error()}
	for _, key := range slices.Sorted(maps.Keys(e.scope.missing)) {
		// The value may have reached the action through a variable.
		before := e.parsed.text[:e.copiedTo+max(strings.Index(rest, "}}"), 0)]
		if _, present := e.scope.values[key]; !present && strings.Contains(before, `Values "`+key+`"`) {
			problem.Message = fmt.Sprintf(".Values.%s has no value: %s", key, e.scope.missing[key])
		}
	}
	return problem
}
