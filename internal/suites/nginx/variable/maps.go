package variable

import (
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/conf"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/parse"
)

func mapName(d *conf.Directive) string {
	isMap := d.Name == "map" || d.Name == "geo"
	if !isMap || len(d.Args) == 0 {
		return ""
	}
	return strings.ToLower(strings.TrimPrefix(d.Args[len(d.Args)-1], "$"))
}

// DeclareMaps comes first, since a map may use one that stands after it.
func (s *Scope) DeclareMaps(all []conf.Directive) {
	for i := range all {
		if name := mapName(&all[i]); name != "" {
			if s.Declared == nil {
				s.Declared = map[string]*routing.CustomVariable{}
			}
			s.Declared[name] = &routing.CustomVariable{Name: name, Fixed: !slices.ContainsFunc(all[i].Block, hasVariable)}
		}
	}
}

func hasVariable(d conf.Directive) bool { return strings.Contains(strings.Join(d.Args, ""), "$") }

func (s *Scope) CompileMaps(all []conf.Directive) error {
	for i := range all {
		d := &all[i]
		if name := mapName(d); name != "" {
			if err := s.compileMap(s.Declared[name], d); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Scope) compileMap(variable *routing.CustomVariable, d *conf.Directive) (err error) {
	source := "$remote_addr"
	if len(d.Args) == 2 {
		source = d.Args[0]
	}
	variable.Source, err = s.Text(source)
	if err != nil {
		return d.Errorf("%v", err)
	}
	hostnames := false
	for i := range d.Block {
		entry := &d.Block[i]
		if len(entry.Args) == 0 && (entry.Name == "hostnames" || entry.Name == "volatile") {
			hostnames = hostnames || entry.Name == "hostnames"
			continue
		}
		if len(entry.Args) != 1 || entry.Name == "include" {
			return entry.Errorf("is not a value and its result")
		}
		result, err := s.Text(entry.Args[0])
		switch {
		case err != nil:
		case entry.Name == "default":
			variable.Default = result
		case d.Name == "geo":
			var prefix netip.Prefix
			prefix, err = parse.AddressRange(entry.Name)
			variable.Ranges = append(variable.Ranges, routing.RangeCase{Range: prefix, Result: result})
		case hostnames:
			err = AddCase(variable, hostPattern(entry.Name), result)
		default:
			err = AddCase(variable, entry.Name, result)
		}
		if err != nil {
			return entry.Errorf("%v", err)
		}
	}
	slices.SortStableFunc(variable.Ranges, func(a, b routing.RangeCase) int { return b.Range.Bits() - a.Range.Bits() })
	return nil
}

// hostPattern writes a name with a wildcard as an expression.
func hostPattern(name string) string {
	switch quoted := regexp.QuoteMeta(strings.Trim(name, "*.")); {
	case strings.HasPrefix(name, "*."):
		return `~*\.` + quoted + "$"
	case strings.HasPrefix(name, "."):
		return `~*(?:^|\.)` + quoted + "$"
	case strings.HasSuffix(name, ".*") && name[0] != '~':
		return "~*^" + quoted + `\.`
	default:
		return name
	}
}

// AddCase adds a line of a map: plain text, or ~ and an expression.
func AddCase(variable *routing.CustomVariable, written string, result routing.Template) error {
	operator, pattern := parse.CutOperator(written)
	if operator == "" {
		if variable.Exact == nil {
			variable.Exact = map[string]routing.Template{}
		}
		variable.Exact[strings.ToLower(strings.TrimPrefix(written, `\`))] = result
		return nil
	}
	compiled, err := parse.ExpressionAfter(operator, pattern)
	if err == nil {
		variable.Patterns = append(variable.Patterns, routing.PatternCase{Pattern: compiled, Result: result})
	}
	return err
}
