package derive

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signalbox-dev/signalbox/pkg/mirror"
	"github.com/signalbox-dev/signalbox/pkg/patch"
	"github.com/signalbox-dev/signalbox/pkg/suite"
)

// Outcome is what a status function is told. Served is true once every child is in place.
type Outcome[C any] = mirror.Outcome[Result[C]]

// StatusRule is a [Status] of any type.
type StatusRule[T, C any] interface {
	bind(scope *suite.Scope) statusFunc[T, C]
}

// statusFunc returns the patch that the object needs, if any, and whether the
// status is ours. A nil outcome takes our part of the status back.
type statusFunc[T, C any] func(object *T, version string, outcome *Outcome[C]) (change client.Patch, ours bool, err error)

// Status computes the parent's status, whose type is S.
type Status[T, C, I, S any] struct {
	// Compute returns false to leave the status as it is.
	Compute func(*T, Outcome[C], I) (S, bool)
	Inputs  func(*suite.Scope) I
	Field   func(*T) *S
	// Merge is as in [mirror.Status]. Without it, a parent that stops being ours keeps its status.
	Merge func(current, desired S) S
}

func (s *Status[T, C, I, S]) bind(scope *suite.Scope) statusFunc[T, C] {
	in := s.Inputs(scope)
	return func(object *T, version string, outcome *Outcome[C]) (client.Patch, bool, error) {
		var next S
		ours, current := false, s.Field(object)
		if outcome != nil {
			if next, ours = s.Compute(object, *outcome, in); !ours {
				return nil, false, nil
			}
		}
		if s.Merge != nil {
			next = s.Merge(*current, next)
		} else if !ours {
			return nil, false, nil
		}
		if equality.Semantic.DeepEqual(current, &next) {
			return nil, ours, nil
		}
		change, err := patch.Status(version, current, &next)
		return change, ours, err
	}
}

func (r *reconciler[T, C]) writeStatus(ctx context.Context, w *worker[T, C], p *parent, object *T, ours bool, outcome Outcome[C]) (wrote bool, err error) {
	told := &outcome
	if !ours {
		if told = nil; !p.hasStatus {
			return false, nil
		}
	}
	var change client.Patch
	meta := r.Kind.Object(object)
	reads := w.scope.Track(&p.statusReads, func() { change, ours, err = w.status(object, meta.GetResourceVersion(), told) })
	if reads.Pending || err != nil {
		return false, err
	}
	if change != nil {
		target := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Namespace: meta.GetNamespace(), Name: meta.GetName()}}
		target.SetGroupVersionKind(r.source().GroupVersionKind())
		if err := r.rt.Client.Status().Patch(ctx, target, change); client.IgnoreNotFound(err) != nil {
			return true, fmt.Errorf("writing the status: %w", err)
		}
	}
	p.hasStatus = ours
	return change != nil, nil
}
