package generators

import (
	"encoding/json"
	"errors"
	"fmt"
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/tools/go/packages"
	"k8s.io/apimachinery/pkg/util/validation"
)

const (
	modulePath   = "github.com/signalbox-dev/signalbox"
	tablePackage = modulePath + "/generators/table"
	kindPackage  = modulePath + "/pkg/kind"
	readPackage  = modulePath + "/pkg/read"
)

// tableReader turns the table's syntax into a typeTable, collecting faults as it goes.
type tableReader struct {
	config Config
	pkg    *packages.Package
	table  *typeTable
	faults Faults
	// packages holds the table's package and all that it depends on, by path.
	packages map[string]*packages.Package
	// crds are those of the module's own API types.
	crds []*definition
}

func loadTable(out *output) (*typeTable, error) {
	flags, cleanup, err := overlayFlags(out)
	if err != nil {
		return nil, err
	}
	defer cleanup()
	loaded, err := packages.Load(&packages.Config{
		Dir: out.config.Dir, BuildFlags: flags,
		Mode: packages.NeedName | packages.NeedModule | packages.NeedFiles | packages.NeedImports | packages.NeedExportFile | packages.NeedSyntax | packages.NeedTypes | packages.NeedTypesInfo,
	}, out.abs(out.config.Table))
	if err != nil {
		return nil, fmt.Errorf("loading the table: %w", err)
	}
	r := &tableReader{config: out.config, pkg: loaded[0], table: &typeTable{}, packages: map[string]*packages.Package{}, crds: out.crds}
	for pkg := range packages.Postorder(loaded) {
		r.packages[pkg.PkgPath] = pkg
	}
	if err := r.compileErrors(loaded); err != nil {
		return nil, err
	}
	for _, file := range r.pkg.Syntax {
		ast.Inspect(file, r.findTables)
	}
	if len(r.table.Suites) == 0 && len(r.faults) == 0 {
		return nil, fmt.Errorf("%s declares no suite; add `var Table = table.Suites{...}`", out.config.Table)
	}
	slices.SortStableFunc(r.table.Suites, func(a, b *suite) int { return strings.Compare(a.Name, b.Name) })
	if err := r.inferConversions(flags); err != nil {
		return nil, err
	}
	r.check()
	if len(r.faults) > 0 {
		return nil, r.faults.sorted()
	}
	return r.table, nil
}

// overlayFlags shows the go command the deep copies that are not on disk yet.
// packages.Config.Overlay would do so too, but type-checks every dependency from source.
func overlayFlags(out *output) (flags []string, cleanup func(), err error) {
	dir, err := os.MkdirTemp("", "signalbox-overlay")
	if err != nil {
		return nil, nil, err
	}
	replace := map[string]string{}
	stale, err := out.stale(out.config.APIs)
	for _, path := range stale {
		replace[out.abs(path)] = ""
	}
	for path, content := range out.files {
		if filepath.Ext(path) == ".go" && !out.unchanged(path) {
			replace[out.abs(path)] = filepath.Join(dir, strconv.Itoa(len(replace)))
			err = errors.Join(err, os.WriteFile(replace[out.abs(path)], content, 0o600))
		}
	}
	overlay, marshalErr := json.Marshal(map[string]map[string]string{"Replace": replace})
	file := filepath.Join(dir, "overlay.json")
	cleanup = func() { _ = os.RemoveAll(dir) }
	if err = errors.Join(err, marshalErr, os.WriteFile(file, overlay, 0o600)); err != nil {
		cleanup()
		return nil, nil, err
	}
	return []string{"-overlay=" + file}, cleanup, nil
}

// compileErrors records the table's own errors as faults, beside any others.
// An error in a package that it imports ends the run, since no type can then be trusted.
func (r *tableReader) compileErrors(loaded []*packages.Package) error {
	var errs []error
	for pkg := range packages.Postorder(loaded) {
		for _, problem := range pkg.Errors {
			own := pkg == r.pkg
			if own && len(pkg.TypeErrors) > 0 || !own && problem.Kind == packages.TypeError {
				continue
			}
			errs = append(errs, errors.New(strings.TrimPrefix(problem.Error(), "-: ")))
		}
	}
	if len(errs) > 0 {
		return fmt.Errorf("the table cannot be compiled; nothing was written:\n%w", errors.Join(errs...))
	}
	for _, problem := range r.pkg.TypeErrors {
		r.fault(problem.Pos, "make the table compile", "%s", problem.Msg)
	}
	return nil
}

func (r *tableReader) position(pos token.Pos) token.Position {
	position := r.pkg.Fset.Position(pos)
	if relative, err := filepath.Rel(r.config.Dir, position.Filename); err == nil {
		position.Filename = relative
	}
	return position
}

func (r *tableReader) fault(pos token.Pos, remedy, format string, args ...any) {
	r.faults = append(r.faults, Fault{Position: r.position(pos), Problem: fmt.Sprintf(format, args...), Remedy: remedy})
}

// compiles is false for an expression whose error is already a fault.
func (r *tableReader) compiles(node ast.Node) bool {
	return !slices.ContainsFunc(r.pkg.TypeErrors, func(e types.Error) bool { return node.Pos() <= e.Pos && e.Pos < node.End() })
}

func (r *tableReader) findTables(node ast.Node) bool {
	switch node := node.(type) {
	case *ast.FuncDecl:
		return false
	case *ast.ValueSpec:
		for _, value := range node.Values {
			if namedIn(r.pkg.TypesInfo.TypeOf(value), tablePackage) == "Suites" {
				r.readSuites(value)
			}
		}
		return false
	}
	return true
}

func (r *tableReader) readSuites(expr ast.Expr) {
	literal, ok := expr.(*ast.CompositeLit)
	if !ok {
		r.fault(expr.Pos(), "write it as a table.Suites{...} literal", "cannot read the table %s", types.ExprString(expr))
		return
	}
	for _, element := range literal.Elts {
		pair, ok := element.(*ast.KeyValueExpr)
		if !ok {
			continue // The compiler has said so.
		}
		name, ok := r.text(pair.Key)
		if !ok {
			continue
		}
		if len(validation.IsDNS1035Label(name)) > 0 {
			r.fault(pair.Pos(), "use lower-case letters, digits and hyphens", "suite name %q cannot be part of a role's name", name)
		}
		if at := slices.IndexFunc(r.table.Suites, func(s *suite) bool { return s.Name == name }); at >= 0 && r.compiles(pair.Key) {
			r.fault(pair.Pos(), "join the two lists", "suite %q is already declared at %s", name, r.position(r.table.Suites[at].pos))
		}
		s := &suite{Name: name, pos: pair.Pos()}
		r.table.Suites = append(r.table.Suites, s)
		if list := r.rowsLiteral(pair.Value); list != nil {
			r.readRows(s, list, inclusion{})
		}
	}
}

// text reads a constant string.
func (r *tableReader) text(expr ast.Expr) (string, bool) {
	if value := r.pkg.TypesInfo.Types[expr].Value; value != nil && value.Kind() == constant.String {
		return constant.StringVal(value), true
	}
	r.fault(expr.Pos(), "write a constant string", "cannot read %s", types.ExprString(expr))
	return "", false
}

// namedIn returns the name of a type that is declared in the package, or "".
func namedIn(t types.Type, path string) string {
	if named, ok := types.Unalias(t).(*types.Named); ok && named.Obj().Pkg() != nil && named.Obj().Pkg().Path() == path {
		return named.Obj().Name()
	}
	return ""
}
