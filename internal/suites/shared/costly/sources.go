package costly

import (
	"strings"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/regexsize"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// separator is in no path, since the API server refuses it.
const separator = "\x00"

// Paths are expressions that [routing.RegexPath] compiles with the same options.
type Paths struct {
	joined  string
	options routing.RegexOptions
}

// PathsOf returns the Source of the expressions.
func PathsOf(expressions []string, options routing.RegexOptions) Paths {
	return Paths{joined: strings.Join(expressions, separator), options: options}
}

// Size implements [Source]. An expression that is too large by itself is never compiled, and closes only its own path.
func (p Paths) Size() (total int) {
	for expression := range strings.SplitSeq(p.joined, separator) {
		if size := regexsize.Of(expression); size <= regexsize.Max {
			total += size
		}
	}
	return total
}

// Compile implements [Source].
func (p Paths) Compile() any {
	var compiled []routing.PathMatch
	for expression := range strings.SplitSeq(p.joined, separator) {
		match, _ := routing.RegexPath(expression, p.options) // The translation reports the fault.
		compiled = append(compiled, match)
	}
	return compiled
}

// Own is memory that an object's translation takes for itself, and that no other object shares.
type Own struct {
	Object report.ID
	Bytes  int
}

// Size implements [Source].
func (o Own) Size() int { return o.Bytes }

// Compile implements [Source].
func (Own) Compile() any { return nil }
