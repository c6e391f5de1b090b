package children

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signalbox-dev/signalbox/internal/runtime/store"
	"github.com/signalbox-dev/signalbox/pkg/kind"
	"github.com/signalbox-dev/signalbox/pkg/report"
	"github.com/signalbox-dev/signalbox/pkg/watch"
)

// ownedKind is a row's children of one kind.
type ownedKind[C, K any] struct {
	*Syncer[C]
	kind   kind.Of[K]
	table  *store.Table[K]
	fields []func(*C) []*K

	mu       sync.Mutex
	byParent map[store.Key]map[store.Key]kind.Object
	arrived  map[store.Key]Revision
	// verified holds, for each child, the last version known to have no drift.
	verified map[store.Key]verifiedVersion
	// unseen holds the writes that the watch has yet to deliver. It is complete only while tracking is true.
	unseen   map[store.Key]string
	tracking bool
}

type verifiedVersion struct{ digest, version string }

func newOwned[C, K any](syncer *Syncer[C], k kind.Of[K], field func(*C) []*K) *ownedKind[C, K] {
	o := &ownedKind[C, K]{
		Syncer: syncer, kind: k.Labelled(MakerLabel + "=" + syncer.maker), fields: []func(*C) []*K{field},
		byParent: map[store.Key]map[store.Key]kind.Object{}, verified: map[store.Key]verifiedVersion{}, unseen: map[store.Key]string{},
		arrived: map[store.Key]Revision{},
	}
	o.table = watch.Add(syncer.rt.Watches, o.kind, watch.Options[K]{})
	o.table.OnReplace(o.replaced)
	return o
}

func (o *ownedKind[C, K]) replaced(key store.Key, previous, next *K) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if previous != nil {
		if parent, ok := parentOf(o.kind.Object(previous), o.parent); ok {
			if delete(o.byParent[parent], key); len(o.byParent[parent]) == 0 {
				delete(o.byParent, parent)
			}
			defer o.changed(parent)
		}
	}
	if next == nil {
		delete(o.arrived, key)
		delete(o.verified, key)
		delete(o.unseen, key)
		return
	}
	if previous == nil {
		o.arrived[key] = Revision(o.arrivals.Add(1))
	}
	child := o.kind.Object(next)
	if notBefore(child.GetResourceVersion(), o.unseen[key]) {
		delete(o.unseen, key)
	}
	if parent, ok := parentOf(child, o.parent); ok {
		if o.byParent[parent] == nil {
			o.byParent[parent] = map[store.Key]kind.Object{}
		}
		o.byParent[parent][key] = child
		o.changed(parent)
	}
}

func (o *ownedKind[C, K]) parents() []store.Key {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Collect(maps.Keys(o.byParent))
}

func (o *ownedKind[C, K]) childrenOf(parent store.Key) []kind.Object {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Collect(maps.Values(o.byParent[parent]))
}

// wanted returns copies of the children, in the parent's namespace unless they name another.
func (o *ownedKind[C, K]) wanted(parent metav1.Object, all *C) (children []kind.Object) {
	for _, field := range o.fields {
		for _, one := range field(all) {
			if one == nil {
				continue
			}
			child, _ := o.kind.Object(one).DeepCopyObject().(kind.Object)
			if o.kind.Namespaced && child.GetNamespace() == "" {
				child.SetNamespace(parent.GetNamespace())
			}
			children = append(children, child)
		}
	}
	return children
}

func (o *ownedKind[C, K]) apply(ctx context.Context, parent metav1.Object, all *C, out *Outcome) error {
	var errs []error
	seen := map[store.Key]bool{}
	for _, child := range o.wanted(parent, all) {
		key := keyOf(child)
		id := o.kind.ID(key.Namespace, key.Name)
		switch state := o.table.State(); {
		case state == store.Waiting:
			out.Incomplete = true
		case state == store.Absent:
			out.refuse(report.Refusef(ReasonNotServed, "", "%s cannot be made, since the cluster does not serve that kind", id).
				Fix("install the CustomResourceDefinition %s", o.kind.GroupVersionResource().GroupResource()))
		case seen[key]:
			out.refuse(report.Refusef(ReasonConflict, "", "%s is wanted twice, and the first is used", id).Fix("give the two different names"))
		default:
			seen[key] = true
			errs = append(errs, classifyError(o.applyOne(ctx, parent, child, out), id, out))
		}
	}
	return errors.Join(errs...)
}

func (o *ownedKind[C, K]) prune(ctx context.Context, parent metav1.Object, all *C, pruning Pruning, out *Outcome) error {
	existing := o.childrenOf(keyOf(parent))
	if len(existing) == 0 {
		return nil
	}
	wanted := map[store.Key]bool{}
	for _, child := range o.wanted(parent, all) {
		wanted[keyOf(child)] = true
	}
	var errs []error
	for _, child := range existing {
		if OwnedBy(child, parent) && !wanted[keyOf(child)] && !o.spares(pruning, child) && child.GetDeletionTimestamp() == nil {
			out.Wrote = true
			errs = append(errs, o.remove(ctx, o.kind.Info, child))
		}
	}
	return errors.Join(errs...)
}

func (o *ownedKind[C, K]) spares(pruning Pruning, child kind.Object) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Contains(pruning.Keep, child.GetName()) || pruning.AsOf != 0 && o.arrived[keyOf(child)] >= pruning.AsOf
}

func (o *ownedKind[C, K]) sweep(ctx context.Context, parent store.Key, gone func(uid string) (bool, error)) error {
	var errs []error
	for _, child := range o.childrenOf(parent) {
		if canRefer(child, parent.Namespace) || child.GetDeletionTimestamp() != nil {
			continue
		}
		orphaned, err := gone(child.GetLabels()[OwnerUIDLabel])
		if orphaned {
			err = o.remove(ctx, o.kind.Info, child)
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// remove deletes exactly the version whose owner was checked.
func (s *Syncer[C]) remove(ctx context.Context, info kind.Info, child kind.Object) error {
	err := s.rt.Client.Delete(ctx, addressOf(child, info), client.PropagationPolicy(metav1.DeletePropagationBackground),
		client.Preconditions{UID: new(child.GetUID()), ResourceVersion: new(child.GetResourceVersion())})
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("deleting %s: %w", info.ID(child.GetNamespace(), child.GetName()), err)
	}
	return nil
}
