package generators

import (
	"fmt"
	"go/token"
	"go/types"
	"reflect"
	"slices"

	"golang.org/x/tools/go/packages"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"
)

// inferConversions adds a Convert row for each version of the module's own kinds that converts to a hub.
func (r *tableReader) inferConversions(buildFlags []string) error {
	versioned := slices.DeleteFunc(slices.Clone(r.crds), func(crd *definition) bool { return len(crd.Spec.Versions) < 2 })
	if len(versioned) == 0 || len(r.table.Suites) == 0 {
		return nil
	}
	// The table need import only one of the versions.
	apis, err := packages.Load(&packages.Config{
		Dir: r.config.Dir, BuildFlags: buildFlags, Mode: packages.NeedName | packages.NeedFiles | packages.NeedExportFile,
	}, "./"+r.config.APIs+"/...")
	if err != nil {
		return fmt.Errorf("loading the API types: %w", err)
	}
	for _, pkg := range apis {
		if len(pkg.Errors) > 0 {
			return fmt.Errorf("%s cannot be compiled; nothing was written:\n%w", pkg.PkgPath, pkg.Errors[0])
		}
		if r.packages[pkg.PkgPath] == nil {
			r.packages[pkg.PkgPath] = pkg
		}
	}
	for _, crd := range versioned {
		s, pos := r.suiteOf(crd)
		versions, err := r.versionsOf(crd, apis, pos)
		if err != nil {
			return err
		}
		r.addConversion(s, crd, versions, pos)
	}
	return nil
}

// suiteOf returns the first suite that watches a kind, or else the first that runs.
func (r *tableReader) suiteOf(crd *definition) (*suite, token.Pos) {
	for _, current := range r.table.Rows() {
		if slices.ContainsFunc(current.Watches, crd.defines) {
			return current.Suite, current.pos
		}
	}
	s := r.table.Suites[max(slices.IndexFunc(r.table.Suites, (*suite).Runnable), 0)]
	return s, s.pos
}

func (r *tableReader) versionsOf(crd *definition, apis []*packages.Package, pos token.Pos) (versions []*apiKind, err error) {
	for _, pkg := range apis {
		ofPackage, _, err := r.markersOf(pkg.PkgPath, crd.Spec.Names.Kind)
		if err != nil {
			return nil, err
		}
		if group, _ := ofPackage.value("groupName"); group != crd.Spec.Group {
			continue
		}
		isKnown := func(k *apiKind) bool { return crd.defines(k) && k.declared.Pkg().Path() == pkg.PkgPath }
		if at := slices.IndexFunc(r.table.Kinds, isKnown); at >= 0 {
			versions = append(versions, r.table.Kinds[at])
			continue
		}
		compiled, err := readCompiled(pkg)
		if err != nil {
			return nil, err
		}
		if declared := compiled.Scope().Lookup(crd.Spec.Names.Kind); declared != nil {
			if k := r.kindOf(declared.Type(), pos); k != nil {
				versions = append(versions, k)
			}
		}
	}
	return versions, nil
}

func (k *apiKind) hasMethod(name string) bool {
	return types.NewMethodSet(types.NewPointer(k.Type)).Lookup(nil, name) != nil
}

// takesHub reports whether the kind has that method of controller-runtime's conversion.Convertible.
func (k *apiKind) takesHub(name string) bool {
	method := types.NewMethodSet(types.NewPointer(k.Type)).Lookup(nil, name)
	if method == nil {
		return false
	}
	signature, _ := method.Type().(*types.Signature)
	return signature.Params().Len() == 1 && signature.Results().Len() == 1 &&
		namedIn(signature.Params().At(0).Type(), "sigs.k8s.io/controller-runtime/pkg/conversion") == "Hub"
}

func (r *tableReader) addConversion(s *suite, crd *definition, versions []*apiKind, pos token.Pos) {
	const remedy = "give one version the method Hub, and each other ConvertTo and ConvertFrom, as controller-runtime's package conversion has them"
	var hubs, spokes []*apiKind
	for _, k := range versions {
		if k.hasMethod("Hub") {
			hubs = append(hubs, k)
		} else {
			spokes = append(spokes, k)
		}
	}
	converts := len(hubs) > 0 || slices.ContainsFunc(spokes, func(k *apiKind) bool { return k.hasMethod("ConvertTo") })
	if !converts {
		if crd.versionsDiffer() {
			r.fault(pos, remedy, "the versions of %s differ and are not converted, so the API server would drop fields", crd.Spec.Names.Kind)
		}
		return
	}
	if len(hubs) != 1 {
		r.fault(pos, remedy, "%d versions of %s are its hub", len(hubs), crd.Spec.Names.Kind)
		return
	}
	for _, spoke := range spokes {
		if !spoke.takesHub("ConvertTo") || !spoke.takesHub("ConvertFrom") {
			r.fault(pos, remedy, "%s cannot be converted to %s and back", spoke, hubs[0])
		}
		s.Rows = append(s.Rows, &row{
			Suite: s, Shape: "Convert", shape: &shape{}, Kind: spoke, pos: pos, inferred: true,
			Does: "Converts to `" + hubs[0].APIVersion() + "` and back.",
		})
	}
}

func (d *definition) versionsDiffer() bool {
	first := fieldsOf(d.Spec.Versions[0].Schema.OpenAPIV3Schema)
	return slices.ContainsFunc(d.Spec.Versions, func(version apiextensionsv1.CustomResourceDefinitionVersion) bool {
		return !reflect.DeepEqual(first, fieldsOf(version.Schema.OpenAPIV3Schema))
	})
}

// fieldsOf returns the names and types in a schema, which decide what the API server keeps.
func fieldsOf(schema *apiextensionsv1.JSONSchemaProps) map[string]any {
	if schema == nil {
		return nil
	}
	fields := map[string]any{"type": schema.Type}
	for name, property := range schema.Properties {
		fields["."+name] = fieldsOf(&property)
	}
	if schema.Items != nil {
		fields["items"] = fieldsOf(schema.Items.Schema)
	}
	if schema.AdditionalProperties != nil {
		fields["values"] = fieldsOf(schema.AdditionalProperties.Schema)
	}
	return fields
}

// addConversionWebhooks points the CRD of each converted kind at its webhook.
func (o *output) addConversionWebhooks(table *typeTable) error {
	rows := table.Rows()
	for _, crd := range o.crds {
		at := slices.IndexFunc(rows, func(r *row) bool { return r.Shape == "Convert" && crd.defines(r.Kind) })
		if at < 0 {
			continue
		}
		service := &apiextensionsv1.ServiceReference{Namespace: o.config.Namespace, Name: o.webhookService(table, rows[at].Suite), Path: new("/convert")}
		crd.Spec.Conversion = &apiextensionsv1.CustomResourceConversion{
			Strategy: apiextensionsv1.WebhookConverter,
			Webhook: &apiextensionsv1.WebhookConversion{
				ConversionReviewVersions: []string{"v1"},
				ClientConfig:             &apiextensionsv1.WebhookClientConfig{Service: service},
			},
		}
		metav1.SetMetaDataAnnotation(&crd.ObjectMeta, "cert-manager.io/inject-ca-from", o.config.Namespace+"/"+o.config.Name+"-webhook")
		fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&crd.CustomResourceDefinition)
		if err != nil {
			return err
		}
		delete(fields, "status")
		text, err := yaml.Marshal(fields)
		if err != nil {
			return err
		}
		o.add(crd.path, text)
	}
	return nil
}
