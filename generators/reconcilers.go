package generators

import (
	"cmp"
	"slices"
	"strings"
)

// kindReconciler is the generated reconciler of a watched kind. There is one, however many rows name the kind.
type kindReconciler struct {
	Kind *apiKind
	// Name starts its generated identifiers, as in NetworkingV1Ingress.
	Name    string
	Markers markers
	// Declared are the kind's distinct Route and Fallback rows, whose functions are declared in its file.
	Declared []*row
}

// rbacMarker is one +kubebuilder:rbac line.
type rbacMarker struct {
	Role string
	grant
}

type markers []rbacMarker

func (m *markers) add(role string, grants ...grant) {
	for _, g := range grants {
		at := slices.IndexFunc(*m, func(known rbacMarker) bool {
			return known.Role == role && known.Kind == g.Kind && known.Subresource == g.Subresource
		})
		if at < 0 {
			at, *m = len(*m), append(*m, rbacMarker{role, grant{Kind: g.Kind, Subresource: g.Subresource}})
		}
		(*m)[at].Verbs = union((*m)[at].Verbs, g.Verbs)
	}
}

// planReconcilers names what each row is declared as, and puts each grant above the reconciler that uses it.
// names holds the identifiers that are taken.
func (r *tableReader) planReconcilers(names map[string]bool) {
	for _, current := range r.table.Rows() {
		role := r.config.Name + "-" + current.Suite.Name
		if current.holdsLease && !current.Suite.onlyHoldsLeases() {
			role += leaseSuffix
		}
		for _, k := range current.Watches {
			r.reconcilerOf(k, names).Markers.add(role, grant{Kind: k, Verbs: verbsToWatch})
		}
		switch {
		case current.shape.template != "":
			current.Var = current.Name
			current.Markers.add(role, current.grants...)
		case len(current.Watches) > 0:
			current.Kind.Reconciler.adopt(current, role, names)
		default:
			current.Suite.Markers.add(role, current.grants...)
		}
	}
}

func (r *tableReader) reconcilerOf(k *apiKind, names map[string]bool) *kindReconciler {
	if k.Reconciler == nil {
		group, _, _ := strings.Cut(cmp.Or(k.Group, "core"), ".")
		k.Reconciler = &kindReconciler{Kind: k, Name: unique(names, camel(group)+camel(k.Version)+k.Name)}
		r.table.Reconcilers = append(r.table.Reconcilers, k.Reconciler)
	}
	return k.Reconciler
}

// adopt takes a row that has no reconciler of its own. Equal rows of several suites share one declaration.
func (k *kindReconciler) adopt(current *row, role string, names map[string]bool) {
	k.Markers.add(role, current.grants...)
	if current.Functions["Main"] == nil {
		return
	}
	if at := slices.IndexFunc(k.Declared, func(other *row) bool { return other.Identity() == current.Identity() }); at >= 0 {
		current.Var = k.Declared[at].Var
		return
	}
	current.Var, k.Declared = unique(names, k.Name+current.Shape), append(k.Declared, current)
}
