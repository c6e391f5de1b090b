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
type StatusRule interface {
	bind(scope *suite.Scope) statusFuncs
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

// statusFuncs is a Status without its types. Each status is a pointer to an S.
type statusFuncs struct {
	compute func(kind.Object, Outcome[any]) (status any, ok bool)
	field   func(kind.Object) any
	zero    any
	// merge may be nil.
	merge func(current, desired any) any
}

func (s *Status[T, R, I, S]) bind(scope *suite.Scope) statusFuncs {
	in := s.Inputs(scope)
	funcs := statusFuncs{
		compute: func(object kind.Object, outcome Outcome[any]) (any, bool) {
			result, _ := outcome.Result.(R)
			status, ok := s.Compute(kind.As[T](object), Outcome[R]{result, outcome.Served, outcome.Findings}, in)
			return &status, ok
		},
		field: func(object kind.Object) any { return s.Field(kind.As[T](object)) },
		zero:  new(S),
	}
	if s.Merge != nil {
		funcs.merge = func(current, desired any) any {
			stored, _ := current.(*S)
			wanted, _ := desired.(*S)
			return new(s.Merge(*stored, *wanted))
		}
	}
	return funcs
}

// statusRule is a Status at work.
type statusRule struct {
	statusFuncs
	kind   kind.Info
	table  *store.Objects
	source func() kind.Info
	rt     *suite.Runtime
	writes suite.Reconciles
}

func sameSpec(a, b kind.Object) bool {
	return a.GetUID() == b.GetUID() && a.GetGeneration() == b.GetGeneration()
}

// desire returns nil to leave the status as it is.
func (r *statusRule) desire(object kind.Object, outcome Outcome[any]) *desiredStatus {
	status, ok := r.compute(object, outcome)
	if !ok {
		return nil
	}
	return &desiredStatus{statusRule: r, status: status, key: store.KeyOf(object), uid: object.GetUID(), generation: object.GetGeneration()}
}

// desiredStatus is the status wanted for one generation of one object.
type desiredStatus struct {
	*statusRule
	key        store.Key
	uid        types.UID
	generation int64
	status     any
	// withdrawn asks for this status to be taken back.
	withdrawn bool
}

// diff returns the write that the stored object needs, if any, and the version that it is based on.
func (p *desiredStatus) diff() (version string, write statusWrite) {
	object := p.table.Peek(p.key)
	if object == nil || object.GetUID() != p.uid || !p.withdrawn && object.GetGeneration() != p.generation {
		return "", nil
	}
	current, next := p.field(object), p.status
	if p.withdrawn {
		next = p.zero
	}
	if p.merge != nil {
		next = p.merge(current, next)
	} else if p.withdrawn && !equality.Semantic.DeepEqual(current, p.status) {
		return "", nil // Its new controller has written already.
	}
	if equality.Semantic.DeepEqual(current, next) {
		return "", nil
	}
	version = object.GetResourceVersion()
	return version, func(ctx context.Context) (bool, error) {
		target := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Namespace: p.key.Namespace, Name: p.key.Name}}
		target.SetGroupVersionKind(p.source().GroupVersionKind())
		change, err := patch.Status(version, &current, &next)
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
