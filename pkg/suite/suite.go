// Package suite is the runtime that generated rows are registered with. It knows
// no particular suite or kind.
package suite

import (
	"fmt"
	"slices"
	"strings"

	"github.com/signalbox-dev/signalbox/pkg/kind"
	"github.com/signalbox-dev/signalbox/pkg/watch"
)

// Suite is the rows that run together, under one role.
type Suite struct {
	Name string
	Rows []Row
}

// Shape is the table function that made a row.
type Shape string

// The shapes.
const (
	Mirror    Shape = "Mirror"
	Route     Shape = "Route"
	Global    Shape = "Global"
	Fallback  Shape = "Fallback"
	Derive    Shape = "Derive"
	Provision Shape = "Provision"
	Validate  Shape = "Validate"
	Default   Shape = "Default"
	Convert   Shape = "Convert"
	Grant     Shape = "Grant"
)

// Row is one line of the type table.
type Row struct {
	Suite string
	Shape Shape
	// Kind is zero for a row that has none.
	Kind kind.Info
	// Identity is equal for rows of several suites that do the same work, which is then done once.
	Identity string
	Grants   []Rule
	// GrantsAccess is true if the row's children let somebody in. They then hold nothing
	// but what the function returns, and are pruned in spite of a refusal.
	GrantsAccess bool
	// StatusManager is set if other rows write the kind's status too. It ends the name of the row's own field manager.
	StatusManager string
	// Defaults is the part of the kind's schema that has defaults, as JSON, if the module makes its CRD.
	Defaults string
	// When lists the conditions that must all hold for the row to be on.
	When []Condition
	// Watches has the reconciler of each kind that the row watches.
	Watches []watch.Constructor
	// Register gives the row's functions to the runtime. It needs no manager and
	// calls no API. It is nil for a row that only grants.
	Register func(*Runtime, Row) error
}

// Rule is what a row may do to a resource.
type Rule struct {
	Group    string
	Resource string
	Verbs    []string
}

// Condition looks at the settings.
type Condition func(*Injector) bool

// When is the Condition that a function of one setting is true.
func When[S any](on func(S) bool) Condition {
	return func(in *Injector) bool {
		setting := Setting[S](in)
		return len(in.Runtime.missing) == 0 && on(setting)
	}
}

// Reconciler is a generated controller.
type Reconciler = watch.Reconciler

// WithReconciler is the Register of a row that has a reconciler of its own, of type R.
func WithReconciler[R any, P interface {
	*R
	Reconciler
	Register(*Runtime, Row) error
}](rt *Runtime, row Row) error {
	reconciler := P(new(R))
	rt.reconcilers = append(rt.reconcilers, reconciler)
	return reconciler.Register(rt, row)
}

// Runs reports whether the row does anything but grant.
func (r Row) Runs() bool { return r.Register != nil }

// Names lists the suites that can be run.
func Names(all []Suite) []string {
	var names []string
	for _, s := range all {
		if slices.ContainsFunc(s.Rows, Row.Runs) {
			names = append(names, s.Name)
		}
	}
	return names
}

// Select returns the rows of the named suites, less those that are switched
// off. An entry of off is "Kind", "Kind.group", or either after "suite/".
func Select(all []Suite, names, off []string) ([]Row, error) {
	for _, name := range names {
		if !slices.Contains(Names(all), name) {
			return nil, fmt.Errorf("unknown suite %q; the suites are %s", name, strings.Join(Names(all), ", "))
		}
	}
	var rows []Row
	for _, s := range all {
		if slices.Contains(names, s.Name) {
			rows = append(rows, s.Rows...)
		}
	}
	for _, entry := range off {
		if !slices.ContainsFunc(rows, func(row Row) bool { return row.namedBy(entry) }) {
			return nil, fmt.Errorf("no running suite has a row for %q; write Kind, Kind.group or suite/Kind", entry)
		}
	}
	return slices.DeleteFunc(rows, func(row Row) bool { return slices.ContainsFunc(off, row.namedBy) }), nil
}

func (r Row) namedBy(entry string) bool {
	entry = strings.TrimPrefix(entry, r.Suite+"/")
	return r.Runs() && entry != "" && (entry == r.Kind.Kind || entry == r.Kind.String())
}
