package children

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/signalbox-dev/signalbox/internal/runtime/store"
	"github.com/signalbox-dev/signalbox/pkg/kind"
	"github.com/signalbox-dev/signalbox/pkg/report"
	"github.com/signalbox-dev/signalbox/pkg/watch"
)

// SharedMaker is the value of [MakerLabel] on a shared object that has owners. Only those are watched.
const SharedMaker = "shared"

// Shared is an object that several parents may want. It is created if it is
// missing, and its content is never changed. Each parent that wants it is an
// owner, and it goes with the last. One that somebody else made is just used.
type Shared[K any] struct {
	Object *K
	// Lasting makes it with no owner, so that it stays. Only then may it be in another namespace.
	Lasting bool
}

// Shares is a field that holds shared objects.
func Shares[C, K any](k kind.Of[K], get func(*C) []Shared[K]) Field[C] {
	objects := func(all *C) (wanted []sharedObject) {
		for _, shared := range get(all) {
			if shared.Object != nil {
				wanted = append(wanted, sharedObject{object: k.Object(shared.Object), lasting: shared.Lasting})
			}
		}
		return wanted
	}
	return func(s *Syncer[C]) {
		table := watch.AddUntyped(s.rt.Watches, k.Labelled(MakerLabel+"="+SharedMaker), watch.Options[K]{})
		s.shares = append(s.shares, share[C]{kind: s.sharedKind(k.Info, table), get: objects})
	}
}

type share[C any] struct {
	kind *sharedKind
	get  func(*C) []sharedObject
}

// sharedObject is a [Shared] of any kind.
type sharedObject struct {
	kind    *sharedKind
	object  kind.Object
	lasting bool
}

func (s sharedObject) id() report.ID { return s.kind.ID(s.object.GetNamespace(), s.object.GetName()) }

// sharedKind is what is known of a row's shared objects of one kind.
type sharedKind struct {
	kind.Info
	row   *row
	table *store.Objects

	mu      sync.Mutex
	byOwner map[types.UID]map[store.Key]kind.Object
}

func (r *row) sharedKind(info kind.Info, table *store.Objects) *sharedKind {
	for _, known := range r.shared {
		if known.Info == info {
			return known
		}
	}
	s := &sharedKind{Info: info, row: r, table: table, byOwner: map[types.UID]map[store.Key]kind.Object{}}
	table.OnReplace(s.replaced)
	r.shared = append(r.shared, s)
	return s
}

func (s *sharedKind) replaced(key store.Key, previous, next kind.Object) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, owner := range s.owningParents(previous) {
		delete(s.byOwner[owner.UID], key)
		if len(s.byOwner[owner.UID]) == 0 {
			delete(s.byOwner, owner.UID)
		}
		s.row.changed(store.Key{Namespace: key.Namespace, Name: owner.Name})
	}
	for _, owner := range s.owningParents(next) {
		if s.byOwner[owner.UID] == nil {
			s.byOwner[owner.UID] = map[store.Key]kind.Object{}
		}
		s.byOwner[owner.UID][key] = next
		s.row.changed(store.Key{Namespace: key.Namespace, Name: owner.Name})
	}
}

// owningParents returns the object's owners, if all are parents of this row.
func (s *sharedKind) owningParents(object kind.Object) []metav1.OwnerReference {
	if object == nil {
		return nil
	}
	owners := object.GetOwnerReferences()
	if slices.ContainsFunc(owners, func(owner metav1.OwnerReference) bool { return owner.Kind != s.row.parentKind.Kind }) {
		return nil
	}
	return owners
}

func (s *sharedKind) ownedBy(parent metav1.Object) []kind.Object {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.byOwner[parent.GetUID()]))
}

func (p *pass) wantShared(of *sharedKind, objects []sharedObject) {
	for _, shared := range objects {
		shared.kind = of
		shared.object, _ = shared.object.DeepCopyObject().(kind.Object)
		if of.Namespaced && (shared.object.GetNamespace() == "" || !shared.lasting) {
			shared.object.SetNamespace(p.parent.GetNamespace())
		}
		if p.hasAddress(of.Info, shared.object) {
			p.joined = append(p.joined, shared)
		}
	}
}

// join creates a shared object, or adds the parent to its owners.
func (p *pass) join(ctx context.Context, shared sharedObject) error {
	existing := shared.kind.table.Peek(keyOf(shared.object))
	if existing == nil {
		if shared.kind.table.State() != store.Synced {
			p.out.Incomplete = true
			return nil
		}
		live, err := p.getMetadata(ctx, shared.kind.Info, keyOf(shared.object))
		if err != nil {
			return err
		}
		if live == nil {
			return p.createShared(ctx, shared)
		}
		existing = live
	}
	if existing.GetDeletionTimestamp() != nil {
		p.out.Incomplete, p.out.Blocked = true, true
		return nil
	}
	owners := shared.kind.owningParents(existing)
	if shared.lasting || len(owners) == 0 {
		return nil
	}
	joined, _ := existing.DeepCopyObject().(kind.Object)
	if !slices.ContainsFunc(owners, p.isParent) {
		joined.SetOwnerReferences(append(slices.Clone(owners), referenceTo(p.parent, p.parentKind)))
	}
	if joined.GetLabels()[MakerLabel] == "" {
		joined.SetLabels(with(joined.GetLabels(), MakerLabel, SharedMaker))
	}
	return p.edit(ctx, shared.kind.Info, existing, joined)
}

func (p *pass) isParent(owner metav1.OwnerReference) bool { return owner.UID == p.parent.GetUID() }

func (p *pass) createShared(ctx context.Context, shared sharedObject) error {
	if !shared.lasting {
		shared.object.SetOwnerReferences([]metav1.OwnerReference{referenceTo(p.parent, p.parentKind)})
		shared.object.SetLabels(with(shared.object.GetLabels(), MakerLabel, SharedMaker))
	}
	p.out.Wrote = true
	err := p.rt.Client.Create(ctx, shared.object)
	if apierrors.IsAlreadyExists(err) {
		p.out.Incomplete, p.out.Blocked = true, true
		return nil
	}
	return err
}

// leaveShared takes the parent off the shared objects that it no longer wants, and deletes those with no other owner.
func (p *pass) leaveShared(ctx context.Context) error {
	wanted := map[report.ID]bool{}
	for _, shared := range p.joined {
		wanted[shared.id()] = true
	}
	var errs []error
	for _, s := range p.shared {
		for _, object := range s.ownedBy(p.parent) {
			stays := wanted[s.ID(object.GetNamespace(), object.GetName())] || slices.Contains(p.pruning.Keep, object.GetName())
			if !stays && object.GetDeletionTimestamp() == nil {
				errs = append(errs, p.leave(ctx, s.Info, object))
			}
		}
	}
	return errors.Join(errs...)
}

func (p *pass) leave(ctx context.Context, info kind.Info, object kind.Object) error {
	others := slices.DeleteFunc(slices.Clone(object.GetOwnerReferences()), p.isParent)
	if len(others) == 0 {
		p.out.Wrote = true
		return p.remove(ctx, info, object, metav1.DeletePropagationBackground)
	}
	left, _ := object.DeepCopyObject().(kind.Object)
	left.SetOwnerReferences(others)
	return p.edit(ctx, info, object, left)
}
