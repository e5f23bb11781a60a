package plan

import (
	"fmt"
	"strings"
	"time"

	"github.com/slipway-dev/slipway/shared/base/progress"
)

// Summary is one line, such as "1 to create, 2 to update (1 destructive); 4 nodes drained".
func (p *Plan) Summary() string {
	var counts []string
	for _, action := range []Action{Create, Update, Replace, Delete} {
		if n := p.Count(func(c Change) bool { return c.Action == action || action == Replace && c.Action == MayReplace }); n > 0 {
			counts = append(counts, fmt.Sprintf("%d to %s", n, action))
		}
	}
	var parts []string
	add := func(n int, text string) {
		if n > 0 {
			parts = append(parts, text)
		}
	}
	add(len(p.Problems), "a run would fail")
	changes := strings.Join(counts, ", ")
	if n := p.Count(Change.Destroys); n > 0 {
		changes += fmt.Sprintf(" (%d destructive)", n)
	}
	add(len(counts), changes)
	nodes := 0
	for change := range p.Changes() {
		if change.Nodes != nil && change.Acts() {
			nodes += change.Nodes.Count
		}
	}
	add(nodes, progress.Count(nodes, "node")+" to drain")
	drifted := p.Count(func(c Change) bool { return c.Action == Drifted })
	add(drifted, fmt.Sprintf("%d drifted", drifted))
	add(len(p.Unseen()), "not all could be compared")
	if len(parts) == 0 {
		return "no changes"
	}
	return strings.Join(parts, "; ")
}

// String is such as "3 of 8 nodes, about 10m".
func (n Nodes) String() string {
	text := fmt.Sprintf("%d of %s", n.Count, progress.Count(n.Of, "node"))
	if n.Seconds > 0 {
		text += ", about " + progress.Duration(time.Duration(n.Seconds)*time.Second)
	}
	return text
}
