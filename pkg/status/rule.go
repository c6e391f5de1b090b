package status

import (
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/signalbox-dev/signalbox/pkg/kind"
	"github.com/signalbox-dev/signalbox/pkg/report"
	"github.com/signalbox-dev/signalbox/pkg/suite"
)

// Outcome is what became of an object, as its status function sees it.
type Outcome[R any] struct {
	// Result is what the row's function returned.
	Result R
	// Served is true once the data plane serves that result, or every child in it is in place.
	Served bool
	// Findings are the function's own, and those that came of applying its result.
	Findings []report.Finding
}

// Rule computes the status, of type S, of a kind T whose row returns an R.
type Rule[T, R, I, S any] struct {
	// Compute never reads the object's status. With false, it is left as it is.
	Compute func(*T, Outcome[R], I) (S, bool)
	Inputs  func(*suite.Injector) I
	Field   func(*T) *S
	// Merge returns what to store, given what is stored: it keeps other
	// controllers' entries and transition times, and changes neither argument.
	// An object that stops being ours is merged with the zero S. Nil replaces the whole status.
	Merge func(current, desired S) S
}

// Binder is a [Rule] of any types.
type Binder interface {
	Bind(*suite.Injector) *Funcs
}

// Funcs is a Rule with its inputs filled. It is not generic, since the compiler would copy its users for every row.
type Funcs struct {
	// Compute returns a pointer to an S.
	Compute func(kind.Object, Outcome[any]) (desired any, ok bool)
	// Merges is true if the Rule has a Merge.
	Merges bool

	// Assign replaces an object's status by the one that a pointer leads to.
	Assign func(object kind.Object, status any)

	field func(kind.Object) any
	merge func(current, desired any) any
}

// Bind implements Binder.
func (r *Rule[T, R, I, S]) Bind(injector *suite.Injector) *Funcs {
	in := r.Inputs(injector)
	return &Funcs{
		Compute: func(object kind.Object, outcome Outcome[any]) (any, bool) {
			result, _ := outcome.Result.(R)
			desired, ok := r.Compute(kind.As[T](object), Outcome[R]{result, outcome.Served, outcome.Findings}, in)
			return &desired, ok
		},
		Merges: r.Merge != nil,
		Assign: func(object kind.Object, status any) {
			typed, _ := status.(*S)
			*r.Field(kind.As[T](object)) = *typed
		},
		field: func(object kind.Object) any { return r.Field(kind.As[T](object)) },
		merge: func(current, desired any) any {
			stored, _ := current.(*S)
			wanted, given := desired.(*S)
			if !given {
				wanted = new(S)
			}
			if r.Merge == nil {
				return wanted
			}
			return new(r.Merge(*stored, *wanted))
		},
	}
}

// Diff returns the change that gives the object the desired status, and whether
// it makes a difference. A nil status takes our part back.
func (f *Funcs) Diff(object kind.Object, desired any) (change Change, differs bool) {
	current := f.field(object)
	change = Change{Current: current, Next: f.merge(current, desired), Merged: f.Merges}
	return change, !equality.Semantic.DeepEqual(change.Current, change.Next)
}
