// Package suite is the runtime that generated rows are wired into. It knows no
// particular suite or kind.
package suite

import (
	"fmt"
	"slices"
	"strings"

	"github.com/signalbox-dev/signalbox/pkg/kind"
)

// Suite is the rows that run together, under one role.
type Suite struct {
	Name string
	Rows []Row
}

// Row is one line of the type table.
type Row struct {
	Suite string
	// Shape is the table function that made the row, such as Route.
	Shape string
	// Kind is zero for a row that has none.
	Kind kind.Info
	// Identity is equal for rows of several suites that do the same work, which is then done once.
	Identity string
	Grants   []Grant
	// Reconciler is nil for a row that only grants.
	Reconciler Reconciler
}

// Grant is what a row may do to a resource.
type Grant struct {
	Group    string
	Resource string
	Verbs    []string
}

// Reconciler is a row's behaviour.
type Reconciler interface {
	// Setup registers watches and work. It runs before the runtime does, and calls no API.
	Setup(rt *Runtime, row Row) error
}

// Runnable reports whether the suite does anything but grant.
func (s Suite) Runnable() bool {
	return slices.ContainsFunc(s.Rows, func(row Row) bool { return row.Reconciler != nil })
}

// Names lists the suites that can be run.
func Names(all []Suite) []string {
	var names []string
	for _, s := range all {
		if s.Runnable() {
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
	return r.Reconciler != nil && entry != "" && (entry == r.Kind.Kind || entry == r.Kind.String())
}
