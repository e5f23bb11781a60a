package chart

import (
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/slipway-dev/slipway/shared/base/yamlfile"
)

// forecast is about the size of a function's result, for the functions that can make far more than they are given.
// It is a float so that it cannot overflow.
func forecast(name string, args []any) float64 {
	number := func(i int) float64 { return float64(args[i].(int)) }
	text := func(i int) string { return args[i].(string) }
	length := func(i int) float64 { return float64(len(text(i))) }
	switch strings.TrimPrefix(strings.ToLower(name), "must") {
	case "until":
		return math.Abs(number(0)) * perItem
	case "untilstep", "seq":
		return sequenceSize(name, args)
	case "repeat":
		return number(0) * length(1)
	case "indent", "nindent":
		return number(0) * float64(1+strings.Count(text(1), "\n"))
	case "randalphanum", "randalpha", "randascii", "randnumeric", "randbytes":
		return number(0) * maxGenerated
	case "replace":
		return float64(strings.Count(text(2), text(0))) * length(1)
	case "wrapwith":
		return length(2) / max(number(0), 1) * length(1)
	case "join":
		return length(0) * float64(surface(args[1])/perItem)
	case "split", "splitlist", "splitn":
		return float64(strings.Count(text(len(args)-1), text(0))) * 4 * perItem
	case "regexreplaceall", "regexreplaceallliteral":
		return matchesSize(text(0), text(1), len(text(2))) + float64(strings.Count(text(2), "$"))*length(1)
	case "regexfindall", "regexsplit":
		return matchesSize(text(0), text(1), 4*perItem)
	case "uniq": // It compares each item with each.
		return math.Pow(float64(surface(args[0])/perItem), 2)
	case "without":
		return float64(surface(args[0]) / perItem * len(args))
	case "fromyaml", "fromyamlarray", "fromjson", "fromjsonarray", "fromtoml":
		if length(0) > maxDecodedSize || strings.Contains(name, "Yaml") && yamlfile.ExpandsPast([]byte(text(0)), maxSize) ||
			name == "fromToml" && nestedPast(text(0), maxNesting) {
			return math.Inf(1)
		}
	case "printf":
		return formattedSize(text(0), args[1:])
	}
	return 0
}

func sequenceSize(name string, args []any) float64 {
	start, stop, step := 1.0, 1.0, 1.0
	for _, arg := range args {
		if math.Abs(float64(arg.(int))) > math.MaxInt64/4 { // Counting would wrap round, and never end.
			return math.Inf(1)
		}
	}
	switch number := func(i int) float64 { return float64(args[i].(int)) }; {
	case name == "untilStep":
		start, stop, step = number(0), number(1), number(2)
	case len(args) == 1:
		stop = number(0)
	case len(args) == 2:
		start, stop = number(0), number(1)
	case len(args) == 3:
		start, step, stop = number(0), number(1), number(2)
	}
	return math.Abs(stop-start) / max(math.Abs(step), 1) * perItem
}

// matchesSize counts the matches only if there could be too many.
func matchesSize(pattern, text string, each int) float64 {
	if float64(len(text)+1)*float64(each) <= maxSize {
		return 0
	}
	compiled, err := regexp.Compile(pattern)
	if err != nil {
		return 0
	}
	each = max(each, 4*perItem)
	return float64(len(compiled.FindAllStringIndex(text, maxSize/each+1))) * float64(each)
}

func nestedPast(text string, limit int) bool {
	depth := 0
	for i := 0; i < len(text) && depth <= limit; i++ {
		switch text[i] {
		case '[', '{':
			depth++
		case ']', '}':
			depth = max(depth-1, 0)
		}
	}
	return depth > limit
}

var (
	verbOptions = regexp.MustCompile(`%[-+# \d.*\[\]]+`)
	widths      = regexp.MustCompile(`\d+|\*`)
)

// formattedSize counts the padding and the repeated arguments of a printf.
func formattedSize(format string, args []any) (total float64) {
	const widest = 1_000_000 // The limit of package fmt.
	for _, options := range verbOptions.FindAllString(format, -1) {
		var size extent
		size.add(args, 0)
		for _, digits := range widths.FindAllString(options, -1) {
			width, err := strconv.Atoi(digits)
			if err != nil {
				width = widest
			}
			total += float64(width) * float64(size.items)
		}
		if strings.Contains(options, "[") {
			total += float64(size.bytes)
		}
		if total > maxSize {
			break
		}
	}
	return total
}
