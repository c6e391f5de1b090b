package plugin

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/net/http/httpguts"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

// settings reads one JSON object of a plugin's config. A fault names its
// field and never its value, which may come from a Secret.
type settings struct {
	// ref says which plugin this is.
	ref   string
	vault Vault
	// warnings are about settings that have less effect than they ask for.
	warnings []string

	path   string
	fields map[string]json.RawMessage
	known  []string
	faults *[]string
	nested []*settings
}

func readSettings(spec *routing.Plugin, vault Vault) *settings {
	s := &settings{ref: spec.Ref, vault: vault, path: "config", faults: new([]string)}
	s.load(spec.Config)
	return s
}

func (s *settings) load(raw json.RawMessage) {
	if len(raw) > 0 && json.Unmarshal(raw, &s.fields) != nil {
		*s.faults = append(*s.faults, s.path+" must be an object")
	}
}

func (s *settings) fault(name, format string, args ...any) {
	*s.faults = append(*s.faults, s.path+"."+name+" "+fmt.Sprintf(format, args...))
}

// raw returns nil for a field that is absent or null.
func (s *settings) raw(name string) json.RawMessage {
	s.known = append(s.known, name)
	if raw := s.fields[name]; string(raw) != "null" {
		return raw
	}
	return nil
}

func (s *settings) has(name string) bool { return s.raw(name) != nil }

// ignore accepts fields that have no effect here.
func (s *settings) ignore(names ...string) { s.known = append(s.known, names...) }

func read[T any](s *settings, name string, standard T, want string) T {
	raw := s.raw(name)
	if raw == nil {
		return standard
	}
	var value T
	if json.Unmarshal(raw, &value) != nil {
		s.fault(name, "must be %s", want)
		return standard
	}
	return value
}

func (s *settings) text(name, standard string) string { return read(s, name, standard, "a string") }

func (s *settings) flag(name string, standard bool) bool {
	return read(s, name, standard, "true or false")
}

func (s *settings) list(name string, standard ...string) []string {
	// Kong writes an empty list as an empty object.
	if string(s.raw(name)) == "{}" {
		return nil
	}
	return read(s, name, standard, "a list of strings")
}

func (s *settings) number(name string, standard, lowest, highest int64) int64 {
	value := read(s, name, float64(standard), "a number")
	if s.has(name) && (value != math.Trunc(value) || value < float64(lowest) || value > float64(highest)) {
		s.fault(name, "must be a whole number from %d to %d", lowest, highest)
		return standard
	}
	return int64(value)
}

func (s *settings) status(name string, standard int64) int {
	return int(s.number(name, standard, 200, 599))
}

// oneOf has its first choice as the default.
func (s *settings) oneOf(name string, choices ...string) string {
	value := s.text(name, choices[0])
	if !slices.Contains(choices, value) {
		s.fault(name, "must be one of %s", strings.Join(choices, ", "))
		return choices[0]
	}
	return value
}

func (s *settings) listOf(name string, choices []string, standard ...string) []string {
	values := s.list(name, standard...)
	s.each(name, values, "one of "+strings.Join(choices, ", "), func(value string) bool { return slices.Contains(choices, value) })
	return values
}

func (s *settings) headerNames(name string, standard ...string) []string {
	values := s.list(name, standard...)
	s.each(name, values, "a header's name", httpguts.ValidHeaderFieldName)
	return values
}

func (s *settings) authentication() filterspec.Authentication {
	return filterspec.Authentication{Anonymous: s.text("anonymous", ""), SkipPreflight: !s.flag("run_on_preflight", true)}
}

func (s *settings) each(name string, values []string, want string, valid func(string) bool) {
	for i, value := range values {
		if !valid(value) {
			s.fault(name+"["+strconv.Itoa(i)+"]", "must be %s", want)
		}
	}
}

func (s *settings) object(name string) *settings { return s.nest(name, s.raw(name)) }

func (s *settings) nest(name string, raw json.RawMessage) *settings {
	inner := &settings{path: s.path + "." + name, faults: s.faults, vault: s.vault}
	inner.load(raw)
	s.nested = append(s.nested, inner)
	return inner
}

// inherit takes a field's value from its older name, unless it has one.
func (s *settings) inherit(name string, from *settings, older string) {
	if raw := from.raw(older); raw != nil && !s.has(name) {
		if s.fields == nil {
			s.fields = map[string]json.RawMessage{}
		}
		s.fields[name] = raw
	}
}

func (s *settings) warn(name, text string) { s.warnings = append(s.warnings, s.path+"."+name+" "+text) }

// fieldName is what a mistyped field looks like, as opposed to a Secret's text that was read as one.
var fieldName = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_.-]{0,39}$`)
})

// maxFaults keeps a finding short enough for an Event.
const maxFaults = 8

// finish returns the faults, unknown fields included.
func (s *settings) finish() []string {
	for _, name := range slices.Sorted(maps.Keys(s.fields)) {
		if slices.Contains(s.known, name) {
			continue
		}
		if fieldName().MatchString(name) {
			s.fault(name, "is an unknown field")
		} else {
			*s.faults = append(*s.faults, s.path+" has an unknown field")
		}
	}
	for _, inner := range s.nested {
		inner.finish()
	}
	return (*s.faults)[:min(len(*s.faults), maxFaults)]
}
