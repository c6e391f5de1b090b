package render

import "k8s.io/apimachinery/pkg/runtime"

// defaults is the part of a CRD's schema that has defaults. The API server's own
// code for this would link its expression language into every operator.
type defaults struct {
	Default              any                  `json:"default"`
	Properties           map[string]*defaults `json:"properties"`
	Items                *defaults            `json:"items"`
	AdditionalProperties *defaults            `json:"additionalProperties"`
}

// apply fills in the fields that are missing or null.
func (d *defaults) apply(value any) {
	if d == nil {
		return
	}
	switch value := value.(type) {
	case map[string]any:
		for name, property := range d.Properties {
			if value[name] == nil && property.Default != nil {
				value[name] = runtime.DeepCopyJSONValue(property.Default)
			}
			property.apply(value[name])
		}
		for _, field := range value {
			d.AdditionalProperties.apply(field)
		}
	case []any:
		for _, item := range value {
			d.Items.apply(item)
		}
	}
}
