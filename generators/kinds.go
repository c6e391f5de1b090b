package generators

import (
	"go/ast"
	"go/token"
	"go/types"
	"path"
	"regexp"
	"slices"
	"strings"
)

var versionPattern = regexp.MustCompile(`^v\d+((alpha|beta)\d+)?$`)

// apiKind is a Go type and its place in the API.
type apiKind struct {
	Type *types.Named
	// List is nil for a kind that cannot be listed.
	List types.Type
	// Var is the name of the generated kind.Of.
	Var string
	// Reconciler is nil for a kind that no row watches.
	Reconciler *kindReconciler

	Group      string
	Version    string
	Name       string
	Plural     string
	Namespaced bool
	HasStatus  bool

	// declared has the kind's name and markers. It is Type's own name, unless that is a kind.Untyped.
	declared   *types.TypeName
	groupKnown bool
	// overrides remembers what rows have said, to catch two that disagree.
	overrides map[string]string
	pos       token.Pos
}

func (k *apiKind) String() string { return shortType(k.Type) }

// APIVersion is the kind's apiVersion field.
func (k *apiKind) APIVersion() string { return path.Join(k.Group, k.Version) }

// kindOf returns the kind of a Go type, or nil after a fault.
func (r *tableReader) kindOf(t types.Type, pos token.Pos) *apiKind {
	if at := slices.IndexFunc(r.table.Kinds, func(k *apiKind) bool { return types.Identical(k.Type, t) }); at >= 0 {
		return r.table.Kinds[at]
	}
	named, ok := types.Unalias(t).(*types.Named)
	methods := types.NewMethodSet(types.NewPointer(t))
	if !ok || methods.Lookup(nil, "GetName") == nil || methods.Lookup(nil, "DeepCopyObject") == nil {
		r.fault(pos, "name a struct, not a pointer, that embeds ObjectMeta and is marked +kubebuilder:object:root=true", "%s is not an API kind", shortType(t))
		return nil
	}
	taken := map[string]bool{}
	for _, known := range r.table.Kinds {
		taken[known.Var] = true
	}
	declared, infer := named.Obj(), r.infer
	if namedIn(named, kindPackage) == "Untyped" {
		description, ok := types.Unalias(named.TypeArgs().At(0)).(*types.Named)
		if !ok || !description.Obj().Exported() {
			r.fault(pos, "give it an exported struct that has the kind's name", "cannot tell the kind of %s", shortType(t))
			return nil
		}
		declared, infer = description.Obj(), r.inferUntyped
	}
	name := declared.Name()
	k := &apiKind{Type: named, declared: declared, Name: name, Var: unique(taken, importName(declared.Pkg())+name), overrides: map[string]string{}, pos: pos}
	if err := infer(k); err != nil {
		r.fault(pos, "check that its module is downloaded", "cannot read the source of %s: %v", k, err)
		return nil
	}
	r.table.Kinds = append(r.table.Kinds, k)
	return k
}

// override applies an option that corrects the row's kind, and reports whether name is one.
func (r *rowReader) override(name string, argument ast.Expr, pos token.Pos) bool {
	k, property, value := r.row.Kind, name, name
	if k == nil {
		return false
	}
	switch name {
	case "Group":
		value, _ = r.text(argument)
		k.Group, k.groupKnown = value, true
	case "Version":
		value, _ = r.text(argument)
		k.Version = value
	case "Plural":
		value, _ = r.text(argument)
		k.Plural = value
	case "ClusterScoped", "Namespaced":
		property, k.Namespaced = "scope", name == "Namespaced"
	case "WithStatusSubresource", "WithoutStatusSubresource":
		property, k.HasStatus = "status subresource", name == "WithStatusSubresource"
	default:
		return false
	}
	if said, ok := k.overrides[property]; ok && said != value {
		r.fault(pos, "make the rows agree", "the %s of %s is already given as %s", property, k, said)
	}
	k.overrides[property] = value
	return true
}

func (r *tableReader) checkKinds() {
	for i, k := range r.table.Kinds {
		place := "its package's comment"
		if k.declared != k.Type.Obj() {
			place = "the comment of " + k.Name
			if k.groupKnown && !strings.Contains(k.Group, ".") {
				r.fault(k.pos, "use its Go type from k8s.io/api", "%s is built into Kubernetes", k)
			}
		}
		if !k.groupKnown {
			r.fault(k.pos, "add +groupName= to "+place+", or table.Group to the row", "cannot tell the API group of %s", k)
		}
		if !versionPattern.MatchString(k.Version) {
			r.fault(k.pos, "add +versionName= to "+place+", or table.Version to the row", "%q is not an API version, for %s", k.Version, k)
		}
		for _, other := range r.table.Kinds[:i] {
			if other.Name == k.Name && other.APIVersion() == k.APIVersion() {
				r.fault(k.pos, "use one of them throughout", "%s and %s are the same kind", other, k)
			}
		}
	}
	for _, current := range r.table.Rows() {
		for _, k := range current.Watches {
			if k.List == nil {
				r.fault(current.pos, "declare "+k.Name+"List beside it", "%s cannot be watched, since it has no list type", k)
			}
		}
	}
}
