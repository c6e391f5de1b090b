// Package scaffold starts a module that is built on the generator and the runtime.
package scaffold

import (
	"bytes"
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"text/template"

	"golang.org/x/mod/modfile"
	"golang.org/x/tools/imports"

	"github.com/signalbox-dev/signalbox/generators"
)

const signalboxModule = "github.com/signalbox-dev/signalbox"

//go:embed templates
var templates embed.FS

// files maps each file of the module to its template.
func (c Config) files() map[string]string {
	function := filepath.Join("internal", c.Package(), "children")
	return map[string]string{
		".gitignore":                        "gitignore",
		"Makefile":                          "Makefile",
		"README.md":                         "README.md",
		"main.go":                           "main.go",
		"sample.yaml":                       "sample.yaml",
		"config/default/kustomization.yaml": "kustomization.yaml",
		"hack/boilerplate.go.txt":           "boilerplate.go.txt",
		"internal/kinds/table.go":           "table.go",
		c.APIPath() + "/types.go":           "types.go",
		function + ".go":                    "children.go",
		function + "_test.go":               "children_test.go",
	}
}

// Create writes the module, generates its reconciler, CRD and role, and tidies it. After an error, nothing is left.
func Create(ctx context.Context, c Config) error {
	if err := c.check(); err != nil {
		return err
	}
	entries, err := os.ReadDir(c.Dir)
	isNew := errors.Is(err, fs.ErrNotExist)
	if err != nil && !isNew {
		return err
	}
	for _, entry := range entries {
		if entry.Name() != ".git" {
			return fmt.Errorf("%s already holds %s; name a folder that is new or empty", c.Dir, entry.Name())
		}
	}
	if err := os.MkdirAll(c.Dir, 0o777); err != nil {
		return err
	}
	err = c.fill(ctx)
	if err == nil {
		return nil
	}
	if isNew {
		return errors.Join(err, os.RemoveAll(c.Dir))
	}
	written, _ := os.ReadDir(c.Dir) // It was read a moment ago.
	for _, entry := range written {
		if entry.Name() != ".git" {
			err = errors.Join(err, os.RemoveAll(filepath.Join(c.Dir, entry.Name())))
		}
	}
	return err
}

func (c Config) fill(ctx context.Context) error {
	checkout, err := filepath.Abs(c.Signalbox)
	replacement := checkout
	if c.FromGit() {
		checkout, replacement = filepath.Join(c.Dir, c.Checkout()), "./"+c.Checkout()
		c.Revision, err = c.clone(ctx)
	}
	if err != nil {
		return err
	}
	if err := c.writeGoMod(checkout, replacement); err != nil {
		return err
	}
	for path, name := range c.files() {
		if err := c.render(path, name); err != nil {
			return fmt.Errorf("writing %s: %w", path, err)
		}
	}
	// main.go imports the generated package, so tidying comes last.
	config := generators.Defaults()
	config.Dir, config.Name, config.Deployment = c.Dir, c.Name(), true
	if _, err := generators.Generate(config); err != nil {
		return err
	}
	_, err = c.run(ctx, "go", "mod", "tidy")
	return err
}

// run returns what a command prints in the module's root.
func (c Config) run(ctx context.Context, program string, args ...string) (string, error) {
	var messages bytes.Buffer
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Stderr = c.Dir, &messages
	output, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s %s: %w\n%s", program, strings.Join(args, " "), err, &messages)
	}
	return strings.TrimSpace(string(output)), nil
}

// clone returns the commit that it has checked out.
func (c Config) clone(ctx context.Context) (string, error) {
	if _, err := c.run(ctx, "git", "clone", "--quiet", "--", c.Signalbox, c.Checkout()); err != nil {
		return "", fmt.Errorf("-signalbox: %w", err)
	}
	if c.Revision != "" {
		if _, err := c.run(ctx, "git", "-C", c.Checkout(), "checkout", "--quiet", c.Revision, "--"); err != nil {
			return "", fmt.Errorf("-revision: %w", err)
		}
	}
	return c.run(ctx, "git", "-C", c.Checkout(), "rev-parse", "HEAD")
}

// writeGoMod starts from the checkout's own, so that both use the same versions.
func (c Config) writeGoMod(checkout, replacement string) error {
	text, err := os.ReadFile(filepath.Join(checkout, "go.mod"))
	if err != nil || modfile.ModulePath(text) != signalboxModule {
		return fmt.Errorf("-signalbox: %q is not the root of a checkout of Signalbox; run the command there, or name it with that flag", c.Signalbox)
	}
	file, err := modfile.Parse("go.mod", text, nil)
	if err != nil {
		return err
	}
	errs := []error{file.AddModuleStmt(c.Module), file.AddRequire(signalboxModule, "v0.0.0"), file.AddReplace(signalboxModule, "", replacement, "")}
	for _, tool := range []string{"controllers", "deploy", "image"} {
		errs = append(errs, file.AddTool(signalboxModule+"/generators/cmd/"+tool))
	}
	if err := errors.Join(errs...); err != nil {
		return err
	}
	sums, err := os.ReadFile(filepath.Join(checkout, "go.sum"))
	if err != nil {
		return err
	}
	return errors.Join(c.write("go.mod", modfile.Format(file.Syntax)), c.write("go.sum", sums))
}

func (c Config) render(path, name string) error {
	parsed, err := template.ParseFS(templates, "templates/"+name+".tmpl")
	if err != nil {
		return err
	}
	var text bytes.Buffer
	if err := parsed.Execute(&text, c); err != nil {
		return err
	}
	content := text.Bytes()
	if strings.HasSuffix(path, ".go") {
		content, err = imports.Process(path, content, &imports.Options{FormatOnly: true, Comments: true, TabIndent: true, TabWidth: 8})
		if err != nil {
			return err
		}
	}
	return c.write(path, content)
}

func (c Config) write(path string, content []byte) error {
	path = filepath.Join(c.Dir, path)
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	return os.WriteFile(path, content, 0o666)
}
