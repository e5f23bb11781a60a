package render

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// The limits on one file. They stop a mistake before it uses up a function's memory or time.
const (
	maxActions   = 100_000
	maxNesting   = 500
	maxCallDepth = 100
	maxSteps     = 1_000_000
	maxDuration  = 30 * time.Second
	// maxSize bounds the output, and each value that a function takes or returns.
	maxSize = 16 << 20
	// maxWork bounds the sum of what functions return.
	maxWork = 256 << 20

	maxProblemsInFile = 50
)

// maxChannelSize bounds the output of all files together.
const maxChannelSize = 128 << 20

// Templates cannot call the guards themselves: their names are refused when a file is parsed.
const (
	loopGuard  = "_loop"
	enterGuard = "_enter"
	leaveGuard = "_leave"
)

func isGuard(name string) bool { return name == loopGuard || name == enterGuard }

var errTooLarge = fmt.Errorf("a value grows past %d MiB", maxSize>>20)

type budget struct {
	steps, depth, work int
	deadline           time.Time
}

func (e *execution) loop() (string, error) {
	e.steps++
	if err := e.pass.ctx.Err(); err != nil {
		e.pass.abort(err)
		return "", err
	}
	if e.steps > maxSteps {
		return "", fmt.Errorf("the file takes more than %d loop rounds and template calls: look for a runaway range", maxSteps)
	}
	return "", e.inTime()
}

func (e *execution) inTime() error {
	if time.Until(e.deadline) >= 0 {
		return nil
	}
	e.pass.halted.Store(true)
	return fmt.Errorf("the file takes more than %s to render: look for a runaway range", maxDuration)
}

func (e *execution) enter() (string, error) {
	if e.depth++; e.depth > maxCallDepth {
		return "", fmt.Errorf("templates call one another more than %d deep: look for a recursion without an end", maxCallDepth)
	}
	return e.loop()
}

func (e *execution) leave() string {
	e.depth--
	return ""
}

func (e *execution) wrote(size int) error {
	if e.output.Len()+size > maxSize {
		return fmt.Errorf("renders to more than %d MiB: look for a runaway range", maxSize>>20)
	}
	if e.pass.written.Add(int64(size)) > maxChannelSize {
		e.pass.halted.Store(true)
		return fmt.Errorf("takes the rendered channel past %d MiB", maxChannelSize>>20)
	}
	return nil
}

// untimed keeps a slow answer from AWS from counting against the template.
func (e *execution) untimed() (resume func()) {
	start := time.Now()
	return func() { e.deadline = e.deadline.Add(time.Since(start)) }
}

// guarded returns a function with the same parameters that also enforces the limits.
func (e *execution) guarded(name string, function any) any {
	inner := reflect.ValueOf(function)
	var parameters []reflect.Type
	for parameter := range inner.Type().Ins() {
		parameters = append(parameters, parameter)
	}
	results := []reflect.Type{inner.Type().Out(0), reflect.TypeFor[error]()}
	signature := reflect.FuncOf(parameters, results, inner.Type().IsVariadic())
	return reflect.MakeFunc(signature, func(args []reflect.Value) []reflect.Value {
		result, err := e.call(name, inner, args)
		if err != nil {
			result = reflect.Zero(results[0])
		}
		return []reflect.Value{result, reflect.ValueOf(&err).Elem()}
	}).Interface()
}

func (e *execution) call(name string, function reflect.Value, args []reflect.Value) (reflect.Value, error) {
	if measure(args...).bytes > maxSize {
		return reflect.Value{}, errTooLarge
	}
	if slices.Contains(encoders, name) {
		if err := e.refuseAbsent(fmt.Sprint(args[0])); err != nil {
			return reflect.Value{}, err
		}
	}
	invoke := function.Call
	if function.Type().IsVariadic() {
		invoke = function.CallSlice
	}
	results := invoke(args)
	if len(results) > 1 && !results[1].IsNil() {
		if standIn, ok := e.standInResult(name, args); ok {
			return reflect.ValueOf(standIn), nil
		}
		err := results[1].Interface().(error)
		if startsEncrypted(args) {
			err = fmt.Errorf("%w; it is still encrypted", err)
		}
		return results[0], err
	}
	made := measure(results[0]).bytes
	if e.work += made; made > maxSize {
		return results[0], errTooLarge
	} else if e.work > maxWork {
		return results[0], fmt.Errorf("the file's functions make more than %d MiB in all: look for a runaway range", maxWork>>20)
	}
	return results[0], e.inTime()
}

// extent is about what values take when printed. Counting stops past maxSize.
type extent struct{ bytes, items int }

func measure(values ...reflect.Value) extent {
	var total extent
	for _, value := range values {
		total.add(value, 0)
	}
	return total
}

func (x *extent) add(value reflect.Value, depth int) {
	const perItem = 16
	x.items++
	x.bytes += perItem
	if depth > maxNesting {
		x.bytes += maxSize
	}
	if x.bytes > maxSize {
		return
	}
	switch value.Kind() {
	case reflect.String:
		x.bytes += value.Len()
	case reflect.Interface:
		x.add(value.Elem(), depth)
	case reflect.Slice:
		for i := 0; i < value.Len() && x.bytes <= maxSize; i++ {
			x.add(value.Index(i), depth+1)
		}
	case reflect.Map:
		for key, element := range value.Seq2() {
			x.add(key, depth+1)
			x.add(element, depth+1)
		}
	}
}

// tooLarge reports whether count pieces of a size would pass maxSize.
func tooLarge(count int64, size int) bool { return size > 0 && count > maxSize/int64(size) }

var (
	verbOptions = regexp.MustCompile(`%[-+# \d.*\[\]]*`)
	digits      = regexp.MustCompile(`\d+`)
)

// printf refuses, before it allocates, the widths and repeated arguments that would pass maxSize.
func printf(format string, args ...any) (string, error) {
	const widestPadding = 1_000_000 // The limit of package fmt.
	var largest extent
	for _, arg := range args {
		size := measure(reflect.ValueOf(arg))
		largest = extent{max(largest.bytes, size.bytes), max(largest.items, size.items)}
	}
	total := 0
	for _, options := range verbOptions.FindAllString(format, -1) {
		padding := strings.Count(options, "*") * widestPadding
		for _, number := range digits.FindAllString(options, -1) {
			width, _ := strconv.Atoi(number)
			padding += min(width, maxSize)
		}
		if total += padding * largest.items; strings.Contains(options, "[") {
			total += largest.bytes
		}
		if total > maxSize {
			return "", errTooLarge
		}
	}
	return fmt.Sprintf(format, args...), nil
}
