package harness

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signalbox-dev/signalbox/internal/test/controlplane"
)

// Create creates objects, and deletes them when the test ends.
func (e *Env) Create(objects ...client.Object) {
	e.T.Helper()
	for _, object := range objects {
		e.defaultNamespace(object)
		require.NoError(e.T, e.Client.Create(e.T.Context(), object))
		e.deleteAtEnd(object)
	}
}

// Apply creates or replaces the objects in YAML documents, and deletes them when
// the test ends. $NAMESPACE stands for the test's namespace.
func (e *Env) Apply(manifests string) []*unstructured.Unstructured {
	e.T.Helper()
	objects, err := controlplane.Decode([]byte(strings.ReplaceAll(manifests, "$NAMESPACE", e.Namespace)))
	require.NoError(e.T, err)
	require.NoError(e.T, e.ControlPlane.Apply(e.T.Context(), e.Namespace, objects...))
	for _, object := range objects {
		e.deleteAtEnd(object)
	}
	return objects
}

// Get reads the object of that name into object.
func (e *Env) Get(object client.Object) {
	e.T.Helper()
	e.defaultNamespace(object)
	require.NoError(e.T, e.read(object))
}

// Update reads the object, calls change to edit it, and writes it back, again if it conflicts.
func (e *Env) Update(object client.Object, change func()) {
	e.T.Helper()
	e.update(object, change, func() error { return e.Client.Update(e.T.Context(), object) })
}

// UpdateStatus is Update for the status subresource.
func (e *Env) UpdateStatus(object client.Object, change func()) {
	e.T.Helper()
	e.update(object, change, func() error { return e.Client.Status().Update(e.T.Context(), object) })
}

func (e *Env) update(object client.Object, change func(), write func() error) {
	e.T.Helper()
	e.defaultNamespace(object)
	backoff := retry.DefaultRetry
	backoff.Steps = 50
	require.NoError(e.T, retry.RetryOnConflict(backoff, func() error {
		if err := e.read(object); err != nil {
			return err
		}
		change()
		return write()
	}))
}

// Delete deletes objects, without waiting for their finalizers.
func (e *Env) Delete(objects ...client.Object) {
	e.T.Helper()
	for _, object := range objects {
		e.defaultNamespace(object)
		require.NoError(e.T, e.Client.Delete(e.T.Context(), object))
	}
}

// AwaitObject reads the object until it exists and check returns nil.
func (e *Env) AwaitObject(object client.Object, check func() error) {
	e.T.Helper()
	e.defaultNamespace(object)
	e.Await(fmt.Sprintf("%T %s", object, object.GetName()), func() error {
		if err := e.read(object); err != nil {
			return err
		}
		return check()
	})
}

// AwaitGone waits until the object does not exist.
func (e *Env) AwaitGone(object client.Object) {
	e.T.Helper()
	e.defaultNamespace(object)
	e.Await(object.GetName()+" to go", func() error {
		err := e.read(object)
		return Want(apierrors.IsNotFound(err), "reading it gives the error %v", err)
	})
}

// Warnings returns the Warning Events about an object.
func (e *Env) Warnings(object client.Object) []corev1.Event {
	e.T.Helper()
	e.defaultNamespace(object)
	kind, err := e.Client.GroupVersionKindFor(object)
	require.NoError(e.T, err)
	var events corev1.EventList
	require.NoError(e.T, e.Client.List(e.T.Context(), &events, client.InNamespace(object.GetNamespace()), client.MatchingFields{
		"type": corev1.EventTypeWarning, "involvedObject.kind": kind.Kind, "involvedObject.name": object.GetName(),
	}))
	return events.Items
}

// AwaitWarning waits for a Warning Event about an object whose reason and message hold all the words.
func (e *Env) AwaitWarning(object client.Object, words ...string) corev1.Event {
	e.T.Helper()
	var found corev1.Event
	e.Await(fmt.Sprintf("a Warning about %s with %q", object.GetName(), words), func() error {
		var seen []string
		for _, found = range e.Warnings(object) {
			text := found.Reason + ": " + found.Message
			if !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) }) {
				return nil
			}
			seen = append(seen, text)
		}
		return fmt.Errorf("its Warnings are %q", seen)
	})
	return found
}

func (e *Env) read(object client.Object) error {
	return e.Client.Get(e.T.Context(), client.ObjectKeyFromObject(object), object)
}

func (e *Env) defaultNamespace(object client.Object) {
	e.T.Helper()
	namespaced, err := e.Client.IsObjectNamespaced(object)
	require.NoError(e.T, err)
	if namespaced && object.GetNamespace() == "" {
		object.SetNamespace(e.Namespace)
	}
}

// No controller empties a deleted namespace here, so objects go one by one.
func (e *Env) deleteAtEnd(object client.Object) {
	created := object.DeepCopyObject().(client.Object)
	e.T.Cleanup(func() { _ = e.Client.Delete(context.Background(), created) })
}
