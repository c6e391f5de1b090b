package render

import (
	"context"
	"errors"
	"fmt"
	"maps"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signalbox-dev/signalbox/internal/runtime/simulated"
	"github.com/signalbox-dev/signalbox/pkg/children"
	"github.com/signalbox-dev/signalbox/pkg/kind"
)

const listPage = 200

// copyCluster fills the simulated cluster from the real one, with the inputs in
// place of its objects of those names. It returns the objects as the real one has them.
func (r *renderer) copyCluster(ctx context.Context, inputs []*input) (objects, error) {
	config := rest.CopyConfig(r.Cluster)
	config.QPS = -1 // The API server's own fairness applies.
	api, err := client.New(config, client.Options{Scheme: r.rt.Scheme, DryRun: new(true), FieldValidation: metav1.FieldValidationStrict})
	if err != nil {
		return nil, err
	}
	live := objects{}
	for _, info := range r.api.Kinds {
		if err := r.list(ctx, api, info, live); err != nil {
			return nil, fmt.Errorf("listing %s: %w", info.Resource, err)
		}
	}
	start := maps.Clone(live)
	var errs []error
	for _, in := range inputs {
		err := tryOut(ctx, api, in.written)
		if err == nil {
			start[in.key], err = r.decode(in.written, in.key.GroupVersionKind)
		}
		if err != nil {
			errs = append(errs, in.fail(err))
		}
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	for key, object := range start {
		if err := r.store(ctx, object); err != nil {
			return nil, fmt.Errorf("copying %s: %w", key, err)
		}
	}
	return live, nil
}

// store copies an object into the simulated cluster.
func (r *renderer) store(ctx context.Context, object client.Object) error {
	copied, _ := object.DeepCopyObject().(client.Object)
	copied.SetResourceVersion("")
	if err := r.api.Create(ctx, copied); err != nil || object.GetLabels()[children.MakerLabel] == "" {
		return err
	}
	// Creating it has made every field the creator's, and an apply removes only those of its own manager.
	copied.SetManagedFields(object.GetManagedFields())
	return r.api.Update(ctx, copied)
}

// list leaves out the objects that are being deleted.
func (r *renderer) list(ctx context.Context, api client.Client, info kind.Info, into objects) error {
	for _, namespace := range r.rt.Watches.NamespacesOf(info) {
		options := &client.ListOptions{Namespace: namespace, Limit: listPage}
		for more := true; more; {
			page := &unstructured.UnstructuredList{}
			page.SetGroupVersionKind(info.GroupVersion().WithKind(info.Kind + "List"))
			if err := api.List(ctx, page, options); meta.IsNoMatchError(err) {
				return nil
			} else if err != nil {
				return err
			}
			for i := range page.Items {
				object, err := r.decode(&page.Items[i], info.GroupVersionKind())
				if err != nil {
					return err
				}
				if object.GetDeletionTimestamp() == nil {
					into[simulated.Key{GroupVersionKind: info.GroupVersionKind(), NamespacedName: client.ObjectKeyFromObject(object)}] = object
				}
			}
			options.Continue, more = page.GetContinue(), page.GetContinue() != ""
		}
	}
	return nil
}

// tryOut replaces an object by what the API server would store. The client makes only dry runs.
func tryOut(ctx context.Context, api client.Client, object *unstructured.Unstructured) error {
	stored := &unstructured.Unstructured{}
	stored.SetGroupVersionKind(object.GroupVersionKind())
	err := api.Get(ctx, client.ObjectKeyFromObject(object), stored)
	object.SetUID(stored.GetUID())
	object.SetResourceVersion(stored.GetResourceVersion())
	if apierrors.IsNotFound(err) {
		return api.Create(ctx, object)
	}
	if err != nil {
		return err
	}
	// An apply would keep what controllers have added.
	object.SetLabels(labels.Merge(stored.GetLabels(), object.GetLabels()))
	object.SetAnnotations(labels.Merge(stored.GetAnnotations(), object.GetAnnotations()))
	object.SetFinalizers(stored.GetFinalizers())
	object.SetOwnerReferences(stored.GetOwnerReferences())
	return api.Update(ctx, object)
}
