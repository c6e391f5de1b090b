package children

import (
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signalbox-dev/signalbox/pkg/kind"
	"github.com/signalbox-dev/signalbox/pkg/watch"
)

// Edit changes part of an object that is somebody else's, such as the parent.
// It is never undone, and writes nothing if it makes no difference.
type Edit[K any] struct {
	// Of is the object as the function read it.
	Of *K
	// Change, if set, is given a copy.
	Change func(*K)
	// Adopt makes an object that has no other controller the parent's child. It is for
	// one that an earlier operator made for the parent, and did not mark.
	Adopt bool
}

// Edits is a field that holds edits.
func Edits[C, K any](k kind.Of[K], get func(*C) []Edit[K]) Field[C] {
	return func(s *Syncer[C]) {
		served := watch.ServedAs(s.rt.Watches, k)
		s.editors = append(s.editors, func(ctx context.Context, p *pass, all *C) error {
			var errs []error
			for _, edit := range get(all) {
				before := k.Object(edit.Of)
				after, _ := before.DeepCopyObject().(kind.Object)
				if edit.Change != nil {
					edit.Change(kind.As[K](after))
				}
				if edit.Adopt && (metav1.GetControllerOfNoCopy(before) == nil || OwnedBy(before, p.parent)) {
					p.mark(after, isRetained(before))
				}
				errs = append(errs, p.classify(p.edit(ctx, served(), before, after), k.ID(before.GetNamespace(), before.GetName())))
			}
			return errors.Join(errs...)
		})
	}
}

func (p *pass) edit(ctx context.Context, served kind.Info, before, after kind.Object) error {
	if equality.Semantic.DeepEqual(before, after) {
		return nil
	}
	p.out.Wrote = true
	written, err := p.patch(ctx, served, before, after)
	if written == nil {
		return err
	}
	if written.UID == p.parent.GetUID() {
		p.out.ParentVersion = written.ResourceVersion
	}
	if o := p.ownedKind(served); o != nil && written.Labels[MakerLabel] == p.maker {
		o.expect(keyOf(p.parent), written)
	}
	return nil
}

// patch sends the difference, unless the object has changed since it was read. It returns nil if that has gone.
func (r *row) patch(ctx context.Context, served kind.Info, before, after kind.Object) (*metav1.PartialObjectMetadata, error) {
	change := client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})
	text, err := change.Data(after)
	if err != nil {
		return nil, err
	}
	written := addressOf(before, served)
	if err := r.rt.Client.Patch(ctx, written, client.RawPatch(change.Type(), text)); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return written, nil
}

func addressOf(object metav1.Object, served kind.Info) *metav1.PartialObjectMetadata {
	target := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Namespace: object.GetNamespace(), Name: object.GetName()}}
	target.SetGroupVersionKind(served.GroupVersionKind())
	return target
}

// WithFinalizer returns the edit that adds a finalizer to an object, unless that is being deleted.
func WithFinalizer[K any, P interface {
	*K
	metav1.Object
}](object P, name string) []Edit[K] {
	if object.GetDeletionTimestamp() != nil || slices.Contains(object.GetFinalizers(), name) {
		return nil
	}
	return []Edit[K]{{Of: object, Change: func(o *K) { P(o).SetFinalizers(append(P(o).GetFinalizers(), name)) }}}
}

// WithoutFinalizer returns the edit that removes a finalizer.
func WithoutFinalizer[K any, P interface {
	*K
	metav1.Object
}](object P, name string) []Edit[K] {
	if !slices.Contains(object.GetFinalizers(), name) {
		return nil
	}
	return []Edit[K]{{Of: object, Change: func(o *K) {
		P(o).SetFinalizers(slices.DeleteFunc(P(o).GetFinalizers(), func(one string) bool { return one == name }))
	}}}
}
