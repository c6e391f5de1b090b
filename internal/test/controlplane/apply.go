package controlplane

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Decode returns the objects in a stream of YAML or JSON documents.
func Decode(manifests []byte) ([]*unstructured.Unstructured, error) {
	var objects []*unstructured.Unstructured
	decoder := yaml.NewYAMLOrJSONDecoder(bytes.NewReader(manifests), 4096)
	for {
		var document runtime.RawExtension
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return objects, nil
		} else if err != nil {
			return nil, err
		}
		if len(document.Raw) == 0 {
			continue
		}
		object := &unstructured.Unstructured{}
		if err := object.UnmarshalJSON(document.Raw); err != nil {
			return nil, err
		}
		objects = append(objects, object)
	}
}

// Read returns the objects in files, and in the YAML files of folders, kustomizations aside.
func Read(paths ...string) ([]*unstructured.Unstructured, error) {
	var objects []*unstructured.Unstructured
	for _, path := range paths {
		files := []string{path}
		if entries, err := os.ReadDir(path); err == nil {
			files = nil
			for _, entry := range entries {
				name := entry.Name()
				if ext := filepath.Ext(name); (ext == ".yaml" || ext == ".yml") && name != "kustomization"+ext {
					files = append(files, filepath.Join(path, name))
				}
			}
		}
		for _, file := range files {
			text, err := os.ReadFile(file)
			if err != nil {
				return nil, err
			}
			decoded, err := Decode(text)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", file, err)
			}
			objects = append(objects, decoded...)
		}
	}
	return objects, nil
}

// Apply applies objects server-side. A namespaced one that names no namespace goes into the given one.
func (c *ControlPlane) Apply(ctx context.Context, namespace string, objects ...*unstructured.Unstructured) error {
	for _, object := range objects {
		if err := c.apply(ctx, namespace, object); err != nil {
			return fmt.Errorf("applying %s %s: %w", object.GetKind(), object.GetName(), err)
		}
	}
	return nil
}

func (c *ControlPlane) apply(ctx context.Context, namespace string, object *unstructured.Unstructured) error {
	namespaced, err := c.Client.IsObjectNamespaced(object)
	if err != nil {
		return err
	}
	if namespaced && object.GetNamespace() == "" {
		object.SetNamespace(namespace)
	}
	return c.Client.Apply(ctx, client.ApplyConfigurationFromUnstructured(object), client.FieldOwner("test"), client.ForceOwnership)
}

// ApplyFiles applies what Read finds.
func (c *ControlPlane) ApplyFiles(ctx context.Context, namespace string, paths ...string) error {
	objects, err := Read(paths...)
	if err != nil {
		return err
	}
	return c.Apply(ctx, namespace, objects...)
}

// InstallCRDs applies the CustomResourceDefinitions in files and folders, and waits until their kinds are served.
func (c *ControlPlane) InstallCRDs(ctx context.Context, paths ...string) error {
	objects, err := Read(paths...)
	if err != nil {
		return err
	}
	objects = slices.DeleteFunc(objects, func(o *unstructured.Unstructured) bool { return o.GetKind() != "CustomResourceDefinition" })
	if len(paths) > 0 && len(objects) == 0 {
		return fmt.Errorf("no CustomResourceDefinition in %v", paths)
	}
	if err := c.Apply(ctx, "", objects...); err != nil {
		return err
	}
	for _, object := range objects {
		var crd apiextensionsv1.CustomResourceDefinition
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &crd); err != nil {
			return err
		}
		for _, version := range crd.Spec.Versions {
			if !version.Served {
				continue
			}
			list := &unstructured.UnstructuredList{}
			list.SetGroupVersionKind(schema.GroupVersionKind{Group: crd.Spec.Group, Version: version.Name, Kind: crd.Spec.Names.Kind + "List"})
			err := poll(ctx, crd.Name+" to be served", func(ctx context.Context) error {
				return c.Client.List(ctx, list, client.Limit(1))
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}
