package chart

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/template/parse"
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
	calls map[string]bool
	// offsets finds each piece of literal text in text, by the address of its first byte.
	offsets map[*byte]int
	text    string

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
	t := &parsed{trees: map[string]*parse.Tree{}, calls: map[string]bool{}, offsets: map[*byte]int{}, text: text}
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
			t.visit(root, 0)
			root.Nodes = slices.Concat(guard(enterGuard, root, t.deepest), root.Nodes, guard(leaveGuard, root, t.deepest))
		}
	}
	return t, t.err
}

func (t *parsed) visit(node parse.Node, depth int) {
	if t.deepest = max(t.deepest, depth); depth > maxNesting {
		t.fail(node, "blocks and brackets are nested more than %d deep", maxNesting)
		return
	}
	switch node := node.(type) {
	case *parse.ListNode:
		visitAll(t, node.Nodes, depth)
	case *parse.PipeNode:
		visitAll(t, node.Cmds, depth+1)
		guardComparisons(node)
	case *parse.CommandNode:
		visitAll(t, node.Args, depth)
	case *parse.ActionNode:
		if t.visit(node.Pipe, depth); len(node.Pipe.Decl) == 0 {
			node.Pipe.Cmds = append(node.Pipe.Cmds, command(valueGuard, node))
		}
	case *parse.TemplateNode:
		if node.Pipe != nil {
			t.visit(node.Pipe, depth)
		}
	case *parse.ChainNode:
		t.visit(node.Node, depth)
	case *parse.IfNode:
		t.visitBranch(&node.BranchNode, depth)
	case *parse.WithNode:
		t.visitBranch(&node.BranchNode, depth)
	case *parse.RangeNode:
		t.visitBranch(&node.BranchNode, depth)
		node.List.Nodes = append(guard(loopGuard, node, 0), node.List.Nodes...)
	case *parse.IdentifierNode:
		if _, known := library()[node.Ident]; known {
			t.calls[node.Ident] = true
		} else if !slices.Contains(goBuiltins, node.Ident) {
			t.fail(node, "function %q not defined", node.Ident)
		}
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
	t.visit(branch.Pipe, depth)
	t.visit(branch.List, depth+1)
	if branch.ElseList != nil {
		t.visit(branch.ElseList, depth+1)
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
				args[n] = pipeOf(command(valueGuard, arg, arg))
			}
		}
		if i > 0 {
			pipe.Cmds = slices.Insert(pipe.Cmds, i, command(valueGuard, name))
		}
	}
}

// guard is an action that prints nothing.
func guard(name string, at parse.Node, nesting int) []parse.Node {
	number := &parse.NumberNode{NodeType: parse.NodeNumber, Pos: at.Position(), IsInt: true, Int64: int64(nesting), Text: strconv.Itoa(nesting)}
	return []parse.Node{&parse.ActionNode{NodeType: parse.NodeAction, Pos: at.Position(), Pipe: pipeOf(command(name, at, number))}}
}

func command(name string, at parse.Node, args ...parse.Node) *parse.CommandNode {
	function := parse.NewIdentifier(name).SetPos(at.Position())
	return &parse.CommandNode{NodeType: parse.NodeCommand, Pos: at.Position(), Args: append([]parse.Node{function}, args...)}
}

func pipeOf(command *parse.CommandNode) *parse.PipeNode {
	return &parse.PipeNode{NodeType: parse.NodePipe, Pos: command.Pos, Cmds: []*parse.CommandNode{command}}
}
