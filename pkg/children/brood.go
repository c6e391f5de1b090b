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

	"github.com/signalbox-dev/signalbox/pkg/kind"
	"github.com/signalbox-dev/signalbox/pkg/report"
	"github.com/signalbox-dev/signalbox/pkg/store"
	"github.com/signalbox-dev/signalbox/pkg/watch"
)

// brood is a row's children of one kind.
type brood[C, K any] struct {
	*Keeper[C]
	kind   kind.Of[K]
	table  *store.Table[K]
	fields []func(*C) []*K

	mu       sync.Mutex
	byParent map[store.Key]map[store.Key]kind.Object
	// settled holds the last look at each child that found, or left, no drift.
	settled map[store.Key]look
	// unseen holds the writes that the watch has yet to deliver. It is complete only while trusted.
	unseen  map[store.Key]string
	trusted bool
}

type look struct{ digest, version string }

func newBrood[C, K any](keeper *Keeper[C], k kind.Of[K], field func(*C) []*K) *brood[C, K] {
	b := &brood[C, K]{
		Keeper: keeper, kind: k.Labelled(MakerLabel + "=" + keeper.maker), fields: []func(*C) []*K{field},
		byParent: map[store.Key]map[store.Key]kind.Object{}, settled: map[store.Key]look{}, unseen: map[store.Key]string{},
	}
	b.table = watch.Add(keeper.rt.Watches, b.kind, watch.Options[K]{})
	b.table.OnReplace(b.replaced)
	return b
}

func (b *brood[C, K]) replaced(key store.Key, previous, next *K) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if previous != nil {
		if parent, ok := parentOf(b.kind.Object(previous), b.parent); ok {
			if delete(b.byParent[parent], key); len(b.byParent[parent]) == 0 {
				delete(b.byParent, parent)
			}
			defer b.changed(parent)
		}
	}
	if next == nil {
		delete(b.settled, key)
		delete(b.unseen, key)
		return
	}
	child := b.kind.Object(next)
	if notBefore(child.GetResourceVersion(), b.unseen[key]) {
		delete(b.unseen, key)
	}
	if parent, ok := parentOf(child, b.parent); ok {
		if b.byParent[parent] == nil {
			b.byParent[parent] = map[store.Key]kind.Object{}
		}
		b.byParent[parent][key] = child
		b.changed(parent)
	}
}

func (b *brood[C, K]) parents() []store.Key {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Collect(maps.Keys(b.byParent))
}

func (b *brood[C, K]) childrenOf(parent store.Key) []kind.Object {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Collect(maps.Values(b.byParent[parent]))
}

// wanted returns copies of the children, in the parent's namespace unless they name another.
func (b *brood[C, K]) wanted(parent metav1.Object, all *C) (children []kind.Object) {
	for _, field := range b.fields {
		for _, one := range field(all) {
			if one == nil {
				continue
			}
			child, _ := b.kind.Object(one).DeepCopyObject().(kind.Object)
			if b.kind.Namespaced && child.GetNamespace() == "" {
				child.SetNamespace(parent.GetNamespace())
			}
			children = append(children, child)
		}
	}
	return children
}

func (b *brood[C, K]) apply(ctx context.Context, parent metav1.Object, all *C, out *Outcome) error {
	var errs []error
	seen := map[store.Key]bool{}
	for _, child := range b.wanted(parent, all) {
		key := keyOf(child)
		id := b.kind.ID(key.Namespace, key.Name)
		switch state := b.table.State(); {
		case state == store.Waiting:
			out.Incomplete = true
		case state == store.Absent:
			out.refuse(report.Refusef(ReasonNotServed, "", "%s cannot be made, since the cluster does not serve that kind", id).
				Fix("install the CustomResourceDefinition %s", b.kind.GroupVersionResource().GroupResource()))
		case seen[key]:
			out.refuse(report.Refusef(ReasonConflict, "", "%s is wanted twice, and the first is used", id).Fix("give the two different names"))
		default:
			seen[key] = true
			errs = append(errs, judge(b.applyOne(ctx, parent, child, out), id, out))
		}
	}
	return errors.Join(errs...)
}

func (b *brood[C, K]) prune(ctx context.Context, parent metav1.Object, all *C, keep []string, out *Outcome) error {
	existing := b.childrenOf(keyOf(parent))
	if len(existing) == 0 {
		return nil
	}
	wanted := map[store.Key]bool{}
	for _, child := range b.wanted(parent, all) {
		wanted[keyOf(child)] = true
	}
	var errs []error
	for _, child := range existing {
		if OwnedBy(child, parent) && !wanted[keyOf(child)] && !slices.Contains(keep, child.GetName()) && child.GetDeletionTimestamp() == nil {
			out.Wrote = true
			errs = append(errs, b.remove(ctx, b.kind.Info, child))
		}
	}
	return errors.Join(errs...)
}

func (b *brood[C, K]) sweep(ctx context.Context, parent store.Key, gone func(uid string) (bool, error)) error {
	var errs []error
	for _, child := range b.childrenOf(parent) {
		if canRefer(child, parent.Namespace) || child.GetDeletionTimestamp() != nil {
			continue
		}
		orphaned, err := gone(child.GetLabels()[OwnerUIDLabel])
		if orphaned {
			err = b.remove(ctx, b.kind.Info, child)
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// remove deletes exactly the version whose owner was checked.
func (k *Keeper[C]) remove(ctx context.Context, info kind.Info, child kind.Object) error {
	err := k.rt.Client.Delete(ctx, addressOf(child, info), client.PropagationPolicy(metav1.DeletePropagationBackground),
		client.Preconditions{UID: new(child.GetUID()), ResourceVersion: new(child.GetResourceVersion())})
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("deleting %s: %w", info.ID(child.GetNamespace(), child.GetName()), err)
	}
	return nil
}
