package render

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"text/template/parse"

	"github.com/slipway-dev/slipway/shared/base/suggest"
)

// rootName is what text/template calls every file, which makes its messages easy to take apart.
const rootName = "(file)"

// parsed is a template, ready to be executed any number of times at once.
type parsed struct {
	text  string
	trees map[string]*parse.Tree
	// calls are the functions that it uses, apart from Go's own.
	calls map[string]bool
	// offsets finds each piece of literal text in the template, by the address of its first byte.
	offsets map[*byte]int
	// strings are the quoted texts in its actions.
	strings  []string
	problems Problems
}

func (r *Renderer) parse(at location) *parsed {
	text, _ := r.text(at)
	once, _ := r.templates.LoadOrStore(at, sync.OnceValue(func() *parsed {
		if isStack(at.path) {
			return parseTemplate(quoteDynamicReferences(text))
		}
		return parseTemplate(text)
	}))
	return once.(func() *parsed)()
}

var syntaxError = regexp.MustCompile(`(?s)^template: \(file\):(\d+): (.*?)(?: started at \(file\):(\d+))?$`)

// misplacedKeyword matches the syntax errors of a template that is surely meant for Slipway.
var misplacedKeyword = regexp.MustCompile(`^(unexpected \{\{|expected end|missing value for (if|range|with))`)

func parseTemplate(text string) *parsed {
	t := &parsed{text: text, trees: map[string]*parse.Tree{}, calls: map[string]bool{}, offsets: map[*byte]int{}}
	// A template is not decoded, because each of its bytes may reach the output.
	if before, _, binary := strings.Cut(text, "\x00"); binary {
		t.problems = Problems{{Line: 1 + strings.Count(before, "\n"), Message: "has a zero byte, as UTF-16 and binary files do: save it as UTF-8"}}
		return t
	}
	// The parser recurses once for each open block, so their number is bounded before it starts.
	if strings.Count(text, "{{") > maxActions {
		t.problems = Problems{{Message: fmt.Sprintf("has more than %d actions: split it", maxActions)}}
		return t
	}
	tree := parse.New(rootName)
	tree.Mode = parse.SkipFuncCheck // visit reports every unknown function, not just the first.
	if _, err := tree.Parse(text, "", "", t.trees); err != nil {
		t.problems = Problems{syntaxProblem(err)}
		return t
	}
	for _, tree := range t.trees {
		t.visit(tree.Root, 0)
		tree.Root.Nodes = slices.Concat(guard(enterGuard, tree.Root), tree.Root.Nodes, guard(leaveGuard, tree.Root))
	}
	return t
}

func syntaxProblem(err error) Problem {
	match := syntaxError.FindStringSubmatch(err.Error())
	if match == nil {
		return Problem{Message: err.Error()}
	}
	line, _ := strconv.Atoi(match[1])
	if match[3] != "" {
		line, _ = strconv.Atoi(match[3])
	}
	if match[2] == "unexpected EOF" {
		match[2] += ": an if, range, with or define above lacks its {{ end }}"
	} else if !misplacedKeyword.MatchString(match[2]) {
		match[2] += keepAsText
	}
	return Problem{Line: line, Message: match[2]}
}

// visit checks the functions that are called, and puts a guard into each loop.
func (t *parsed) visit(node parse.Node, depth int) {
	switch node := node.(type) {
	case *parse.ListNode:
		if node != nil {
			visitAll(t, node.Nodes, depth)
		}
	case *parse.PipeNode:
		if node != nil {
			visitAll(t, node.Cmds, depth)
		}
	case *parse.CommandNode:
		visitAll(t, node.Args, depth)
	case *parse.ActionNode:
		t.visit(node.Pipe, depth)
	case *parse.TemplateNode:
		t.visit(node.Pipe, depth)
	case *parse.ChainNode:
		t.visit(node.Node, depth)
	case *parse.IfNode:
		t.visitBranch(&node.BranchNode, depth)
	case *parse.WithNode:
		t.visitBranch(&node.BranchNode, depth)
	case *parse.RangeNode:
		t.visitBranch(&node.BranchNode, depth)
		node.List.Nodes = append(guard(loopGuard, node), node.List.Nodes...)
	case *parse.IdentifierNode:
		t.visitCall(node)
	case *parse.StringNode:
		t.strings = append(t.strings, node.Text)
	case *parse.TextNode:
		if len(node.Text) > 0 {
			t.offsets[&node.Text[0]] = int(node.Pos)
		}
	}
}

func visitAll[N parse.Node](t *parsed, nodes []N, depth int) {
	for _, node := range nodes {
		t.visit(node, depth)
	}
}

func (t *parsed) visitBranch(branch *parse.BranchNode, depth int) {
	if depth >= maxNesting {
		t.fail(branch, "blocks are nested more than %d deep: flatten them", maxNesting)
		return
	}
	visitAll(t, []parse.Node{branch.Pipe, branch.List, branch.ElseList}, depth+1)
}

func (t *parsed) visitCall(call *parse.IdentifierNode) {
	if t.calls[call.Ident] || slices.Contains(unguardedBuiltins, call.Ident) || len(t.problems) >= maxProblemsInFile {
		return
	}
	known := functionNames()
	if slices.Contains(known, call.Ident) {
		t.calls[call.Ident] = true
		return
	}
	remedy := "docs/channel.md lists the functions; of sprig's there are only join and indent" + keepAsText
	if nearest, ok := suggest.Nearest(call.Ident, known); ok {
		remedy = fmt.Sprintf("did you mean %q?%s", nearest, strings.TrimPrefix(keepAsText, "."))
	}
	t.fail(call, "function %q not defined: %s", call.Ident, remedy)
}

func (t *parsed) fail(node parse.Node, format string, args ...any) {
	t.problems = append(t.problems, Problem{Line: lineAt(t.text, int(node.Position())), Message: fmt.Sprintf(format, args...)})
}

func functionNames() []string { return slices.Sorted(maps.Keys(new(execution).functions())) }

// guard is an action that calls one of the functions that enforce the limits, and prints nothing.
func guard(name string, at parse.Node) []parse.Node {
	pos := at.Position()
	command := &parse.CommandNode{NodeType: parse.NodeCommand, Pos: pos, Args: []parse.Node{parse.NewIdentifier(name).SetPos(pos)}}
	pipe := &parse.PipeNode{NodeType: parse.NodePipe, Pos: pos, Cmds: []*parse.CommandNode{command}}
	return []parse.Node{&parse.ActionNode{NodeType: parse.NodeAction, Pos: pos, Pipe: pipe}}
}
