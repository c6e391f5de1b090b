// Package generators turns a type table into reconcilers, a scheme, a suite
// registry, roles and docs, and API types into deep copies and CRDs.
//
// It imports neither the table nor its own output, so any module can use it.
package generators

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Config says where things are. Paths are relative to Dir.
type Config struct {
	// Dir is the module's root.
	Dir string
	// Table is the folder of the package that declares a table.Suites.
	Table string
	// APIs is the folder under which the module's own API types are. It need not exist.
	APIs string
	// Output is the folder of the generated package.
	Output string
	// Manifests is the folder that gets crd/, rbac/ and webhook/. A Helm chart in its chart/ gets copies.
	Manifests string
	// Docs is the Markdown file that lists the rows.
	Docs string
	// Boilerplate is the file whose Go comment starts every generated file.
	Boilerplate string
	// Name starts the names of roles and service accounts, and Namespace is where those accounts are.
	Name      string
	Namespace string
	// Deployment also writes operator/ under Manifests: all that runs a module whose main is an operator.Operator.
	Deployment bool
}

// Defaults is the layout that the command assumes.
func Defaults() Config {
	return Config{
		Dir: ".", Table: "internal/kinds", APIs: "pkg/apis", Output: "zz_generated", Manifests: "config",
		Docs: "docs/kinds.md", Boilerplate: "hack/boilerplate.go.txt", Name: "signalbox",
	}
}

// Summary says what a run changed.
type Summary struct {
	Rows    int
	Written []string
	Removed []string
}

// Generate brings every generated file up to date. If the table is at fault it
// returns [Faults], and writes nothing.
func Generate(config Config) (Summary, error) {
	var err error
	config.Dir, err = filepath.Abs(config.Dir)
	if err != nil {
		return Summary{}, err
	}
	config.Namespace = cmp.Or(config.Namespace, config.Name+"-system")
	boilerplate, err := os.ReadFile(filepath.Join(config.Dir, config.Boilerplate))
	if err != nil {
		return Summary{}, fmt.Errorf("reading the boilerplate: %w", err)
	}
	out := &output{config: config, boilerplate: strings.TrimSpace(string(boilerplate)), files: map[string][]byte{}}

	// The table may not compile without the deep copies, so they come first.
	if err := generateAPIs(out); err != nil {
		return Summary{}, err
	}
	table, err := loadTable(out)
	if err != nil {
		return Summary{}, err
	}
	for _, generate := range []func(*output, *typeTable) error{render, generateRoles, generateDeployment, generateComponents, generateChart} {
		if err := generate(out, table); err != nil {
			return Summary{}, err
		}
	}
	err = out.flush(config.APIs, config.Output, config.Manifests)
	out.summary.Rows = len(slices.DeleteFunc(table.Rows(), func(r *row) bool { return r.inferred }))
	return out.summary, err
}
