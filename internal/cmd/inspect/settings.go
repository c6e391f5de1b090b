package inspect

import (
	"errors"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/signalbox-dev/signalbox/internal/cmd/manager"
)

// setting is one use of a flag of the manager.
type setting struct{ name, value string }

// settings are kept as a list, since each installation needs a manager of its own.
type settings []setting

func (s settings) has(name string) bool {
	return slices.ContainsFunc(s, func(one setting) bool { return one.name == name })
}

func (s settings) without(names ...string) settings {
	return slices.DeleteFunc(slices.Clone(s), func(one setting) bool { return slices.Contains(names, one.name) })
}

// overriddenBy replaces each flag that others has.
func (s settings) overriddenBy(others settings) settings {
	kept := slices.DeleteFunc(slices.Clone(s), func(one setting) bool { return others.has(one.name) })
	return append(kept, others...)
}

// classFlags name the classes to serve.
var classFlags = []string{"ingress-class", "side-by-side-class"}

func (s settings) classes() (names []string) {
	for _, one := range s {
		if slices.Contains(classFlags, one.name) {
			names = append(names, strings.FieldsFunc(one.value, func(r rune) bool { return r == ',' })...)
		}
	}
	return names
}

// serving replaces the classes.
func (s settings) serving(classes []string) settings {
	return append(s.without(classFlags...), setting{"ingress-class", strings.Join(classes, ",")})
}

func (s settings) String() string {
	words := make([]string, len(s))
	for i, one := range s {
		words[i] = "--" + one.name + "=" + one.value
	}
	return strings.Join(words, " ")
}

// parse returns a manager's flags with these values.
func (s settings) parse() (manager.OfflineFlags, *pflag.FlagSet, error) {
	options, flags := manager.NewOfflineFlags(), pflag.NewFlagSet("", pflag.ContinueOnError)
	options.AddTo(flags)
	var errs []error
	for _, one := range s {
		errs = append(errs, flags.Set(one.name, one.value))
	}
	return options, flags, errors.Join(errs...)
}

// recordedValue adds each use of a flag to a list.
type recordedValue struct {
	pflag.Value
	name string
	list *settings
}

func (r recordedValue) Set(value string) error {
	*r.list = append(*r.list, setting{r.name, value})
	return r.Value.Set(value)
}
