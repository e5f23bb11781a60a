package render

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"
	"text/template"
	"time"

	"github.com/slipway-dev/slipway/shared/base/templatetree"
)

// execution is one run of one template.
type execution struct {
	pass   *pass
	scope  *scope
	at     location
	parsed *parsed
	// callers are the files that wait for this one's hash.
	callers []location
	hashes  map[location]string

	output strings.Builder
	trace  templatetree.Trace
	// copiedTo is where in the template the last literal text ended.
	copiedTo int
	// given holds the answers of wasGiven.
	given map[string]bool
	*budget
}

func newExecution(at location, s *scope) *execution {
	return &execution{at: at, scope: s, hashes: map[location]string{}, budget: &budget{deadline: time.Now().Add(maxDuration)}}
}

// errReported stops a template whose trouble is already noted against another file.
var errReported = errors.New("another file has a problem")

// require is render for a file that must exist.
func (p *pass) require(at location, s *scope, purpose string) (File, bool) {
	if !p.has(at) {
		p.fail(Problem{File: p.name(at), Message: "is missing: " + purpose, Pools: only(s.poolName())})
		return File{}, false
	}
	return p.render(at, s)
}

func (p *pass) render(at location, s *scope) (File, bool) {
	file, ok := p.execute(newExecution(at, s))
	if ok {
		p.keep(file)
	}
	return file, ok
}

// renderAll renders the templates that match, and leaves out those with a problem.
func (p *pass) renderAll(match func(path string) bool, s *scope) (files []File) {
	for _, at := range p.find(match) {
		if file, ok := p.render(at, s); ok {
			files = append(files, file)
		}
	}
	return files
}

func (p *pass) execute(e *execution) (File, bool) {
	if err := p.ctx.Err(); err != nil {
		p.abort(err)
	}
	if p.halted.Load() {
		return File{}, false
	}
	e.pass, e.parsed = p, p.parse(e.at)
	file := File{
		Name: p.name(e.at), Source: p.in.Channel.Sources[e.at.source].Name, Path: p.outputPath(e.at, e.scope.poolName()),
		pool: e.scope.poolName(), template: e.parsed.text,
	}
	for _, problem := range e.parsed.problems {
		problem.File = file.Name
		p.fail(problem)
	}
	if len(e.parsed.problems) > 0 {
		return File{}, false
	}
	if err := e.run(); err != nil {
		e.report(err)
		return File{}, false
	}
	output, template, trace := e.output.String(), e.parsed.text, e.trace
	file.Text, file.sourceLines = output, sync.OnceValue(func() templatetree.Lines { return trace.Lines(output, template) })
	return file, true
}

func (e *execution) run() error {
	e.output.Reset()
	e.trace, e.copiedTo = nil, 0
	defer func(depth int) { e.depth = depth }(e.depth)
	functions := template.FuncMap{loopGuard: e.loop, enterGuard: e.enter, leaveGuard: e.leave}
	if len(e.parsed.calls) > 0 {
		all := e.functions()
		for name := range e.parsed.calls {
			functions[name] = e.guarded(name, all[name])
		}
	}
	root := template.New(rootName).Option("missingkey=error").Funcs(functions)
	for name, tree := range e.parsed.trees {
		if _, err := root.AddParseTree(name, tree); err != nil {
			return err
		}
	}
	dot := e.scope.root()
	dot.execution = e
	return root.Execute(e, dot)
}

// Write collects the output, and notes which parts were copied from where in the template.
func (e *execution) Write(text []byte) (int, error) {
	if len(text) == 0 {
		return 0, nil
	}
	if err := e.wrote(len(text)); err != nil {
		return 0, err
	}
	if end, literal := e.trace.Wrote(e.parsed.literals, e.output.Len(), text); literal {
		e.copiedTo = end
	} else if err := e.refuseAbsent(string(text)); err != nil {
		return 0, err
	}
	return e.output.Write(text)
}

// report notes why a template stopped. Go stops at the first missing config item,
// so the template is run again with a value for it until no other is missing.
func (e *execution) report(err error) {
	for tries := 0; err != nil && tries < maxProblemsInFile && !errors.Is(err, errReported); tries++ {
		problem, item := e.explain(err)
		problem.File, problem.Pools = e.pass.name(e.at), only(e.scope.poolName())
		if item == "" {
			// After the first try, the made-up value may be to blame.
			if tries == 0 {
				e.pass.fail(problem)
			}
			return
		}
		if !e.pass.partial {
			e.pass.fail(problem)
		}
		e.scope = e.scope.withItem(item, "1")
		err = e.run()
	}
}

func (e *execution) manifestHash(name string) (string, error) {
	folder := path.Dir(e.at.path)
	target := location{e.at.source, path.Join(folder, name)}
	callers := append(slices.Clone(e.callers), e.at)
	switch {
	case !isManifest(e.at.path) && !isCFManifest(e.at.path):
		return "", errors.New("only manifests and cf-manifests can use it")
	case path.Dir(target.path) != folder || !e.pass.has(target):
		return "", fmt.Errorf("cluster/%s has no such file: name a YAML file beside this one", folder)
	case slices.Contains(callers, target):
		return "", errors.New("the hash would depend on itself: remove one of the calls")
	}
	if _, known := e.hashes[target]; !known {
		file, ok := e.pass.execute(&execution{at: target, scope: e.scope, callers: callers, hashes: e.hashes, budget: e.budget})
		if !ok {
			return "", errReported
		}
		e.hashes[target] = sha256Hex(file.Text)
	}
	return e.hashes[target], nil
}
