package provision

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signalbox-dev/signalbox/internal/runtime/store"
	"github.com/signalbox-dev/signalbox/pkg/status"
)

const conflictRetries = 5

var (
	// errChanged ends a pass quietly, since another follows.
	errChanged = errors.New("the object has changed")
	errGone    = fmt.Errorf("%w: it is gone", errChanged)
)

// writer makes one pass's writes to its objects.
type writer[T, S, C any] struct {
	*term[T, S, C]
	request *Request[T, S]
	// revisions follows the writes.
	revisions map[store.Key]revision
	// changedByOthers is true once someone else has changed an object under the pass.
	changedByOthers bool
}

// prepare records the members before anything is created, and makes sure that
// those leaving really are before anything is deleted.
func (w *writer[T, S, C]) prepare(ctx context.Context) error {
	for _, m := range w.request.Leaving {
		if err := w.refresh(ctx, m); err != nil {
			return err
		}
	}
	if w.changedByOthers {
		return errChanged
	}
	var recorded []*Member[T, S]
	for _, m := range w.request.Members {
		err := w.addFinalizer(ctx, m)
		switch {
		case err == nil:
			recorded = append(recorded, m)
		case errors.Is(err, errChanged) || w.recordOf(w.Kind.Object(m.stored)).Key != "" || len(w.request.Members) == 1:
			return err
		default:
			// A newcomer that cannot be written, say for an admission rule, must not hold up the rest.
			alone := &Request[T, S]{Key: w.request.Key, Members: []*Member[T, S]{m}, Log: w.request.Log}
			w.finish(ctx, alone, &schedule{}, w.reporter, err)
			w.request.RecheckAfter(w.settings.LastRetry)
		}
	}
	if len(recorded) == 0 && len(w.request.Members) > 0 {
		return errors.New("no object of the key can be given its finalizer")
	}
	w.request.Members = recorded
	return nil
}

func (w *writer[T, S, C]) save(ctx context.Context) error {
	for _, m := range w.request.Everyone() {
		if err := w.saveMember(ctx, m); err != nil {
			return err
		}
	}
	return nil
}

// saveAfterwards outlasts conflicts, because a status may hold the only copy of a remote ID.
func (w *writer[T, S, C]) saveAfterwards(ctx context.Context) error {
	var errs []error
	for _, m := range w.request.Everyone() {
		errs = append(errs, retryOnConflict(func() error { return w.saveMember(ctx, m) }))
	}
	return errors.Join(errs...)
}

func (w *writer[T, S, C]) saveMember(ctx context.Context, m *Member[T, S]) error {
	if err := w.addFinalizer(ctx, m); err != nil {
		return err
	}
	if w.Status == nil || equality.Semantic.DeepEqual(w.Status(m.stored), &m.Status) {
		return nil
	}
	change := status.Change{Current: w.Status(m.stored), Next: &m.Status}
	return w.write(ctx, m, func(answer client.Object) error {
		return w.statusWriter.WriteInto(ctx, w.Kind.Object(m.stored), change, answer)
	})
}

// addFinalizer gives an object its finalizer and record.
func (w *writer[T, S, C]) addFinalizer(ctx context.Context, m *Member[T, S]) error {
	meta := w.Kind.Object(m.stored)
	finalizers := meta.GetFinalizers()
	if !slices.Contains(finalizers, w.Finalizers[0]) && meta.GetDeletionTimestamp() == nil {
		finalizers = append(slices.Clone(finalizers), w.Finalizers[0])
	}
	return w.setMetadata(ctx, m, finalizers, w.encodeRecord(meta, w.request.Key, w.request.origins, m.Note))
}

// release removes the finalizers of those leaving.
func (w *writer[T, S, C]) release(ctx context.Context) error {
	var errs []error
	for _, m := range w.request.Leaving {
		err := retryOnConflict(func() error {
			return w.setMetadata(ctx, m, slices.DeleteFunc(slices.Clone(w.Kind.Object(m.stored).GetFinalizers()), w.isReleased), "")
		})
		errs = append(errs, err)
		if err == nil && !w.settings.DryRun {
			delete(w.revisions, w.nameOf(m.stored))
		}
	}
	return errors.Join(errs...)
}

