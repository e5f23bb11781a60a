package templatetree

import (
	"slices"
	"strings"
	"text/template/parse"
)

// mostSpans bounds a trace's memory. Later lines are put at the last that was traced.
const mostSpans = 1_000_000

// Literals finds each piece of literal text in its template, by the address of its first byte. Executing a template writes those very bytes.
type Literals map[*byte]int

// Add takes in a node of the template.
func (l Literals) Add(node *parse.TextNode) {
	if len(node.Text) > 0 {
		l[&node.Text[0]] = int(node.Pos)
	}
}

// Trace says which parts of an output were copied from where in the template.
type Trace []span

type span struct{ output, template, length int }

// Wrote follows a piece that is written at an offset of the output. If it is a literal, it returns where that ends in the template.
func (t *Trace) Wrote(literals Literals, at int, piece []byte) (end int, isLiteral bool) {
	if len(piece) == 0 {
		return 0, false
	}
	offset, isLiteral := literals[&piece[0]]
	if isLiteral && len(*t) < mostSpans {
		*t = append(*t, span{at, offset, len(piece)})
	}
	return offset + len(piece), isLiteral
}

// Lines has the line of the template for each line of its output.
type Lines []int32

// Of takes and gives lines that count from 1.
func (l Lines) Of(line int) int { return int(l[min(max(line, 1), len(l))-1]) }

// Lines takes time in proportion to the two texts.
func (t Trace) Lines(output, template string) Lines {
	var breaks []int
	offset := 0
	for line := range strings.Lines(template) {
		if offset += len(line); strings.HasSuffix(line, "\n") {
			breaks = append(breaks, offset-1)
		}
	}
	lines, start, next := make(Lines, 0, strings.Count(output, "\n")+1), 0, 0
	for text := range strings.SplitSeq(output, "\n") {
		// Indentation may be left over from a line that holds only an action.
		offset := min(start+len(text)-len(strings.TrimLeft(text, " \t")), len(output)-1)
		for next < len(t) && t[next].output <= offset {
			next++
		}
		above := 0
		if next > 0 {
			copied := t[next-1]
			above, _ = slices.BinarySearch(breaks, copied.template+min(offset-copied.output, copied.length))
		}
		lines, start = append(lines, int32(above+1)), start+len(text)+1
	}
	return lines
}
