package build

import (
	"context"
	"errors"
	"path"
	"strings"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/base/yamlfile"
	"github.com/slipway-dev/slipway/shared/config/render"
)

// isOutside reports whether an error is no fault of the channel, such as a store or an API server that does not answer.
func isOutside(err error) bool {
	return errors.Is(err, context.Canceled) || fault.IsTransient(err) || fault.ReasonOf(err) == fault.ReasonDenied
}

// problemsOf takes apart the error of an add-on's source. Its files are in the folder, and what names none is put at the addon.yaml.
func problemsOf(a render.Addon, folder string, err error) (problems render.Problems) {
	switch inner := err.(type) { //nolint:errorlint // It walks the tree of errors itself, to keep each of several.
	case render.Problems:
		return inner
	case yamlfile.Problem:
		return render.Problems{{File: path.Join(folder, inner.File), Line: inner.Line, Message: inner.Message}}
	case yamlfile.Problems:
		for _, problem := range inner {
			problems = append(problems, problemsOf(a, folder, problem)...)
		}
		return problems
	case interface{ Unwrap() []error }:
		for _, part := range inner.Unwrap() {
			problems = append(problems, problemsOf(a, folder, part)...)
		}
		return problems
	}
	if located, ok := errors.AsType[render.Problems](err); ok {
		return located
	}
	if located, ok := errors.AsType[yamlfile.Problems](err); ok {
		return problemsOf(a, folder, located)
	}
	return render.Problems{a.Problem(err.Error(), a.Kind())}
}

// atValue moves what a chart's schema says about a value to the line of the add-on's values.yaml that gives it.
func atValue(a render.Addon, problem render.Problem) render.Problem {
	keys, _, _ := strings.Cut(problem.Message, ": ")
	keys, isValue := strings.CutPrefix(keys, "values.")
	if !isValue || path.Base(problem.File) != "values.schema.json" {
		return problem
	}
	if line := a.ValueLine(keys); line > 0 {
		return render.Problem{File: a.ValuesFile.Name, Line: line, Message: problem.Message + " (see " + problem.File + ")"}
	}
	return problem
}
