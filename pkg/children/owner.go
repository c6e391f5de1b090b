package children

import (
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signalbox-dev/signalbox/internal/runtime/store"
	"github.com/signalbox-dev/signalbox/pkg/kind"
)

const (
	// MakerLabel names the row that made an object. Only objects that have it are watched.
	MakerLabel = "signalbox.dev/made-by"
	// OwnerUIDLabel and OwnerAnnotation stand in for an owner reference, which cannot leave
	// its namespace, and which would have a retained child deleted.
	OwnerUIDLabel   = "signalbox.dev/owner-uid"
	OwnerAnnotation = "signalbox.dev/owner"
	// retainedAnnotation is on a child that is never deleted.
	retainedAnnotation = "signalbox.dev/retained"
	// madeForAnnotation holds the parent's UID, on the children in its namespace if it has others elsewhere.
	madeForAnnotation = "signalbox.dev/made-for"
	// DigestAnnotation tells when a field is no longer wanted, which no comparison of values shows.
	DigestAnnotation = "signalbox.dev/applied-digest"
)

// IsMark reports whether a label or annotation is one that the runtime puts on children.
func IsMark(key string) bool {
	switch key {
	case MakerLabel, OwnerUIDLabel, OwnerAnnotation, retainedAnnotation, madeForAnnotation, DigestAnnotation:
		return true
	default:
		return false
	}
}

// OwnedBy reports whether the child belongs to the parent, and not to an earlier object of its name.
func OwnedBy(child, parent metav1.Object) bool {
	inReach := canRefer(child, parent.GetNamespace())
	if metav1.GetControllerOfNoCopy(child) != nil {
		return inReach && metav1.IsControlledBy(child, parent)
	}
	uid, labelled := child.GetLabels()[OwnerUIDLabel]
	return labelled && uid == string(parent.GetUID()) && (!inReach || isRetained(child))
}

func canRefer(child metav1.Object, parentNamespace string) bool {
	return parentNamespace == "" || parentNamespace == child.GetNamespace()
}

func isRetained(child metav1.Object) bool { return child.GetAnnotations()[retainedAnnotation] != "" }

// mark makes the child the parent's.
func (p *pass) mark(child metav1.Object, retain bool) {
	labels, annotations := with(child.GetLabels(), MakerLabel, p.maker), child.GetAnnotations()
	if isRetained(child) {
		delete(labels, OwnerUIDLabel)
		delete(annotations, OwnerAnnotation)
		delete(annotations, retainedAnnotation)
	}
	others := slices.DeleteFunc(slices.Clone(child.GetOwnerReferences()), func(owner metav1.OwnerReference) bool { return owner.UID == p.parent.GetUID() })
	switch {
	case retain || !canRefer(child, p.parent.GetNamespace()):
		labels[OwnerUIDLabel] = string(p.parent.GetUID())
		annotations = with(annotations, OwnerAnnotation, keyOf(p.parent).String())
		if len(others) < len(child.GetOwnerReferences()) {
			child.SetOwnerReferences(others)
		}
	case !metav1.IsControlledBy(child, p.parent):
		owner := referenceTo(p.parent, p.parentKind)
		owner.Controller = new(true)
		child.SetOwnerReferences(append(others, owner))
	}
	if retain {
		annotations[retainedAnnotation] = "true"
	}
	child.SetLabels(labels)
	child.SetAnnotations(annotations)
}

// marksOf copies the parts of an object that mark changes or reads.
func marksOf(object metav1.Object) *metav1.ObjectMeta {
	return &metav1.ObjectMeta{
		Namespace:       object.GetNamespace(),
		Labels:          maps.Clone(object.GetLabels()),
		Annotations:     maps.Clone(object.GetAnnotations()),
		OwnerReferences: slices.Clone(object.GetOwnerReferences()),
	}
}

func referenceTo(parent metav1.Object, info kind.Info) metav1.OwnerReference {
	return metav1.OwnerReference{APIVersion: info.GroupVersion().String(), Kind: info.Kind, Name: parent.GetName(), UID: parent.GetUID()}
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
	return store.Key{Namespace: namespace, Name: name}, name != ""
}

func keyOf(object metav1.Object) store.Key {
	return store.Key{Namespace: object.GetNamespace(), Name: object.GetName()}
}
