package children

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signalbox-dev/signalbox/internal/runtime/store"
	"github.com/signalbox-dev/signalbox/pkg/kind"
	"github.com/signalbox-dev/signalbox/pkg/watch"
)

// ownedKind is what is known of a row's children of one kind.
type ownedKind struct {
	kind.Info
	row       *row
	newObject func() kind.Object
	table     *store.Objects
	// deletable is false if every field of the kind retains its children. The role then lacks the verb.
	deletable bool
	// isRead is true if a function is shown the children that lack the row's label.
	isRead atomic.Bool

	// listing guards listed, which is true once this term has listed the kind.
	listing sync.Mutex
	listed  bool

	mu       sync.Mutex
	byParent map[store.Key]map[store.Key]kind.Object
	arrived  map[store.Key]Revision
	// verified holds, for each child, the last version known to have no drift.
	verified map[store.Key]verifiedVersion
	// unseen holds the writes that the watch has yet to deliver.
	unseen map[store.Key]expectation
	// unlabelled holds the objects that a parent controls and that lack the row's label, by the parent's UID.
	unlabelled map[types.UID][]store.Key
}

type verifiedVersion struct{ digest, version string }

// ownedKindOf has a kind of children watched, once however many fields have it.
func ownedKindOf[K any](r *row, k kind.Of[K]) *ownedKind {
	if known := r.ownedKind(k.Info); known != nil {
		return known
	}
	table := watch.AddUntyped(r.rt.Watches, k.Labelled(MakerLabel+"="+r.maker), watch.Options[K]{})
	return r.addOwnedKind(k.Info, k.New, table)
}

// ownedKind returns nil if the row makes no such children.
func (r *row) ownedKind(info kind.Info) *ownedKind {
	for _, o := range r.owned {
		if o.Info == info {
			return o
		}
	}
	return nil
}

func (r *row) addOwnedKind(info kind.Info, newObject func() kind.Object, table *store.Objects) *ownedKind {
	o := &ownedKind{
		Info: info, row: r, newObject: newObject, table: table,
		byParent: map[store.Key]map[store.Key]kind.Object{},
		arrived:  map[store.Key]Revision{},
		verified: map[store.Key]verifiedVersion{},
		unseen:   map[store.Key]expectation{},
	}
	table.OnReplace(o.replaced)
	r.owned = append(r.owned, o)
	return o
}

func (o *ownedKind) replaced(key store.Key, previous, next kind.Object) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if previous != nil {
		if parent, ok := parentOf(previous, o.row.parentKind); ok {
			delete(o.byParent[parent], key)
			if len(o.byParent[parent]) == 0 {
				delete(o.byParent, parent)
			}
			defer o.row.changed(parent)
		}
	}
	expected, isExpected := o.unseen[key]
	if next == nil {
		delete(o.arrived, key)
		delete(o.verified, key)
		if isExpected && expected.uid == previous.GetUID() {
			delete(o.unseen, key)
		}
		return
	}
	if previous == nil || previous.GetUID() != next.GetUID() {
		o.arrived[key] = Revision(o.row.arrivals.Add(1))
	}
	if isExpected && expected.isMetBy(next) {
		delete(o.unseen, key)
	}
	if parent, ok := parentOf(next, o.row.parentKind); ok {
		if o.byParent[parent] == nil {
			o.byParent[parent] = map[store.Key]kind.Object{}
		}
		o.byParent[parent][key] = next
		o.row.changed(parent)
	}
}

func (o *ownedKind) parents() []store.Key {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Collect(maps.Keys(o.byParent))
}

func (o *ownedKind) childrenOf(parent store.Key) []kind.Object {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Collect(maps.Values(o.byParent[parent]))
}

func (o *ownedKind) arrivedSince(revision Revision, key store.Key) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return revision != 0 && o.arrived[key] >= revision
}

func (o *ownedKind) isVerified(stored kind.Object, digest string) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	last := o.verified[keyOf(stored)]
	return last.digest == digest && notBefore(last.version, stored.GetResourceVersion())
}

func (o *ownedKind) setVerified(live kind.Object, digest string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.verified[keyOf(live)] = verifiedVersion{digest, live.GetResourceVersion()}
}

// isWatched reports whether a child of that name would reach the store.
func (o *ownedKind) isWatched(key store.Key) bool {
	namespaces := o.row.rt.Watches.NamespacesOf(o.Info)
	return o.table.State() == store.Synced && (namespaces[0] == "" || slices.Contains(namespaces, key.Namespace))
}

func (o *ownedKind) mayDelete(child kind.Object) bool {
	return o.deletable && !isRetained(child) && child.GetDeletionTimestamp() == nil
}

func (o *ownedKind) remove(ctx context.Context, child kind.Object, propagation metav1.DeletionPropagation) error {
	if err := o.row.remove(ctx, o.Info, child, propagation); err != nil {
		return err
	}
	parent, _ := parentOf(child, o.row.parentKind)
	o.await(keyOf(child), expectation{parent: parent, uid: child.GetUID(), deleted: true})
	return nil
}

// remove deletes exactly the version whose owner was checked.
func (r *row) remove(ctx context.Context, info kind.Info, object kind.Object, propagation metav1.DeletionPropagation) error {
	err := r.rt.Client.Delete(ctx, addressOf(object, info), client.PropagationPolicy(propagation),
		client.Preconditions{UID: new(object.GetUID()), ResourceVersion: new(object.GetResourceVersion())})
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("deleting %s: %w", info.ID(object.GetNamespace(), object.GetName()), err)
	}
	return nil
}
