package generators

import (
	"slices"
	"strings"
)

func deriveShape() *shape {
	return &shape{
		template:  "derive.go.tmpl",
		arguments: 1,
		options:   []string{"Required", "Trim", "Class", "Conditions", "Status", "Merge", "Serial", "GrantsAccess"},
		creates:   true,
		reports:   true,
		read:      readDerive,
		check:     checkDerive,
	}
}

func readDerive(r *rowReader) {
	derive := r.mainOfObject()
	if derive == nil {
		return
	}
	r.readChildren(r.typeArguments[2], derive.pos)
	if r.row.Children == nil {
		return
	}
	var made []string
	for _, field := range r.row.Children.Fields {
		if r.row.Children.makes(field.Kind) && !slices.Contains(made, field.Kind.Name) {
			made = append(made, field.Kind.Name)
		}
	}
	r.row.Does = "Runs `" + derive.String() + "`."
	if len(made) > 0 {
		r.row.Does = "Makes " + strings.Join(made, ", ") + " by `" + derive.String() + "`."
	}
	r.readClassAndStatus(derive, "derive")
	if r.row.Flags["Conditions"] {
		r.row.Does += " Keeps the standard conditions."
		r.row.grant(r.row.Kind, "status", verbsToWriteStatus)
	}
}

func checkDerive(r *tableReader, current *row) {
	checkStatusOption(r, current)
	if !current.Flags["Conditions"] {
		return
	}
	if !current.Kind.HasStatus {
		r.fault(current.pos, "remove table.Conditions, or mark the type +kubebuilder:subresource:status", "%s has no status subresource", current.Kind)
	} else if !current.Kind.hasConditions() {
		r.fault(current.pos, "give its Status a field Conditions of type []metav1.Condition", "%s has nowhere to keep conditions", current.Kind)
	}
}
