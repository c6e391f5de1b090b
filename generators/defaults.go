package generators

import (
	"encoding/json"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
)

// inferDefaults gives a row what `render` needs to fill in objects from files, as the API server would.
func (r *tableReader) inferDefaults(current *row) {
	if current.Shape != "Derive" && current.Shape != "Mirror" && current.Shape != "Convert" {
		return
	}
	for _, crd := range r.crds {
		for _, version := range crd.Spec.Versions {
			if !crd.defines(current.Kind) || version.Name != current.Kind.Version {
				continue
			}
			if defaults := defaultsOf(version.Schema.OpenAPIV3Schema); defaults != nil {
				text, _ := json.Marshal(defaults) // It was read from JSON.
				current.Defaults = string(text)
			}
		}
	}
}

// defaultsOf returns the parts of a schema that lead to a default, or nil.
func defaultsOf(schema *apiextensionsv1.JSONSchemaProps) map[string]any {
	if schema == nil {
		return nil
	}
	kept, properties := map[string]any{}, map[string]any{}
	keep := func(into map[string]any, name string, part *apiextensionsv1.JSONSchemaProps) {
		if defaults := defaultsOf(part); defaults != nil {
			into[name] = defaults
		}
	}
	for name, property := range schema.Properties {
		keep(properties, name, &property)
	}
	if len(properties) > 0 {
		kept["properties"] = properties
	}
	if schema.Items != nil {
		keep(kept, "items", schema.Items.Schema)
	}
	if schema.AdditionalProperties != nil {
		keep(kept, "additionalProperties", schema.AdditionalProperties.Schema)
	}
	if schema.Default != nil {
		kept["default"] = schema.Default
	}
	if len(kept) == 0 {
		return nil
	}
	return kept
}
