package generators

import (
	"slices"
	"strings"
)

func deriveShape() *shape {
	return &shape{
		template:  "derive.go.tmpl",
		arguments: 1,
		options:   []string{"Required", "Trim", "Class", "Status", "Merge", "Serial", "GrantsAccess"},
		creates:   true,
		reports:   true,
		read:      readDerive,
		check:     checkStatusOption,
	}
}

func readDerive(r *rowReader) {
	derive := r.mainOfObject()
	if derive == nil {
		return
	}
	if r.readChildren(r.typeArguments[2], derive.pos); r.row.Children == nil {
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
}