func (w *writer[T, S, C]) setMetadata(ctx context.Context, m *Member[T, S], finalizers []string, record string) error {
	meta := w.Kind.Object(m.stored)
	if slices.Equal(finalizers, meta.GetFinalizers()) && record == meta.GetAnnotations()[w.annotation] {
		return nil
	}
	var annotation *string
	if record != "" {
		annotation = &record
	}
	change, err := json.Marshal(map[string]any{"metadata": map[string]any{
		"resourceVersion": meta.GetResourceVersion(), "finalizers": finalizers, "annotations": map[string]*string{w.annotation: annotation},
	}})
	if err != nil {
		return err
	}
	return w.write(ctx, m, func(answer client.Object) error {
		if err := w.rt.Client.Patch(ctx, answer, client.RawPatch(types.MergePatchType, change)); err != nil {
			return fmt.Errorf("writing the finalizer of %s: %w", w.describe(m.stored), err)
		}
		return nil
	})
}

func (w *writer[T, S, C]) write(ctx context.Context, m *Member[T, S], send func(answer client.Object) error) error {
	if w.settings.DryRun {
		return nil
	}
	answer := w.blank(m.stored)
	switch err := send(w.Kind.Object(answer)); {
	case apierrors.IsConflict(err), apierrors.IsNotFound(err):
		if err := w.refresh(ctx, m); err != nil {
			return err
		}
		return errChanged
	case err != nil:
		return err
	}
	w.accept(m, answer)
	return nil
}

// refresh reads an object past the cache.
func (w *writer[T, S, C]) refresh(ctx context.Context, m *Member[T, S]) error {
	live, known := new(T), w.Kind.Object(m.stored)
	switch err := w.rt.Client.Get(ctx, w.nameOf(m.stored), w.Kind.Object(live)); {
	case apierrors.IsNotFound(err), err == nil && w.Kind.Object(live).GetUID() != known.GetUID():
		return errGone
	case err != nil:
		return fmt.Errorf("reading %s: %w", w.describe(m.stored), err)
	case w.Kind.Object(live).GetResourceVersion() == known.GetResourceVersion():
		return nil
	}
	w.changedByOthers = true
	if w.Status != nil {
		merged, err := rebase(w.Status(m.stored), &m.Status, w.Status(live))
		if err != nil {
			return err
		}
		m.Status = merged
	}
	w.accept(m, live)
	return nil
}

func (w *writer[T, S, C]) accept(m *Member[T, S], object *T) {
	meta, name := w.Kind.Object(object), w.nameOf(object)
	meta.SetManagedFields(nil)
	m.stored = object
	w.revisions[name] = revision{meta.GetResourceVersion(), w.revisions[name].role}
	w.observeWrite(object)
}

// retryOnConflict repeats a write that conflicts. An object that has gone needs none.
func retryOnConflict(write func() error) (err error) {
	for range conflictRetries {
		err = write()
		if errors.Is(err, errGone) {
			return nil
		} else if !errors.Is(err, errChanged) {
			break
		}
	}
	return err
}

// rebase takes our value of each top-level field that they left alone, and theirs of the rest.
func rebase[S any](base, ours, theirs *S) (merged S, err error) {
	var fields [3]map[string]json.RawMessage
	for i, version := range []*S{base, ours, theirs} {
		text, err := json.Marshal(version)
		if err != nil {
			return merged, err
		}
		if err := json.Unmarshal(text, &fields[i]); err != nil {
			return merged, err
		}
	}
	was, result, now := fields[0], fields[1], fields[2]
	for _, name := range slices.AppendSeq(slices.Collect(maps.Keys(was)), maps.Keys(now)) {
		if !bytes.Equal(was[name], now[name]) {
			result[name] = now[name]
		}
	}
	text, err := json.Marshal(result)
	if err == nil {
		err = json.Unmarshal(text, &merged)
	}
	return merged, err
}

// blank returns an empty object of the same name, for an answer to be decoded into.
func (r *Controller[T, S, C]) blank(like *T) *T {
	object, name := new(T), r.nameOf(like)
	r.Kind.Object(object).SetNamespace(name.Namespace)
	r.Kind.Object(object).SetName(name.Name)
	return object
}

func (r *Controller[T, S, C]) clone(object *T) *T {
	copied, _ := any(r.Kind.Object(object).DeepCopyObject()).(*T)
	return copied
}
