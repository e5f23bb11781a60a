package chart

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/template/parse"

	"github.com/slipway-dev/slipway/shared/base/templatetree"
)

// Templates cannot call the guards themselves: no such functions are known when a file is parsed.
const (
	loopGuard  = "_loop"
	enterGuard = "_enter"
	leaveGuard = "_leave"
	valueGuard = "_value"
)

// goBuiltins are the functions of text/template that cannot make anything large.
var goBuiltins = strings.Fields("and or not call index slice len eq ne lt le gt ge")

// parsed is a template with guards put in, ready to be executed any number of times at once.
type parsed struct {
	trees map[string]*parse.Tree
	// calls are the functions that it uses, apart from goBuiltins.
	calls    map[string]bool
	literals templatetree.Literals
	text     string

	deepest int
	err     *syntaxError
}

type syntaxError struct {
	line    int
	message string
}

func (e *syntaxError) Error() string { return e.message }

var parserMessage = regexp.MustCompile(`(?s)^(\d+): (.*)$`)

func parseTemplate(name, text string) (*parsed, *syntaxError) {
	// The parser recurses once for each open block, so their number is bounded before it starts.
	if strings.Count(text, "{{") > maxActions {
		return nil, &syntaxError{message: fmt.Sprintf("has more than %d actions", maxActions)}
	}
	t := &parsed{trees: map[string]*parse.Tree{}, calls: map[string]bool{}, literals: templatetree.Literals{}, text: text}
	tree := parse.New(name)
	tree.Mode = parse.SkipFuncCheck
	if _, err := tree.Parse(text, "", "", t.trees); err != nil {
		match := parserMessage.FindStringSubmatch(strings.TrimPrefix(err.Error(), "template: "+name+":"))
		if match == nil {
			return nil, &syntaxError{message: err.Error()}
		}
		line, _ := strconv.Atoi(match[1])
		return nil, &syntaxError{line, match[2]}
	}
	for _, tree := range t.trees {
		// An empty definition replaces no other, so it has to stay empty.
		if root := tree.Root; !parse.IsEmptyTree(root) {
			t.deepest = 0
			if tooDeep := templatetree.Walk(root, maxNesting, t.visit); tooDeep != nil {
				t.fail(tooDeep, "blocks and brackets are nested more than %d deep", maxNesting)
			}
			root.Nodes = slices.Concat(guard(enterGuard, root, t.deepest), root.Nodes, guard(leaveGuard, root, t.deepest))
		}
	}
	return t, t.err
}

func (t *parsed) visit(node parse.Node, depth int) {
	t.deepest = max(t.deepest, depth)
	switch node := node.(type) {
	case *parse.PipeNode:
		guardComparisons(node)
	case *parse.ActionNode:
		if len(node.Pipe.Decl) == 0 {
			node.Pipe.Cmds = append(node.Pipe.Cmds, templatetree.Call(valueGuard, node))
		}
	case *parse.RangeNode:
		node.List.Nodes = append(guard(loopGuard, node, 0), node.List.Nodes...)
	case *parse.IdentifierNode:
		if _, known := library()[node.Ident]; known {
			t.calls[node.Ident] = true
		} else if !slices.Contains(goBuiltins, node.Ident) {
			t.fail(node, "function %q not defined", node.Ident)
		}
	case *parse.TextNode:
		t.literals.Add(node)
	}
}

func (t *parsed) fail(node parse.Node, format string, args ...any) {
	if t.err == nil {
		t.err = &syntaxError{t.lineAt(int(node.Position())), fmt.Sprintf(format, args...)}
	}
}

func (t *parsed) lineAt(offset int) int { return 1 + strings.Count(t.text[:offset], "\n") }

// guardComparisons checks what eq and ne get, because they print two maps or lists in their error, even one that holds itself.
func guardComparisons(pipe *parse.PipeNode) {
	isLiteral := func(arg parse.Node) bool {
		return slices.Contains([]parse.NodeType{parse.NodeString, parse.NodeNumber, parse.NodeBool, parse.NodeNil}, arg.Type())
	}
	for i := len(pipe.Cmds) - 1; i >= 0; i-- {
		args := pipe.Cmds[i].Args
		name, _ := args[0].(*parse.IdentifierNode)
		if name == nil || name.Ident != "eq" && name.Ident != "ne" || len(args) <= 3 && i == 0 && slices.ContainsFunc(args, isLiteral) {
			continue
		}
		for n, arg := range args {
			if n > 0 && !isLiteral(arg) {
				args[n] = templatetree.Pipe(templatetree.Call(valueGuard, arg, arg))
			}
		}
		if i > 0 {
			pipe.Cmds = slices.Insert(pipe.Cmds, i, templatetree.Call(valueGuard, name))
		}
	}
}

// guard is an action that prints nothing.
func guard(name string, at parse.Node, nesting int) []parse.Node {
	number := &parse.NumberNode{NodeType: parse.NodeNumber, Pos: at.Position(), IsInt: true, Int64: int64(nesting), Text: strconv.Itoa(nesting)}
	return templatetree.Guard(name, at, number)
}
