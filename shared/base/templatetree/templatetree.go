// Package templatetree works on parsed Go templates: it puts in the calls that enforce limits, and traces output back to its source.
package templatetree

import "text/template/parse"

// Walk visits every node after those within it, so visit may add to them. The depth counts blocks and brackets.
// It stops at the first node that is deeper than the limit, and returns that.
func Walk(root parse.Node, limit int, visit func(node parse.Node, depth int)) (tooDeep parse.Node) {
	var walk func(parse.Node, int)
	walk = func(node parse.Node, depth int) {
		if depth > limit && tooDeep == nil {
			tooDeep = node
		}
		if tooDeep != nil {
			return
		}
		children, nests := childrenOf(node)
		for _, child := range children {
			walk(child, depth+nests)
		}
		visit(node, depth)
	}
	walk(root, 0)
	return tooDeep
}

func childrenOf(node parse.Node) (children []parse.Node, nests int) {
	branch := func(node *parse.BranchNode) ([]parse.Node, int) {
		if node.ElseList == nil {
			return []parse.Node{node.Pipe, node.List}, 1
		}
		return []parse.Node{node.Pipe, node.List, node.ElseList}, 1
	}
	switch node := node.(type) {
	case *parse.ListNode:
		return node.Nodes, 0
	case *parse.PipeNode:
		for _, command := range node.Cmds {
			children = append(children, command)
		}
		return children, 1
	case *parse.CommandNode:
		return node.Args, 0
	case *parse.ActionNode:
		return []parse.Node{node.Pipe}, 0
	case *parse.TemplateNode:
		if node.Pipe != nil {
			return []parse.Node{node.Pipe}, 0
		}
	case *parse.ChainNode:
		return []parse.Node{node.Node}, 0
	case *parse.IfNode:
		return branch(&node.BranchNode)
	case *parse.WithNode:
		return branch(&node.BranchNode)
	case *parse.RangeNode:
		return branch(&node.BranchNode)
	}
	return nil, 0
}

// Guard is an action that calls a function, in a list that nodes can be joined to. Errors give the position of at.
func Guard(function string, at parse.Node, args ...parse.Node) []parse.Node {
	return []parse.Node{&parse.ActionNode{NodeType: parse.NodeAction, Pos: at.Position(), Pipe: Pipe(Call(function, at, args...))}}
}

// Call is a command that calls a function.
func Call(function string, at parse.Node, args ...parse.Node) *parse.CommandNode {
	name := parse.NewIdentifier(function).SetPos(at.Position())
	return &parse.CommandNode{NodeType: parse.NodeCommand, Pos: at.Position(), Args: append([]parse.Node{name}, args...)}
}

// Pipe has the one command.
func Pipe(command *parse.CommandNode) *parse.PipeNode {
	return &parse.PipeNode{NodeType: parse.NodePipe, Pos: command.Pos, Cmds: []*parse.CommandNode{command}}
}
