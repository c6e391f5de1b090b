package children

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signalbox-dev/signalbox/internal/runtime/store"
	"github.com/signalbox-dev/signalbox/pkg/kind"
)

// Sweep does the garbage collector's work for a parent's children in other namespaces: they go with
// the parent, or stay without an owner if it orphans them. uid is that of the stored object of that name, if any.
func (r *row) Sweep(ctx context.Context, parent store.Key, uid string) error {
	if watched := r.rt.Watches.Namespaces; len(watched) > 0 && !slices.Contains(watched, parent.Namespace) {
		return nil // It may be another installation's.
	}
	var errs []error
	for _, o := range r.owned {
		for _, child := range o.childrenOf(parent) {
			owner := child.GetLabels()[OwnerUIDLabel]
			if owner == "" || canRefer(child, parent.Namespace) || !o.mayDelete(child) {
				continue
			}
			if owner != uid || r.orphaning.has(owner) {
				errs = append(errs, o.sweep(ctx, parent, owner, child))
			}
		}
	}
	return errors.Join(errs...)
}

func (o *ownedKind) sweep(ctx context.Context, parent store.Key, owner string, child kind.Object) error {
	// The child's watch may be ahead of the parent's.
	live, err := o.row.getMetadata(ctx, o.row.parentKind, parent)
	if err != nil {
		return err
	}
	exists := live != nil && string(live.UID) == owner
	orphaned := o.row.orphaning.has(owner)
	if !orphaned && !exists {
		orphaned, err = o.row.hasOrphanedSibling(ctx, parent, owner)
		if err != nil {
			return err
		}
	}
	switch {
	case orphaned:
		return o.orphan(ctx, child)
	case exists:
		return nil
	default:
		return o.remove(ctx, child, metav1.DeletePropagationBackground)
	}
}

// orphan leaves the parent's name on the child, for a later parent of that name.
func (o *ownedKind) orphan(ctx context.Context, child kind.Object) error {
	orphan, _ := child.DeepCopyObject().(kind.Object)
	labels := orphan.GetLabels()
	delete(labels, OwnerUIDLabel)
	orphan.SetLabels(labels)
	written, err := o.row.patch(ctx, o.Info, child, orphan)
	if written != nil {
		parent, _ := parentOf(child, o.row.parentKind)
		o.expect(parent, written)
	}
	return err
}

// linkSiblings lets the children beside the parent tell later how it was deleted, if it has others elsewhere.
func (p *pass) linkSiblings() {
	isElsewhere := func(c *child) bool { return !canRefer(c.object, p.parent.GetNamespace()) }
	if !slices.ContainsFunc(p.children, isElsewhere) {
		return
	}
	for _, c := range p.children {
		if !isElsewhere(c) && !c.policy.Retain {
			annotations := with(c.object.GetAnnotations(), OwnerAnnotation, keyOf(p.parent).String())
			c.object.SetAnnotations(with(annotations, madeForAnnotation, string(p.parent.GetUID())))
		}
	}
}

// hasOrphanedSibling tells, of a deletion that no replica saw, whether the garbage collector orphaned the parent's children.
func (r *row) hasOrphanedSibling(ctx context.Context, parent store.Key, owner string) (bool, error) {
	for _, o := range r.owned {
		if o.table.State() == store.Waiting {
			return false, fmt.Errorf("the %s of %s have yet to be listed", o.Resource, parent)
		}
		for _, sibling := range o.childrenOf(parent) {
			if sibling.GetAnnotations()[madeForAnnotation] != owner {
				continue
			}
			live, err := r.getMetadata(ctx, o.Info, keyOf(sibling))
			if err != nil {
				return false, err
			}
			if live != nil && live.DeletionTimestamp == nil && metav1.GetControllerOfNoCopy(live) == nil {
				return true, nil
			}
		}
	}
	return false, nil
}

// orphaningMemory is how long after its last sighting an orphaning parent is remembered.
const orphaningMemory = time.Hour

// orphaningParents holds the UIDs of parents that were deleted with --cascade=orphan.
// Only a finalizer shows that, which may come and go between two reconciles.
type orphaningParents struct {
	mu   sync.Mutex
	seen map[string]time.Time
}

func (p *orphaningParents) observe(parent kind.Object) {
	if !slices.Contains(parent.GetFinalizers(), metav1.FinalizerOrphanDependents) {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.seen == nil {
		p.seen = map[string]time.Time{}
	}
	maps.DeleteFunc(p.seen, func(_ string, at time.Time) bool { return time.Since(at) > orphaningMemory })
	p.seen[string(parent.GetUID())] = time.Now()
}

func (p *orphaningParents) has(uid string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	_, found := p.seen[uid]
	return found
}
