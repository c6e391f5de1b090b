package generators

import (
	"bytes"
	"cmp"
	"fmt"
	"go/ast"
	"go/constant"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/gobuffalo/flect"
	"golang.org/x/tools/go/gcexportdata"
	"golang.org/x/tools/go/packages"
)

// markerLines are the "+name=value" comment lines of a package or type, without the plus.
type markerLines []string

func (m markerLines) has(name string) bool {
	return slices.ContainsFunc(m, func(marker string) bool { return marker == name || marker == name+"=true" })
}

func (m markerLines) value(name string) (string, bool) {
	for _, marker := range m {
		if value, ok := strings.CutPrefix(marker, name+"="); ok {
			return strings.Trim(value, `"`), true
		}
	}
	return "", false
}

// resource returns an argument of +kubebuilder:resource.
func (m markerLines) resource(argument string) string {
	pattern := regexp.MustCompile(`^kubebuilder:resource:(?:.*,)?` + argument + `="?(\w+)`)
	for _, marker := range m {
		if found := pattern.FindStringSubmatch(marker); found != nil {
			return found[1]
		}
	}
	return ""
}

// infer fills in a kind from the markers that controller-gen or client-gen would read.
func (r *tableReader) infer(k *apiKind) error {
	pkg, err := r.whole(k.Type.Obj().Pkg())
	if err != nil {
		return err
	}
	if list := pkg.Scope().Lookup(k.Name + "List"); list != nil {
		k.List = list.Type()
	}
	ofPackage, ofType, err := r.markersOf(pkg.Path(), k.Name)
	if err != nil {
		return err
	}
	k.Group, k.groupKnown = ofPackage.value("groupName")
	if group, ok := pkg.Scope().Lookup("GroupName").(*types.Const); ok && !k.groupKnown && group.Val().Kind() == constant.String {
		k.Group, k.groupKnown = constant.StringVal(group.Val()), true
	}
	version, _ := ofPackage.value("versionName")
	k.Version = cmp.Or(version, pkg.Name())
	k.inferResource(ofType)
	// client-gen assumes the subresource wherever there is a field for it.
	if ofType.has("genclient") && !ofType.has("kubebuilder:object:root") {
		_, restricted := ofType.value("genclient:onlyVerbs")
		k.HasStatus = k.HasStatus || k.statusType() != nil && !restricted && !ofType.has("genclient:noStatus") && !ofType.has("genclient:noVerbs")
	}
	return nil
}

func (k *apiKind) inferResource(ofType markerLines) {
	resourceName, _ := ofType.value("resourceName")
	k.Plural = cmp.Or(ofType.resource("path"), resourceName, flect.Pluralize(strings.ToLower(k.Name)))
	k.Namespaced = !ofType.has("genclient:nonNamespaced") && ofType.resource("scope") != "Cluster"
	k.HasStatus = ofType.has("kubebuilder:subresource:status")
}

// inferUntyped fills in a kind.Untyped from the markers of its type argument.
func (r *tableReader) inferUntyped(k *apiKind) error {
	pkg, err := r.whole(k.Type.Obj().Pkg())
	if err != nil {
		return err
	}
	k.List, err = types.Instantiate(nil, pkg.Scope().Lookup("UntypedList").Type(), []types.Type{k.declared.Type()}, false)
	if err != nil {
		return err
	}
	_, ofType, err := r.markersOf(k.declared.Pkg().Path(), k.Name)
	k.Group, k.groupKnown = ofType.value("groupName")
	k.Version, _ = ofType.value("versionName")
	k.inferResource(ofType)
	return err
}

// whole returns all of a package. Of one that the table does not import, it knows only what signatures name.
func (r *tableReader) whole(pkg *types.Package) (*types.Package, error) {
	if r.pkg.Imports[pkg.Path()] != nil {
		return pkg, nil
	}
	loaded := r.packages[pkg.Path()]
	if loaded == nil {
		return nil, fmt.Errorf("package %s was not loaded", pkg.Path())
	}
	return readCompiled(loaded)
}

// readCompiled reads what the go command has compiled already, since asking it again takes longer than all else here.
func readCompiled(loaded *packages.Package) (*types.Package, error) {
	file, err := os.Open(loaded.ExportFile)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	exported, err := gcexportdata.NewReader(file) //nolint:staticcheck // The go command wrote this file, with the toolchain in use.
	if err != nil {
		return nil, err
	}
	return gcexportdata.Read(exported, token.NewFileSet(), map[string]*types.Package{}, loaded.PkgPath)
}

func (r *tableReader) markersOf(path, typeName string) (ofPackage, ofType markerLines, err error) {
	signs := []string{"+groupName", "+versionName", "\ntype " + typeName + " ", "\n\t" + typeName + " "}
	for _, name := range r.packages[path].GoFiles {
		// Neither has markers, and the deep copies may not be on disk yet.
		if strings.HasSuffix(name, ".pb.go") || strings.HasSuffix(name, "zz_generated.deepcopy.go") {
			continue
		}
		source, err := os.ReadFile(name) //nolint:gosec // A file of a package that the table imports.
		if err != nil {
			return nil, nil, err
		}
		if !slices.ContainsFunc(signs, func(sign string) bool { return bytes.Contains(source, []byte(sign)) }) {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, source, parser.ParseComments|parser.SkipObjectResolution)
		if err != nil {
			return nil, nil, err
		}
		ofPackage = append(ofPackage, markersBetween(file, token.NoPos, file.Package)...)
		ofType = append(ofType, typeMarkers(file, typeName)...)
	}
	return ofPackage, ofType, nil
}

// typeMarkers reads every comment since the previous declaration, because
// built-in types keep their markers apart from the doc comment.
func typeMarkers(file *ast.File, typeName string) markerLines {
	since := file.Name.End()
	for _, declaration := range file.Decls {
		if group, ok := declaration.(*ast.GenDecl); ok {
			for _, spec := range group.Specs {
				if typeSpec, ok := spec.(*ast.TypeSpec); ok && typeSpec.Name.Name == typeName {
					return markersBetween(file, since, spec.Pos())
				}
				since = spec.End()
			}
		}
		since = declaration.End()
	}
	return nil
}

func markersBetween(file *ast.File, from, to token.Pos) (found markerLines) {
	for _, group := range file.Comments {
		if group.Pos() < from || group.End() > to {
			continue
		}
		for _, comment := range group.List {
			if marker, ok := strings.CutPrefix(strings.TrimSpace(strings.TrimPrefix(comment.Text, "//")), "+"); ok {
				found = append(found, marker)
			}
		}
	}
	return found
}
