package generators

import (
	"go/ast"
	"go/types"
	"maps"
	"slices"
	"strings"
)

// shape is what the generator knows about one table function.
type shape struct {
	// arguments counts those before the options.
	arguments int
	// options are those allowed, beside the overrides.
	options []string
	// texts are the further options allowed, which take constant strings.
	texts []string
	// read fills in the row. The options have been read already.
	read func(*rowReader)
	// check, if set, looks at the row once the whole table has been read.
	check func(*tableReader, *row)
	// template renders the row's own file. It is empty for a row that goes in its kind's file or its suite's.
	template string
	// onlyGrants is true for a shape that does nothing at run time.
	onlyGrants bool
	// reports is true for a shape whose findings become Events.
	reports bool
	// creates is true for a shape that makes objects or remote resources.
	creates bool
	// kindless is true if the first type argument is not a kind.
	kindless bool
}

func shapes() map[string]*shape {
	return map[string]*shape{
		"Mirror":         mirrorShape(),
		"Route":          routeShape(),
		"Global":         globalShape(),
		"Fallback":       fallbackShape(),
		"Derive":         deriveShape(),
		"Provision":      provisionShape(),
		"Grant":          grantShape(),
		"Validate":       validateShape(),
		"ValidateUpdate": validateUpdateShape(),
		"Default":        defaultShape(),
	}
}

// rowReader reads one call.
type rowReader struct {
	*tableReader
	row       *row
	arguments []ast.Expr
	// typeArguments are the call's, inferred ones included.
	typeArguments []types.Type
}

// identOf returns the name that an expression refers to, less any package and type arguments.
func identOf(expr ast.Expr) *ast.Ident {
	switch expr := ast.Unparen(expr).(type) {
	case *ast.Ident:
		return expr
	case *ast.SelectorExpr:
		return expr.Sel
	case *ast.IndexExpr:
		return identOf(expr.X)
	case *ast.IndexListExpr:
		return identOf(expr.X)
	default:
		return nil
	}
}

// tableName returns the name of the table package's function or variable that expr is, or "".
func (r *tableReader) tableName(expr ast.Expr) string {
	if object := r.pkg.TypesInfo.Uses[identOf(expr)]; object != nil && object.Pkg() != nil && object.Pkg().Path() == tablePackage {
		return object.Name()
	}
	return ""
}

func (r *tableReader) readRow(s *suite, expr ast.Expr, when []*function) {
	call, ok := ast.Unparen(expr).(*ast.CallExpr)
	if !ok || shapes()[r.tableName(call.Fun)] == nil || call.Ellipsis.IsValid() {
		r.fault(expr.Pos(), "call one of table."+strings.Join(slices.Sorted(maps.Keys(shapes())), ", ")+" or Include in place, with its options written out",
			"cannot read the row %s", types.ExprString(expr))
		return
	}
	name := r.tableName(call.Fun)
	current := &row{Suite: s, Shape: name, When: when, shape: shapes()[name], pos: expr.Pos(), Functions: map[string]*function{}, Flags: map[string]bool{}, Texts: map[string][]string{}}
	reader := &rowReader{tableReader: r, row: current, arguments: call.Args[:current.shape.arguments]}
	reader.typeArguments = slices.Collect(r.pkg.TypesInfo.Instances[identOf(call.Fun)].TypeArgs.Types())
	if !current.shape.kindless {
		current.Kind = r.kindOf(reader.typeArguments[0], expr.Pos())
		if current.Kind == nil {
			return
		}
	}
	for _, option := range call.Args[current.shape.arguments:] {
		reader.readOption(option)
	}
	current.shape.read(reader)
	s.Rows = append(s.Rows, current)
}

// readTexts reads an option that takes constant strings, and reports whether expr is one.
func (r *rowReader) readTexts(expr ast.Expr) bool {
	call, ok := ast.Unparen(expr).(*ast.CallExpr)
	if !ok || !slices.Contains(r.row.shape.texts, r.tableName(call.Fun)) {
		return false
	}
	name := r.tableName(call.Fun)
	if r.row.Texts[name] != nil {
		r.fault(expr.Pos(), "keep one", "table.%s is given twice", name)
	}
	for _, argument := range call.Args {
		if text, ok := r.text(argument); ok {
			r.row.Texts[name] = append(r.row.Texts[name], text)
		}
	}
	return true
}

func (r *rowReader) readOption(expr ast.Expr) {
	if r.readTexts(expr) || r.readWhen(expr, &r.row.When) {
		return
	}
	var argument ast.Expr
	name := r.tableName(expr)
	if call, ok := ast.Unparen(expr).(*ast.CallExpr); ok && len(call.Args) == 1 {
		name, argument = r.tableName(call.Fun), call.Args[0]
	}
	switch {
	case name == "":
		r.fault(expr.Pos(), "write one of the table package's options in place", "cannot read the option %s", types.ExprString(expr))
	case r.override(name, argument, expr.Pos()):
	case !slices.Contains(r.row.shape.options, name):
		r.fault(expr.Pos(), "remove it", "a %s row does not take table.%s", r.row.Shape, name)
	case r.row.Flags[name] || r.row.Functions[name] != nil:
		r.fault(expr.Pos(), "keep one", "table.%s is given twice", name)
	case argument == nil:
		r.row.Flags[name] = true
	default:
		r.function(name, argument)
	}
}

// function reads the name of a suite's function into the row. It returns nil after a fault.
func (r *rowReader) function(role string, expr ast.Expr) *function {
	f := r.readFunction(expr)
	if f != nil {
		r.row.Functions[role] = f
	}
	return f
}

// readFunction returns nil after a fault.
func (r *tableReader) readFunction(expr ast.Expr) *function {
	object, ok := r.pkg.TypesInfo.Uses[identOf(expr)].(*types.Func)
	if !ok || !object.Exported() || object.Signature().Recv() != nil || object.Pkg() == r.pkg.Types {
		r.fault(expr.Pos(), "name an exported function of another package, which generated code can call",
			"cannot read the function %s", types.ExprString(expr))
		return nil
	}
	f := &function{Object: object, signature: object.Signature(), pos: expr.Pos()}
	if instance, generic := r.pkg.TypesInfo.Instances[identOf(expr)]; generic {
		f.signature, _ = instance.Type.(*types.Signature)
		f.typeArguments = slices.Collect(instance.TypeArgs.Types())
	}
	return f
}

// takesObject checks that a function's first parameter is the row's kind. It allows a nil function.
func (r *rowReader) takesObject(f *function) {
	if f != nil && !types.Identical(f.Param(0), types.NewPointer(r.row.Kind.Type)) {
		r.fault(f.pos, "name a function of this row's kind", "%s takes a %s, but the row is for %s", f, shortType(f.Param(0)), r.row.Kind)
	}
}

// takesInputs reads a function's last parameter as its inputs struct. It allows a nil function.
func (r *rowReader) takesInputs(f *function) {
	if f != nil {
		f.Inputs = r.inputsOf(f.Param(f.signature.Params().Len()-1), f.pos)
	}
}

func shortType(t types.Type) string { return types.TypeString(t, importName) }
