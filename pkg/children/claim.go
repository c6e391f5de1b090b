package children

import (
	"context"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signalbox-dev/signalbox/pkg/kind"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// inspect finds out what has a child's name in the cluster, and marks it if it is the parent's.
func (p *pass) inspect(ctx context.Context, c *child) (err error) {
	p.mark(c.object, c.policy.Retain)
	c.manifest, c.digest, err = manifest(c.object, c.kind.Info)
	if err != nil {
		return err
	}
	key := keyOf(c.object)
	if stored := c.kind.table.Peek(key); stored != nil && p.isAsWanted(c, stored) {
		c.inPlace = stored
		p.requireSeen(c.kind, stored)
		return nil
	}

	// The store has neither other people's objects nor the record of who set which field.
	live := &unstructured.Unstructured{}
	live.SetGroupVersionKind(c.kind.GroupVersionKind())
	switch err := p.rt.Client.Get(ctx, key, live); {
	case apierrors.IsNotFound(err):
		c.writable = true
		return nil
	case err != nil:
		return err
	case live.GetDeletionTimestamp() != nil:
		p.out.Incomplete, p.out.Blocked = true, true
		return nil
	case OwnedBy(live, p.parent):
	case !p.mayAdopt(c, live):
		p.out.Blocked = true
		p.out.refuse(report.Refusef(ReasonConflict, "", "%s exists and does not belong to this object, so it is left alone", c.id()).
			Fix("rename one of the two, or delete it if nothing needs it"))
		return nil
	default:
		if staying, err := p.isParentStaying(ctx); !staying {
			p.out.Incomplete = true
			return err
		}
	}

	if !p.hasMarks(live, c.policy.Retain) {
		if err := p.claim(ctx, c.kind, live, c.policy.Retain); err != nil {
			return err
		}
		// The function saw it as another's, or not at all.
		p.out.RunAgain = p.out.RunAgain || p.pruning.AsOf != 0
	}
	p.requireSeen(c.kind, live)
	if c.policy.CreateOnce {
		c.inPlace = live
	} else {
		c.live, c.writable = live, true
	}
	return nil
}

// isAsWanted is true if the store's copy shows that nothing needs writing.
func (p *pass) isAsWanted(c *child, stored kind.Object) bool {
	if c.policy.CreateOnce {
		return stored.GetDeletionTimestamp() == nil && OwnedBy(stored, p.parent) && p.hasMarks(stored, c.policy.Retain)
	}
	return c.kind.isVerified(stored, c.digest)
}

// requireSeen has the function run again if the store lacked one of the parent's children when it ran.
func (p *pass) requireSeen(o *ownedKind, existing kind.Object) {
	key := keyOf(existing)
	if p.pruning.AsOf == 0 || !o.isWatched(key) {
		return
	}
	stored := o.table.Peek(key)
	if stored == nil || stored.GetUID() != existing.GetUID() || o.arrivedSince(p.pruning.AsOf, key) {
		o.expect(keyOf(p.parent), existing)
		p.out.RunAgain = true
	}
}

// mayAdopt is true for what an earlier parent of the same name left behind, and for whatever the policy adopts.
func (p *pass) mayAdopt(c *child, live metav1.Object) bool {
	maker, ownerUID := live.GetLabels()[MakerLabel], live.GetLabels()[OwnerUIDLabel]
	owner, namesOwner := live.GetAnnotations()[OwnerAnnotation]
	switch {
	case metav1.GetControllerOfNoCopy(live) != nil:
		return false
	case maker != p.maker:
		return c.policy.Adopt && maker == "" && ownerUID == "" && len(live.GetOwnerReferences()) == 0
	case namesOwner:
		return owner == keyOf(p.parent).String() && (ownerUID == "" || isRetained(live))
	default:
		return canRefer(live, p.parent.GetNamespace())
	}
}

// isParentStaying asks the API server. A parent that is orphaning its children must
// not adopt them again, and its own watch may be behind theirs.
func (p *pass) isParentStaying(ctx context.Context) (bool, error) {
	live, err := p.getMetadata(ctx, p.parentKind, keyOf(p.parent))
	return live != nil && live.UID == p.parent.GetUID() && live.DeletionTimestamp == nil, err
}

// getMetadata reads past the store. It returns nil for an object that does not exist.
func (r *row) getMetadata(ctx context.Context, info kind.Info, key client.ObjectKey) (*metav1.PartialObjectMetadata, error) {
	live := &metav1.PartialObjectMetadata{}
	live.SetGroupVersionKind(info.GroupVersionKind())
	if err := r.rt.Client.Get(ctx, key, live); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return live, nil
}

func (p *pass) hasMarks(object metav1.Object, retain bool) bool {
	marked := marksOf(object)
	p.mark(marked, retain)
	return equality.Semantic.DeepEqual(marksOf(object), marked)
}

// claim writes the parent's marks and nothing else. It leaves the answer in live.
func (p *pass) claim(ctx context.Context, o *ownedKind, live *unstructured.Unstructured, retain bool) error {
	change := client.MergeFromWithOptions(live.DeepCopy(), client.MergeFromWithOptimisticLock{})
	p.mark(live, retain)
	return p.write(ctx, o, live, change)
}

// write patches a child, leaves the answer in it, and has the next run wait until the store shows that.
func (p *pass) write(ctx context.Context, o *ownedKind, object client.Object, patch client.Patch, options ...client.PatchOption) error {
	p.out.Wrote = true
	err := p.rt.Client.Patch(ctx, object, patch, options...)
	if err == nil {
		o.expect(keyOf(p.parent), object)
	} else if !apierrors.IsInvalid(err) && !apierrors.IsForbidden(err) {
		o.expectUnknown(keyOf(p.parent), keyOf(object)) // It may have taken effect.
	}
	return err
}
