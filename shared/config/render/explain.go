package render

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/base/suggest"
)

const longestExpression = 120

// keepAsText ends the messages that the templates of Prometheus, Grafana or Argo cause in a manifest.
const keepAsText = ". To keep another program's {{ ... }} as text, escape it as {{`{{ ... }}`}}, or put the file in a files add-on, which is not a template"

// text/template has no error types, so its messages are taken apart.
var (
	executionError = regexp.MustCompile(`(?s)^template: \(file\):(\d+):\d+: executing ".*?" at <(.*?)>: (.*)$`)
	missingKey     = regexp.MustCompile(`^map has no entry for key "(\w+)"$`)
	// quotesValue matches the messages in which Go prints a value, from the value on.
	quotesValue = regexp.MustCompile(`(?s)^(range can't iterate over|can't use|if/with can't use|error calling \w+: non-comparable type).*`)
	quotesIndex = regexp.MustCompile(`(index out of range|invalid slice index):.*`)
	// foreignName matches the messages about a name that another program's templates may know.
	foreignName = regexp.MustCompile(`^(can't evaluate field \w+ in type Root|template ".*" not defined)$`)
)

// explain words an error of Execute without any value in it. If a config item is missing, it names that too.
func (e *execution) explain(err error) (problem Problem, item string) {
	match := executionError.FindStringSubmatch(err.Error())
	if absent, printed := errors.AsType[absentValue](err); printed && match == nil {
		return e.explainAbsent(absent), ""
	}
	if match == nil {
		return Problem{Message: err.Error()}, ""
	}
	problem.Line, _ = strconv.Atoi(match[1])
	expression, cause := match[2], match[3]
	if key := missingKey.FindStringSubmatch(cause); key != nil {
		if problem.Message = e.explainSecret(expression, key[1]); problem.Message == "" {
			problem.Message, item = e.scope.explainMissing(expression, key[1])
		}
		return problem, item
	}
	cause = quotesValue.ReplaceAllString(cause, "$1 this value")
	cause = quotesIndex.ReplaceAllString(cause, "$1")
	cause = strings.NewReplacer("*render.", "", "render.", "").Replace(cause)
	switch {
	case isGuard(expression):
		problem.Message = strings.TrimPrefix(cause, "error calling "+expression+": ")
	case strings.HasPrefix(cause, "nil pointer evaluating NodePool"):
		problem.Message = expression + ": only the files under node-pools have a .NodePool"
	default:
		problem.Message = fault.Shorten(expression, longestExpression) + ": " + strings.TrimPrefix(cause, "error calling ")
	}
	if foreignName.MatchString(cause) {
		problem.Message += keepAsText
	}
	return problem, ""
}

func (s *scope) explainMissing(expression, key string) (message, item string) {
	names := func(owner string) bool { return strings.Contains(expression+".", owner+"."+key+".") }
	_, isValue := s.values[key]
	switch cause, explained := s.missing[key]; {
	case s.inDefaults && (names("ConfigItems") || names("Values")):
		return expression + ": the defaults are rendered first, and see neither the cluster's config items nor .Values", ""
	case names("ConfigItems"):
		items := s.cluster.ConfigItems
		if s.pool != nil && strings.Contains(expression, "NodePool") {
			items = s.pool.ConfigItems
		}
		remedy := hint(key, items, "set it in the record or in config-defaults.yaml, or read it with index if it is optional")
		return fmt.Sprintf("config item %q is not set: %s", key, remedy), key
	case names(valueOutputs):
		outputs, _ := s.values[valueOutputs].(map[string]string)
		return fmt.Sprintf("the main stack has no output %q: %s", key, hint(key, outputs, "add it to Outputs in cluster.yaml")), ""
	case names(ValueNetworkOutputs):
		return s.explainOutput(ValueNetworkOutputs, key), ""
	case names(ValueSecurityOutputs):
		return s.explainOutput(ValueSecurityOutputs, key), ""
	case explained && !isValue:
		return fmt.Sprintf(".Values.%s has no value: %s", key, cause), ""
	case names("Values"):
		return fmt.Sprintf(".Values has no key %q: %s", key, hint(key, s.values, "docs/channel.md lists the keys")), ""
	}
	return fmt.Sprintf("%s: map has no entry for key %q", expression, key), ""
}

func hint[V any](name string, choices map[string]V, otherwise string) string {
	if nearest, ok := suggest.Nearest(name, slices.Sorted(maps.Keys(choices))); ok && nearest != name {
		return fmt.Sprintf("did you mean %q? If not, %s", nearest, otherwise)
	}
	return otherwise
}
