package suitetest

import (
	"cmp"
	"maps"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signalbox-dev/signalbox/internal/runtime/simulated"
)

// Cluster holds the objects of one test. A namespaced object that names no
// namespace is in "default". A method that cannot do its work ends the test.
type Cluster struct {
	t   testing.TB
	api *simulated.API
}

// Create stores the objects, with their status, one after the other. Each is then as [Cluster.Get] leaves it.
func (c *Cluster) Create(objects ...client.Object) {
	c.t.Helper()
	for _, object := range objects {
		key := c.keyOf(object)
		c.check("creating", key, c.api.Create(c.t.Context(), object))
		synctest.Wait()
		c.refresh(object)
	}
}

// Get replaces the object by the stored one of its name.
func (c *Cluster) Get(object client.Object) {
	c.t.Helper()
	key := c.keyOf(object)
	c.check("getting", key, c.api.Get(c.t.Context(), key.NamespacedName, object))
	object.SetManagedFields(nil)
}

// Exists reports whether an object of that kind and name is stored.
func (c *Cluster) Exists(object client.Object) bool {
	c.t.Helper()
	return c.api.Snapshot()[c.keyOf(object)] != nil
}

// Update gets the object, calls change, and stores all but its status.
func (c *Cluster) Update(object client.Object, change func()) {
	c.t.Helper()
	c.update(object, change, func() error { return c.api.Update(c.t.Context(), object) })
}

// UpdateStatus gets the object, calls change, and stores its status, as the kind's own controller would.
func (c *Cluster) UpdateStatus(object client.Object, change func()) {
	c.t.Helper()
	c.update(object, change, func() error { return c.api.Status().Update(c.t.Context(), object) })
}

func (c *Cluster) update(object client.Object, change func(), send func() error) {
	c.t.Helper()
	c.Get(object)
	change()
	c.check("updating", c.keyOf(object), send())
	synctest.Wait()
	c.refresh(object)
}

// Delete deletes the objects. Finalizers hold them up, and what they own goes with them.
func (c *Cluster) Delete(objects ...client.Object) {
	c.t.Helper()
	for _, object := range objects {
		key := c.keyOf(object)
		c.check("deleting", key, c.api.Delete(c.t.Context(), object))
		synctest.Wait()
	}
}

// Step moves the clock on. Every requeue and retry on the way happens at its own time.
// Work queues tick meanwhile, so to skip months, give an object an earlier creationTimestamp.
func (c *Cluster) Step(by time.Duration) {
	time.Sleep(by)
	synctest.Wait()
}

// Events returns all that have been written about an object, by reason and message. As in a cluster, they outlast their cause.
func (c *Cluster) Events(object client.Object) (events []*corev1.Event) {
	c.t.Helper()
	key := c.keyOf(object)
	for _, event := range List[corev1.Event](c) {
		if about := event.InvolvedObject; about.GroupVersionKind() == key.GroupVersionKind && about.Namespace == key.Namespace && about.Name == key.Name {
			events = append(events, event)
		}
	}
	slices.SortFunc(events, func(a, b *corev1.Event) int {
		return cmp.Or(cmp.Compare(a.Reason, b.Reason), cmp.Compare(a.Message, b.Message))
	})
	return events
}

// List returns copies of the objects of kind T, by namespace and name.
func List[T any](c *Cluster) (found []*T) {
	objects := c.api.Snapshot()
	for _, key := range slices.SortedFunc(maps.Keys(objects), func(a, b simulated.Key) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	}) {
		object, _ := objects[key].DeepCopyObject().(client.Object)
		object.SetManagedFields(nil)
		if typed, ok := any(object).(*T); ok {
			found = append(found, typed)
		}
	}
	return found
}

// refresh leaves an object that has gone as it is.
func (c *Cluster) refresh(object client.Object) {
	c.t.Helper()
	if c.Exists(object) {
		c.Get(object)
	}
}

func (c *Cluster) keyOf(object client.Object) simulated.Key {
	c.t.Helper()
	return c.keyIn(metav1.NamespaceDefault, object)
}

// keyIn first gives the namespace to an object that needs one.
func (c *Cluster) keyIn(namespace string, object client.Object) simulated.Key {
	c.t.Helper()
	key, err := c.api.KeyOf(object)
	if err != nil {
		c.t.Fatalf("no row of the table names the type %T: %v", object, err)
	}
	if info, watched := c.api.Kinds[key.GroupVersionKind]; key.Namespace == "" && watched && info.Namespaced {
		key.Namespace = namespace
		object.SetNamespace(namespace)
	}
	return key
}

func (c *Cluster) check(doing string, key simulated.Key, err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatalf("%s %s: %v", doing, key, err)
	}
}
