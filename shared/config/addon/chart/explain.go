package chart

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/slipway-dev/slipway/shared/config/secret"
)

// spoken is a message that is shown as it is: this package's own, or what a template asked to say.
type spoken string

func (s spoken) Error() string { return string(s) }

// outsideError is not the chart's fault, and keeps its kind so that it can be retried.
type outsideError struct{ error }

var errNested = errors.New("a nested template failed")

// nested keeps the innermost error that has a place in a file.
func (e *execution) nested(err error) error {
	if !errors.Is(err, errNested) && strings.HasPrefix(err.Error(), "template: "+tplName) {
		if _, own := errors.AsType[spoken](err); own || errors.As(err, new(outsideError)) {
			return innermost(err)
		}
		// The text is a value, so what the error quotes of it is left out.
		return fmt.Errorf("in the text that it was given: %s", executionMessage.ReplaceAllString(err.Error(), "$4"))
	}
	if e.failure == nil && executionMessage.MatchString(err.Error()) {
		e.failure = err
	}
	if e.failure == nil {
		return err
	}
	return errNested
}

func innermost(err error) error {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err
}

var (
	executionMessage = regexp.MustCompile(`(?s)^template: (.*?):(\d+):\d+: executing ".*?" at <(.*?)>: (.*)$`)
	// quoting finds the places where Go and the functions' libraries put a value into a message.
	quoting  = regexp.MustCompile("(?s)\"(?:[^\"\\\\]|\\\\.)*\"|`.*`|'.'|U\\+\\w+")
	printing = regexp.MustCompile(`(?s)(can't iterate over|non-comparable type|to iterate over more|error parsing ip|improper constraint|invalid semantic version).*`)
	guards   = regexp.MustCompile(`\(` + valueGuard + ` (.*?)\)| \| ` + valueGuard)
)

func (e *execution) explain(file string, err error) error {
	err = cmp.Or(e.failure, err)
	if outside, ok := errors.AsType[outsideError](err); ok {
		return outside.error
	}
	at, line, action, message := file, 0, "", err.Error()
	if match := executionMessage.FindStringSubmatch(message); match != nil {
		at, action, message = match[1], guards.ReplaceAllString(match[3], "$1"), match[4]
		line, _ = strconv.Atoi(match[2])
	}
	if text, ok := errors.AsType[spoken](err); ok {
		message = string(text)
	} else {
		message = fmt.Sprintf("at <%s>: %s", action, e.withoutValues(message))
	}
	if at != file {
		message += fmt.Sprintf(" (while rendering %s)", fromRoot(file))
	}
	return problem(fromRoot(at), line, "%s", message)
}

func (e *execution) withoutValues(message string) string {
	if strings.HasPrefix(message, "template ") && strings.HasSuffix(message, " not defined") {
		return message // The name is a literal of the template.
	}
	message = quoting.ReplaceAllString(printing.ReplaceAllString(message, "$1 "+secret.Hidden), secret.Hidden)
	if !strings.HasPrefix(message, "error calling") {
		return message
	}
	var masker secret.Masker
	values, _ := viaJSON(e.in.Values) // It has been converted before.
	mapTexts(values, func(text string) string {
		masker.Add(text)
		return text
	})
	return masker.Text(message)
}

// mapTexts replaces each string in decoded JSON.
func mapTexts(value any, change func(string) string) any {
	switch value := value.(type) {
	case string:
		return change(value)
	case []any:
		for i, item := range value {
			value[i] = mapTexts(item, change)
		}
	case map[string]any:
		for key, item := range value {
			value[key] = mapTexts(item, change)
		}
	}
	return value
}

func tplSyntaxError(err *syntaxError) error {
	return spoken(fmt.Sprintf("line %d of the text that tpl was given: %s", err.line, withAdvice(quoting.ReplaceAllString(err.message, secret.Hidden))))
}

func withAdvice(message string) string {
	if strings.HasPrefix(message, "undefined variable") {
		return message + ": if the braces are meant for another program, write them as {{ \"{{\" }}"
	}
	return message
}
