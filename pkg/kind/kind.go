// Package kind ties a Go type to its place in the Kubernetes API. The
// generator writes one [Of] for each type that the table names.
package kind

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/signalbox-dev/signalbox/pkg/report"
)

// Object is a pointer to an API type.
type Object interface {
	metav1.Object
	runtime.Object
}

// Info is where a kind lives in the API.
type Info struct {
	Group      string
	Version    string
	Kind       string
	Resource   string
	Namespaced bool
	// HasStatus is true if the kind has a status subresource.
	HasStatus bool
}

// GroupVersion returns those two fields.
func (i Info) GroupVersion() schema.GroupVersion {
	return schema.GroupVersion{Group: i.Group, Version: i.Version}
}

// GroupVersionKind returns those three fields.
func (i Info) GroupVersionKind() schema.GroupVersionKind {
	return schema.GroupVersionKind{Group: i.Group, Version: i.Version, Kind: i.Kind}
}

// GroupVersionResource returns those three fields.
func (i Info) GroupVersionResource() schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: i.Group, Version: i.Version, Resource: i.Resource}
}

// String gives "Kind.group", or "Kind" for the core group.
func (i Info) String() string { return i.GroupVersionKind().GroupKind().String() }

// ID names the object of this kind with that namespace and name.
func (i Info) ID(namespace, name string) report.ID {
	return report.ID{Group: i.Group, Kind: i.Kind, Namespace: namespace, Name: name}
}

// Describe names one object of this kind.
func (i Info) Describe(object metav1.Object) report.Object {
	return report.Object{
		ID:      i.ID(object.GetNamespace(), object.GetName()),
		Version: i.Version,
		UID:     string(object.GetUID()),
		Created: object.GetCreationTimestamp().Time,
	}
}

// View is a kind, or the part of it that a label selector picks. Equal views share a watch.
type View struct {
	Info
	Selector string
}

// Of is the kind whose Go type is T.
type Of[T any] struct {
	View
	object func(*T) Object
}

// New returns the kind whose Go type is T.
func New[T any, P interface {
	*T
	Object
}](info Info) Of[T] {
	return Of[T]{View: View{Info: info}, object: func(value *T) Object { return P(value) }}
}

// Object gives access to the value's metadata.
func (k Of[T]) Object(value *T) Object { return k.object(value) }

// New returns an empty object.
func (k Of[T]) New() Object { return k.object(new(T)) }

// As is the reverse of [Of.Object]. It gives nil for nil.
func As[T any](object Object) *T {
	typed, _ := any(object).(*T)
	return typed
}

// Labelled narrows the kind to the objects that match a label selector.
func (k Of[T]) Labelled(selector string) Of[T] {
	k.Selector = selector
	return k
}

// Register adds the kind to a scheme, with its list type if it has one.
func (k Of[T]) Register(scheme *runtime.Scheme, list ...runtime.Object) {
	version := k.GroupVersion()
	if !scheme.IsVersionRegistered(version) {
		metav1.AddToGroupVersion(scheme, version)
	}
	scheme.AddKnownTypeWithName(version.WithKind(k.Kind), k.New())
	for _, one := range list {
		scheme.AddKnownTypeWithName(version.WithKind(k.Kind+"List"), one)
	}
}
