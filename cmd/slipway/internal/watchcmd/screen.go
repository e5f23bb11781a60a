package watchcmd

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"charm.land/lipgloss/v2"
	"golang.org/x/term"
)

// screen draws each frame over the one before, and leaves the last in the scrollback.
type screen struct {
	to    *os.File
	drawn int
}

// newScreen returns nil unless a terminal is reading.
func newScreen(to io.Writer) *screen {
	file, ok := to.(*os.File)
	if !ok || !term.IsTerminal(int(file.Fd())) || os.Getenv("TERM") == "dumb" {
		return nil
	}
	return &screen{to: file}
}

func (s *screen) show(seen observation, now time.Time) {
	width, height, err := term.GetSize(int(s.to.Fd()))
	if err != nil || width < 2 || height < 3 {
		width, height = 80, 24
	}
	rows := frame(seen, width-1, height-1, now)
	if s.drawn > 0 {
		fmt.Fprintf(s.to, "\x1b[%dF", s.drawn)
	}
	for _, row := range rows {
		_, _ = lipgloss.Fprint(s.to, row)
		fmt.Fprint(s.to, "\x1b[K\n")
	}
	fmt.Fprint(s.to, "\x1b[J")
	s.drawn = len(rows)
}

// close wipes the ^C that the terminal has echoed.
func (s *screen) close() { fmt.Fprint(s.to, "\r\x1b[K") }

// fit cuts rows to a size: one that wrapped or scrolled away could not be drawn over.
func fit(rows []string, width, height int) []string {
	if extra := len(rows) - height; extra > 0 {
		rows = append(rows[:height-1], fmt.Sprintf("… and %d more lines", extra+1))
	}
	for i, row := range rows {
		if lipgloss.Width(row) > width {
			rows[i] = lipgloss.NewStyle().MaxWidth(width-1).Render(row) + "…"
		}
	}
	return rows
}

func wrap(text, indent string, width int) []string {
	if text == "" {
		return nil
	}
	return strings.Split(indent+strings.ReplaceAll(lipgloss.Wrap(text, max(width-len(indent), 20), ""), "\n", "\n"+indent), "\n")
}
