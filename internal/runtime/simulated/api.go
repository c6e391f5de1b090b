// Package simulated is a cluster in memory, for unit tests and for `render`.
package simulated

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/signalbox-dev/signalbox/pkg/children"
	"github.com/signalbox-dev/signalbox/pkg/kind"
	"github.com/signalbox-dev/signalbox/pkg/suite"
)

// API adds to the fake client what a cluster does after a write: it sets the
// UID, creation time and generation, delivers the change, and collects garbage.
type API struct {
	client.Client
	// direct is the fake client itself.
	direct client.Client
	rt     *suite.Runtime
	// Kinds are those that a row watches.
	Kinds map[schema.GroupVersionKind]kind.Info

	mu      sync.Mutex
	objects map[Key]client.Object
	// created counts the objects that have been given a UID.
	created int
}

// Key names an object of any kind.
type Key struct {
	schema.GroupVersionKind
	types.NamespacedName
}

func (k Key) String() string { return k.Kind + " " + k.NamespacedName.String() }

// Connect is called once the rows have said what they watch.
func (a *API) Connect(rt *suite.Runtime) error {
	a.rt, a.Kinds, a.objects = rt, map[schema.GroupVersionKind]kind.Info{}, map[Key]client.Object{}
	converters, err := typeConverters()
	if err != nil {
		return err
	}
	builder := fake.NewClientBuilder().WithScheme(rt.Scheme).WithTypeConverters(converters...).WithGlobalResourceVersionCounter().WithReturnManagedFields()
	for _, watched := range rt.Store.States() {
		a.Kinds[watched.Kind.GroupVersionKind()] = watched.Kind
		if watched.Kind.HasStatus {
			empty, err := a.NewObject(watched.Kind.GroupVersionKind())
			if err != nil {
				return err
			}
			builder.WithStatusSubresource(empty)
		}
	}
	direct := builder.Build()
	a.direct = direct
	a.Client = client.WithFieldOwner(interceptor.NewClient(direct, interceptor.Funcs{
		Create: func(ctx context.Context, c client.WithWatch, o client.Object, opts ...client.CreateOption) error {
			if len(new(client.CreateOptions).ApplyOptions(opts).DryRun) > 0 {
				return nil
			}
			return a.write(ctx, o, func() error { return c.Create(ctx, o, opts...) })
		},
		Update: func(ctx context.Context, c client.WithWatch, o client.Object, opts ...client.UpdateOption) error {
			return a.write(ctx, o, func() error { return c.Update(ctx, o, opts...) })
		},
		Patch: func(ctx context.Context, c client.WithWatch, o client.Object, patch client.Patch, opts ...client.PatchOption) error {
			if err := a.checkImmutable(o, patch); err != nil {
				return err
			}
			return a.write(ctx, o, func() error { return c.Patch(ctx, o, patch, opts...) })
		},
		Delete: func(ctx context.Context, c client.WithWatch, o client.Object, opts ...client.DeleteOption) error {
			return a.write(ctx, o, func() error { return c.Delete(ctx, o, opts...) })
		},
		SubResourceUpdate: func(ctx context.Context, c client.Client, name string, o client.Object, opts ...client.SubResourceUpdateOption) error {
			return a.write(ctx, o, func() error { return c.SubResource(name).Update(ctx, o, opts...) })
		},
		SubResourcePatch: func(ctx context.Context, c client.Client, name string, o client.Object, patch client.Patch, opts ...client.SubResourcePatchOption) error {
			return a.write(ctx, o, func() error { return c.SubResource(name).Patch(ctx, o, patch, opts...) })
		},
	}), rt.Name)
	rt.Watches.FinishOffers()
	return nil
}

// checkImmutable refuses an apply that changes a Job's pods, so that a Job is recreated as in a cluster.
func (a *API) checkImmutable(object client.Object, patch client.Patch) error {
	key, err := a.KeyOf(object)
	applied, isManifest := object.(*unstructured.Unstructured)
	if err != nil || !isManifest || patch.Type() != types.ApplyPatchType {
		return err
	}
	a.mu.Lock()
	stored, isJob := a.objects[key].(*batchv1.Job)
	a.mu.Unlock()
	if !isJob {
		return nil
	}
	var job batchv1.Job
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(applied.Object, &job); err != nil {
		return err
	}
	if equality.Semantic.DeepDerivative(job.Spec.Template, stored.Spec.Template) {
		return nil
	}
	return apierrors.NewInvalid(key.GroupKind(), key.Name, field.ErrorList{field.Forbidden(field.NewPath("spec", "template"), "field is immutable")})
}

// NewObject returns an empty object.
func (a *API) NewObject(gvk schema.GroupVersionKind) (client.Object, error) {
	empty, err := a.rt.Scheme.New(gvk)
	object, _ := empty.(client.Object)
	return object, err
}

