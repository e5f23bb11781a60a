// Package output writes results to standard output and progress to standard error.
package output

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/pflag"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/base/suggest"
)

// Format is the value of -o.
type Format struct {
	Name    string
	choices []string
}

// AddTo declares -o, with text, json and any further formats.
func (f *Format) AddTo(flags *pflag.FlagSet, further ...string) {
	f.Name, f.choices = "text", append([]string{"text", "json"}, further...)
	flags.VarP(f, "output", "o", strings.Join(f.choices, " or "))
}

// IsJSON reports whether a script is reading.
func (f *Format) IsJSON() bool { return f.Name == "json" }

func (f *Format) String() string { return f.Name }

// Type implements pflag.Value.
func (f *Format) Type() string { return "format" }

// Set implements pflag.Value.
func (f *Format) Set(name string) error {
	if !slices.Contains(f.choices, name) {
		return fmt.Errorf("%s", suggest.Hint(name, f.choices))
	}
	f.Name = name
	return nil
}

// JSON writes one indented value.
func JSON(to io.Writer, value any) error {
	encoder := json.NewEncoder(to)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// Line makes users' text one harmless line.
func Line(text string) string { return strings.Join(strings.Fields(fault.Printable(text)), " ") }

// Table aligns rows in columns. Cells may hold any text.
func Table(to io.Writer, rows [][]string) error {
	table := tabwriter.NewWriter(to, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = Line(cell)
		}
		fmt.Fprintln(table, strings.TrimRight(strings.Join(cells, "\t"), "\t"))
	}
	return table.Flush()
}
