package chart

import (
	"fmt"
	"reflect"
	"time"

	"helm.sh/helm/v4/pkg/chart/common"
)

// The limits on a chart with all its subcharts.
const (
	maxArchiveSize   = 64 << 20
	maxUnpackedSize  = 100 << 20
	maxFiles         = 20_000
	maxSubcharts     = 500
	maxSubchartDepth = 10
	// maxDecodedSize bounds values, schemas and what fromYaml and its like read, which take many times their size once decoded.
	maxDecodedSize = 8 << 20
)

// The limits on running a chart's templates.
const (
	maxActions   = 100_000
	maxNesting   = 500
	maxCallDepth = 1000
	// maxStack bounds the nesting of all the templates that are running.
	maxStack    = 20_000
	maxSteps    = 1_000_000
	maxDuration = 20 * time.Second
	// maxTotalDuration bounds all the runs of one render.
	maxTotalDuration = time.Minute
	// maxSize bounds the output of all files, and each value that a function takes or returns.
	maxSize = 32 << 20
	// maxWork bounds the sum of what templates and functions make.
	maxWork = 512 << 20

	maxLookups   = 1000
	maxGenerated = 1000
	// maxSlowCalls bounds the keys and password hashes that one render makes. A key of 4096 bits counts as ten.
	maxSlowCalls = 100
)

var errTooLarge = spoken(fmt.Sprintf("a value grows past %d MiB, or holds itself", maxSize>>20))

type budget struct {
	steps, depth, stack, work int
	deadline                  time.Time
}

func (e *execution) loop(int) (string, error) {
	if e.steps++; e.steps > maxSteps {
		return "", spoken(fmt.Sprintf("the chart takes more than %d loop rounds and template calls: look for a runaway range", maxSteps))
	}
	return "", e.inTime()
}

func (e *execution) inTime() error {
	if err := e.ctx.Err(); err != nil {
		return outsideError{err}
	}
	if time.Until(e.deadline)+e.generator.slowTime < 0 {
		return spoken(fmt.Sprintf("the chart takes more than %s to render: look for a runaway range", maxDuration))
	}
	return nil
}

func (e *execution) enter(nesting int) (string, error) {
	if e.depth, e.stack = e.depth+1, e.stack+nesting; e.depth > maxCallDepth || e.stack > maxStack {
		return "", spoken(fmt.Sprintf("templates call one another too deep (at most %d): look for a recursion without an end", maxCallDepth))
	}
	return e.loop(0)
}

func (e *execution) leave(nesting int) string {
	e.depth, e.stack = e.depth-1, e.stack-nesting
	return ""
}

// value passes on a value that can be printed.
func (e *execution) value(value reflect.Value) (reflect.Value, error) {
	if !value.IsValid() || value.Kind() == reflect.String {
		return value, nil
	}
	if at, isTime := value.Interface().(time.Time); isTime {
		return reflect.ValueOf(e.generator.printed(at)), nil
	}
	if measure(value.Interface()) > maxSize {
		return reflect.Value{}, errTooLarge
	}
	return value, nil
}

func (e *execution) spend(size int) error {
	if e.work += size; e.work > maxWork {
		return spoken(fmt.Sprintf("the chart's templates make more than %d MiB in all: look for a runaway range", maxWork>>20))
	}
	return nil
}

const perItem = 16

// measure is about what a value takes when printed or copied. Counting stops past maxSize.
func measure(value any) int {
	var total extent
	total.add(value, 0)
	return total.bytes
}

type extent struct{ bytes, items int }

func (x *extent) add(value any, depth int) {
	x.items++
	if x.bytes += perItem + depth; depth > maxNesting {
		x.bytes += maxSize
	}
	if x.bytes > maxSize {
		return
	}
	switch value := value.(type) {
	case nil, bool, int, int64, float64:
	case string:
		x.bytes += len(value)
	case []byte:
		x.bytes += len(value)
	case common.Values:
		x.add(map[string]any(value), depth)
	case map[string]any:
		for key, item := range value {
			x.bytes += len(key)
			x.add(item, depth+1)
		}
	default:
		x.addOther(reflect.ValueOf(value), depth)
	}
}

func (x *extent) addOther(value reflect.Value, depth int) {
	switch value.Kind() {
	case reflect.Slice:
		for i := 0; i < value.Len() && x.bytes <= maxSize; i++ {
			x.add(value.Index(i).Interface(), depth+1)
		}
	case reflect.Map:
		for key, item := range value.Seq2() {
			x.add(key.Interface(), depth+1)
			x.add(item.Interface(), depth+1)
		}
	}
}

// surface is what a value takes without the values inside it.
func surface(value any) int {
	switch value := reflect.ValueOf(value); value.Kind() {
	case reflect.String:
		return value.Len()
	case reflect.Slice, reflect.Map:
		return perItem * value.Len()
	}
	return perItem
}
