package generators

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"go/format"
	"go/types"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"text/template"

	"github.com/Masterminds/sprig/v3"
	"github.com/gobuffalo/flect"
)

//go:embed templates/*.tmpl
var templateFiles embed.FS

var templates = sync.OnceValues(func() (*template.Template, error) {
	return template.New("").Funcs(sprig.HermeticTxtFuncMap()).Funcs(goFunctions(nil)).Option("missingkey=zero").ParseFS(templateFiles, "templates/*.tmpl")
})

// goFunctions name Go things from a template, and import their packages.
func goFunctions(used *imports) template.FuncMap {
	return template.FuncMap{
		"type":     func(t types.Type) string { return types.TypeString(t, used.qualify) },
		"function": func(f *function) string { return used.qualify(f.Object.Pkg()) + "." + f.nameWith(used.qualify) },
		"ctrl":     func() string { return used.use("sigs.k8s.io/controller-runtime", "ctrl") },
		"runtime":  func(name string) string { return used.use(modulePath+"/pkg/"+name, name) },
		"import":   func(name, importPath string) string { return used.use(importPath, name) },
		"base":     path.Base,
	}
}

// view is what a template that is not about the whole table gets.
type view[T any] struct {
	Config Config
	Of     T
}

func render(out *output, table *typeTable) error {
	var errs []error
	for _, k := range table.Reconcilers {
		errs = append(errs, out.addGo(flect.Underscore(k.Name)+"_reconciler", "kind.go.tmpl", view[*kindReconciler]{out.config, k}))
	}
	for _, r := range table.Rows() {
		if r.shape.template != "" {
			errs = append(errs, out.addGo(flect.Underscore(r.Name), r.shape.template, view[*row]{out.config, r}))
		}
	}
	for _, s := range table.Suites {
		errs = append(errs, out.addGo(flect.Underscore(s.Name)+"_suite", "suite.go.tmpl", view[*suite]{out.config, s}))
	}
	whole := view[*typeTable]{out.config, table}
	for _, name := range []string{"kinds", "inputs", "suites"} {
		errs = append(errs, out.addGo(name, name+".go.tmpl", whole))
	}
	return errors.Join(append(errs, out.addWebhookConfigurations(table), out.addConversionWebhooks(table), out.addTemplate(out.config.Docs, "kinds.md.tmpl", whole))...)
}

func (o *output) addTemplate(file, name string, data any) error {
	all, err := templates()
	if err != nil {
		return err
	}
	var body bytes.Buffer
	if err := all.ExecuteTemplate(&body, name, data); err != nil {
		return fmt.Errorf("rendering %s: %w", file, err)
	}
	o.add(file, body.Bytes())
	return nil
}

// addGo renders a template as a file of the generated package.
func (o *output) addGo(stem, name string, data any) error {
	file := filepath.Join(o.config.Output, "zz_generated."+strings.ToLower(stem)+".go")
	if o.files[file] != nil {
		return fmt.Errorf("two rows would be written to %s; rename one of their suites or functions", file)
	}
	shared, err := templates()
	if err != nil {
		return err
	}
	all, err := shared.Clone()
	if err != nil {
		return err
	}
	used := newImports()
	all.Funcs(goFunctions(used))
	var head, body bytes.Buffer
	err = all.ExecuteTemplate(&body, name, data)
	if err == nil {
		err = all.ExecuteTemplate(&head, "head.go.tmpl", used)
	}
	if err != nil {
		return fmt.Errorf("rendering %s: %w", file, err)
	}
	source, err := format.Source(append(head.Bytes(), body.Bytes()...))
	if err != nil {
		return fmt.Errorf("formatting %s: %w\n%s", file, err, &body)
	}
	o.add(file, source)
	return nil
}
