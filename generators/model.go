package generators

import (
	"go/token"
	"go/types"
	"maps"
	"slices"
	"strings"
)

// typeTable is the table as read. Its exported fields and methods are what templates use.
type typeTable struct {
	Suites []*suite
	// Kinds and Inputs are in the order of their first use.
	Kinds  []*apiKind
	Inputs []*inputs
	// Reconcilers has one for each watched kind.
	Reconcilers []*kindReconciler
}

// Rows lists the rows of every suite.
func (t *typeTable) Rows() (rows []*row) {
	for _, s := range t.Suites {
		rows = append(rows, s.Rows...)
	}
	return rows
}

type suite struct {
	Name string
	Rows []*row
	// Markers are those of its Grant rows.
	Markers markers
	pos     token.Pos
}

// Var is the name of the generated suite.Suite.
func (s *suite) Var() string { return "suite" + camel(s.Name) }

// Creates reports whether the suite makes things, and so belongs to the second service account.
func (s *suite) Creates() bool {
	return slices.ContainsFunc(s.Rows, (*row).Creates)
}

// Runnable reports whether the suite does anything but grant.
func (s *suite) Runnable() bool {
	return slices.ContainsFunc(s.Rows, func(r *row) bool { return !r.shape.onlyGrants })
}

type row struct {
	Suite *suite
	// Shape is the name of the table function.
	Shape string
	// Name starts the row's generated identifiers.
	Name string
	// Var is the generated variable that holds its functions, if there is one.
	Var string
	// Markers go above its own reconciler, if it has one.
	Markers markers
	// When are the functions of settings that must all be true for the row to be on.
	When []*function
	// Watches lists the kinds that need a reconciler: its own, and those of its children.
	Watches []*apiKind
	// Kind is nil for a row that has none.
	Kind *apiKind
	// Into is what a fallback converts to.
	Into *apiKind
	// Children is nil for a row that makes none.
	Children *childStruct
	// Functions are by role: "Main" for the row's own, or else the option's name.
	Functions map[string]*function
	// Flags are the options that take no function.
	Flags map[string]bool
	// Texts are the options that take strings.
	Texts map[string][]string
	// Status is what a Provision row's functions take as the status, and
	// Conditions the kind on which its Follow sets conditions, if any.
	Status     types.Type
	Conditions *apiKind
	// StatusManager is set if other rows write the kind's status too.
	StatusManager string
	// Defaults is the part of the kind's schema that has defaults, as JSON.
	Defaults string
	// Does is the row's line in the docs.
	Does string

	shape  *shape
	pos    token.Pos
	grants []grant
	// stores lists the kinds that the row keeps in the store.
	stores []*apiKind
	// holdsLease is true for a grant of table.Hold, which is bound in one namespace.
	holdsLease bool
	// inferred is true for a row that the table does not spell out.
	inferred bool
}

// Creates reports whether the row makes objects or remote resources, with a reconciler of its own.
func (r *row) Creates() bool { return r.shape.creates }

func (r *row) watch(kind *apiKind) {
	if !slices.Contains(r.Watches, kind) {
		r.Watches = append(r.Watches, kind)
	}
}

// Identity is equal for rows that do the same work.
func (r *row) Identity() string {
	parts := []string{r.Shape}
	if r.Kind != nil {
		parts = append(parts, r.Kind.Name+"."+r.Kind.APIVersion())
	}
	for _, role := range slices.Sorted(maps.Keys(r.Functions)) {
		parts = append(parts, r.Functions[role].String())
	}
	return strings.Join(append(parts, slices.Sorted(maps.Keys(r.Flags))...), " ")
}

// function is a suite's function that a row names.
type function struct {
	Object *types.Func
	// signature has the typeArguments of a generic function filled in.
	signature     *types.Signature
	typeArguments []types.Type
	// Inputs is nil if it takes none.
	Inputs *inputs
	pos    token.Pos
}

func (f *function) String() string { return f.Object.Pkg().Name() + "." + f.Name() }

// Name is without the package.
func (f *function) Name() string { return f.nameWith(importName) }

func (f *function) nameWith(qualify types.Qualifier) string {
	if len(f.typeArguments) == 0 {
		return f.Object.Name()
	}
	var arguments []string
	for _, argument := range f.typeArguments {
		arguments = append(arguments, types.TypeString(argument, qualify))
	}
	return f.Object.Name() + "[" + strings.Join(arguments, ", ") + "]"
}

// Param returns the type of a parameter.
func (f *function) Param(i int) types.Type { return f.signature.Params().At(i).Type() }

// Result returns the type of a result.
func (f *function) Result(i int) types.Type { return f.signature.Results().At(i).Type() }
