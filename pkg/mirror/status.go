package mirror

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/signalbox-dev/signalbox/pkg/kind"
	"github.com/signalbox-dev/signalbox/pkg/patch"
	"github.com/signalbox-dev/signalbox/pkg/report"
	"github.com/signalbox-dev/signalbox/pkg/store"
	"github.com/signalbox-dev/signalbox/pkg/suite"
	"github.com/signalbox-dev/signalbox/pkg/watch"
)

// Outcome is what became of an object, as its status function sees it.
type Outcome[R any] struct {
	// Result is what the translation returned.
	Result R
	// Served is true once the data plane serves that result.
	Served bool
	// Findings are the translation's, the lost conflicts and the data plane's.
	Findings []report.Finding
}

// StatusRule is a [Status] of any type.
type StatusRule[T, R any] interface {
	bind(e *Engine, row suite.Row, k kind.Of[T], table *store.Table[T]) statusFunc[T, R]
}

type statusFunc[T, R any] interface {
	// desire returns nil to leave the status as it is.
	desire(object *T, outcome Outcome[R]) *desiredStatus
	sameSpec(a, b *T) bool
}

// Status computes and writes a kind's status, whose type is S.
type Status[T, R, I, S any] struct {
	// Compute never reads the object's status. With false, it is left as it is.
	Compute func(*T, Outcome[R], I) (S, bool)
	Inputs  func(*suite.Scope) I
	Field   func(*T) *S
	// Merge returns what to store, given what is stored: it keeps other
	// controllers' entries and transition times, and changes neither argument.
	// An object that stops being ours is merged with the zero S. Nil replaces the whole status.
	Merge func(current, desired S) S
}

type boundStatus[T, R, I, S any] struct {
	*Status[T, R, I, S]
	in     I
	kind   kind.Of[T]
	table  *store.Table[T]
	source func() kind.Info
	rt     *suite.Runtime
	writes suite.Reconciles
}

func (s *Status[T, R, I, S]) bind(e *Engine, row suite.Row, k kind.Of[T], table *store.Table[T]) statusFunc[T, R] {
	return &boundStatus[T, R, I, S]{
		Status: s, in: s.Inputs(e.scope), kind: k, table: table,
		source: watch.Source(e.rt.Watches, k), rt: e.rt, writes: e.status.counters(row),
	}
}

func (b *boundStatus[T, R, I, S]) sameSpec(one, other *T) bool {
	x, y := b.kind.Object(one), b.kind.Object(other)
	return x.GetUID() == y.GetUID() && x.GetGeneration() == y.GetGeneration()
}

func (b *boundStatus[T, R, I, S]) desire(object *T, outcome Outcome[R]) *desiredStatus {
	status, ok := b.Compute(object, outcome, b.in)
	if !ok {
		return nil
	}
	meta := b.kind.Object(object)
	return &desiredStatus{statusPlan: &plan[T, R, I, S]{
		boundStatus: b, status: status,
		key: store.Key{Namespace: meta.GetNamespace(), Name: meta.GetName()}, uid: meta.GetUID(), generation: meta.GetGeneration(),
	}}
}

// plan is the status wanted for one generation of one object.
type plan[T, R, I, S any] struct {
	*boundStatus[T, R, I, S]
	key        store.Key
	uid        types.UID
	generation int64
	status     S
}

func (p *plan[T, R, I, S]) diff(withdrawn bool) (version string, write statusWrite) {
	object := p.table.Peek(p.key)
	if object == nil {
		return "", nil
	}
	meta, current := p.kind.Object(object), p.Field(object)
	if meta.GetUID() != p.uid || !withdrawn && meta.GetGeneration() != p.generation {
		return "", nil
	}
	var next S
	if !withdrawn {
		next = p.status
	}
	if p.Merge != nil {
		next = p.Merge(*current, next)
	} else if withdrawn && !equality.Semantic.DeepEqual(current, &p.status) {
		return "", nil // Its new controller has written already.
	}
	if equality.Semantic.DeepEqual(current, &next) {
		return "", nil
	}
	version = meta.GetResourceVersion()
	return version, func(ctx context.Context) (bool, error) {
		target := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Namespace: p.key.Namespace, Name: p.key.Name}}
		target.SetGroupVersionKind(p.source().GroupVersionKind())
		change, err := patch.Status(version, current, &next)
		if err == nil {
			err = p.rt.Client.Status().Patch(ctx, target, change)
		}
		p.writes.Count(err)
		if err != nil {
			return false, fmt.Errorf("writing the status of %s: %w", p.kind.ID(p.key.Namespace, p.key.Name), err)
		}
		return target.ResourceVersion != version, nil
	}
}
