package simulated

import (
	"maps"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/client-go/applyconfigurations"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/structured-merge-diff/v6/typed"
)

// typeConverters tell the fake client how to merge an apply: by its schema for a built-in kind, and else by its values.
func typeConverters() ([]managedfields.TypeConverter, error) {
	builtIn := runtime.NewScheme()
	err := clientgoscheme.AddToScheme(builtIn)
	return []managedfields.TypeConverter{withoutNullStatus{applyconfigurations.NewTypeConverter(builtIn)}, managedfields.NewDeducedTypeConverter()}, err
}

// withoutNullStatus drops the status that the fake client adds to a NetworkPolicy, whose schema has none.
type withoutNullStatus struct{ managedfields.TypeConverter }

func (c withoutNullStatus) ObjectToTyped(object runtime.Object, options ...typed.ValidationOptions) (*typed.TypedValue, error) {
	if applied, ok := object.(*unstructured.Unstructured); ok && applied.Object["status"] == nil {
		fields := maps.Clone(applied.Object)
		delete(fields, "status")
		object = &unstructured.Unstructured{Object: fields}
	}
	return c.TypeConverter.ObjectToTyped(object, options...)
}
