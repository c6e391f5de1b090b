// Package status computes and writes the status of objects, for every shape.
package status

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	jsonpatch "github.com/evanphx/json-patch/v5"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signalbox-dev/signalbox/pkg/kind"
	"github.com/signalbox-dev/signalbox/pkg/suite"
)

// Writer writes the statuses of one row. It is safe for concurrent use.
type Writer struct {
	rt       *suite.Runtime
	servedAs func() kind.Info
	writes   suite.Results
	// manager is the row's own field manager. It is empty unless other rows write the same status.
	manager string
}

// NewWriter takes the function that says which API version to write to.
func NewWriter(rt *suite.Runtime, row suite.Row, servedAs func() kind.Info) *Writer {
	w := &Writer{rt: rt, servedAs: servedAs, writes: rt.StatusWrites(row)}
	if row.StatusManager != "" {
		w.manager = rt.Name + "/" + row.StatusManager
	}
	return w
}

// Change is a status as it is stored and as it should be. Each is a pointer to the kind's status type.
type Change struct {
	Current, Next any
	// Merged is true if Next has what others wrote already.
	Merged bool
}

// Write makes the change, and returns the new resource version. It fails with
// a conflict if the API server has a later version of the object.
func (w *Writer) Write(ctx context.Context, object kind.Object, change Change) (version string, err error) {
	answer := &metav1.PartialObjectMetadata{}
	answer.SetGroupVersionKind(w.servedAs().GroupVersionKind())
	err = w.WriteInto(ctx, object, change, answer)
	return answer.ResourceVersion, err
}

// WriteInto is Write for a caller that needs the whole object that results.
func (w *Writer) WriteInto(ctx context.Context, object kind.Object, change Change, answer client.Object) error {
	answer.SetNamespace(object.GetNamespace())
	answer.SetName(object.GetName())
	if w.manager != "" && !change.Merged {
		differs, err := w.keepOthers(ctx, object, &change, answer)
		if err != nil || !differs {
			return err
		}
	}
	patch, err := change.patch(object.GetResourceVersion())
	if err == nil {
		err = w.rt.Client.Status().Patch(ctx, answer, patch, client.FieldOwner(cmp.Or(w.manager, w.rt.Name)))
	}
	w.writes.Count(err)
	if err != nil {
		return fmt.Errorf("writing the status of %s: %w", w.servedAs().ID(object.GetNamespace(), object.GetName()), err)
	}
	return nil
}

// SetCondition sets one condition of an object of a built-in kind, and keeps the others. An object that has gone is no error.
func SetCondition(ctx context.Context, rt *suite.Runtime, info kind.Info, object kind.Object, condition metav1.Condition) error {
	condition.LastTransitionTime = metav1.Now()
	change, err := json.Marshal(map[string]any{
		// The UID keeps the condition off a later object of the same name.
		"metadata": map[string]any{"uid": object.GetUID()},
		"status":   map[string]any{"conditions": []metav1.Condition{condition}},
	})
	if err != nil {
		return err
	}
	target := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Namespace: object.GetNamespace(), Name: object.GetName()}}
	target.SetGroupVersionKind(info.GroupVersionKind())
	if err := rt.Client.Status().Patch(ctx, target, client.RawPatch(types.StrategicMergePatchType, change)); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("setting the condition %s of %s: %w", condition.Type, info.ID(object.GetNamespace(), object.GetName()), err)
	}
	return nil
}

// patch leaves alone any field that the Go type lacks.
func (c Change) patch(version string) (client.Patch, error) {
	before, err := json.Marshal(c.Current)
	if err != nil {
		return nil, err
	}
	after, err := json.Marshal(c.Next)
	if err != nil {
		return nil, err
	}
	difference, err := jsonpatch.CreateMergePatch(before, after)
	if err != nil {
		return nil, err
	}
	// The difference alone would omit a required field that equals its Go zero value.
	whole, err := jsonpatch.MergeMergePatches(after, difference)
	if err != nil {
		return nil, err
	}
	return client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"metadata":{"resourceVersion":%q},"status":%s}`, version, whole)), nil
}
