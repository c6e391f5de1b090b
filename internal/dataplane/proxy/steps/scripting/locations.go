package scripting

import (
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/answer"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/pipeline"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps"
	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

var _ = steps.DefineShared(newLocations)

type locations struct {
	*filterspec.Locations
	chains []pipeline.Chain
}

func newLocations(spec *filterspec.Locations, site *steps.Site) (pipeline.Step, error) {
	l := &locations{Locations: spec}
	var errs []error
	for i := range spec.Blocks {
		chain, more := site.Chain(spec.Blocks[i].Filters)
		l.chains, errs = append(l.chains, chain), append(errs, more...)
	}
	return l, errors.Join(errs...)
}

func (l *locations) Run(x *exchange.Exchange) exchange.Result {
	at := l.choose(x)
	switch {
	case x.Failed:
		return exchange.Answer(answer.Error(x, http.StatusInternalServerError))
	case at < 0:
		return exchange.Continue()
	case l.Blocks[at].Internal && x.Redirects == 0:
		return exchange.Answer(answer.Error(x, http.StatusNotFound))
	}
	if result := l.chains[at].Run(x); !result.Continues() {
		return result
	}
	if l.Blocks[at].OwnBackend {
		return exchange.Forward()
	}
	return exchange.Answer(answer.Error(x, http.StatusNotFound)) // nginx would look for a file.
}

// choose follows nginx: an exact location, the longest prefix if it is final, the first expression, and then that prefix. It is -1 for the route's own.
func (l *locations) choose(x *exchange.Exchange) int {
	if name := x.Redirect.Location; name != "" {
		return slices.IndexFunc(l.Blocks, func(block filterspec.Location) bool { return block.Path == name })
	}
	ownLength, ownExact := l.own(x)
	longest, length := -1, ownLength
	for i := range l.Blocks {
		switch block := &l.Blocks[i]; block.Kind {
		case filterspec.ExactLocation:
			if block.Path == x.Path {
				return i
			}
		case filterspec.SlashLocation:
			if block.Path == x.Path && length < len(block.Path) {
				longest, length = i, len(block.Path)
			}
		case filterspec.PrefixLocation, filterspec.FinalPrefixLocation:
			if strings.HasPrefix(x.Path, block.Path) && (len(block.Path) > length || longest < 0 && len(block.Path) == length) {
				longest, length = i, len(block.Path)
			}
		}
	}
	if ownExact {
		return -1
	}
	if longest >= 0 && l.Blocks[longest].Kind != filterspec.PrefixLocation {
		return longest
	}
	for i := range l.Blocks {
		if block := &l.Blocks[i]; block.Kind == filterspec.RegexLocation && x.Match(block.Pattern, cleanedPath) {
			return i
		}
	}
	if x.RegexHost && !l.Nested {
		return -1 // The host's own expressions, of which one matches every path, come before any prefix.
	}
	return longest
}

// own says how the route's location matched, where it stands beside the blocks.
func (l *locations) own(x *exchange.Exchange) (length int, exact bool) {
	m := x.Matched
	switch {
	case l.Nested || x.RegexHost || m.Type == routing.PathRegex:
		return 0, false
	case m.Type == routing.PathExact && x.Route.Implicit:
		return len(m.Value), !slices.ContainsFunc(l.Blocks, func(block filterspec.Location) bool { return block.Pattern == nil && block.Path == x.Path })
	case m.Type == routing.PathExact || m.Value == x.Path && m.Value != "/":
		return len(m.Value), true
	default:
		return len(strings.TrimSuffix(m.Value, "/")) + 1, false
	}
}
