package generators

import (
	"bytes"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const rbacMarkerPrefix = "+kubebuilder:rbac"

// checkMarkers finds hand-written RBAC markers, which would grant nothing. It looks at
// the module's root, and at its packages that the table depends on.
func (r *tableReader) checkMarkers() {
	root, _ := filepath.Glob(filepath.Join(r.config.Dir, "*.go")) // A folder that is no pattern has none to check.
	r.checkMarkersOf(root)
	for _, pkg := range r.packages {
		if pkg.Module != nil && pkg.Module.Main {
			r.checkMarkersOf(pkg.GoFiles)
		}
	}
}

// checkMarkersOf passes over a package that uses a manager itself, whose markers are for controller-gen.
func (r *tableReader) checkMarkersOf(files []string) {
	var found Faults
	sources := map[string][]byte{}
	for _, name := range files {
		sources[name], _ = os.ReadFile(name) // The deep copies may not be on disk yet.
	}
	for name, source := range sources {
		if !bytes.Contains(source, []byte(rbacMarkerPrefix)) {
			continue
		}
		relative, _ := filepath.Rel(r.config.Dir, name) // Both are absolute.
		positions := token.NewFileSet()
		file, err := parser.ParseFile(positions, relative, source, parser.ParseComments|parser.SkipObjectResolution)
		if err != nil {
			continue // The compiler says so.
		}
		for _, group := range file.Comments {
			for _, comment := range group.List {
				if strings.HasPrefix(strings.TrimLeft(comment.Text, "/ \t"), rbacMarkerPrefix) {
					found = append(found, Fault{
						Position: positions.Position(comment.Pos()),
						Problem:  "this marker grants nothing, since roles come from the table",
						Remedy:   "replace it by a row table.Grant[K](table.Verbs(...), reason)",
					})
				}
			}
		}
	}
	if len(found) > 0 && !slices.ContainsFunc(files, func(name string) bool { return usesManager(sources[name]) }) {
		r.faults = append(r.faults, found...)
	}
}

func usesManager(source []byte) bool {
	return slices.ContainsFunc([]string{"", "/pkg/manager", "/pkg/reconcile"}, func(suffix string) bool {
		return bytes.Contains(source, []byte(`"sigs.k8s.io/controller-runtime`+suffix+`"`))
	})
}
