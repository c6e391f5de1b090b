package generators

import (
	"slices"
	"strconv"
)

// check finds the faults that lie between rows, and names the rows.
func (r *tableReader) check() {
	r.checkKinds()
	r.checkMarkers()
	names := map[string]bool{}
	for _, s := range r.table.Suites {
		for i, current := range s.Rows {
			if at := slices.IndexFunc(s.Rows[:i], current.repeats); at >= 0 {
				r.fault(current.pos, "remove one of the two", "suite %q already has this row, at %s", s.Name, r.position(s.Rows[at].pos))
			}
			if current.shape.check != nil {
				current.shape.check(r, current)
			}
			r.checkReaders(current)
			r.checkChildren(current)
			r.inferDefaults(current)
			current.Name = unique(names, current.baseName())
		}
		s.inferEventGrant()
	}
	r.shareStatuses()
	r.planReconcilers(names)
}

// repeats reports whether two rows of a suite do one job twice.
func (r *row) repeats(other *row) bool {
	mirrors := func(one *row) bool { return one.Shape == "Mirror" || one.Shape == "Route" }
	if r.Kind != other.Kind {
		return false
	}
	if mirrors(r) && mirrors(other) {
		return true
	}
	if r.Shape == "Grant" && other.Shape == "Grant" {
		return r.grants[0].Subresource == other.grants[0].Subresource && slices.Equal(r.grants[0].Verbs, other.grants[0].Verbs)
	}
	own, others := r.Functions["Main"], other.Functions["Main"]
	sameFunction := own == nil || others == nil || own.String() == others.String()
	return r.Shape == other.Shape && (sameFunction || r.Shape == "Fallback")
}

func (s *suite) rowStoring(kind *apiKind) *row {
	for _, r := range s.Rows {
		if slices.Contains(r.stores, kind) {
			return r
		}
	}
	return nil
}

func (r *tableReader) checkReaders(current *row) {
	for _, f := range current.Functions {
		for _, field := range f.Inputs.readers() {
			if field.Children {
				if !current.Children.makes(field.Kind) {
					r.fault(f.pos, "make the field a read.Reader", "%s reads children of kind %s (field %s), which its row does not make", f, field.Kind, field.Name)
				}
				continue
			}
			stores := func(s *suite) bool { return s.rowStoring(field.Kind) != nil }
			remedy := "add table.Mirror[" + field.Kind.String() + "]() to the suite"
			switch elsewhere := slices.ContainsFunc(r.table.Suites, stores); {
			case stores(current.Suite):
				continue
			case elsewhere && field.Optional:
				r.checkUntrimmed(f, field)
				continue
			case elsewhere:
				remedy += ", or make the field a read.Optional"
			}
			r.fault(f.pos, remedy, "%s reads %s (field %s), which has no row in suite %q", f, field.Kind, field.Name, current.Suite.Name)
		}
	}
}

// checkUntrimmed finds an optional reader that would see blanks where another suite has trimmed its kind.
func (r *tableReader) checkUntrimmed(f *function, field inputField) {
	for _, other := range r.table.Rows() {
		if other.Kind == field.Kind && other.Functions["Trim"] != nil {
			r.fault(f.pos, "add table.Mirror["+field.Kind.String()+"]() to the suite",
				"%s reads %s (field %s), which the row at %s trims", f, field.Kind, field.Name, r.position(other.pos))
		}
	}
}

// baseName is Suite, Kind and Shape, with whatever tells apart the suite's other such rows.
func (r *row) baseName() string {
	name := camel(r.Suite.Name)
	main := r.Functions["Main"]
	switch {
	case r.Shape == "Fallback":
		return name + r.Kind.Name + camel(importName(r.Kind.Type.Obj().Pkg())) + r.Shape
	case r.Kind == nil && main != nil:
		return name + main.Object.Name() + r.Shape
	case r.Kind == nil:
		return name + r.Shape
	}
	name += r.Kind.Name
	if main != nil && slices.ContainsFunc(r.Suite.Rows, func(other *row) bool { return other != r && other.Kind == r.Kind && other.Shape == r.Shape }) {
		name += main.Object.Name()
	}
	return name + r.Shape
}

// unique returns name, numbered if it is taken, and takes it.
func unique(taken map[string]bool, name string) string {
	candidate := name
	for n := 2; taken[candidate]; n++ {
		candidate = name + strconv.Itoa(n)
	}
	taken[candidate] = true
	return candidate
}
