package generators

import (
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// deployment is what the templates of an operator's own manifests get.
type deployment struct {
	Config Config
	// Name is that of the Deployment and of its account.
	Name        string
	HasWebhooks bool
}

func (r *row) isWebhook() bool {
	return r.Shape == "Validate" || r.Shape == "Default" || r.Shape == "Convert"
}

// generateDeployment writes a kustomization of all that an operator needs, and a component that takes its certificate from cert-manager.
func generateDeployment(out *output, table *typeTable) error {
	if !out.config.Deployment {
		return nil
	}
	d := deployment{Config: out.config, Name: out.config.Name + "-controllers", HasWebhooks: slices.ContainsFunc(table.Rows(), (*row).isWebhook)}
	folders := []string{"crd"}
	for _, s := range table.Suites {
		folders = append(folders, path.Join("rbac", s.Name), path.Join("webhook", s.Name))
	}
	files := []string{"account.yaml", "deployment.yaml"}
	resources := append(out.kustomizations("..", folders), files...)
	if d.HasWebhooks {
		resources = append(resources, "service.yaml")
		files = append(files, "service.yaml", "cert-manager/certificate.yaml", "cert-manager/kustomization.yaml")
	}

	folder := filepath.Join(out.config.Manifests, "operator")
	var errs []error
	for _, file := range append(files, "kustomization.yaml") {
		if out.isHandWritten(filepath.Join(folder, file)) {
			return fmt.Errorf("%s was written by hand, and -deployment would replace it; move it to another folder", filepath.Join(folder, file))
		}
	}
	for _, file := range files {
		errs = append(errs, out.addTemplate(filepath.Join(folder, file), "operator."+strings.ReplaceAll(file, "/", ".")+".tmpl", d))
	}
	return errors.Join(append(errs, out.addKustomization(folder, resources))...)
}

// kustomizations returns those of the folders under Manifests that this run writes, each behind a prefix.
func (o *output) kustomizations(prefix string, folders []string) (resources []string) {
	for _, folder := range folders {
		if o.files[filepath.Join(o.config.Manifests, folder, "kustomization.yaml")] != nil {
			resources = append(resources, path.Join(prefix, folder))
		}
	}
	return resources
}

// component is what turns one suite on, in a module that picks its suites by kustomize components.
type component struct {
	Suite      *suite
	Deployment string
	Resources  []string
	// Needs are the components that must come first.
	Needs []string
	// Shared are the folders of CRDs that the suite uses, and that another suite's component lists.
	Shared []string
}

// generateComponents writes one for each suite that has none written by hand, if the module is laid out as Signalbox is.
func generateComponents(out *output, table *typeTable) error {
	components := filepath.Join(out.config.Manifests, "components")
	if _, err := os.Stat(out.abs(filepath.Join(components, "controllers"))); err != nil || out.config.Deployment {
		return nil
	}
	var errs []error
	for _, s := range table.Suites {
		file := filepath.Join(components, s.Name, "kustomization.yaml")
		if !s.Runnable() || out.isHandWritten(file) {
			continue
		}
		c := component{Suite: s, Deployment: out.accountsOf(table, s)[0]}
		folders := []string{path.Join("rbac", s.Name), path.Join("webhook", s.Name)}
		for _, group := range s.groups() {
			// Kustomize refuses a resource that two components list.
			usesGroup := func(other *suite) bool { return other != s && slices.Contains(other.groups(), group) }
			isListedElsewhere := slices.ContainsFunc(table.Suites, func(other *suite) bool {
				return usesGroup(other) && (other.Name < s.Name || out.isHandWritten(filepath.Join(components, other.Name, "kustomization.yaml")))
			})
			if folder := path.Join("crd", group); isListedElsewhere {
				c.Shared = append(c.Shared, out.kustomizations("", []string{folder})...)
			} else {
				folders = append(folders, folder)
			}
		}
		c.Resources = out.kustomizations("../..", folders)
		if s.Creates() {
			c.Needs = append(c.Needs, "controllers")
		}
		if slices.ContainsFunc(s.Rows, (*row).isWebhook) {
			c.Needs = append(c.Needs, "cert-manager")
		}
		errs = append(errs, out.addTemplate(file, "component.yaml.tmpl", c))
	}
	return errors.Join(errs...)
}
