package generators

import (
	"go/types"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// Finalizers are patched, and an object is read afresh before its remote resources are deleted.
var verbsToFinalize = []string{"get", "patch"}

func provisionShape() *shape {
	return &shape{
		template:  "provision.go.tmpl",
		arguments: 2,
		options:   []string{"Required", "Trim", "Class", "Key", "Follow", "Concurrent", "Sweep", "GrantsAccess"},
		texts:     []string{"Finalizer"},
		creates:   true,
		reports:   true,
		read:      readProvision,
		check:     checkProvision,
	}
}

func readProvision(r *rowReader) {
	r.watchKind()
	r.row.grant(r.row.Kind, "", verbsToFinalize)
	r.readFinalizers()
	ensure, remove := r.function("Main", r.arguments[0]), r.function("Delete", r.arguments[1])
	for _, role := range []string{"Main", "Delete", "Class", "Key", "Follow", "Sweep"} {
		r.takesInputs(r.row.Functions[role])
	}
	r.takesObject(r.row.Functions["Class"])
	r.takesObject(r.row.Functions["Key"])
	if ensure == nil || remove == nil {
		return
	}
	r.readChildren(r.typeArguments[2], ensure.pos)
	r.row.Status = r.typeArguments[1]
	if r.row.WritesStatus() {
		r.row.grant(r.row.Kind, "status", verbsToWriteStatus)
	}
	r.row.Does = "Provisions by `" + ensure.String() + "` and `" + remove.String() + "`, under the finalizer `" + r.row.Texts["Finalizer"][0] + "`."
	for _, role := range []string{"Class", "Key", "Follow", "Sweep"} {
		if f := r.row.Functions[role]; f != nil {
			r.row.Does += " " + role + " by `" + f.String() + "`."
		}
	}
	if follow := r.row.Functions["Follow"]; follow != nil {
		r.readFollow(follow, ensure)
	}
}

func (r *rowReader) readFinalizers() {
	if len(r.row.Texts["Finalizer"]) == 0 {
		r.row.Texts["Finalizer"] = []string{"signalbox.dev/" + r.row.Suite.Name}
	}
	for i, name := range r.row.Texts["Finalizer"] {
		if domain, whole := strings.CutSuffix(name, "/*"); whole && i > 0 {
			name = domain + "/any"
		}
		if !strings.Contains(name, "/") || len(validation.IsQualifiedName(name)) > 0 {
			r.fault(r.row.pos, "write it like example.com/cleanup", "%q cannot name a finalizer", name)
		}
	}
}

func (r *rowReader) readFollow(follow, ensure *function) {
	if !types.Identical(follow.Param(1), ensure.Param(1)) {
		r.fault(follow.pos, "make it take a "+shortType(ensure.Param(1)), "%s does not take the request of %s", follow, ensure)
	}
	list, _ := follow.Result(0).Underlying().(*types.Slice)
	condition, _ := types.Unalias(list.Elem()).(*types.Named)
	subject := condition.TypeArgs().At(0)
	if isNone(subject) {
		return
	}
	r.row.Conditions = r.kindOf(subject, follow.pos)
	if r.row.Conditions == nil {
		return
	}
	// The patch that keeps other conditions is a strategic one.
	if !strings.HasPrefix(r.row.Conditions.Type.Obj().Pkg().Path(), "k8s.io/api/") || r.row.Conditions.statusType() == nil {
		r.fault(follow.pos, "name a built-in kind that has a status", "%s cannot set conditions on %s", follow, r.row.Conditions)
	}
	r.row.grant(r.row.Conditions, "status", verbsToWriteStatus)
	r.row.Does += " Sets conditions on " + r.row.Conditions.Plural + "."
}

// WritesStatus is for a Provision row.
func (r *row) WritesStatus() bool { return r.Status != nil && !isNone(r.Status) }

func isNone(t types.Type) bool { return types.Identical(t, types.NewStruct(nil, nil)) }

func checkProvision(r *tableReader, current *row) {
	if current.WritesStatus() {
		r.checkStatus(current.Kind, current.Functions["Main"], current.Status)
	}
	for _, other := range r.table.Rows() {
		if other == current {
			return
		}
		if other.Kind != current.Kind || other.Identity() == current.Identity() {
			continue
		}
		for _, name := range current.Texts["Finalizer"] {
			if slices.Contains(other.Texts["Finalizer"], name) {
				r.fault(current.pos, "give one of them another table.Finalizer", "the row at %s also holds %s by the finalizer %s", r.position(other.pos), current.Kind, name)
			}
		}
	}
}
