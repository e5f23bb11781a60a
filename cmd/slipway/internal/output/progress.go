package output

import (
	"fmt"
	"io"
	"regexp"
	"strings"
	"sync"
	"time"

	"charm.land/lipgloss/v2"

	"github.com/slipway-dev/slipway/shared/model/cluster"
)

// Styles. Print them with lipgloss.Fprint and its kin, which drop them when no terminal is reading.
var (
	Good  = lipgloss.NewStyle().Foreground(lipgloss.Green)
	Bad   = lipgloss.NewStyle().Foreground(lipgloss.Red)
	Busy  = lipgloss.NewStyle().Foreground(lipgloss.Yellow)
	Faint = lipgloss.NewStyle().Faint(true)
	Bold  = lipgloss.NewStyle().Bold(true)
)

const (
	longestLine = 160
	// A wait whose message differs only in its running time is repeated no more often than this.
	repeatAfter = 30 * time.Second
)

var spans = regexp.MustCompile(`\b(\d+[hms])+\b`)

// Progress prints a line whenever a step of a cluster has news.
type Progress struct {
	to      io.Writer
	prefix  string
	started time.Time

	mu       sync.Mutex
	shown    map[string]shownLine
	warnings map[string]bool
}

type shownLine struct {
	gist string
	at   time.Time
}

// NewProgress starts the clock. The prefix tells clusters apart that run at once.
func NewProgress(to io.Writer, prefix string) *Progress {
	return &Progress{to: to, prefix: prefix, started: time.Now(), shown: map[string]shownLine{}, warnings: map[string]bool{}}
}

// Step prints a step's condition, unless it says what it said before.
func (p *Progress) Step(step cluster.Condition) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := shownLine{gist: string(step.Status) + spans.ReplaceAllString(step.Message, ""), at: time.Now()}
	before := p.shown[step.Type]
	if step.Message == "" || before.gist == now.gist && (step.Status != cluster.Unknown || now.at.Sub(before.at) < repeatAfter) {
		return
	}
	p.shown[step.Type] = now
	mark := map[cluster.ConditionStatus]string{cluster.True: Good.Render("✓"), cluster.False: Bad.Render("✗"), cluster.Unknown: Busy.Render("…")}
	message := Line(step.Message)
	if step.Status != cluster.True {
		message = brief(message)
	}
	p.print(mark[step.Status], step.Type, message)
}

// Warnings prints those that are new.
func (p *Progress) Warnings(warnings []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, warning := range warnings {
		if !p.warnings[warning] {
			p.warnings[warning] = true
			p.print(Busy.Render("!"), "Warning", Line(warning))
		}
	}
}

func (p *Progress) print(mark, label, message string) {
	elapsed := Faint.Render(fmt.Sprintf("%6s", time.Since(p.started).Round(time.Second)))
	_, _ = lipgloss.Fprintf(p.to, "%s %s%s %-18s %s\n", elapsed, p.prefix, mark, Line(label), message)
}

// brief keeps the start of a message, which names what matters most. The status has all of it.
func brief(message string) string {
	runes := []rune(message)
	if len(runes) <= longestLine {
		return string(runes)
	}
	start := string(runes[:longestLine])
	if end := strings.LastIndex(start, "; "); end > longestLine/3 {
		start = start[:end]
	}
	return start + " …"
}
