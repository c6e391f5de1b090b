package children

import (
	"context"
	"errors"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signalbox-dev/signalbox/internal/runtime/store"
	"github.com/signalbox-dev/signalbox/pkg/kind"
)

const (
	// MakerLabel names the row that made an object. Only objects that have it are watched.
	MakerLabel = "signalbox.dev/made-by"
	// OwnerUIDLabel and OwnerAnnotation stand in for an owner reference, which cannot leave its namespace.
	OwnerUIDLabel   = "signalbox.dev/owner-uid"
	OwnerAnnotation = "signalbox.dev/owner"
	// digestAnnotation tells when a field is no longer wanted, which no comparison of values shows.
	digestAnnotation = "signalbox.dev/applied-digest"
)

// IsMark reports whether a label or annotation is one that the runtime puts on children.
func IsMark(key string) bool {
	return key == MakerLabel || key == OwnerUIDLabel || key == OwnerAnnotation || key == digestAnnotation
}

// OwnedBy reports whether the child belongs to the parent, and not to an earlier object of its name.
func OwnedBy(child, parent metav1.Object) bool {
	if canRefer(child, parent.GetNamespace()) {
		return metav1.IsControlledBy(child, parent)
	}
	return child.GetLabels()[OwnerUIDLabel] == string(parent.GetUID()) && metav1.GetControllerOfNoCopy(child) == nil
}

func canRefer(child metav1.Object, parentNamespace string) bool {
	return parentNamespace == "" || parentNamespace == child.GetNamespace()
}

// mark makes the child the parent's.
func mark(child, parent metav1.Object, parentKind kind.Info, maker string) {
	child.SetLabels(with(child.GetLabels(), MakerLabel, maker))
	if metav1.IsControlledBy(child, parent) {
		return
	}
	if canRefer(child, parent.GetNamespace()) {
		owner := referenceTo(parent, parentKind)
		owner.Controller = new(true)
		child.SetOwnerReferences(append(child.GetOwnerReferences(), owner))
		return
	}
	child.SetLabels(with(child.GetLabels(), OwnerUIDLabel, string(parent.GetUID())))
	child.SetAnnotations(with(child.GetAnnotations(), OwnerAnnotation, keyOf(parent).String()))
}

func referenceTo(parent metav1.Object, info kind.Info) metav1.OwnerReference {
	return metav1.OwnerReference{APIVersion: info.GroupVersionKind().GroupVersion().String(), Kind: info.Kind, Name: parent.GetName(), UID: parent.GetUID()}
}

func with(pairs map[string]string, key, value string) map[string]string {
	if pairs == nil {
		pairs = map[string]string{}
	}
	pairs[key] = value
	return pairs
}

// parentOf returns the parent that a child names.
func parentOf(child metav1.Object, parentKind kind.Info) (store.Key, bool) {
	if ref := metav1.GetControllerOfNoCopy(child); ref != nil {
		key := store.Key{Name: ref.Name}
		if parentKind.Namespaced {
			key.Namespace = child.GetNamespace()
		}
		return key, ref.Kind == parentKind.Kind
	}
	namespace, name, _ := strings.Cut(child.GetAnnotations()[OwnerAnnotation], "/")
	return store.Key{Namespace: namespace, Name: name}, name != "" && !canRefer(child, namespace) && child.GetLabels()[OwnerUIDLabel] != ""
}

func keyOf(object metav1.Object) store.Key {
	return store.Key{Namespace: object.GetNamespace(), Name: object.GetName()}
}

// Sweep deletes the children in other namespaces of a parent that has gone,
// which the garbage collector cannot. uid is that of the stored object of that name, if any.
func (s *Syncer[C]) Sweep(ctx context.Context, parent store.Key, uid string) error {
	if watched := s.rt.Watches.Namespaces; len(watched) > 0 && !slices.Contains(watched, parent.Namespace) {
		return nil // It may be another installation's.
	}
	gone := func(owner string) (bool, error) {
		if owner == uid {
			return false, nil
		}
		// The child's watch may be ahead of the parent's.
		live := &metav1.PartialObjectMetadata{}
		live.SetGroupVersionKind(s.parent.GroupVersionKind())
		err := client.IgnoreNotFound(s.rt.Client.Get(ctx, parent, live))
		return err == nil && string(live.UID) != owner, err
	}
	var errs []error
	for _, o := range s.owned {
		errs = append(errs, o.sweep(ctx, parent, gone))
	}
	return errors.Join(errs...)
}
