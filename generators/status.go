package generators

import (
	"go/types"

	"github.com/gobuffalo/flect"
)

func (k *apiKind) statusType() types.Type { return k.fieldType(k.Type, "Status") }

// fieldType returns nil if the struct is nil, or has no such field.
func (k *apiKind) fieldType(of types.Type, name string) types.Type {
	if of == nil {
		return nil
	}
	field, _, throughPointer := types.LookupFieldOrMethod(of, false, k.Type.Obj().Pkg(), name)
	if variable, ok := field.(*types.Var); ok && !throughPointer {
		return variable.Type()
	}
	return nil
}

func (k *apiKind) hasConditions() bool {
	list, ok := types.Unalias(k.fieldType(k.statusType(), "Conditions")).(*types.Slice)
	return ok && namedIn(list.Elem(), "k8s.io/apimachinery/pkg/apis/meta/v1") == "Condition"
}

// HasObservedGeneration reports whether the kind's status has that field.
func (k *apiKind) HasObservedGeneration() bool {
	return k.fieldType(k.statusType(), "ObservedGeneration") == types.Typ[types.Int64]
}

func (r *row) writesAnyStatus() bool {
	return r.Functions["Status"] != nil || r.Flags["Conditions"] || r.WritesStatus()
}

// sharesStatusWith is false for two rows that each have a class, since an object is of one class.
func (r *row) sharesStatusWith(other *row) bool {
	if r.Kind != other.Kind || !r.writesAnyStatus() || !other.writesAnyStatus() || r.Identity() == other.Identity() {
		return false
	}
	class, othersClass := r.Functions["Class"], other.Functions["Class"]
	return class == nil || othersClass == nil || class.String() == othersClass.String()
}

// shareStatuses gives each row that writes a status beside another a field manager of its own, by which it tells their fields apart.
func (r *tableReader) shareStatuses() {
	rows := r.table.Rows()
	for i, current := range rows {
		for j, other := range rows {
			if !current.sharesStatusWith(other) {
				continue
			}
			if j < i && current.Flags["Conditions"] && other.Flags["Conditions"] {
				r.fault(current.pos, "keep table.Conditions on one of them", "the row at %s also sets the Ready condition of %s", r.position(other.pos), current.Kind)
			}
			current.StatusManager = flect.Dasherize(current.Name)
		}
		if current.StatusManager == "" || current.Functions["Merge"] != nil {
			continue
		}
		current.grant(current.Kind, "", verbsToFetch)
		for _, fallback := range current.Suite.Rows {
			if fallback.Into == current.Kind {
				fallback.grant(fallback.Kind, "", verbsToFetch)
			}
		}
	}
}
