//go:build linux

package main

import (
	"fmt"
	"math"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/spf13/pflag"

	"github.com/signalbox-dev/signalbox/internal/test/controlplane"
)

const page = "docs/design/performance.md"

// table prints as Markdown that also reads well in a terminal.
type table struct {
	rows []*row
	note string
}

type row []string

func newTable(headings ...string) *table { return &table{rows: []*row{new(row(headings))}} }

func (t *table) add(cells ...string) *row {
	t.rows = append(t.rows, new(row(cells)))
	return t.rows[len(t.rows)-1]
}

// atMost and atLeast end a row with a ratio, its target, and whether that is met.
func (r *row) atMost(ratio, limit float64) {
	*r = append(*r, times(ratio), "≤ "+times(limit), metOrMissed(ratio <= limit))
}

func (r *row) atLeast(ratio, limit float64) {
	*r = append(*r, times(ratio), "≥ "+times(limit), metOrMissed(ratio >= limit))
}

func metOrMissed(met bool) string {
	if met {
		return "met"
	}
	return "**missed**"
}

func (t *table) String() string {
	widths := make([]int, len(*t.rows[0]))
	for _, r := range t.rows {
		for i, cell := range *r {
			widths[i] = max(widths[i], utf8.RuneCountInString(cell))
		}
	}
	var text strings.Builder
	for n, r := range t.rows {
		cells := append(slices.Clone(*r), make([]string, len(widths)-len(*r))...)
		for i, cell := range cells {
			fmt.Fprintf(&text, "| %-*s ", widths[i], cell)
		}
		text.WriteString("|\n")
		if n == 0 {
			for _, width := range widths {
				text.WriteString("|" + strings.Repeat("-", width+2))
			}
			text.WriteString("|\n")
		}
	}
	if t.note != "" {
		text.WriteString("\n" + t.note + "\n")
	}
	return text.String()
}

// conditions names the machine, how busy it is, and the flags that differ from the method's.
func (b *bench) conditions() string {
	processor, _ := os.ReadFile("/proc/cpuinfo")
	loads, _ := os.ReadFile("/proc/loadavg")
	load, _, _ := strings.Cut(string(loads), " ")
	text := fmt.Sprintf("%d cores of %s, linux/%s, %s; load average %s beforehand",
		runtime.NumCPU(), field(string(processor), "model name"), runtime.GOARCH, runtime.Version(), load)
	pflag.Visit(func(f *pflag.Flag) {
		if !slices.Contains([]string{"sections", "write", "binary", "baseline"}, f.Name) {
			text += fmt.Sprintf("; --%s=%s", f.Name, f.Value)
		}
	})
	return text + "."
}

func writeBlock(name, content string) error {
	file := controlplane.RepoPath(page)
	text, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	replaced, err := replaceBlock(string(text), name, content)
	if err != nil {
		return err
	}
	return os.WriteFile(file, []byte(replaced), 0o600)
}

// replaceBlock replaces what stands between a section's two comments.
func replaceBlock(text, name, content string) (string, error) {
	opening, closing := "<!-- bench "+name+" -->\n", "<!-- end "+name+" -->"
	before, rest, opened := strings.Cut(text, opening)
	_, after, closed := strings.Cut(rest, closing)
	if !opened || !closed {
		return "", fmt.Errorf("%s needs the lines %s and %s", page, strings.TrimSpace(opening), closing)
	}
	return before + opening + "\n" + content + "\n" + closing + after, nil
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// medianRatio pairs the values of each round, which cancels noise that lasts longer than one.
func medianRatio(these, those []float64) float64 {
	ratios := make([]float64, len(these))
	for i := range ratios {
		ratios[i] = these[i] / those[i]
	}
	return median(ratios)
}

func count(n int) string {
	text := strconv.Itoa(n)
	for at := len(text) - 3; at > 0 && text[at-1] != '-'; at -= 3 {
		text = text[:at] + "," + text[at:]
	}
	return text
}

// rounded keeps three significant digits, or all of a larger whole number.
func rounded(value float64) string {
	if math.Abs(value) >= 999.5 {
		return count(int(math.Round(value)))
	}
	return strconv.FormatFloat(value, 'g', 3, 64)
}

func times(ratio float64) string   { return rounded(ratio) + "×" }
func mebibytes(mib float64) string { return rounded(mib) + " MiB" }

func seconds(s float64) string {
	switch {
	case s >= 1:
		return rounded(s) + " s"
	case s >= 1e-3:
		return rounded(s*1e3) + " ms"
	default:
		return rounded(s*1e6) + " µs"
	}
}

// lastRow is for progress, which has shown the row's first cell.
func (t *table) lastRow() string {
	cells := *t.rows[len(t.rows)-1]
	return strings.Join(cells[1:], " | ")
}
