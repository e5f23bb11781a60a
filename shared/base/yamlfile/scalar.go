package yamlfile

import (
	"encoding"
	"errors"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

// padded matches 010, which few mean as 8. Longer ones, such as the file mode 0400, are read as octal.
var padded = regexp.MustCompile(`^[+-]?0[1-7][0-7]$`)

// setScalar has the library convert a value, whether or not it is in quotes.
// The library's errors quote the value, so each is replaced by the rule that was broken.
func setScalar(node *yaml.Node, target reflect.Value) error {
	plain := &yaml.Node{Kind: yaml.ScalarNode, Value: node.Value}
	var rule string
	switch typed := target.Addr().Interface().(type) {
	case *time.Time:
		rule = "must be a time such as 2026-01-31T09:00:00Z"
	case *time.Duration:
		plain.Tag, rule = "!!str", "must be a duration such as 90s, 15m or 2h"
	case encoding.TextUnmarshaler:
		if err := typed.UnmarshalText([]byte(node.Value)); err != nil {
			return errors.New(strings.ReplaceAll(err.Error(), strconv.Quote(node.Value), "the value"))
		}
		return nil
	default:
		switch {
		case target.Kind() == reflect.String && node.Tag == "!!str":
			target.SetString(node.Value) // Most values are such text, and need no conversion.
			return nil
		case target.Kind() == reflect.String:
			plain, rule = node, "does not fit its tag: remove the tag, or quote the whole value"
		case target.Kind() == reflect.Bool:
			rule = "must be true or false"
		case target.CanFloat():
			rule = "must be a number"
		case padded.MatchString(node.Value):
			return errors.New("has a leading zero, so YAML reads it as octal: remove the zero")
		default:
			// The library would cut off a fraction.
			if plain.Value = strings.TrimSuffix(plain.Value, ".0"); plain.ShortTag() != "!!int" {
				return errors.New("must be a whole number, with no leading zero unless it is octal")
			}
			rule = "is out of range"
		}
	}
	if plain.ShortTag() == nullTag || plain.Decode(target.Addr().Interface()) != nil {
		return errors.New(rule)
	}
	return nil
}

// booleans are those of YAML 1.1, which kubectl and CLM read. The library knows them only when it is asked for a bool.
var booleans = strings.Fields("true True TRUE false False FALSE yes Yes YES no No NO on On ON off Off OFF y Y n N")

// untypedScalar is a bool, an int64, a float64 or a string.
func untypedScalar(node *yaml.Node) (reflect.Value, error) {
	var whole int64
	var number float64
	target := reflect.ValueOf(new(string))
	switch {
	case (node.Style == 0 || node.Tag == "!!bool") && slices.Contains(booleans, node.Value):
		target = reflect.ValueOf(new(bool))
	case node.Tag == "!!int" && node.Decode(&whole) == nil:
		return reflect.ValueOf(whole), nil
	case node.Tag == "!!int" || node.Tag == "!!float":
		if node.Decode(&number) != nil || math.IsInf(number, 0) || math.IsNaN(number) {
			return target.Elem(), errors.New("is not a finite number: quote it if it is text")
		}
		return reflect.ValueOf(number), nil
	}
	return target.Elem(), setScalar(node, target.Elem())
}