// KeyOf fails for a type that the scheme lacks.
func (a *API) KeyOf(object client.Object) (Key, error) {
	gvk, err := a.direct.GroupVersionKindFor(object)
	return Key{gvk, client.ObjectKeyFromObject(object)}, err
}

func (a *API) write(ctx context.Context, object client.Object, send func() error) error {
	key, err := a.KeyOf(object)
	if err != nil {
		return err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if err := send(); err != nil {
		return err
	}
	if err := a.afterWrite(ctx, key); err != nil {
		return err
	}
	if stored := a.objects[key]; stored != nil {
		object.SetUID(stored.GetUID())
		object.SetCreationTimestamp(stored.GetCreationTimestamp())
		object.SetGeneration(stored.GetGeneration())
		object.SetResourceVersion(stored.GetResourceVersion())
	}
	return nil
}

func (a *API) afterWrite(ctx context.Context, key Key) error {
	previous := a.objects[key]
	next, err := a.NewObject(key.GroupVersionKind)
	if err == nil {
		err = a.direct.Get(ctx, key.NamespacedName, next)
	}
	if apierrors.IsNotFound(err) && previous != nil {
		delete(a.objects, key)
		a.deliver(key, previous, nil)
		return a.collectGarbage(ctx, previous.GetUID())
	}
	if err == nil {
		err = a.setServerFields(ctx, previous, next)
	}
	if err != nil {
		return err
	}
	a.objects[key] = next
	a.deliver(key, previous, next)
	return nil
}

func (a *API) setServerFields(ctx context.Context, previous, next client.Object) error {
	uid, created, generation := next.GetUID(), cmp.Or(next.GetCreationTimestamp(), metav1.Now()), cmp.Or(next.GetGeneration(), 1)
	if previous == nil && uid == "" {
		// The same input gives the same UIDs.
		a.created++
		uid = types.UID(fmt.Sprintf("00000000-0000-4000-8000-%012d", a.created))
	}
	if previous != nil {
		uid, created, generation = previous.GetUID(), previous.GetCreationTimestamp(), previous.GetGeneration()
		before, beforeErr := specOf(previous)
		after, afterErr := specOf(next)
		if err := errors.Join(beforeErr, afterErr); err != nil {
			return err
		}
		if !equality.Semantic.DeepEqual(before, after) {
			generation++
		}
	}
	if next.GetUID() == uid && next.GetCreationTimestamp().Time.Equal(created.Time) && next.GetGeneration() == generation {
		return nil
	}
	next.SetUID(uid)
	next.SetCreationTimestamp(created.Rfc3339Copy())
	next.SetGeneration(generation)
	return a.direct.Update(ctx, next)
}

// specOf returns the fields whose change raises the generation.
func specOf(object client.Object) (map[string]any, error) {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
	for _, name := range []string{"apiVersion", "kind", "metadata", "status"} {
		delete(fields, name)
	}
	return fields, err
}

// deliver does the work of the kind's watches. next is nil after a deletion.
func (a *API) deliver(key Key, previous, next client.Object) {
	info, watched := a.Kinds[key.GroupVersionKind]
	if !watched {
		return
	}
	before, after := makerOf(previous), makerOf(next)
	madeBy := func(maker string) kind.View {
		return kind.View{Info: info, Selector: children.MakerLabel + "=" + maker}
	}
	if before != after {
		a.rt.Store.ObjectsOf(madeBy(before)).Delete(key.NamespacedName)
	}
	if after != "" {
		child, _ := next.DeepCopyObject().(client.Object)
		child.SetManagedFields(nil)
		a.rt.Store.ObjectsOf(madeBy(after)).Put(child)
	}
	if next == nil {
		a.rt.Store.ObjectsOf(kind.View{Info: info}).Delete(key.NamespacedName)
	} else {
		a.rt.Watches.Offer(next.DeepCopyObject())
	}
}

func makerOf(object client.Object) string {
	if object == nil {
		return ""
	}
	return object.GetLabels()[children.MakerLabel]
}

// collectGarbage deletes the objects whose last owner has just gone.
func (a *API) collectGarbage(ctx context.Context, gone types.UID) error {
	for key, object := range a.objects {
		owners := object.GetOwnerReferences()
		wasOwned := slices.ContainsFunc(owners, func(owner metav1.OwnerReference) bool { return owner.UID == gone })
		if !wasOwned || object.GetDeletionTimestamp() != nil || slices.ContainsFunc(owners, a.exists) {
			continue
		}
		if err := errors.Join(a.direct.Delete(ctx, object), a.afterWrite(ctx, key)); err != nil {
			return err
		}
	}
	return nil
}

func (a *API) exists(owner metav1.OwnerReference) bool {
	for _, object := range a.objects {
		if object.GetUID() == owner.UID {
			return true
		}
	}
	return false
}

// Snapshot returns the stored objects, which nobody may change.
func (a *API) Snapshot() map[Key]client.Object {
	a.mu.Lock()
	defer a.mu.Unlock()
	return maps.Clone(a.objects)
}
