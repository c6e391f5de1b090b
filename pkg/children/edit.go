package children

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signalbox-dev/signalbox/pkg/kind"
)

// Edit changes part of an object that is somebody else's, such as the parent.
// It is never undone, and writes nothing if it makes no difference.
type Edit[K any] struct {
	// Of is the object as the function read it.
	Of *K
	// Change is given a copy.
	Change func(*K)
}

// Edits is a field that holds edits.
func Edits[C, K any](k kind.Of[K], get func(*C) []Edit[K]) Field[C] {
	return func(keeper *Keeper[C]) {
		keeper.editors = append(keeper.editors, func(ctx context.Context, all *C, out *Outcome) error {
			var errs []error
			for _, edit := range get(all) {
				before := k.Object(edit.Of)
				changed, _ := any(before.DeepCopyObject()).(*K)
				if edit.Change(changed); equality.Semantic.DeepEqual(edit.Of, changed) {
					continue
				}
				out.Wrote = true
				err := keeper.rt.Client.Patch(ctx, k.Object(changed), client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
				errs = append(errs, judge(client.IgnoreNotFound(err), k.ID(before.GetNamespace(), before.GetName()), out))
			}
			return errors.Join(errs...)
		})
	}
}
