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
	"github.com/signalbox-dev/signalbox/pkg/watch"
)

// Shared is an object that several parents may want. It is created if it is
// missing, and its content is never changed. Each parent that wants it is an
// owner, and it goes with the last. One that somebody else made is just used.
type Shared[K any] struct {
	Object *K
	// Lasting makes it with no owner, so that it stays. Only then may it be in another namespace.
	Lasting bool
}

// Shares is a field that holds shared objects. Their whole kind is watched.
func Shares[C, K any](k kind.Of[K], get func(*C) []Shared[K]) Field[C] {
	return func(syncer *Syncer[C]) {
		s := &sharedKind[C, K]{Syncer: syncer, kind: k, get: get, byOwner: map[types.UID]map[store.Key]kind.Object{}}
		s.table = watch.Add(syncer.rt.Watches, k, watch.Options[K]{})
		s.table.OnReplace(s.replaced)
		syncer.writers = append(syncer.writers, s)
	}
}

type sharedKind[C, K any] struct {
	*Syncer[C]
	kind  kind.Of[K]
	table *store.Table[K]
	get   func(*C) []Shared[K]

	mu      sync.Mutex
	byOwner map[types.UID]map[store.Key]kind.Object
}

func (s *sharedKind[C, K]) replaced(key store.Key, previous, next *K) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, owner := range s.owningParents(previous) {
		if delete(s.byOwner[owner.UID], key); len(s.byOwner[owner.UID]) == 0 {
			delete(s.byOwner, owner.UID)
		}
		s.changed(store.Key{Namespace: key.Namespace, Name: owner.Name})
	}
	for _, owner := range s.owningParents(next) {
		if s.byOwner[owner.UID] == nil {
			s.byOwner[owner.UID] = map[store.Key]kind.Object{}
		}
		s.byOwner[owner.UID][key] = s.kind.Object(next)
		s.changed(store.Key{Namespace: key.Namespace, Name: owner.Name})
	}
}

// owningParents returns the object's owners, if all are parents of this row.
func (s *sharedKind[C, K]) owningParents(object *K) []metav1.OwnerReference {
	if object == nil {
		return nil
	}
	owners := s.kind.Object(object).GetOwnerReferences()
	if slices.ContainsFunc(owners, func(owner metav1.OwnerReference) bool { return owner.Kind != s.parent.Kind }) {
		return nil
	}
	return owners
}

func (s *sharedKind[C, K]) keyOf(parent metav1.Object, wanted Shared[K]) store.Key {
	key := keyOf(s.kind.Object(wanted.Object))
	if s.kind.Namespaced && (key.Namespace == "" || !wanted.Lasting) {
		key.Namespace = parent.GetNamespace()
	}
	return key
}

func (s *sharedKind[C, K]) apply(ctx context.Context, parent metav1.Object, all *C, out *Outcome) error {
	var errs []error
	for _, wanted := range s.get(all) {
		key := s.keyOf(parent, wanted)
		errs = append(errs, classifyError(s.join(ctx, parent, key, wanted, out), s.kind.ID(key.Namespace, key.Name), out))
	}
	return errors.Join(errs...)
}

func (s *sharedKind[C, K]) join(ctx context.Context, parent metav1.Object, key store.Key, wanted Shared[K], out *Outcome) error {
	owner, stored := referenceTo(parent, s.parent), s.table.Peek(key)
	if stored == nil {
		if s.table.State() != store.Synced {
			out.Incomplete = true
			return nil
		}
		object, _ := s.kind.Object(wanted.Object).DeepCopyObject().(kind.Object)
		if object.SetNamespace(key.Namespace); !wanted.Lasting {
			object.SetOwnerReferences([]metav1.OwnerReference{owner})
		}
		out.Wrote = true
		err := s.rt.Client.Create(ctx, object)
		if apierrors.IsAlreadyExists(err) {
			out.Incomplete, out.Blocked = true, true
			return nil
		}
		return err
	}
	before, owners := s.kind.Object(stored), s.owningParents(stored)
	if before.GetDeletionTimestamp() != nil {
		out.Incomplete, out.Blocked = true, true
		return nil
	}
	if wanted.Lasting || len(owners) == 0 || slices.ContainsFunc(owners, func(one metav1.OwnerReference) bool { return one.UID == owner.UID }) {
		return nil
	}
	out.Wrote = true
	return s.setOwners(ctx, before, append(slices.Clone(owners), owner))
}

func (s *sharedKind[C, K]) setOwners(ctx context.Context, before kind.Object, owners []metav1.OwnerReference) error {
	after, _ := before.DeepCopyObject().(kind.Object)
	after.SetOwnerReferences(owners)
	return s.patch(ctx, s.kind.Info, before, after)
}

func (s *sharedKind[C, K]) prune(ctx context.Context, parent metav1.Object, all *C, pruning Pruning, out *Outcome) error {
	s.mu.Lock()
	unwanted := maps.Clone(s.byOwner[parent.GetUID()])
	s.mu.Unlock()
	for _, wanted := range s.get(all) {
		delete(unwanted, s.keyOf(parent, wanted))
	}
	var errs []error
	for _, object := range unwanted {
		if slices.Contains(pruning.Keep, object.GetName()) || object.GetDeletionTimestamp() != nil {
			continue
		}
		out.Wrote = true
		others := slices.DeleteFunc(slices.Clone(object.GetOwnerReferences()), func(owner metav1.OwnerReference) bool { return owner.UID == parent.GetUID() })
		if len(others) > 0 {
			errs = append(errs, s.setOwners(ctx, object, others))
		} else {
			errs = append(errs, s.remove(ctx, s.kind.Info, object))
		}
	}
	return errors.Join(errs...)
}
