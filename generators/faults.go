package generators

import (
	"cmp"
	"fmt"
	"go/token"
	"slices"
	"strings"
)

// Fault is one mistake in the table.
type Fault struct {
	Position token.Position
	Problem  string
	Remedy   string
}

func (f Fault) String() string { return fmt.Sprintf("%s: %s; %s", f.Position, f.Problem, f.Remedy) }

// Faults is every mistake in the table, in the order of the source.
type Faults []Fault

func (f Faults) Error() string {
	var text strings.Builder
	for _, fault := range f {
		fmt.Fprintln(&text, fault)
	}
	noun := "faults"
	if len(f) == 1 {
		noun = "fault"
	}
	fmt.Fprintf(&text, "%d %s in the table; nothing was written", len(f), noun)
	return text.String()
}

func (f Faults) sorted() Faults {
	slices.SortStableFunc(f, func(a, b Fault) int {
		return cmp.Or(cmp.Compare(a.Position.Filename, b.Position.Filename), a.Position.Line-b.Position.Line, a.Position.Column-b.Position.Column)
	})
	return slices.Compact(f)
}
