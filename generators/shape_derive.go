package generators

import (
	"go/types"
	"slices"
	"strings"
)

func deriveShape() *shape {
	return &shape{
		template:  "derive.go.tmpl",
		arguments: 1,
		options:   []string{"Required", "Trim", "Class", "Status", "Merge", "Serial"},
		creates:   true,
		read:      readDerive,
		check: func(r *tableReader, current *row) {
			if status := current.Functions["Status"]; status != nil {
				r.checkStatus(current.Kind, status, status.Result(0))
			}
		},
	}
}

func readDerive(r *rowReader) {
	r.watchKind()
	derive, class, status := r.function("Main", r.arguments[0]), r.row.Functions["Class"], r.row.Functions["Status"]
	for _, f := range []*function{derive, class, status} {
		r.takesObject(f)
		r.takesInputs(f)
	}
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
	if class != nil {
		r.row.Does += " Class by `" + class.String() + "`."
	}

	merge := r.row.Functions["Merge"]
	if status == nil {
		if merge != nil {
			r.fault(merge.pos, "add table.Status, or remove it", "table.Merge has no status to merge")
		}
		return
	}
	r.row.Does += " Status by `" + status.String() + "`."
	r.row.grant(r.row.Kind, "status", verbsToWriteStatus)
	if outcome, _ := types.Unalias(status.Param(1)).(*types.Named); !types.Identical(outcome.TypeArgs().At(0), derive.Result(0)) {
		r.fault(status.pos, "make it take a derive.Outcome["+shortType(r.row.Children.Type)+"]", "%s does not take what %s returns", status, derive)
	}
	if merge != nil && !types.Identical(merge.Result(0), status.Result(0)) {
		r.fault(merge.pos, "make it merge two "+shortType(status.Result(0)), "%s does not merge what %s returns", merge, status)
	}
}
