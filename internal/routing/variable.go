package routing

import (
	"net/netip"
	"strings"
)

// CustomVariable is one that a script sets, or that follows from another value.
type CustomVariable struct {
	Name string
	// Fixed is true if every value that it can have was written out, so that no client has a say in its text.
	Fixed bool
	// Source, if set, is looked up in Exact, which is by lower case, then in Patterns and Ranges.
	Source   Template
	Exact    map[string]Template
	Patterns []PatternCase
	Ranges   []RangeCase
	Default  Template
}

// PatternCase gives its result, which may use its captures, to a value that matches.
type PatternCase struct {
	Pattern *Expression
	Result  Template
}

// RangeCase gives its result to an address in the range.
type RangeCase struct {
	Range  netip.Prefix
	Result Template
}

const (
	// MaxVariableBytes bounds all that one request's scripts keep.
	MaxVariableBytes = 64 << 10
	// maxLookupDepth ends variables that are defined by each other.
	maxLookupDepth = 4
)

func (v *Values) custom(c *CustomVariable) string {
	if value, ok := v.variables[c.Name]; ok {
		return value
	}
	if v.depth == maxLookupDepth {
		return ""
	}
	// A copy, so that a case's captures stay its own.
	inner := *v
	inner.depth++
	value := inner.lookUp(c).Raw(&inner)
	v.Failed = v.Failed || inner.Failed
	return value
}

func (v *Values) lookUp(c *CustomVariable) Template {
	if c.Source == nil {
		return c.Default
	}
	source := c.Source.Raw(v)
	if result, ok := c.Exact[strings.ToLower(source)]; ok {
		return result
	}
	for _, entry := range c.Patterns {
		if source != "" && v.Match(entry.Pattern, Text(source)) {
			return entry.Result
		}
	}
	if address, err := netip.ParseAddr(source); err == nil {
		for _, entry := range c.Ranges {
			if entry.Range.Contains(address) {
				return entry.Result
			}
		}
	}
	return c.Default
}

// Set gives a variable a value. It sets Failed past [MaxVariableBytes].
func (v *Values) Set(name, value string) {
	v.variableBytes += len(value) - len(v.variables[name])
	if v.variableBytes > MaxVariableBytes {
		v.Failed = true
		return
	}
	if v.variables == nil {
		v.variables = map[string]string{}
	}
	v.variables[name] = value
}

// Match reports whether the subject matches, and if so keeps its captures. Those of the path keep the client's escapes.
// It sets Failed if there is no telling.
func (v *Values) Match(pattern *Expression, subject Template) bool {
	text := subject.Raw(v)
	spans, err := pattern.Find(text, v.Backtracker)
	v.Failed = v.Failed || err != nil
	if spans == nil {
		return false
	}
	ofPath, names := len(subject) == 1 && subject[0].Variable == VarPath, pattern.GroupNames()
	v.captures = make([]string, len(spans)/2)
	for i := range v.captures {
		switch from, to := spans[2*i], spans[2*i+1]; {
		case from < 0:
		case ofPath:
			v.captures[i] = v.RawPath[v.rawOffset(from):v.rawOffset(to)]
		default:
			v.captures[i] = text[from:to]
		}
		if names[i] != "" {
			v.Set(strings.ToLower(names[i]), v.captures[i])
		}
	}
	return true
}

// Holds is true unless the value is empty or "0".
func (t Template) Holds(v *Values) bool {
	value := t.Raw(v)
	return value != "" && value != "0"
}
